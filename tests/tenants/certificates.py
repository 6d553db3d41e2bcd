"""Throwaway certificate authorities, by the openssl command."""

import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

_CA_CONFIG = """
[ca]
certificate = self.pem
private_key = self.key
database = index
serial = serial
new_certs_dir = .
default_md = sha256
copy_extensions = copy
policy = policy
[policy]
commonName = supplied
"""


class Pair(NamedTuple):
    cert: Path
    key: Path


class Authority:
    def __init__(self, folder, name="authority"):
        self._folder = folder / name
        self._folder.mkdir()
        self._own = self._make("self", f"/CN={name}")
        self.cert = self._own.cert

    def issue(self, name, *, subject=None, hosts="DNS:localhost,IP:127.0.0.1", days=None):
        """For a server or a client, by default with the subject CN=name. Replaces name's files.

        With `days` below 0, it has expired.
        """
        pair = self._make(
            name,
            subject or f"/CN={name}",
            *("-CA", self._own.cert, "-CAkey", self._own.key),
            *("-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={hosts}"),
        )
        if days is not None:
            self._sign_again(pair, datetime.now(UTC) + timedelta(days))
        return pair

    def _sign_again(self, pair, end):
        """Of the openssl commands, only `ca` takes dates in every release."""
        (self._folder / "index").write_text("")
        (self._folder / "config").write_text(_CA_CONFIG)
        dates = f"-startdate {end - timedelta(90):%Y%m%d%H%M%SZ} -enddate {end:%Y%m%d%H%M%SZ}"
        command = f"openssl ca -batch -notext -config config -name ca -rand_serial {dates}"
        request = f"openssl x509 -x509toreq -copy_extensions copy -in {pair.cert.name} -out request"
        for words in (
            [*request.split(), "-key", pair.key],
            [*command.split(), "-in", "request", "-out", pair.cert],
        ):
            subprocess.run(words, cwd=self._folder, check=True, capture_output=True)

    def _make(self, name, subject, *arguments):
        pair = Pair(self._folder / f"{name}.pem", self._folder / f"{name}.key")
        command = "openssl req -x509 -nodes -days 90 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        files = ["-out", pair.cert, "-keyout", pair.key]
        subprocess.run(
            [*command.split(), "-subj", subject, *files, *arguments],
            check=True,
            capture_output=True,
        )
        return pair
