"""The config files that are shipped, and what editors and people make of them."""

import os
import re
import stat
import subprocess

import pytest
import yaml
from certificates import Authority
from daemons import PROGRAM
from shipped import CONFIG, DAEMON_SET
from wire import PATIENCE, refused

import arrayd

SETTING = re.compile(r"^#?([a-z-]+) = ", re.M)


def moved_to(folder, text):
    """The same settings, with the paths, the group and the port of a test."""
    text = re.sub(r"/(run|var/lib|etc)/arrayd", str(folder), text)
    return text.replace("group = arrayd", f"group = {os.getgid()}").replace(":9742", ":0")


@pytest.fixture
def load(tmp_path):
    """Starts a daemon on a file of these bytes, which stops at once, and gives what it said."""

    def run(content, status=0):
        (tmp_path / "config").write_bytes(content)
        command = [PROGRAM, "--exit-with-fd=0", "--config=config"]
        done = subprocess.run(
            command, cwd=tmp_path, input="", capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == status, done.stderr
        return done.stderr

    return run


def test_it_admits_a_group_and_nobody_anonymous(start):
    daemon = start(config=moved_to("/unused", CONFIG.read_text()), tenants=())

    assert daemon.connect().tenant == f"uid:{os.getuid()}"
    for name in ("socket", "socket.fd"):
        assert stat.S_IMODE((daemon.folder / name).stat().st_mode) == 0o660
    with refused("UNAUTHENTICATED"):
        daemon.wire().open()


def test_it_has_every_flag_and_no_other_key():
    usage = subprocess.check_output([PROGRAM, "--help"], text=True)
    flags = set(re.findall(r"^  --([a-z-]+)", usage, re.M)) - {"check", "config", "version"}

    assert set(SETTING.findall(CONFIG.read_text().partition("\n#[tenant.")[0])) == flags


def test_it_loads_with_every_key_uncommented(load, tmp_path):
    authority = Authority(tmp_path)
    cert, key = authority.issue("server")
    for name, file in {
        "daemon.pem": cert,
        "daemon.key": key,
        "clients.pem": authority.cert,
    }.items():
        (tmp_path / name).write_bytes(file.read_bytes())
    (tmp_path / "tokens").touch()
    text = re.sub(r"^#(?=[a-z\[])", "", CONFIG.read_text(), flags=re.M)

    said = load(moved_to(".", text).encode())

    assert "listening on unix:./arrayd.sock" in said


def test_the_daemon_sets_config_takes_a_token_and_gives_root_no_role(start):
    _, config_map, _ = yaml.safe_load_all(DAEMON_SET.read_text())
    config = config_map["data"]["arrayd.conf"]
    daemon = start("--metrics-listen=127.0.0.1:0", config=config, tenants=("alice",))

    assert daemon.connect("alice").tenant == "alice"
    assert stat.S_IMODE((daemon.folder / "socket").stat().st_mode) == 0o666
    with refused("UNAUTHENTICATED"):
        daemon.wire().open()
    if os.getuid() == 0:
        assert daemon.connect().tenant == "uid:0"
        ending = [PROGRAM.resolve().with_name("arrayctl"), "-a", daemon.unix, "kill", "1"]
        assert "admin role" in subprocess.run(ending, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfdevice-memory = 3M\n",
        b"# A comment\r\ndevice-memory = 3M\r\n[tenant.alice]\r\nweight = 2\r\n",
        b"; A comment\n[tenant.a.b]  # Another\nweight = 2\n[default]\ndevice-memory = 3 MiB",
        b"# A comment\rdevice-memory = 3M\r",
        b"\t device-memory\t=\t'3 MiB' ; It's enough",
        b"# Caf\xe9\n[tenant.alice]\n[default]\ndevice-memory=3M#Enough",
    ],
)
def test_a_file_is_read_as_editors_save_it(content, tmp_path):
    (tmp_path / "config").write_bytes(content)

    session = arrayd.connect("private", daemon_arguments=[f"--config={tmp_path}/config"])

    assert session.stats()["bytes_limit"] == 3 << 20


@pytest.mark.parametrize(
    ("value", "folder"),
    [
        ("my state", "my state"),
        ('"a#b, c" # Here', "a#b, c"),
        ("it's", "it's"),
        ("a,  b # It's", "a,  b"),
        ("'[a]'", "[a]"),
    ],
)
def test_a_path_is_taken_whole(load, tmp_path, value, folder):
    load(f"listen = unix:socket\nstate-dir = {value}".encode())

    assert (tmp_path / folder / "version").exists()


@pytest.mark.parametrize(
    "content",
    [
        b"listen = unix:one\nthreads = 1\nlisten = unix:two",
        b'listen = [\n  "unix:one",  # The first\n  # "unix:none",\n  "unix:two",\n]\nthreads = 1',
        b"listen = unix:one, unix:two",
    ],
)
def test_every_address_counts(load, content):
    assert re.findall(r"listening on (\S+)", load(content)) == ["unix:one", "unix:two"]


@pytest.mark.parametrize("value", ["[::1]:7420", '"[::1]:7420"', '["[::1]:7420", unix:socket]'])
def test_an_ipv6_address_is_no_list(tmp_path, value):
    (tmp_path / "config").write_text(f"listen = {value}\n[tenant.alice]\n")

    assert subprocess.run([PROGRAM, "--check", "--config=config"], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("anonymous = true\nthreads = 1\nanonymous = false", 'line 4: "anonymous" is set twice'),
        ("insecure =", '"insecure" has no value'),
        ("state-dir", '"state-dir" has no value'),
        ("listen = []", '"listen" has no value'),
        ("anonymous: false", '"anonymous: false" is an unknown key'),
        ("x", '"x" is not `key = value`'),
        ("state-dir =\u00a0/var/state", "line 2: it has a no-break space"),
        ('state-dir = "a # b', "state-dir needs a pair of plain quotes"),
        ("state-dir = \u201cstate\u201d", "state-dir needs a pair of plain quotes"),
        ("threads = 1 2", "--threads"),
        ('listen = ["unix:two",\nanonymous = false', "line 2: a list lacks its ]"),
        ("[tenant.alice]\nanonymous = false", "put it before the first [tenant.NAME]"),
    ],
)
def test_what_could_be_misread_is_refused(load, text, named):
    assert named in load(f"listen = unix:socket\n{text}".encode(), status=2)


def test_utf16_is_refused_with_the_cure(load):
    assert "save it as UTF-8" in load("listen = unix:socket".encode("utf-16"), status=2)
