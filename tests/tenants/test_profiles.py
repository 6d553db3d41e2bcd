"""Profiles beside other tenants, over broken connections, and for clients without our library."""

import numpy as np
import pytest
from wire import upload, v1

import arrayd as xp


def test_a_profile_shows_nothing_of_other_sessions(daemon):
    own, twin, other = (daemon.connect(tenant) for tenant in ("alice", "alice", "bob"))
    arrays = [session.asarray(np.ones(5000)) for session in (own, twin, other)]
    with xp.profile(own) as p:
        for array in arrays:
            array += 1
            array.get()

    assert sum(line.kernels for line in p.lines) == 1
    assert sum(line.downloads for line in p.lines) == 1


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_profile_counts_everything_once_across_reconnections(daemon, proxy_to, direction):
    proxy = proxy_to(daemon.tcp)
    session = daemon.connect("alice", proxy.address)
    x = session.asarray(np.ones(5000))
    with xp.profile(session) as p:
        for turn in range(30):
            if turn % 10 == 0:
                proxy.cut_after(100, direction)
            x += 1
            x[:2].get()
        proxy.cut_after(1, direction)

    assert proxy.cuts == 4
    assert sum(line.kernels for line in p.lines) == sum(line.downloads for line in p.lines) == 30


def test_a_lost_session_leaves_the_waits_and_says_so(daemon):
    session = daemon.connect("alice", reconnect=False)
    x = session.asarray([1.0])
    with pytest.raises(ConnectionError), xp.profile(session) as p:
        x.get()
        daemon.kill()

    assert [line.source for line in p.lines] == ["x.get()"]
    assert p.advice.startswith("The daemon's figures are missing: lost the daemon")


def test_a_lost_session_does_not_hide_the_blocks_own_exception(daemon):
    with pytest.raises(KeyError), xp.profile(daemon.connect("alice", reconnect=False)):
        daemon.kill()
        raise KeyError


def report_of(session):
    report = v1.ProfilePage()
    page = session.complete(profile={"command": "STOP"}).data
    while page:
        assert len(page) <= 1 << 20
        report.MergeFromString(page)
        page = session.complete(profile={"command": "NEXT_PAGE"}).data
    return report


def test_any_site_number_is_counted_in_bounded_memory(daemon):
    session = daemon.wire("alice").open()
    sites = [*range(1, 9000), 2**31, 2**32 - 1]
    session.complete(profile={"command": "START"})
    session.execute(
        *({**upload(n, [1.0]), "release": [n], "site": site} for n, site in enumerate(sites, 1))
    )

    uploads = {each.site: each.uploads.count for each in report_of(session).sites}
    assert uploads == {0: len(sites) - 8191, **dict.fromkeys(range(1, 8192), 1)}


def test_commands_in_any_order_are_answered(daemon):
    session = daemon.wire("alice").open()

    assert session.complete(profile={"command": "NEXT_PAGE"}).data == b""
    assert "not being profiled" in session.complete(profile={"command": "STOP"}).error.message
    for handle in 1, 2:
        session.complete(profile={"command": "START"})
        session.execute({**upload(handle, [1.0]), "site": handle})
    assert [each.site for each in report_of(session).sites] == [2]
    session.complete(profile={"command": "START"})
    session.close()
