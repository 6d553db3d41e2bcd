"""arrayctl, run as people and scripts run it."""

import io
import os
import re
import resource
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from backend import DEVICE
from ctl import ARRAYCTL, Ctl, has_nvidia_card, patient
from daemons import eventually
from wire import PATIENCE

MIB = 1 << 20
UNRULY = "\x1b]0;title\x07\x1b[2Jé\n\u202e\\"
UNRULY_SHOWN = r"\x1b]0;title\x07\x1b[2Jé\n\xe2\x80\xae\\"
LEAVE_SCREEN = "\x1b[?25h\x1b[?1049l"

on_stand_in = pytest.mark.skipif(
    not os.environ.get("ARRAYD_TEST_STAND_IN"), reason="needs the driver stand-in"
)


@pytest.fixture(scope="module")
def shared(start_for_module):
    return start_for_module(
        *("--device-memory", "512 MiB", "--tenant-memory", "50%"),
        *("--tenant-host-memory", "8gb", "--tenant-persisted", "8G"),
    )


@pytest.fixture
def admin(shared):
    return Ctl(shared, "admin")


@pytest.fixture
def alice(shared, admin):
    yield Ctl(shared, "alice")
    if names := [a["name"] for a in admin.json("ls", "--all") if a["owner"] == "alice"]:
        admin("rm", "--owner", "alice", "--", *names)


@pytest.fixture
def small(tmp_path):
    np.save(tmp_path / "small.npy", np.arange(6.0).reshape(2, 3))
    return tmp_path / "small.npy"


def test_help_and_version(admin):
    assert re.fullmatch(r"arrayctl \d+\.\d+\.\d+\n", admin("--version").stdout)
    assert "doctor" in admin("--help").stdout
    assert "[OPTIONS] name..." in admin("rm", "--help").stdout
    assert "--persist" in admin("put", "--help").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "command is required"),
        ("frobnicate", "frobnicate"),
        ("put x", "file is required"),
        ("rm", "name is required"),
        ("kill 1x", "1x is not a number"),
        ("top --interval nan", "nan is not from"),
        ("ls --min-size 8Q", "is not a size"),
        ("status --address nowhere", "nowhere"),
        ("token a:b", "letters, digits"),
        ("get x - --json", "cannot both"),
    ],
)
def test_bad_usage_exits_2(admin, words, cause):
    done = admin(*words.split(), status=2)
    assert cause in done.stderr
    assert not done.stdout


def test_closed_pipe_is_quiet_and_full_disk_is_not(admin):
    reader, writer = os.pipe()
    os.close(reader)
    assert not admin("status", stdout=writer, status=-signal.SIGPIPE).stderr
    os.close(writer)
    with Path("/dev/full").open("w") as full:
        assert "No space left" in admin("status", stdout=full, status=1).stderr


def test_status_shows_an_admin_everyone_and_a_tenant_itself(shared, admin):
    held = shared.connect("bob").ones(MIB, dtype="float64")
    held.wait()

    whole, own = admin.json("status"), Ctl(shared, "bob").json("status")

    (bob,) = [tenant for tenant in whole["tenants"] if tenant["name"] == "bob"]
    assert whole["devices"][0]["bytes_limit"] == 512 * MIB
    assert bob["devices"][0]["bytes_limit"] == 256 * MIB
    assert bob["quotas"]["host-memory"]["limit"] == bob["quotas"]["persisted"]["limit"] == 8 << 30
    assert (whole["admin"], own["admin"]) == (True, False)
    assert [tenant["name"] for tenant in own["tenants"]] == ["bob"]
    assert own["tenants"][0]["devices"][0]["bytes_held"] == bob["devices"][0]["bytes_held"]
    for ctl in admin, Ctl(shared, "bob"):
        assert re.search(rf"^bob +{DEVICE} +8\.0 MiB", ctl("status").stdout, re.M)


def test_health_and_status_serve_as_health_checks(start):
    daemon = start("--anonymous=false", "--tenant-sessions", "1", tls=True)
    nobody = Ctl(daemon, ARRAYD_TOKEN_FILE=str(daemon.folder / "missing"))
    over_tls = ["--address", daemon.tcp, "--tls-ca", daemon.authority.cert]
    only_session = daemon.connect("bob")

    assert nobody("health").stdout == nobody("health", *over_tls).stdout == "serving\n"
    assert "is serving" in Ctl(daemon, only_session.tenant)("status").stdout
    assert Ctl(daemon, "admin").json("status", *over_tls)["admin"]
    Ctl(daemon)("status", *over_tls, status=1)
    assert Ctl(daemon).json("status")["admin"], "the daemon's own user"

    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    assert "no answer" in nobody("health", "--timeout", "0.2", status=1).stderr
    daemon.kill()
    assert nobody.json("health", status=1)["serving"] is False
    assert daemon.unix in Ctl(daemon, "bob")("status", status=1).stderr
    assert "died" in nobody.findings(status=1)["daemon"]["cure"]


@pytest.mark.parametrize("words", ["top", "sessions", "kill 1", "ls --all", "rm --owner bob x"])
def test_others_affairs_need_an_admin(shared, words):
    assert "admin role" in Ctl(shared, "carol")(*words.split(), status=1).stderr


def test_kill_ends_the_listed_session(shared, admin):
    session = shared.connect("carol", client_name="victim")
    held = session.ones(8 * MIB, dtype="float64")
    held.wait()
    (listed,) = admin.json("sessions", "--min-size", "10%")
    assert (listed["client_name"], listed["pid"]) == ("victim", os.getpid())

    assert admin.json("kill", "999999", str(listed["number"]), status=1) == {
        "killed": [listed["number"]]
    }

    with pytest.raises(ConnectionError, match="administrator"):
        session.synchronize()


@pytest.mark.parametrize(
    "array",
    [
        np.float16(1.5),
        np.zeros((0, 3), bool),
        np.asfortranarray(np.arange(1_200_000).reshape(1000, 1200)),
    ],
    ids=["scalar", "empty", "fortran"],
)
def test_get_returns_the_file_that_was_put(alice, tmp_path, array):
    np.save(tmp_path / "in", array)

    assert not alice("put", "x", tmp_path / "in.npy").stderr
    assert alice.json("get", "x", tmp_path / "out")["shape"] == list(array.shape)

    assert (tmp_path / "out").read_bytes() == (tmp_path / "in.npy").read_bytes()


def test_pipes_carry_arrays_and_a_bad_one_changes_nothing(alice, small):
    data = small.read_bytes()
    alice("put", "x", "-", input=data, encoding=None)

    assert b"truncated" in alice("put", "x", "-", input=data[:-1], encoding=None, status=1).stderr
    assert "missing.npy: No such file" in alice("put", "x", "missing.npy", status=1).stderr

    assert alice("get", "x", "-", encoding=None).stdout == data


def test_put_persists_and_shares(daemon, small):
    alice, bob = Ctl(daemon, "alice"), Ctl(daemon, "bob")
    alice("put", "--persist", "--reader", "bob", "--writer", "cert:CN=a,O=b", "kept", small)
    alice("put", "lost", small)
    assert daemon.stop() == 0
    daemon.start()

    (kept,) = alice.json("ls")
    assert (kept["readers"], kept["writers"]) == (["bob"], ["cert:CN=a,O=b"])
    assert re.search(r"kept +alice +float64 +2x3 +48 B .* persisted,read-only", bob("ls").stdout)
    got = bob("get", "--owner", "alice", "kept", "-", encoding=None).stdout
    np.testing.assert_array_equal(np.load(io.BytesIO(got)), np.load(small))
    Ctl(daemon, "carol")("get", "--owner", "alice", "kept", "-", status=1)


def test_put_over_a_name_changes_only_what_it_is_told_to(alice, small):
    def settings_after(*flags):
        alice("put", *flags, "kept", small)
        (row,) = alice.json("ls")
        return row["persisted"], row["unsaved"], row["readers"], row["writers"]

    settings_after("--persist", "--reader", "bob", "--reader", "eve", "--writer", "carol")

    assert settings_after() == (True, False, ["bob", "eve"], ["carol"])
    assert settings_after("--no-readers") == (True, False, [], ["carol"])
    assert settings_after("--no-persist") == (False, False, [], ["carol"])
    assert settings_after("--no-writers") == (False, False, [], [])
    alice("put", "--persist", "--no-persist", "kept", small, status=2)
    alice("put", "--reader", "bob", "--no-readers", "kept", small, status=2)


def test_rm_takes_names_as_they_are_and_goes_on_after_a_missing_one(alice, small):
    for name in "a", "[a,b]", "-x", "ls":
        alice("put", "--", name, small)

    removed = alice.json("rm", "--", "[a,b]", "missing", "-x", "ls", status=1)

    assert removed == {"removed": ["[a,b]", "-x", "ls"]}
    assert alice.names() == ["a"]


def test_sizes_are_read_as_people_type_them(shared, alice):
    shared.connect("alice").ones(8 * MIB, dtype="uint8").publish("x")
    for size in "8M", "8 MiB", "8mb", "1%":
        assert alice.names("--min-size", size) == ["x"]
    for size in "8.1M", "2%":
        assert alice.names("--min-size", size) == []


def test_transfers_hold_little_in_memory(shared, alice):
    shared.connect("alice").ones(120 * MIB, dtype="uint8").publish("x")
    get = subprocess.Popen([ARRAYCTL, "get", "x", "-"], env=alice.env, stdout=subprocess.PIPE)
    put = subprocess.Popen([ARRAYCTL, "put", "y", "-"], env=alice.env, stdin=subprocess.PIPE)
    for _ in range(110):
        put.stdin.write(get.stdout.read(MIB))

    for process in get, put:
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        assert int(peak[1]) < 80 * 1024

    put.communicate(get.stdout.read(), PATIENCE)
    assert (get.wait(PATIENCE), put.returncode) == (0, 0)
    get.stdout.close()


def test_failed_or_interrupted_get_leaves_the_old_file(shared, alice, tmp_path):
    shared.connect("alice").ones(32 * MIB, dtype="uint8").publish("x")
    old = tmp_path / "old"
    old.write_text("old")

    alice("get", "missing", old, status=1)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))  # noqa: E731
    assert "too large" in alice("get", "x", old, preexec_fn=limit, status=1).stderr
    # Its progress bar holds it up until the signal has come.
    with alice.on_terminal("get", "x", old, held=True) as terminal:
        eventually(lambda: len(list(tmp_path.iterdir())) == 2, "the temporary file")
        terminal.process.terminate()
        terminal.release_output()
        assert terminal.end() == -signal.SIGTERM

    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_anyones_text_is_printed_plainly(shared, admin, alice, small):
    alice("put", UNRULY, small)
    session = shared.wire("alice").open(client_name=UNRULY)

    for done in alice("ls"), admin("sessions"), admin("top", "--interval", "0.01"):
        assert UNRULY_SHOWN in done.stdout
        assert "\x1b" not in done.stdout
    assert "\x1b" not in alice("put", "x", "\x1b[2J", status=1).stderr
    assert alice.names() == [UNRULY]
    session.close()


def test_progress_bar_fits_the_terminal(alice, small, tmp_path):
    name = "long name " * 20 + UNRULY
    for words in ("put", name, small), ("get", name, tmp_path / "out"):
        with alice.on_terminal(*words) as terminal:
            assert terminal.end() == 0
            bars = re.findall(r"\r([^\r]*)\x1b\[K", terminal.shown())
        assert "  0% of 48 B" in bars[0]
        assert "100% of 48 B" in bars[-1]
        assert max(map(len, bars)) < 80
    with alice.on_terminal("get", name, "-") as terminal:
        assert terminal.end() == 1
        assert "NUMPY" not in terminal.shown()


def test_top_sees_who_is_busy(shared, admin):
    session = shared.connect("bob", client_name="worker")
    stop = threading.Event()

    def work():
        x = session.ones(10_000)
        while not stop.is_set():
            float((x * x).sum())

    def bob_is_busy():
        top = admin.json("top", "--interval", "0.1")
        busy = {t["name"]: t["devices"][0]["busy_fraction"] for t in top["tenants"]}
        rates = {s["client_name"]: s["operations_per_second"] for s in top["sessions"]}
        assert busy["admin"] == 0
        return busy["bob"] > 0 and rates["worker"] > 0

    worker = threading.Thread(target=work)
    worker.start()
    try:
        eventually(bob_is_busy)
    finally:
        stop.set()
        worker.join()


@pytest.mark.parametrize(("keys", "status"), [(b"q", 0), (b"\x03", -signal.SIGINT)])
def test_top_fits_the_terminal_and_restores_it(shared, admin, keys, status):
    sessions = [shared.connect("bob", client_name="long" * 30) for _ in range(8)]
    with admin.on_terminal("top", "--interval", "0.05") as terminal:
        eventually(lambda: sum("longlong" in line for line in terminal.frame()) == len(sessions))
        assert max(map(len, terminal.frame())) == 80
        assert terminal.modes() != terminal.first_modes

        terminal.resize(12, 50)
        eventually(lambda: len(terminal.frame()) == 12 and "more" in terminal.frame()[-1])
        assert max(map(len, terminal.frame())) == 50

        terminal.type(keys)
        assert terminal.end() == status
        assert LEAVE_SCREEN in terminal.shown()
        assert terminal.modes() == terminal.first_modes


def test_top_restores_the_terminal_before_it_reports_a_lost_daemon(daemon):
    with Ctl(daemon, "admin").on_terminal("top", "--interval", "0.05") as terminal:
        eventually(terminal.frame)
        daemon.kill()
        assert terminal.end() == 1
        assert f"{LEAVE_SCREEN}arrayctl: cannot reach" in terminal.shown()
        assert terminal.modes() == terminal.first_modes


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(shared, no_color):
    with Ctl(shared, "admin", NO_COLOR=no_color).on_terminal("status") as terminal:
        assert terminal.end() == 0
        assert ("\x1b" in terminal.shown()) == (not no_color)


def test_token_lets_a_new_tenant_in(daemon, tmp_path):
    ctl, secret = Ctl(daemon), tmp_path / "secret"
    daemon.token_file.write_text(daemon.token_file.read_text().rstrip())

    made = ctl("token", "dave", "-o", secret, "--add-to", daemon.token_file)
    (tmp_path / "printed").write_text(ctl("token", "erin", "--add-to", daemon.token_file).stdout)
    daemon.process.send_signal(signal.SIGHUP)

    assert secret.stat().st_mode & 0o777 == 0o600
    assert secret.read_text().strip() not in made.stdout + made.stderr
    eventually(lambda: ctl("status", "--token-file", secret, status=None).returncode == 0)
    for tenant, file in ("dave", secret), ("erin", tmp_path / "printed"):
        assert ctl.json("status", "--token-file", file)["tenants"][0]["name"] == tenant


def test_token_spoils_no_file(admin, tmp_path):
    other = tmp_path / "other"
    other.write_text("precious")

    assert "exists" in admin("token", "dave", "-o", other, status=1).stderr
    refused = admin("token", "dave", "-o", tmp_path / "new", "--add-to", other, status=1)

    assert "not a daemon's token file" in refused.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_doctor_computes_on_each_device(alice):
    findings = alice.findings(status=None if has_nvidia_card() else 0)
    assert {findings[check]["verdict"] for check in ("socket", "session", "cpu", DEVICE)} == {"ok"}
    if DEVICE != "cpu":
        assert findings["driver"]["verdict"] == findings["NVRTC"]["verdict"] == "ok"


@pytest.mark.skipif(has_nvidia_card(), reason="this machine has a GPU")
def test_doctor_only_notes_that_there_is_no_gpu(shared):
    ctl = Ctl(shared, "alice", CUDA_VISIBLE_DEVICES="")
    assert ctl.findings()["driver"]["verdict"] == "note"


def test_doctor_finds_a_broken_driver_and_a_missing_socket(shared, tmp_path):
    libm = re.search(r"/\S+/libm[.-]\S*so\S*", Path("/proc/self/maps").read_text())[0]
    (tmp_path / "libcuda.so.1").symlink_to(libm)
    ctl = Ctl(shared, "alice", LD_LIBRARY_PATH=str(tmp_path))

    findings = ctl.findings("--address", f"unix:{shared.folder}/missing", status=1)

    assert "start the daemon" in findings["socket"]["cure"]
    if DEVICE != "cpu":
        assert "install version" in findings["driver"]["cure"]
        assert ctl.findings()["driver"]["verdict"] == "note", "the daemon has its own"


@on_stand_in
def test_doctor_finds_an_unusable_gpu(start):
    daemon = start(env={"GPUSIM_STICKY_AT_LAUNCH": "1"})
    missing = f"unix:{daemon.folder}/missing"

    old = Ctl(daemon, GPUSIM_ARCH="70").findings("--address", missing, status=1)
    faulty = Ctl(daemon, "alice").findings(status=1)

    assert "compute capability 7.0" in old["NVRTC"]["detail"]
    assert faulty[DEVICE]["verdict"] == "failed"
    daemon.stop()


def test_doctor_finds_a_wrong_token_and_a_full_quota(start):
    daemon = start("--tenant-memory", "1k")
    daemon.tokens["bob"] = "not-one-that-the-daemon-knows"

    assert "arrayctl token" in Ctl(daemon, "bob").findings(status=1)["session"]["cure"]
    assert "quota" in Ctl(daemon, "alice").findings(status=1)[DEVICE]["cure"]


def test_doctor_explains_a_socket_that_may_not_be_written(daemon):
    (daemon.folder / "socket").chmod(0o400)
    # Without these capabilities, permissions bind root too.
    plainly = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)

    done = subprocess.run(
        [*plainly, *patient("doctor")], env=Ctl(daemon).env, capture_output=True, text=True
    )

    assert done.returncode == 1
    assert re.search(r"FAIL +socket .* may not write .*mode 400.*\n.*--socket-group", done.stdout)
