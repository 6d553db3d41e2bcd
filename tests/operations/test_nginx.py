"""Sessions through real nginx, with the configuration that the docs give."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from certificates import Authority
from ctl import Ctl
from daemons import eventually
from wire import PATIENCE

import arrayd

MANUAL = Path(__file__).parents[2] / "docs/connecting.md"
LARGE = np.arange(3 << 20)

FRAME = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    %s
}
"""


class Nginx:
    """Before a daemon. Each keyword gives a directive another value, or with None removes it."""

    def __init__(self, daemon, folder, listen="ssl http2", **directives):
        self.daemon, self.authority = daemon, Authority(folder)
        cert, key = self.authority.issue("proxy")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._endpoint = free.getsockname()
        self.address = "{}:{}".format(*self._endpoint)
        directives |= {"ssl_certificate": cert, "ssl_certificate_key": key}
        directives |= {"grpc_pass": f"grpc://{daemon.tcp}"}

        server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        server = server.replace("listen 443 ssl http2", f"listen {self.address} {listen}")
        for name, value in directives.items():
            line = "" if value is None else f"{name} {value};"
            server, found = re.subn(rf"\b{name} \S+;", line, server)
            assert found == 1, name
        (folder / "nginx.conf").write_text(FRAME % server)

        places = [os.environ["PATH"], "/usr/sbin", str(Path(sys.executable).parent)]
        program = shutil.which("nginx", path=os.pathsep.join(places))
        assert program, "the tests need nginx, which `./run test` gets"
        self._process = subprocess.Popen(
            [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        )

    def listens(self):
        assert self._process.poll() is None, "nginx did not start"
        with socket.socket() as probe:
            return probe.connect_ex(self._endpoint) == 0

    def close(self):
        self._process.kill()
        self._process.wait()

    def connect(self):
        token, ca = self.daemon.tokens["alice"], self.authority.cert
        return arrayd.connect(self.address, token=token, tls_ca=ca, timeout=PATIENCE)

    def resumes(self):
        (session,) = self.daemon.wire("admin").call("ListSessions").sessions
        return session.resumes


@pytest.fixture
def nginx(daemon, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(**directives):
            proxy = stack.enter_context(contextlib.closing(Nginx(daemon, tmp_path, **directives)))
            eventually(proxy.listens, "nginx to listen")
            return proxy

        yield start


def test_the_documented_configuration_carries_everything_without_a_break(nginx):
    proxy = nginx()
    session = proxy.connect()

    np.testing.assert_array_equal((session.asarray(LARGE) + 1).get(), LARGE + 1)
    assert sum(int(session.asarray(LARGE[:50_000]).max()) for _ in range(8)) == 8 * 49_999
    assert proxy.resumes() == 0
    admin = Ctl(proxy.daemon, "admin", ARRAYD_ADDRESS=proxy.address)
    assert admin.json("sessions", "--tls-ca", proxy.authority.cert)[0]["tenant"] == "alice"


@pytest.mark.parametrize("elements", [LARGE.size, 1 << 17], ids=["own call", "in a batch"])
def test_the_default_body_limit_ends_an_upload_with_its_cause(nginx, elements):
    proxy = nginx(client_max_body_size=None)
    session = proxy.connect()

    with pytest.raises(ConnectionError, match=r"made no progress.*client_max_body_size 0"):
        session.asarray(LARGE[:elements]).wait()

    assert 5 <= proxy.resumes() <= 12


def test_under_a_body_limit_what_makes_progress_gets_through(nginx):
    proxy = nginx(client_max_body_size="1500k", client_body_buffer_size=None)
    session = proxy.connect()

    np.testing.assert_array_equal(session.asarray(LARGE).get(), LARGE)
    total = sum(session.asarray(LARGE[i : i + 100_000]) for i in range(30))

    np.testing.assert_array_equal(total.get(), 30 * LARGE[:100_000] + sum(range(30)))
    assert proxy.resumes() > 12


def test_a_session_outlives_the_proxys_timeout_and_its_limit_on_calls(nginx):
    proxy = nginx(grpc_read_timeout="200ms", keepalive_requests=4)
    array = proxy.connect().asarray(LARGE[: 1 << 18]).wait()

    eventually(lambda: proxy.resumes() >= 2, "the idle session to be cut")

    for _ in range(10):
        np.testing.assert_array_equal(array.get(), LARGE[: 1 << 18])


def test_a_proxy_without_http2_is_named(nginx):
    with pytest.raises(ConnectionError, match="does not offer HTTP/2"):
        nginx(listen="ssl").connect()


def test_clear_text_to_the_proxy_is_named(nginx):
    with pytest.raises(ConnectionError, match="that port expects TLS"):
        arrayd.connect(nginx().address)


def test_a_missing_daemon_behind_the_proxy_gives_the_proxys_status(nginx, daemon):
    proxy = nginx()
    daemon.kill()

    with pytest.raises(ConnectionError, match=r"502.*the proxy's log") as caught:
        proxy.connect()
    assert "--listen" not in str(caught.value)
