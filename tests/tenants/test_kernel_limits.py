"""What the daemon does about users' kernels that are malformed, endless or very many."""

import numpy as np
import pytest
from daemons import eventually
from wire import upload, v1

import arrayd as xp


@xp.kernel
def count_down(n):
    turns = 0
    while n != 0:
        n -= 1
        turns += 1
    return turns


def plus(number, **changes):
    """A serialized function that adds `number` to its argument, in a loop of one turn."""
    int64 = {"dtype": "DTYPE_INT64"}
    fields = {
        "parameters": [int64],
        "variables": [
            {"role": "ARGUMENT", **int64},
            {"role": "CONSTANT", "value": np.int64(number).tobytes(), **int64},
            int64,
        ],
        "statements": [
            {"kind": "LOOP"},
            {"kind": "APPLY", "op": "OP_ADD", "target": 2, "inputs": [0, 1]},
            {"kind": "LEAVE"},
            {"kind": "END"},
        ],
        "results": [2],
        "labels": ["plus"],
    }
    return v1.KernelFunction(**fields | changes).SerializeToString()


def call(function, results, operands=({"handle": 1},)):
    return {"results": results, "operands": operands, "call_kernel": {"function": function}}


@pytest.mark.parametrize(
    "operation, message",
    [
        (call(b"\xff", [2]), "not a serialized KernelFunction"),
        (call(plus(1, results=[3]), [2]), "there is no variable 3"),
        (call(plus(1, statements=[{"kind": "BLOCK"}] * 33), [2]), "the limit is 32"),
        (call(plus(1), [2, 3]), "got 2 result handles, but makes 1"),
        (call(plus(1), [2], []), "got 0 operands, but takes 1"),
        (call(plus(1), [2], [{"handle": 1}] * 33), "got 33 operands, but takes at most 32"),
    ],
)
def test_a_bad_call_is_rejected_and_the_session_goes_on(start, operation, message):
    session = start().wire("alice").open()

    progress = session.execute(upload(1, [5, 6]), operation, call(plus(1), [9]))

    [rejection] = progress.rejections
    assert message in rejection.error.message
    assert session.download(9, np.int64).tolist() == [6, 7]


def test_queued_calls_outlive_the_sessions_memory_of_their_functions(start):
    session = start().wire("alice").open()
    # Two of these are more than a session remembers. Labels need no new compilation.
    functions = [plus(1, labels=[str(number) * 500] * 300) for number in range(3)]

    calls = [call(functions[i % 3], [i + 2], [{"handle": i + 1}]) for i in range(9)]
    progress = session.execute(upload(1, [0]), *calls)

    assert not progress.rejections
    assert session.download(10, np.int64).tolist() == [9]


def test_each_tenant_has_its_own_limit_on_steps(start):
    daemon = start(config="[tenant.bob]\nkernel-steps = 1000\n")
    alice, bob = daemon.connect("alice"), daemon.connect("bob")

    with pytest.raises(ValueError, match=r"test_kernel_limits.py.*limit of 1000 steps"):
        count_down(bob.asarray([3, 500])).get()

    assert count_down(bob.asarray([3, 50])).tolist() == [3, 50]
    assert count_down(alice.asarray([3, 500])).tolist() == [3, 500]


def test_an_endless_loop_holds_up_nobody_and_ends_with_its_session(start):
    daemon = start(config=f"[tenant.bob]\nkernel-steps = {2**62}\n")
    alice, watcher = daemon.connect("alice"), daemon.connect("bob")
    endless = [{"kind": "LOOP"}, {"kind": "END"}]
    bob = daemon.wire("bob").stream()
    work = [upload(1, np.arange(10_000)), call(plus(0, statements=endless), [2])]
    bob.send(batch={"operations": work})
    eventually(lambda: watcher.stats()["device_nanoseconds"] > 0, "the loop to begin")

    assert count_down(alice.arange(100)).sum().item() == 4950

    bob.cancel()
    eventually(lambda: watcher.stats()["sessions"] == 2, "the loop's session to end")
    assert watcher.stats()["tenant_bytes_in_use"] == 0
