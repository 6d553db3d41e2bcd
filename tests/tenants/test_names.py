"""Named arrays: what attachers see, and what is kept."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually
from naming import ONE, RAW_WRITES, WRITES, attached_by_wire, listed
from numpy.testing import assert_array_equal

import arrayd as xp

pytest_plugins = ["naming"]

# Enough int64 to need a transfer of their own.
LARGE = 400_000
# For the stand-in.
SHORT_SLICES = {"GPUSIM_SM_COUNT": "1", "ARRAYD_CUDA_TUNING": "slice-us=50"}
VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "strided": lambda a: a[::-2, 1:],
    "reinterpreted": lambda a: a.view("uint8"),
    "empty": lambda a: a[:0],
    "element": lambda a: a[1, 2],
    "pending": lambda a: a * 0.5 + 1,
}


@pytest.mark.parametrize("readers", [(), "bob"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_an_array_outlives_its_publisher(shared, alice, name, view, readers):
    values = np.arange(12).reshape(4, 3)
    view(shared.connect("alice").asarray(values)).publish(name, readers=readers)

    assert_array_equal(alice.attach(name).get(), view(values), strict=True)


def test_the_modules_functions_use_the_default_session(alice, name):
    xp.set_default_session(alice)
    try:
        a = xp.ones((2, 3), "float32")
        a.publish(name, readers=["bob"], writers=["carol"])

        assert xp.attach(name).tolist() == a.tolist()
        facts = np.dtype("float32"), (2, 3), 24, a.device.name, True, False, ("bob",), ("carol",)
        assert xp.NamedArray(name, "alice", *facts) in xp.published()
        xp.unpublish(name)
        assert listed(alice, name) == []
    finally:
        xp.set_default_session(None)


def test_there_is_one_copy_and_it_goes_with_its_last_holder(daemon):
    alice, bob = daemon.connect("alice"), daemon.connect("bob")
    a = alice.arange(LARGE).wait()
    in_use = alice.stats()["bytes_in_use"]

    a.publish("x", readers="*")
    b = bob.attach("x", "alice")
    assert bob.stats()["bytes_in_use"] == in_use
    alice.unpublish("x")
    del a, alice

    assert int(b[-1]) == LARGE - 1
    del b
    eventually(lambda: bob.stats()["bytes_in_use"] == 0, "the memory to be freed")


def test_replacing_a_name_leaves_earlier_attachers_what_they_hold(alice, bob, name):
    alice.zeros(3).publish(name, readers="bob")
    earlier = bob.attach(name, "alice")

    alice.ones(2).publish(name, readers="bob")

    assert earlier.tolist() == [0, 0, 0]
    assert bob.attach(name, "alice").tolist() == [1, 1]


def test_nobody_sees_half_of_a_replacement_or_of_a_write(shared, alice, bob, name):
    alice.zeros(LARGE, "int64").publish(name, readers="bob")

    def change():
        for step in range(20):
            alice.full(LARGE, step).publish(name, readers="bob")
            alice.attach(name)[...] += 100

    writer = threading.Thread(target=change)
    writer.start()
    while writer.is_alive():
        assert np.ptp(bob.attach(name, "alice").get()) == 0
    assert int(alice.attach(name)[0]) == 119


def test_failed_work_is_not_published(alice, name):
    alice.ones(1).publish(name)

    with pytest.raises(IndexError):
        alice.arange(3)[alice.asarray([7])].publish(name)

    assert alice.attach(name).tolist() == [1]


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_reaches_every_holder_but_no_earlier_result(alice, bob, name, write):
    before, after = np.arange(LARGE), np.arange(LARGE)
    write(after)
    a = alice.arange(LARGE)
    issued_before_publishing = a + 1
    a.publish(name, writers="bob")
    issued_after = (a + 1) * 2
    downloaded = a.get_async()
    alice.stats()
    b = bob.attach(name, "alice")
    downloaded_by_the_writer = b.get_async()

    write(b)
    bob.synchronize()

    alice.synchronize()
    assert_array_equal(a.get(), after)
    assert_array_equal(issued_before_publishing.get(), before + 1)
    assert_array_equal(issued_after.get(), (before + 1) * 2)
    assert_array_equal(downloaded, before)
    assert_array_equal(downloaded_by_the_writer, before)


def test_a_copy_on_another_device_does_not_go_stale(alice, bob, name):
    a = alice.arange(4)

    def sums():
        for device in alice.devices():
            with device:
                yield int(a.sum())

    assert {*sums()} == {6}
    a.publish(name, writers="bob")
    b = bob.attach(name, "alice")
    for total in 10, 14:
        b += 1
        b.wait()
        assert {*sums()} == {total}


def test_two_attachments_in_one_session_overlap(shared, alice, name):
    published = alice.arange(LARGE)
    published.publish(name)
    other = shared.connect("alice")
    a, b = other.attach(name), other.attach(name, read_only=True)

    a[...] = b[::-1]

    assert_array_equal(b.get(), np.arange(LARGE)[::-1])
    assert a.gpudata == b.gpudata
    assert alice.attach(name).gpudata == published.gpudata


def test_a_snapshot_stays_as_it_is(alice, name):
    total = alice.arange(4).sum()
    total.publish(name)

    alice.attach(name)[...] = 0

    assert int(total) == 6


def attached_writer(daemon, name, *operations):
    """A call of bob's that has attached alice's array as handle 1, and sent the operations."""
    call = daemon.wire("bob").stream()
    attach = {"results": [1], "attach": {"name": name, "owner": "alice"}, "completion": 1}
    call.send(batch={"operations": [attach, *operations]})
    return call


def sum_of_repeats(handle, count):
    repeated = {"dtype": "DTYPE_INT64", "shape": [count], "strides": [0]}
    return {"reduce": {"op": "REDUCE_OP_SUM"}, "operands": [{"handle": handle, "layout": repeated}]}


def device_time(session):
    return session.stats()["device_nanoseconds"]


@pytest.mark.parametrize("streams", [1, 2])
def test_a_dead_sessions_write_is_dropped_with_the_work_that_it_waits_for(start, streams):
    """A skipped kernel would leave recycled bytes in its result, for the write to carry out."""
    daemon = start(env=SHORT_SLICES)
    alice, bob = daemon.connect("alice"), daemon.connect("bob")
    a = alice.full(4, -7)
    a.publish("x", writers="bob")
    one = {
        "fill": {"array": {"dtype": "DTYPE_INT64", "shape": [1]}},
        "operands": [{"int_value": 1}],
    }
    write = {"copy": {}, "operands": [{"handle": 4}], "out": ONE}
    call = attached_writer(
        daemon,
        "x",
        {"results": [2], "open_stream": {}},
        {"results": [3], **one},
        {"results": [4], **sum_of_repeats(3, 2**50)},
        write | ({"stream": 2} if streams == 2 else {}),
    )
    eventually(lambda: device_time(bob) > 20_000_000, "the sum to be under way")

    call.cancel()

    eventually(lambda: alice.stats()["sessions"] == 2, "the session to end")
    assert a.tolist() == [-7] * 4


def test_a_dead_sessions_write_lands_whole_if_it_has_begun(start):
    daemon = start(env=SHORT_SLICES)
    alice, bob = daemon.connect("alice"), daemon.connect("bob")
    a = alice.zeros(20 * LARGE if DEVICE == "cpu" else LARGE, "int64")
    a.publish("x", writers="bob")
    add = {"elementwise": "OP_ADD", "operands": [ONE, {"int_value": 1}], "out": ONE}
    call = attached_writer(daemon, "x", *[add] * 2000)
    eventually(lambda: device_time(bob), "the writes to begin")

    call.cancel()

    eventually(lambda: alice.stats()["sessions"] == 2, "the session to end")
    values = a.get()
    assert 0 < values.min() == values.max() < 2000


def test_a_write_does_not_overtake_another_sessions_long_read(start):
    daemon = start(env=SHORT_SLICES)
    alice, bob = daemon.connect("alice"), daemon.connect("bob")
    a = alice.zeros(1, "int64")
    a.publish("x", readers="bob")
    # Compiled beforehand, so that the write follows at once.
    a.fill(0)
    a.wait()
    count = 2**29 if DEVICE == "cpu" else 2**24
    total = xp.broadcast_to(daemon.connect("bob").attach("x", "alice"), (count,)).sum()
    with ThreadPoolExecutor(1) as thread:
        read = thread.submit(total.item)
        eventually(lambda: device_time(bob), "the read to begin")

        a.fill(1)

        assert (a.item(), read.result()) == (1, 0)


on_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="only a GPU spills, and maps through CUDA")


@on_gpu
def test_a_spilled_array_is_read_written_and_persisted_by_its_holders(start):
    daemon = start("--device-memory", "1MiB")
    alice, bob, carol = map(daemon.connect, ("alice", "bob", "carol"))
    values = np.arange(50_000)
    alice.asarray(values).publish("x", writers="bob")
    a, b = alice.attach("x"), bob.attach("x", "alice")

    def spill():
        carol.zeros(2**20, "uint8").wait()
        assert alice.stats()["tenant_host_bytes_in_use"] == values.nbytes

    spill()
    assert_array_equal(b.get(), values)
    b[::2] += 1
    values[::2] += 1
    b.wait()
    assert alice.stats()["tenant_host_bytes_in_use"] == 0
    spill()
    a.publish("kept", persist=True)
    spill()
    for name in "x", "kept":
        assert_array_equal(alice.attach(name).get(), values)
    daemon.kill()
    daemon.start()
    assert_array_equal(daemon.connect("alice").attach("kept").get(), values)


@on_gpu
def test_on_a_gpu_too_a_reader_maps_a_copy_and_a_writer_the_array(shared, alice, bob, name):
    a = alice.arange(4)
    a.publish(name, readers="bob", writers="carol")
    b, c = bob.attach(name, "alice"), shared.connect("carol").attach(name, "alice")
    driver = ctypes.CDLL("libcuda.so.1")

    def overwrite(array):
        address, _ = array.map().__cuda_array_interface__["data"]
        device, context = ctypes.c_int(0), ctypes.c_void_p()
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0
        assert driver.cuCtxSetCurrent(context) == 0
        nine = ctypes.byref(ctypes.c_int64(9))
        assert driver.cuMemcpyHtoD_v2(ctypes.c_uint64(address), nine, ctypes.c_size_t(8)) == 0
        assert driver.cuCtxSynchronize() == 0

    overwrite(b)
    assert a.tolist() == b.tolist() == [0, 1, 2, 3]
    overwrite(c)
    assert a.tolist() == b.tolist() == [9, 1, 2, 3]


def test_a_reader_needs_no_memory_of_its_own_to_download(start):
    daemon = start(config="[tenant.bob]\nmemory = 1000\nhost-memory = 1000\n")
    daemon.connect("alice").arange(LARGE).publish("x", readers="bob")
    b = daemon.connect("bob").attach("x", "alice")

    assert_array_equal(b.get(), np.arange(LARGE))
    with pytest.raises(MemoryError):
        b.copy().wait()


def test_a_download_beyond_its_quota_never_shows_its_own_sessions_later_write(start):
    daemon = start(config="[tenant.bob]\nmemory = 1000\nhost-memory = 1000\n")
    a = daemon.connect("alice").arange(LARGE)
    a.publish("x", writers="bob")
    session, _ = attached_by_wire(daemon, "x")
    session.complete(operands=[ONE], download={"transfer": 1})

    session.execute(*RAW_WRITES["copy"], {"wait": {}, "completion": 99})

    chunks = session.wire.call("Download", session_id=session.id, transfer=1)
    assert b"".join(chunk.data for chunk in chunks) == np.arange(LARGE).tobytes()
    assert_array_equal(a.get(), 9)


# Names, quotas and the disk

ODD_NAMES = ["../../escaped", "/", ".", "a\0b", "a\0c", "two\nlines", "%s{}", "é😀", "x" * 1024]


def test_a_name_is_plain_text(start):
    daemon = start("--log-level", "debug")
    alice = daemon.connect("alice")
    for number, name in enumerate(ODD_NAMES):
        alice.full(1, number).publish(name, persist=True)
    assert "\nlines" not in daemon.log()

    daemon.kill()
    daemon.start()

    alice = daemon.connect("alice")
    assert [alice.attach(name).item() for name in ODD_NAMES] == [*range(len(ODD_NAMES))]
    assert [entry.name for entry in alice.published()] == sorted(ODD_NAMES)
    assert [*daemon.folder.rglob("*escaped*")] == []


def test_a_bad_name_is_refused(alice):
    a = alice.ones(1)
    for name in "", "x" * 1025, "\ud800":
        with pytest.raises(ValueError, match=r"1 to 1024 bytes|surrogates"):
            a.publish(name)
    with pytest.raises(TypeError, match="a name is a str"):
        alice.attach(b"x")
    with pytest.raises(ValueError, match="257 readers and writers"):
        a.publish("x", readers=map(str, range(257)))


def test_a_list_longer_than_a_message_comes_whole(daemon):
    alice = daemon.connect("alice")
    a, names = alice.ones(1), [f"{number:03}" for number in range(300)]
    for name in names:
        a.publish(name, readers=["x" * 1000] * 16)

    assert [entry.name for entry in alice.published()] == names


def test_names_and_persisted_bytes_have_quotas(start):
    daemon = start(config="[tenant.alice]\nnames = 2\npersisted = 100\n")
    alice = daemon.connect("alice")
    alice.zeros(10).publish("a", persist=True)

    with pytest.raises(MemoryError, match="persisted bytes: 24 asked for, with 80 in use of 100"):
        alice.zeros(3).publish("b", persist=True)
    alice.ones(12).publish("a", persist=True)
    alice.zeros(3).publish("b", persist=False)
    with pytest.raises(MemoryError, match="names: 1 asked for, with 2 in use of 2"):
        alice.zeros(1).publish("c")

    daemon.kill()
    daemon.start()
    alice = daemon.connect("alice")
    with pytest.raises(MemoryError, match="with 96 in use of 100"):
        alice.zeros(1).publish("b", persist=True)
    alice.unpublish("a")
    for name in "bc":
        alice.zeros(6).publish(name, persist=True)


def test_a_restart_brings_back_views_and_their_sharing(daemon):
    alice = daemon.connect("alice")
    values = np.arange(4 * LARGE).reshape(4, -1)
    a = alice.asarray(values)
    a[1:].publish("rows", persist=True)
    for name, view in VIEWS.items():
        view(a).publish(name, persist=True, readers="bob", writers="carol")
    for name in "replaced", "removed":
        a[0, :2].publish(name, persist=True)
    a.publish("replaced", persist=False)
    alice.unpublish("removed")

    daemon.kill()
    daemon.start()

    bob, carol = daemon.connect("bob"), daemon.connect("carol")
    entries = daemon.connect("alice").published()
    assert {entry.name: entry.persisted for entry in entries} == dict.fromkeys(
        [*VIEWS, "rows"], True
    )
    assert bob.stats()["bytes_in_use"] == 0
    for name, view in VIEWS.items():
        assert_array_equal(bob.attach(name, "alice").get(), view(values), strict=True)
    assert_array_equal(daemon.connect("alice").attach("rows").get(), values[1:])
    assert not bob.attach("whole", "alice").flags.writeable
    carol.attach("whole", "alice")[0, 0] = -1
    carol.synchronize()
    assert int(bob.attach("whole", "alice")[0, 0]) == -1


def test_persisting_needs_a_state_folder():
    session = xp.connect("private", daemon_arguments=["--device", "cpu"])

    with pytest.raises(NotImplementedError, match="--state-dir"):
        session.ones(1).publish("x", persist=True)

    assert session.published() == []
