"""TLS, client certificates, and their reload."""

import numpy as np
import pytest
from certificates import Authority, Pair
from wire import refused

import arrayd


@pytest.fixture(scope="module")
def mutual(start_for_module):
    return start_for_module(tenants=(), client_ca=True)


def connect_as(daemon, pair, **options):
    return daemon.connect(address=daemon.tcp, tls_cert=pair.cert, tls_key=pair.key, **options)


def test_a_token_and_large_arrays_pass_over_tls(start):
    daemon, data = start(tls=True), np.arange(1 << 19)

    session = daemon.connect("alice", daemon.tcp)

    assert session.tenant == "alice"
    np.testing.assert_array_equal((session.asarray(data) + 1).get(), data + 1)
    with pytest.raises(ConnectionError):
        arrayd.connect(daemon.tcp)


def test_without_client_authorities_a_certificate_proves_nothing(start):
    daemon = start("--anonymous=true", tls=True)
    served = daemon.authority.cert.with_name("daemon")
    pair = Pair(served.with_suffix(".pem"), served.with_suffix(".key"))

    assert connect_as(daemon, pair).tenant == "anonymous"


def test_a_certificates_subject_is_the_tenant(mutual):
    alice = mutual.authority.issue("alice", subject="/O=Example Inc./CN=alice")
    bob = mutual.authority.issue("bob")
    session = mutual.wire(address=mutual.tcp, identity=alice).open()

    assert connect_as(mutual, alice).tenant == "cert:CN=alice,O=Example Inc."
    with refused("NOT_FOUND", "unknown session"):
        mutual.wire(address=mutual.tcp, identity=bob).call("Execute", session_id=session.id)


def test_the_files_come_from_the_environment(mutual, monkeypatch):
    pair = mutual.authority.issue("carol")
    monkeypatch.setenv("ARRAYD_TLS_CA", str(mutual.authority.cert))
    monkeypatch.setenv("ARRAYD_TLS_CERT", str(pair.cert))
    monkeypatch.setenv("ARRAYD_TLS_KEY", str(pair.key))

    assert arrayd.connect(mutual.tcp).tenant == "cert:CN=carol"
    assert arrayd.connect(mutual.unix).tenant.startswith("uid:")


def test_a_missing_or_foreign_certificate_is_refused_by_either_end(mutual, tmp_path):
    foreign = Authority(tmp_path, "foreign")
    good = mutual.authority.issue("alice")

    with pytest.raises(ConnectionError):
        mutual.connect(address=mutual.tcp)
    with pytest.raises(ConnectionError):
        connect_as(mutual, foreign.issue("alice"))
    with pytest.raises(ConnectionError):
        connect_as(mutual, good, tls_ca=foreign.cert)
    with pytest.raises(ConnectionError):
        connect_as(mutual, good, tls_ca=None, tls=True)
    assert connect_as(mutual, good).tenant == "cert:CN=alice"


def test_bad_files_are_named_before_connecting(mutual):
    alice, bob = mutual.authority.issue("alice"), mutual.authority.issue("bob")

    with pytest.raises(ValueError, match="go together"):
        mutual.connect(address=mutual.tcp, tls_cert=alice.cert)
    with pytest.raises(ValueError, match=r"tls_key .*not the key"):
        connect_as(mutual, alice._replace(key=bob.key))
    with pytest.raises(ValueError, match=r"tls_ca .*no PEM certificate"):
        connect_as(mutual, alice, tls_ca=alice.key)
    with pytest.raises(ValueError, match="not its contents") as caught:
        connect_as(mutual, alice._replace(key=alice.key.read_text()))
    assert "PRIVATE KEY" not in str(caught.value)


def test_beyond_loopback_a_token_or_a_certificate_is_needed(start, tmp_path):
    # Loopback, in a spelling that the daemon does not know as such.
    daemon = start("--listen", "127.1:0", client_ca=True)
    pair = daemon.authority.issue("alice")

    with pytest.raises(PermissionError, match="anonymous"):
        daemon.connect(address=daemon.tcp)
    with pytest.raises((ConnectionError, PermissionError)):
        connect_as(daemon, Authority(tmp_path, "foreign").issue("alice"))
    assert connect_as(daemon, pair).tenant == "cert:CN=alice"
    assert daemon.connect("bob", daemon.tcp).tenant == "bob"
    assert connect_as(daemon, pair, token=daemon.tokens["bob"]).tenant == "bob"
    with refused("UNAUTHENTICATED", "anonymous"):
        daemon.wire().open()


def test_sighup_changes_certificates_unless_they_are_bad(start, tmp_path):
    daemon = start(tenants=(), client_ca=True)
    old, new = daemon.authority, Authority(tmp_path, "new")
    old_root = tmp_path / "old.pem"
    old_root.write_bytes(old.cert.read_bytes())
    old_client, new_client = old.issue("alice"), new.issue("alice")
    session = connect_as(daemon, old_client, reconnect=False)
    served, replacement = old.cert.with_name("daemon"), new.issue("daemon")

    served.with_suffix(".pem").write_bytes(replacement.cert.read_bytes())
    daemon.reload("keeping the old certificates")
    assert "not the key" in daemon.log()
    assert connect_as(daemon, old_client).tenant == "cert:CN=alice"

    served.with_suffix(".key").write_bytes(replacement.key.read_bytes())
    old.cert.write_bytes(new.cert.read_bytes())
    daemon.reload("reloaded the certificates")
    assert connect_as(daemon, new_client, tls_ca=new.cert).tenant == "cert:CN=alice"
    with pytest.raises(ConnectionError):
        connect_as(daemon, new_client, tls_ca=old_root)
    with pytest.raises(ConnectionError):
        connect_as(daemon, old_client, tls_ca=new.cert)
    assert session.arange(3).sum().item() == 3
