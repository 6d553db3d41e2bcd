"""A real daemon on a Unix socket and on loopback, with tenants."""

import hashlib
import os
import re
import secrets
import signal
import subprocess
import time
from pathlib import Path

from backend import daemon_flags
from certificates import Authority
from wire import PATIENCE, Wire

import arrayd

PROGRAM = Path(os.environ.get("ARRAYD_TEST_DAEMON") or Path(arrayd.__file__).with_name("arrayd"))


def eventually(probe, what="the condition", patience=PATIENCE):
    """Polls until `probe` gives something true, and returns that."""
    deadline = time.monotonic() + patience
    while not (result := probe()):
        assert time.monotonic() < deadline, f"waited {patience} s for {what}"
        time.sleep(0.01)
    return result


class Daemon:
    """Each of `tenants` has a token, and the one called "admin" has that role.

    `config` is the text of its configuration file. With `tls` its TCP address has a certificate of
    `authority`, and with `client_ca` it also takes that authority's word for who a client is.
    Unless a test has killed or stopped it, it has to be alive at the end, and to stop cleanly.
    """

    def __init__(
        self,
        folder,
        *flags,
        config="",
        tenants=("alice", "bob", "carol", "admin"),
        tls=False,
        client_ca=False,
        env=None,
    ):
        self.folder = folder
        self.state = folder / "state"
        self.state.mkdir()
        self.unix = f"unix:{folder}/socket"
        self.tcp = "127.0.0.1:0"
        self.process = None
        self.env = env or {}
        self.flags = [str(flag) for flag in flags]
        self._log = folder / "log"

        self.config_file = folder / "config"
        admin = "\n[tenant.admin]\nadmin = true\n" if "admin" in tenants else ""
        self.config_file.write_text(config + admin)
        self.flags += ["--config", str(self.config_file)]

        self.tokens = {tenant: secrets.token_hex(16) for tenant in tenants}
        self.token_file = folder / "tokens"
        if tenants:
            self.write_tokens()
            self.flags += ["--token-file", str(self.token_file)]

        self.authority = Authority(folder) if tls or client_ca else None
        if self.authority:
            cert, key = self.authority.issue("daemon")
            self.flags += ["--tls-cert", str(cert), "--tls-key", str(key)]
        if client_ca:
            self.flags += ["--tls-client-ca", str(self.authority.cert)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        try:
            if self.process and self.process.returncode is None:
                assert self.stop() == 0, "the daemon did not stop cleanly"
        finally:
            print(self.log()[-8000:])  # pytest shows it if the test fails.

    def write_tokens(self):
        """Makes the token file agree with `tokens`."""
        self.token_file.touch(mode=0o600)
        self.token_file.write_text(
            "".join(
                f"{tenant} sha256:{hashlib.sha256(token.encode()).hexdigest()}\n"
                for tenant, token in self.tokens.items()
            )
        )

    def start(self):
        """Also after `kill` or `stop`, with the same addresses and state. Begins a new log."""
        listen = ["--listen", self.unix, "--listen", self.tcp]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                # The pipe ends the daemon even if the tests are killed.
                [PROGRAM, "--exit-with-fd", "0", *listen, *daemon_flags(self.state), *self.flags],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | self.env,
            )

        def address():
            assert self.process.poll() is None, f"the daemon did not start:\n{self.log()}"
            return re.search(r"listening on (127\.0\.0\.1:\d+)\D", self.log())

        self.tcp = eventually(address, "the daemon to listen")[1]

    def stop(self, how=signal.SIGTERM):
        """Returns its exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.stdin.close()

    def reload(self, outcome):
        """Sends SIGHUP, and waits until the log has `outcome` once more."""
        seen = self.log().count(outcome)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.log().count(outcome) > seen, outcome)

    def kill(self):
        assert self.stop(signal.SIGKILL) == -signal.SIGKILL, "the daemon had ended already"

    def log(self):
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def connect(self, tenant=None, address=None, **options):
        """A session of the client library, by default over the Unix socket."""
        address = address or self.unix
        if tenant:
            options["token"] = self.tokens[tenant]
        if self._has_tls(address):
            options.setdefault("tls_ca", str(self.authority.cert))
        return arrayd.connect(address, **{"timeout": PATIENCE, **options})

    def wire(self, tenant=None, address=None, **options):
        """A Wire, by default over the Unix socket."""
        address = address or self.unix
        if tenant:
            options["token"] = self.tokens[tenant]
        if self._has_tls(address):
            options.setdefault("tls_ca", self.authority.cert)
        return Wire(address, **options)

    def _has_tls(self, address):
        return self.authority and not address.startswith("unix:")
