"""A full GPU spills to the host, and recycled memory shows nothing of its last user."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually
from wire import refused, v1

import arrayd

KIB = 1024
MIB = 1024 * KIB
SMALL = ("--device-memory", "1MiB", "--idle-delay", "60000")

on_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="the CPU does not spill")


def noise(seed, nbytes):
    return np.random.default_rng(seed).random(nbytes // 4, np.float32)


def stored(session, values):
    return session.asarray(values).wait()


def together(work, count):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


@on_gpu
def test_a_take_needs_no_room_for_the_rest_of_the_buffer_that_its_indices_lie_in(start):
    session = start("--device-memory", "32MiB").connect("alice")
    table, numbers = noise(0, 16 * MIB), np.arange(20 * MIB // 8)
    held_table, held_numbers = stored(session, table), stored(session, numbers)

    np.testing.assert_array_equal(held_table[held_numbers[:270_000]].get(), table[:270_000])


@on_gpu
def test_three_tenants_that_hold_three_times_the_gpu_all_get_right_answers(start):
    daemon = start("--device-memory", "1MiB")
    sessions = [daemon.connect(name) for name in ("alice", "bob", "carol")]
    expected = [[noise((t, i), 128 * KIB) for i in range(8)] for t in range(3)]
    held = [[stored(s, a) for a in arrays] for s, arrays in zip(sessions, expected, strict=True)]
    assert sum(s.stats()["tenant_bytes_in_use"] for s in sessions) == 3 * MIB

    def work(tenant):
        ours, theirs = held[tenant], expected[tenant]
        picks = np.random.default_rng(tenant).integers(0, 8, (30, 3))
        for step, (i, j, k) in enumerate(picks):
            for arrays in (ours, theirs):
                if step % 2:
                    arrays[i] = arrays[j] - arrays[k]
                else:
                    arrays[i] += arrays[j]
            assert float(ours[i].max()) == theirs[i].max()
        for array, values in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(array.get(), values)

    together(work, 3)

    assert sessions[0].stats()["bytes_spilled"] > 4 * MIB
    held.clear()
    for session in sessions:
        session.synchronize()
    stats = sessions[0].stats()
    assert stats["bytes_spilled_now"] == stats["bytes_in_use"] == 0
    assert stats["tenant_bytes_in_use"] == stats["tenant_host_bytes_in_use"] == 0


@on_gpu
def test_sessions_that_each_need_nearly_all_of_the_gpu_take_turns(start):
    daemon = start(*SMALL)

    def work(seed):
        session = daemon.connect(("alice", "bob", "carol", "alice")[seed])
        total, step = noise(seed, 500 * KIB), noise(seed + 4, 500 * KIB)
        a, b = session.asarray(total), session.asarray(step)
        for _ in range(8):
            a += b
            total += step
        np.testing.assert_array_equal(a.get(), total)

    together(work, 4)


@on_gpu
def test_the_least_recently_used_array_goes_and_only_computing_brings_it_back(start):
    daemon = start(*SMALL)
    alice, bob = daemon.connect("alice"), daemon.connect("bob")
    values = noise(0, 300 * KIB)
    first, second = stored(alice, noise(1, 400 * KIB)), stored(alice, values)
    first.max().wait()

    newcomer = stored(bob, noise(2, 500 * KIB))

    assert alice.stats()["tenant_host_bytes_in_use"] == values.nbytes
    np.testing.assert_array_equal(second.get(), values)
    np.testing.assert_array_equal(second[5:9].get(), values[5:9])
    np.testing.assert_array_equal(second.to_device("cpu").get(), values)
    assert bob.stats()["bytes_spilled"] == bob.stats()["bytes_spilled_now"] == values.nbytes
    assert float(second.max()) == values.max()
    assert bob.stats()["bytes_spilled"] == values.nbytes + first.nbytes
    assert bob.stats()["bytes_spilled_now"] == first.nbytes
    assert bob.stats()["tenant_bytes_in_use"] == newcomer.nbytes


def long_sum(session, terms):
    arrays = [stored(session, term) for term in terms]
    before = session.stats()["kernels_launched"]
    total = arrays[0]
    for array in arrays[1:]:
        total = total * np.float32(0.3) + array
    bits = total.get().tobytes()
    return bits, session.stats()["kernels_launched"] - before


@on_gpu
def test_a_kernel_that_would_not_fit_is_split_and_gives_the_same_bits(start):
    terms = [noise(seed, 240 * KIB) for seed in range(7)]

    whole, one = long_sum(start("--idle-delay", "60000").connect("alice"), terms)
    split, several = long_sum(start(*SMALL).connect("alice"), terms)

    assert (one, several) == (1, 3)
    assert split == whole


@on_gpu
def test_a_kernel_is_split_around_arrays_that_cannot_be_spilled(start):
    daemon = start(*SMALL, config="[tenant.bob]\nhost-memory = 0\n")
    fixed = stored(daemon.connect("bob"), noise(9, 400 * KIB))
    terms = [noise(seed, 200 * KIB) for seed in range(4)]

    bits, _ = long_sum(daemon.connect("alice"), terms)

    expected = terms[0]
    for term in terms[1:]:
        expected = expected * np.float32(0.3) + term
    assert bits == expected.tobytes()
    assert fixed.session.stats()["tenant_host_bytes_in_use"] == 0


@on_gpu
def test_one_operation_that_cannot_fit_fails_alone(start):
    session = start(*SMALL).connect("alice")
    values = noise(0, 400 * KIB)
    a, b = stored(session, values), stored(session, values)

    with pytest.raises(MemoryError, match=f"{1200 * KIB} bytes asked for by one operation"):
        (a - b).wait()

    a += b
    np.testing.assert_array_equal(a.get(), values + values)


@on_gpu
def test_routines_bring_back_their_operands(start):
    session = start(*SMALL).connect("alice")
    values, picks = noise(0, 64 * KIB), np.arange(0, 16000, 7)
    a, indices = stored(session, values), stored(session, picks)

    def crowd_out():
        stored(session, np.zeros(MIB, np.uint8))
        assert session.stats()["bytes_in_use"] == 0

    crowd_out()
    np.testing.assert_array_equal(a[indices].get(), values[picks])
    crowd_out()
    a[indices] = values[picks] = 2
    np.testing.assert_array_equal(a.get(), values)


@on_gpu
def test_spilling_is_charged_to_the_host_quota(start):
    session = start(*SMALL, config="tenant-host-memory = 600KiB\n").connect("alice")
    values = noise(0, 512 * KIB)
    held = [stored(session, values) for _ in range(3)]

    with pytest.raises(MemoryError, match=f"host memory: {512 * KIB} asked for, with {512 * KIB}"):
        stored(session, values)

    for array in held:
        np.testing.assert_array_equal(array.get(), values)


def fill(handle, nbytes, value):
    spec = {"dtype": "DTYPE_UINT8", "shape": [nbytes]}
    return {"results": [handle], "operands": [{"int_value": value}], "fill": {"array": spec}}


def wait(session, handle):
    return session.complete(operands=[{"handle": handle}], wait={})


@on_gpu
def test_a_mapped_buffer_never_spills_and_stays_charged(start):
    daemon = start("--device-memory", "3MiB")
    alice, bob = daemon.wire("alice").open(), daemon.connect("bob")
    alice.execute(fill(1, KIB, 1))
    mapped = alice.complete(operands=[{"handle": 1}], map={"transfer": 1}).shared_bytes

    held = [stored(bob, noise(seed, 3 * MIB - mapped)) for seed in range(2)]
    with pytest.raises(MemoryError):
        stored(bob, noise(0, 3 * MIB - mapped + KIB))

    assert bob.stats()["bytes_spilled_now"] == held[0].nbytes
    stats = alice.complete(stats={}).stats
    assert (stats["tenant_bytes_in_use"], stats["tenant_host_bytes_in_use"]) == (mapped, 0)


@on_gpu
def test_a_published_array_spills_at_its_owners_cost_and_can_be_mapped_from_there(start):
    daemon = start("--device-memory", "3MiB")
    alice, bob = daemon.wire("alice").open(), daemon.connect("bob")
    alice.execute(fill(1, KIB, 7))
    alice.complete(operands=[{"handle": 1}], publish={"name": "kept"})
    attached = daemon.connect("alice").attach("kept")

    stored(bob, noise(0, 3 * MIB))
    assert attached.session.stats()["tenant_host_bytes_in_use"] == KIB
    mapped = alice.complete(operands=[{"handle": 1}], map={"transfer": 1}).shared_bytes

    assert attached.get().tobytes() == b"\7" * KIB
    stats = attached.session.stats()
    assert (stats["tenant_bytes_in_use"], stats["tenant_host_bytes_in_use"]) == (mapped, 0)


@on_gpu
def test_transfers_that_stall_hold_no_gpu_memory(start):
    daemon = start(*SMALL)
    wire, bob = daemon.wire("alice"), daemon.connect("bob")
    alice = wire.open()
    values = noise(0, 400 * KIB)
    spec = {"dtype": "DTYPE_FLOAT32", "shape": values.shape}
    alice.execute(fill(1, 400 * KIB, 7), {"results": [2], "upload": {"array": spec, "transfer": 1}})
    alice.complete(operands=[{"handle": 1}], download={"transfer": 2})

    def chunks():
        data, half = values.tobytes(), values.nbytes // 2
        yield {"session_id": alice.id, "transfer": 1, "data": data[:half]}
        eventually(lambda: alice.complete(stats={}).stats["bytes_uploaded_streamed"] == half)
        stored(bob, noise(1, MIB))
        yield {"session_id": alice.id, "transfer": 1, "offset": half, "data": data[half:]}

    wire.call("Upload", chunks())

    assert bob.stats()["bytes_spilled_now"] == 800 * KIB
    fetched = b"".join(
        chunk.data for chunk in wire.call("Download", session_id=alice.id, transfer=2)
    )
    assert fetched == b"\7" * 400 * KIB
    np.testing.assert_array_equal(alice.download(2, np.float32), values)


@on_gpu
def test_a_sorts_scratch_memory_counts_against_the_quota_and_the_device(start):
    daemon = start("--device-memory", "12MiB", config="[tenant.bob]\nmemory = 12MiB\n")
    alice, bob = daemon.connect("alice"), daemon.connect("bob")

    # The keys and their positions take 8 MiB; sorting needs more than that again.
    for session, limit in ((alice, "asked for by one operation"), (bob, "over its quota")):
        with pytest.raises(MemoryError, match=limit):
            arrayd.argsort(session.asarray(np.zeros(512 * KIB))).wait()
        assert session.stats()["tenant_bytes_in_use"] == session.stats()["bytes_in_use"] == 0


@pytest.mark.skipif(DEVICE != "cpu", reason="only the CPU does not spill")
def test_the_cpu_does_not_spill(start):
    session = start(*SMALL).connect("alice")
    held = stored(session, noise(0, 600 * KIB))

    with pytest.raises(MemoryError, match="out of memory on cpu"):
        stored(session, noise(1, held.nbytes))

    assert session.stats()["bytes_spilled"] == 0


SECRET = 0xA5
# It leaves padding in the pool's blocks.
SIZE = 64 * KIB - 100


class TestRecycledMemory:
    """The device is so small that whatever Bob gets has just held Alice's bytes."""

    @pytest.fixture
    def daemon(self, start):
        daemon = start("--device-memory", "256KiB", "--idle-delay", "60000")
        alice = daemon.connect("alice")
        # On a GPU, half of these pass through the host.
        count = 4 if DEVICE == "cpu" else 8
        secrets = [stored(alice, np.full(64 * KIB, SECRET, np.uint8)) for _ in range(count)]
        secrets.clear()
        assert alice.stats()["bytes_cached"] == 256 * KIB
        yield daemon
        del alice

    def test_empty_is_zeros_also_when_partly_written_or_spilled(self, daemon):
        bob = daemon.connect("bob")
        arrays = [bob.empty(SIZE, np.uint8) for _ in range(4 if DEVICE == "cpu" else 8)]

        for array in arrays[::2]:
            array[:1] = 0
        for array in arrays:
            array.wait()

        assert not any(array.get().any() for array in arrays)

    def test_no_layout_reaches_the_padding(self, daemon):
        bob = daemon.wire("bob").open()
        bob.execute(fill(1, SIZE, 1))
        wait(bob, 1)

        for layout in ({"shape": [SIZE + 1]}, {"shape": [1], "offset": SIZE}):
            past = {"handle": 1, "layout": {"dtype": "DTYPE_UINT8", "strides": [1], **layout}}
            answer = bob.complete(operands=[past], download={})
            assert (answer.error.kind, answer.data) == (v1.ERROR_KIND_VALUE, b"")

    def test_an_upload_that_is_cut_off_leaves_nothing_to_read(self, daemon):
        wire = daemon.wire("bob")
        bob = wire.open()
        spec = {"dtype": "DTYPE_UINT8", "shape": [SIZE]}
        bob.execute({"results": [1], "upload": {"array": spec, "transfer": 1}})
        first = {"handle": 1, "layout": {"dtype": "DTYPE_UINT8", "shape": [1], "strides": [1]}}

        with refused("DATA_LOSS", "cut off"):
            wire.call("Upload", [{"session_id": bob.id, "transfer": 1, "data": b"\1"}])
        bob.execute({"copy": {}, "out": first, "operands": [{"int_value": 1}]})

        # The first answer is the failed write's.
        for _ in range(2):
            answer = bob.complete(operands=[{"handle": 1}], download={})
            assert "cut off" in answer.error.message
            assert answer.data == b""

    def test_an_inline_upload_cannot_be_short(self, daemon):
        bob = daemon.wire("bob").open()
        spec = {"dtype": "DTYPE_UINT8", "shape": [SIZE]}

        progress = bob.execute({"results": [1], "upload": {"array": spec, "data": b"\1"}})

        assert len(progress.rejections) == 1
        assert bob.complete(operands=[{"handle": 1}], download={}).data == b""

    def test_a_search_that_finds_too_few_fills_the_rest(self, daemon):
        bob = daemon.wire("bob").open()

        bob.execute(
            fill(1, 8, 0),
            {"results": [2], "operands": [{"handle": 1}], "nonzero": {"count": 8 * KIB}},
        )

        assert bob.download(2, np.int64).tolist() == [0] * 8 * KIB

    def test_a_skipped_kernels_result_never_reaches_a_published_array(self, daemon):
        bob = daemon.wire("bob").open()
        bob.execute(fill(1, SIZE, 1), fill(2, SIZE, 2))
        bob.complete(operands=[{"handle": 1}], publish={"name": "seen"})
        attached = daemon.connect("bob").attach("seen")
        rows = 10000 if DEVICE == "cpu" else 2
        slow = {"dtype": "DTYPE_UINT8", "shape": [rows, SIZE], "strides": [0, 1]}

        bob.execute(
            {"results": [3], "operands": [{"handle": 2}], "copy": {}},
            {
                "results": [4],
                "operands": [{"handle": 1, "layout": slow}],
                "reduce": {"op": "REDUCE_OP_MAX"},
            },
            {"out": {"handle": 1}, "operands": [{"handle": 3}], "copy": {}},
        )
        bob.close()

        # The write lands whole, or is dropped.
        assert attached.get().tobytes() in (b"\1" * SIZE, b"\2" * SIZE)

    def test_a_failed_gather_leaves_nothing_to_read(self, daemon):
        bob = daemon.connect("bob")

        with pytest.raises(IndexError):
            bob.ones((2, 32 * KIB), np.uint8)[bob.asarray([0, 2])].get()

    @pytest.mark.skipif(
        DEVICE != "cpu", reason="a GPU's smallest mapping is larger than this device"
    )
    def test_a_mapping_has_zeros_in_its_padding(self, daemon):
        array = daemon.connect("bob").ones(SIZE, np.uint8)

        view = np.from_dlpack(array)

        whole = np.lib.stride_tricks.as_strided(view, (64 * KIB,))
        assert whole.tobytes() == b"\1" * SIZE + b"\0" * 100
