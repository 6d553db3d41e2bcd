"""Each way in which connecting fails is named, by the library and by arrayctl."""

import os
import re
import socket
import subprocess
import sys

import numpy as np
import pytest
from certificates import Authority
from ctl import Ctl
from wire import PATIENCE

import arrayd


@pytest.fixture(scope="module")
def mutual(start_for_module):
    return start_for_module(tenants=(), client_ca=True)


@pytest.fixture
def is_told(monkeypatch):
    """Checks what a client that has these ARRAYD_TLS_ variables is told at a daemon's port."""

    def check(daemon, cause, advice, **files):
        variables = {f"ARRAYD_TLS_{key.upper()}": str(value) for key, value in files.items()}
        with monkeypatch.context() as patch, pytest.raises(ConnectionError) as caught:
            for name, value in variables.items():
                patch.setenv(name, value)
            arrayd.connect(daemon.tcp, timeout=PATIENCE)
        ctl = Ctl(daemon, ARRAYD_ADDRESS=daemon.tcp, **variables)
        finding = ctl.findings(status=1)["daemon"]

        assert re.search(cause, finding["detail"])
        assert advice in finding["cure"]
        for text in str(caught.value), ctl("sessions", status=1).stderr, ctl("ls", status=1).stderr:
            assert re.search(cause, text)
            assert advice in text
            assert "is running" not in text

    return check


def test_a_wrong_name(mutual, is_told):
    cause = r'is for "localhost", "127\.0\.0\.1", and not for the name "gpu\.example"'
    is_told(mutual, cause, "tls_server_name", ca=mutual.authority.cert, server_name="gpu.example")


def test_a_wrong_authority(mutual, is_told, tmp_path):
    cause = 'signed by "CN=authority", an authority that is not '
    is_told(mutual, cause + "in tls_ca", "ARRAYD_TLS_CA", ca=Authority(tmp_path, "other").cert)
    is_told(mutual, cause + "in tls_ca", "ARRAYD_TLS_CA", ca=Authority(tmp_path).cert)
    is_told(mutual, cause + "one of the system's", "ARRAYD_TLS_CA", server_name="localhost")


def test_a_daemons_certificate_that_has_expired(start, is_told):
    daemon = start(tls=True)
    daemon.authority.issue("daemon", days=-1)
    daemon.reload("reloaded the certificates")

    is_told(
        daemon, r"its certificate expired on \d{4}-\d\d-\d\d", "Renew", ca=daemon.authority.cert
    )


def test_a_client_certificate_that_is_missing_foreign_or_expired(mutual, is_told, tmp_path):
    ca = mutual.authority.cert
    foreign = Authority(tmp_path, "foreign").issue("alice")._asdict()
    expired = mutual.authority.issue("alice", days=-1)._asdict()

    is_told(mutual, "requires a client certificate", "tls_cert", ca=ca)
    is_told(mutual, 'refused the client cert.*"CN=foreign"', "--tls-client-ca", ca=ca, **foreign)
    is_told(mutual, "the client certificate expired on", "Renew", ca=ca, **expired)


def test_clear_text_to_a_tls_port(mutual, is_told):
    is_told(mutual, "that port expects TLS", "ARRAYD_TLS_CA")


def test_tls_to_a_clear_text_port(daemon, mutual, is_told):
    is_told(daemon, "that port speaks clear text", "--tls-cert", ca=mutual.authority.cert)


def test_a_port_where_nothing_listens():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))

        with pytest.raises(ConnectionError, match=r"nothing listens there.*is running"):
            arrayd.connect(f"localhost:{held.getsockname()[1]}")


def test_a_tunnel_needs_the_daemons_own_name(start, proxy_to, is_told, monkeypatch):
    daemon, data = start(tls=True), np.arange(1 << 19)
    daemon.authority.issue("daemon", hosts="DNS:*.gpu.example")
    daemon.reload("reloaded the certificates")
    tunnel = proxy_to(daemon.tcp)
    ca = daemon.authority.cert
    is_told(daemon, r'not for the name "127\.0\.0\.1"', "tls_server_name", ca=ca)
    is_told(daemon, "not for the name", "tls_server_name", ca=ca, server_name="a.b.gpu.example")

    monkeypatch.setenv("ARRAYD_TLS_SERVER_NAME", "a.gpu.example")
    array = daemon.connect("alice", tunnel.address).asarray(data).wait()
    tunnel.cut()

    np.testing.assert_array_equal(array.get(), data)
    flags = ["--tls-ca", ca, "--tls-server-name", "a.gpu.example"]
    assert Ctl(daemon, ARRAYD_ADDRESS=tunnel.address).json("health", *flags)["serving"]
    monkeypatch.setenv("ARRAYD_TLS_SERVER_NAME", "a.gpu.example:7420")
    with pytest.raises(ValueError, match="without a port"):
        daemon.connect("alice", tunnel.address)


def test_a_host_is_read_as_the_system_reads_it(start):
    daemon = start(tenants=())

    # The C library knows these as loopback, and a resolver that speaks only DNS does not.
    for host in "127.1", "0x7f000001", "localhost":
        assert arrayd.connect(daemon.tcp.replace("127.0.0.1", host)).arange(3).sum() == 3


GERMAN_CLIENT = """
import errno, locale, os, sys, arrayd
locale.setlocale(locale.LC_ALL, "")
print(os.strerror(errno.ECONNREFUSED))
arrays = [arrayd.connect(address).ones(1).wait() for address in sys.argv[1:]]
print(flush=True)
input()
for array in arrays:
    try: array.get()
    except ConnectionError as error: print(error)
"""


def test_a_dead_daemon_is_noticed_in_any_language(start, tmp_path):
    daemon = start("--session-grace", 3600, tenants=())
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE", "LANGUAGE": "de"}
    with subprocess.Popen(
        [sys.executable, "-c", GERMAN_CLIENT, daemon.unix, daemon.tcp],
        env=os.environ | german,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="latin-1",
    ) as client:
        try:
            if client.stdout.readline().strip() == "Connection refused":
                pytest.skip("this system has no German messages for the C library")
            client.stdout.readline()
            daemon.kill()
            errors = client.communicate("\n", PATIENCE)[0]
        finally:
            client.kill()

    assert errors.count("nothing listens there") == 2
