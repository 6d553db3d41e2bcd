"""Flags and the config file."""

import subprocess

import pytest
from daemons import PROGRAM
from wire import PATIENCE, refused

import arrayd

# Loopback, in a spelling that the daemon does not know as such.
BEYOND = "127.1:0"
HASH = "sha256:" + "0" * 64


@pytest.fixture
def refusal(tmp_path):
    """What a daemon says as it exits with `status`. The file `given` has `text`."""

    def run(*flags, text="", status=2):
        (tmp_path / "given").write_text(text)
        # At the end of its input, a daemon that does start stops with status 0.
        command = [PROGRAM, "--exit-with-fd=0", "--device=cpu", "--listen=unix:socket", *flags]
        done = subprocess.run(
            command, cwd=tmp_path, input="", capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == status, done.stderr
        return done.stderr

    return run


def limit_with(*flags):
    session = arrayd.connect("private", daemon_arguments=["--device=cpu", *flags])
    return session.stats()["bytes_limit"]


@pytest.mark.parametrize(
    "text", ["3145728", "3M", "3 MiB", "3mb", "3Mi", "3072k", "0.0029296875GiB", "03072k"]
)
def test_sizes_are_read_as_people_type_them(text):
    assert limit_with("--device-memory", text) == 3 << 20


def test_a_size_may_be_a_share_of_the_device():
    assert limit_with("--device-memory=12.5%") == limit_with("--device-memory=100%") // 8


def test_a_size_in_the_config_file_may_have_a_space(tmp_path):
    (tmp_path / "config").write_text("device-memory = 1.5 MiB  # Enough.\n")

    assert limit_with(f"--config={tmp_path}/config") == 3 << 19


@pytest.mark.parametrize(
    "flag",
    [
        *(f"--device-memory={text}" for text in ("0", "-1", "8E", "1.5", "101%", "3 MiBs", "nan")),
        "--tenant-memory=lots",
        "--tenant-persisted=50%",
        "--tenant-sessions=-1",
        "--tenant-weight=0",
        "--tenant-device=gpu",
        "--state-dir=~nobody/state",
        "--session-grace=nan",
        "--drain-timeout=-1",
        "--max-connections=0",
        "--socket-mode=669",
        "--socket-group=no such group",
        "--anonymous=perhaps",
        "--tls-cert=given",
        "--tls-client-ca=given",
    ],
)
def test_a_bad_flag_is_named(refusal, flag):
    assert flag.partition("=")[0] in refusal(flag)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("tenant-memroy = 1G", "tenant-memroy"),
        ("tenant-admin = true", "tenant-admin"),
        ("tenant-handles = many", "tenant-handles"),
        ("[tenant.alice]\nmemroy = 1G", '[tenant."alice"] memroy: unknown key'),
        ("[tenant.alice]\nweight = nan", '[tenant."alice"] weight'),
        ("[tenant.alice]\nadmin = perhaps", '[tenant."alice"] admin'),
        ("[tenant.anonymous]\nadmin = true", "an admin must prove who it is"),
        ("[tenant.alice]\nnames = 1\n[tenant.bob]\n[tenant.alice]\nqueued=1\nnames = 2", "twice"),
        ('[tenant."uid:alice"]', "number must follow uid:"),
        ('[tenant."cert:alice"]', "cert:CN=alice"),
        ('[tenant."alice]', "is not [tenant.NAME]"),
        ("[tenants.alice]\nweight = 1", "tenants"),
    ],
)
def test_a_bad_config_file_is_refused_with_the_key(refusal, text, named):
    assert named in refusal("--config=given", text=text)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("alice", "line 1: expected NAME sha256:HEX"),
        ("\nalice sha256:12", "line 2: a hash has 64"),
        (f"uid:0 {HASH}", "name"),
        (f"anonymous {HASH}", "anonymous"),
        (f"alice {HASH}\nbob {HASH}", "same token"),
    ],
)
def test_a_bad_token_file_is_refused_with_the_line(refusal, text, named):
    assert named in refusal("--token-file=given", text=text, status=1)


def test_a_leading_zero_does_not_make_a_number_octal(start):
    daemon = start("--session-timeout=090", "--tenant-sessions=010", "--tenant-memory=010G")
    admin = daemon.wire("admin")

    (tenant,) = admin.call("GetStatus").tenants

    assert (tenant.quotas["sessions"].limit, tenant.devices[0].bytes_limit) == (10, 10 << 30)
    assert admin.open().welcome.idle_timeout_seconds == 90


def test_a_tilde_is_the_home_folder(refusal, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    (home / "tokens").write_text(f"alice {HASH}")
    (home / "config").write_text("state-dir = ~/state\ntoken-file = ~/tokens")

    said = refusal("--config=~/config", "--listen=unix:~/socket", status=0)

    assert (home / "state" / "version").exists()
    assert f"listening on unix:{home}/socket" in said
    assert not (tmp_path / "~").exists()


def test_a_tenant_cannot_be_given_a_device_that_is_not_there(refusal):
    assert "has no cuda:9" in refusal("--tenant-device=cuda:9", status=1)


def test_check_passes_the_settings_of_a_running_daemon_and_disturbs_nothing(start):
    daemon = start(client_ca=True)
    flags = ["--listen", daemon.unix, "--state-dir", daemon.state, *daemon.flags]

    said = subprocess.check_output([PROGRAM, "--check", *flags], text=True, timeout=PATIENCE)

    assert said == "The settings are valid.\n"
    assert daemon.connect("alice").tenant == "alice"


def test_check_makes_no_file(refusal, tmp_path):
    refusal("--check", "--state-dir=state", status=0)

    assert [file.name for file in tmp_path.iterdir()] == ["given"]


@pytest.mark.parametrize(
    ("flags", "text", "named"),
    [
        (["--config=given"], "\nthreads = many", "given: line 2: --threads"),
        (["--config=absent"], "", "absent: cannot read it"),
        (["--config=given"], "check", '"check" is an unknown key'),
        (["--token-file=given"], "alice", "line 1: expected NAME"),
        (["--tls-cert=given", "--tls-key=given"], "", "no PEM certificate"),
        (["--state-dir=given"], "", "is no folder"),
        (["--state-dir=given/below"], "", "given is no folder"),
        (["--listen=unix:socket"], "", "given twice"),
        (["--config=given"], 'token-file = ""', "--token-file: must not be empty"),
    ],
)
def test_check_finds_what_a_start_would(refusal, flags, text, named):
    assert named in refusal("--check", *flags, text=text)


def test_files_of_secrets_are_read_as_windows_saves_them(start):
    daemon = start(client_ca=True)
    cert, key = daemon.authority.issue("dave")
    token = daemon.folder / "alice.token"
    token.write_text(daemon.tokens["alice"] + "\n")
    daemon.stop()
    for file in (
        daemon.token_file,
        token,
        *daemon.folder.glob("*.pem"),
        *daemon.folder.glob("*.key"),
    ):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")

    daemon.start()

    assert daemon.connect(address=daemon.tcp, token_file=token).tenant == "alice"
    assert daemon.connect(address=daemon.tcp, tls_cert=cert, tls_key=key).tenant == "cert:CN=dave"


def test_a_bad_certificate_is_named(refusal):
    said = refusal("--tls-cert=given", "--tls-key=given", text="nothing", status=1)

    assert "--tls-cert given: it holds no PEM certificate" in said


@pytest.mark.parametrize(
    "flags", [(), ("--token-file=given",), ("--tls-cert=given", "--tls-key=given")]
)
def test_listening_beyond_loopback_takes_tls_and_authentication(refusal, flags):
    assert "--insecure" in refusal("--listen", BEYOND, *flags)


def test_insecure_listens_anyway_and_warns(start):
    daemon = start("--listen", BEYOND, "--insecure", tenants=())

    assert daemon.connect(address=daemon.tcp).tenant == "anonymous"
    assert "anyone who can reach 127.1:" in daemon.log()


def test_sections_override_the_defaults_and_flags_the_file(start):
    config = """
        anonymous = false
        session-grace = 1.5
        tenant-sessions = 9
        [tenant.a.b]  # A name may have dots.
        sessions = 2
        memory = 1 GiB
        [tenant."c"]
        admin = true
    """
    daemon = start("--tenant-sessions=1", config=config, tenants=("a.b", "c"))

    for tenant, sessions in {"a.b": 2, "c": 1}.items():
        calls = [daemon.wire(tenant).stream(resumable=True) for _ in range(sessions)]
        with refused("RESOURCE_EXHAUSTED", "sessions"):
            daemon.wire(tenant).open()
        assert calls[0].welcome.admin == (tenant == "c")
        assert calls[0].welcome.grace_milliseconds == 1500
    with refused("UNAUTHENTICATED"):
        daemon.wire().open()
