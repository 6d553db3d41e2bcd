"""What a caller who proves no identity may do."""

import numpy as np
import pytest
from wire import refused

import arrayd


@pytest.mark.parametrize("flags", [(), ("--insecure",)])
def test_a_token_file_shuts_strangers_out_everywhere(start, flags):
    daemon = start(*flags)

    for address in daemon.unix, daemon.tcp:
        with refused("UNAUTHENTICATED", "anonymous"):
            daemon.wire(address=address).open()
    assert daemon.connect().tenant.startswith("uid:")


def test_so_does_a_client_authority(start):
    with refused("UNAUTHENTICATED", "anonymous"):
        start(tenants=(), client_ca=True).wire().open()


@pytest.mark.parametrize(
    ("flags", "tenants"), [((), ()), (("--anonymous=compute",), ("alice",))], ids=["default", "set"]
)
def test_strangers_compute_but_reach_no_name(start, flags, tenants):
    daemon = start(*flags, tenants=tenants, config="[tenant.anonymous]\nweight = 2")
    owner, stranger = daemon.connect(), daemon.connect(address=daemon.tcp)
    owner.arange(3).publish("open", readers=["*"])

    for use in (
        lambda: stranger.arange(3).publish("mine"),
        lambda: stranger.attach("open", owner=owner.tenant),
        lambda: stranger.unpublish("mine"),
        stranger.published,
    ):
        with pytest.raises(PermissionError, match="--anonymous=true"):
            use()

    assert (stranger.tenant, int(stranger.arange(4).sum())) == ("anonymous", 6)


@pytest.mark.parametrize("flag", ["--anonymous", "--anonymous=true", "--anonymous=yes"])
def test_the_operator_can_give_them_names(start, flag):
    daemon = start(flag)
    daemon.connect("alice").arange(3).publish("open", readers=["*"])

    stranger = daemon.connect(address=daemon.tcp)

    assert stranger.attach("open", owner="alice").tolist() == [0, 1, 2]


def test_what_they_persisted_waits_for_the_operators_word(start):
    daemon = start("--anonymous=true", tenants=())
    daemon.connect(address=daemon.tcp).arange(5).publish("old", persist=True)
    daemon.stop()

    daemon.flags.remove("--anonymous=true")
    daemon.start()
    with pytest.raises(PermissionError):
        daemon.connect(address=daemon.tcp).attach("old")
    daemon.stop()
    assert "anonymous has persisted arrays" in daemon.log()

    daemon.flags.append("--anonymous=true")
    daemon.start()
    np.testing.assert_array_equal(arrayd.connect(daemon.tcp).attach("old").get(), np.arange(5))
