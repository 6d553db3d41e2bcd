"""Throwaway certificate authorities, by the openssl command."""

import subprocess
from pathlib import Path
from typing import NamedTuple


class Pair(NamedTuple):
    cert: Path
    key: Path


class Authority:
    def __init__(self, folder, name="authority"):
        self._folder = folder / name
        self._folder.mkdir()
        self._own = self._make("self", f"/CN={name}")
        self.cert = self._own.cert

    def issue(self, name, *, subject=None, hosts="DNS:localhost,IP:127.0.0.1"):
        """For a server or a client, by default with the subject CN=name. Replaces name's files."""
        return self._make(
            name,
            subject or f"/CN={name}",
            *("-CA", self._own.cert, "-CAkey", self._own.key),
            *("-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={hosts}"),
        )

    def _make(self, name, subject, *arguments):
        pair = Pair(self._folder / f"{name}.pem", self._folder / f"{name}.key")
        command = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        files = ["-out", pair.cert, "-keyout", pair.key]
        subprocess.run(
            [*command.split(), "-subj", subject, *files, *arguments],
            check=True,
            capture_output=True,
        )
        return pair
