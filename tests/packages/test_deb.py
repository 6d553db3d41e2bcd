"""The .deb, in a fresh Debian root where no systemd runs. Needs root and `./run package`."""

import re
import subprocess
import time

import pytest
from outside import package

CONFIG = "etc/arrayd/arrayd.conf"
ENABLED = "etc/systemd/system/multi-user.target.wants/arrayd.service"


@pytest.fixture
def deb(root):
    """The package's path in the root, where it is installed."""
    path = root.add(package("*.deb"))
    root.install(path)
    return path


def as_user(name):
    return "setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"


def test_the_service_serves_the_members_of_its_group(root, deb, example):
    unit = (root.path / "usr/lib/systemd/system/arrayd.service").read_text()
    settings = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    # systemd would make these.
    folders = f"/run/{settings['RuntimeDirectory']}", f"/var/lib/{settings['StateDirectory']}"
    root.run("install", "-d", "-o", settings["User"], "-g", settings["Group"], *folders)
    root.run("useradd", "--groups", "arrayd", "member")
    root.run("useradd", "stranger")
    client = root.add(example)

    def status_of(user, *command):
        return subprocess.run(root.command(*as_user(user), *command)).returncode

    start = root.command(*as_user(settings["User"]), *settings["ExecStart"].split())
    with subprocess.Popen(start, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            deadline = time.monotonic() + 60
            while status_of("member", "arrayctl", "health") != 0:
                assert daemon.poll() is None, daemon.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.1)

            assert status_of("member", client) == 0
            assert status_of("stranger", client) != 0
            root.run("arrayctl", "doctor")
        finally:
            daemon.terminate()
        assert "without OpenBLAS" not in daemon.stderr.read()
    assert daemon.returncode == 0


def test_an_upgrade_keeps_the_administrators_choices(root, deb):
    assert (root.path / ENABLED).is_symlink()
    (root.path / ENABLED).unlink()
    edited = (root.path / CONFIG).read_text() + "# Mine.\n"
    (root.path / CONFIG).write_text(edited)

    root.run("dpkg", "--install", deb)

    assert (root.path / CONFIG).read_text() == edited
    assert not (root.path / ENABLED).is_symlink()


def test_a_purge_removes_the_settings_and_keeps_the_arrays(root, deb):
    persisted = root.path / "var/lib/arrayd/kept"
    persisted.parent.mkdir(exist_ok=True)
    persisted.touch()

    root.run("dpkg", "--remove", "arrayd")
    assert not (root.path / "usr/bin/arrayd").exists()
    assert (root.path / CONFIG).exists()

    root.run("dpkg", "--purge", "arrayd")
    assert not (root.path / CONFIG).exists()
    assert persisted.exists()
