"""`arrayctl backup` and `restore`, on running daemons."""

import re
import shutil
import stat
import threading
from pathlib import Path

import numpy as np
import pytest
from ctl import Ctl

RELEASED = Path(__file__).parents[1] / "server" / "fixtures" / "state-v2"
ARRAYS = {
    "large": np.arange(700_001.0),
    "columns": np.asfortranarray(np.arange(12, dtype="int16").reshape(3, 4)),
    "empty": np.ones((0, 3), "complex64"),
    "../\x1b[2J": np.array(True),
}


@pytest.fixture
def source(daemon):
    alice = daemon.connect("alice")
    for name, values in ARRAYS.items():
        alice.asarray(values).publish(name, persist=True, readers=["bob"])
    alice.ones(3).publish("passing")
    return daemon


@pytest.fixture
def backup(source, tmp_path):
    Ctl(source)("backup", tmp_path / "backup")
    return tmp_path / "backup"


def names(entries):
    return {entry["name"] for entry in entries}


def files_of(folder, name):
    (record,) = [file for file in folder.glob("arrays/*.record") if f'"{name}"' in file.read_text()]
    (npy,) = folder.glob(f"arrays/{record.stem}.*.npy")
    return record, npy


def flip_last_byte(file):
    contents = bytearray(file.read_bytes())
    contents[-1] ^= 1
    file.write_bytes(contents)


def test_another_daemon_gets_the_arrays_and_their_rights_for_good(backup, start):
    target = start()

    assert names(Ctl(target).json("restore", backup)["copied"]) == set(ARRAYS)

    for _ in "now", "after a crash":
        for name, values in ARRAYS.items():
            got = target.connect("bob").attach(name, owner="alice").get()
            np.testing.assert_array_equal(got, values, strict=True)
        assert target.connect("carol").published() == []
        target.kill()
        target.start()


def test_a_backup_is_a_private_state_folder(backup, start):
    target = start()
    target.stop()
    shutil.copytree(backup, target.state, dirs_exist_ok=True)
    target.start()

    assert {entry.name for entry in target.connect("alice").published()} == set(ARRAYS)
    np.testing.assert_array_equal(np.load(files_of(backup, "large")[1]), ARRAYS["large"])
    assert not any(stat.S_IMODE(file.stat().st_mode) & 0o077 for file in backup.rglob("*"))


def test_a_released_state_folder_can_be_restored(daemon):
    copied = Ctl(daemon).json("restore", RELEASED)["copied"]

    assert len(copied) == 2
    assert names(Ctl(daemon).json("ls", "--all")) == names(copied)


def test_it_has_the_latest_writes_and_one_version_of_a_busy_array(source, tmp_path):
    counter = source.connect("bob").zeros(1 << 19, "int64")
    counter.publish("counter", persist=True)
    counter[...] = 1000
    counter.wait()
    stop = threading.Event()

    def count():
        while not stop.wait(0.002):
            counter.__iadd__(1).wait()

    writer = threading.Thread(target=count)
    writer.start()
    try:
        Ctl(source)("backup", tmp_path)
    finally:
        stop.set()
        writer.join()

    saved = np.load(files_of(tmp_path, "counter")[1])
    assert saved.min() == saved.max() >= 1000


def test_a_name_that_exists_is_replaced_only_on_request(source, backup):
    alice, ctl = source.connect("alice"), Ctl(source)
    alice.ones(2).publish("large")
    earlier = alice.attach("large")
    alice.unpublish("columns")

    report = ctl.json("restore", backup)

    assert (names(report["copied"]), len(report["kept"])) == ({"columns"}, len(ARRAYS) - 1)
    assert alice.attach("large").tolist() == [1, 1]
    assert "\x1b" not in ctl("restore", backup).stdout

    ctl("restore", "--replace", backup)

    np.testing.assert_array_equal(alice.attach("large").get(), ARRAYS["large"])
    assert earlier.tolist() == [1, 1]
    tenants = source.wire("admin").call("GetStatus").tenants
    quotas = next(each.quotas for each in tenants if each.name == "alice")
    assert quotas["names"].used == len(ARRAYS) + 1
    assert quotas["persisted"].used == sum(values.nbytes for values in ARRAYS.values())


@pytest.mark.parametrize(
    "damage",
    [
        lambda _, npy: flip_last_byte(npy),
        lambda _, npy: npy.write_bytes(npy.read_bytes()[:-8]),
        lambda _, npy: npy.write_bytes(npy.read_bytes() + b"!"),
        lambda _, npy: npy.write_bytes(b"x" * (3 << 20)),
        lambda _, npy: npy.unlink(),
        lambda record, _: flip_last_byte(record),
        lambda record, _: record.unlink(),
    ],
)
def test_a_damaged_array_replaces_nothing_and_stops_no_other(source, backup, damage):
    record, npy = files_of(backup, "large")
    damage(record, npy)
    alice = source.connect("alice")
    alice.ones(2).publish("large")

    report = Ctl(source).json("restore", "--replace", backup, status=1)

    assert names(report["copied"]) == set(ARRAYS) - {"large"}
    (problem,) = report["problems"]
    assert record.name in problem
    assert alice.attach("large").tolist() == [1, 1]
    assert len(list(source.state.glob("arrays/*"))) == 2 * len(ARRAYS)


@pytest.mark.parametrize("damage", [flip_last_byte, Path.unlink])
def test_damage_on_the_daemons_disk_is_reported_and_mended_from_memory(source, tmp_path, damage):
    damage(files_of(source.state, "large")[1])

    done = Ctl(source)("backup", tmp_path / "first", status=1)

    assert re.search('"large" of "alice" is left out.*back up again', done.stderr)
    assert len(list(tmp_path.glob("first/arrays/*"))) == 2 * (len(ARRAYS) - 1)
    Ctl(source)("backup", tmp_path / "second")
    np.testing.assert_array_equal(
        np.load(files_of(tmp_path / "second", "large")[1]), ARRAYS["large"]
    )


def test_damage_that_memory_cannot_mend_shows_and_is_restored_over(source, backup, tmp_path):
    source.stop()
    source.start()
    flip_last_byte(files_of(source.state, "large")[1])
    ctl = Ctl(source)

    ctl("backup", tmp_path / "later", status=1)

    assert ctl.findings(status=1)["state"]["detail"] == "1 persisted array is damaged"
    assert names(ctl.json("restore", backup)["copied"]) == {"large"}


def test_nothing_is_overwritten_and_half_a_backup_is_none(source, backup):
    ctl = Ctl(source)
    assert "name a new or an empty folder" in ctl("backup", backup, status=1).stderr

    (backup / "version").write_text("3\n")
    assert "has format 3" in ctl("restore", backup, status=1).stderr
    (backup / "version").unlink()
    assert "not a whole backup" in ctl("restore", backup, status=1).stderr


def test_an_admin_needs_the_right_to_read_everything(start, backup, tmp_path):
    daemon = start(config="[tenant.bob]\nadmin = true\nbackup = true\n[tenant.carol]\nbackup = 1")

    for tenant in "admin", "carol":
        for words in ("backup", tmp_path / "new"), ("restore", backup):
            assert "`backup = true`" in Ctl(daemon, tenant)(*words, status=1).stderr
    assert not (tmp_path / "new").exists()
    assert len(Ctl(daemon, "bob").json("restore", backup)["copied"]) == len(ARRAYS)
