"""Random programs of several sessions agree with a plain model of versions and errors.

In the model every operation runs at once, in NumPy. A failed result holds its error for good. A
failed write changes nothing, and is raised once, by its array or by what is computed from that.
"""

import collections
import contextlib
import dataclasses
import os
import random

import numpy as np
import pytest

SEEDS = range(int(os.environ.get("ARRAYD_TEST_EXAMPLES", 6)))
STEPS = 150
NAMES = ("first", "second")


@dataclasses.dataclass(eq=False)
class FailedWrite:
    target: "Twin"
    raised: bool = False


@dataclasses.dataclass(eq=False)
class Twin:
    array: object
    expected: np.ndarray  # One object for all who have attached a name.
    spoiled: bool = False
    failed_writes: list = dataclasses.field(default_factory=list)


def raise_one_arrays(failed_writes):
    """Whether any was still to be raised."""
    due = [write for write in failed_writes if not write.raised]
    for write in due:
        write.raised = write.target is due[0].target
    return bool(due)


def errors_raised(call):
    """How many times it raises IndexError before it succeeds."""
    for count in range(STEPS):
        with contextlib.suppress(IndexError):
            call()
            return count
    raise AssertionError("it never stops raising")


class Client:
    def __init__(self, session, rng, size, tables, tight, seen):
        self.session, self.rng, self.size, self.tight, self.seen = session, rng, size, tight, seen
        self.named = [Twin(session.attach(name, "alice"), tables[name]) for name in NAMES]
        self.private = []
        self.failed_writes = []
        self.streams = [session.stream(), session.stream()]

    def pick(self):
        return self.rng.choice(self.named + self.private)

    def indices(self, bad):
        """Computed on the device, so that only running shows a bad one."""
        last = self.size if bad else self.size - 1
        return self.session.arange(2) * last, np.arange(2) * (self.size - 1)

    def keep(self, array, expected, *sources, spoiled=False):
        inherited = [write for source in sources for write in source.failed_writes]
        spoiled |= any(source.spoiled for source in sources)
        self.private = [*self.private[-4:], Twin(array, expected, spoiled, inherited)]

    def compute(self):
        a, b = self.pick(), self.pick()
        formula = self.rng.choice(
            [
                lambda x, y: x + y,
                lambda x, y: x[::-1] - y.max(),
                lambda x, y: np.concatenate([x[:5], y[5:]]),
                lambda x, y: np.cumsum(x ^ y),
            ]
        )
        self.keep(formula(a.array, b.array), formula(a.expected, b.expected), a, b)

    def gather(self):
        a, bad = self.pick(), self.rng.random() < 0.3
        ours, theirs = self.indices(bad)
        array, expected = a.array + a.array[ours].sum(), a.expected + a.expected[theirs].sum()
        self.keep(array, expected, a, spoiled=bad)

    def write(self):
        target, source = self.pick(), self.pick()
        kind = self.rng.choice(["add", "shift", "scatter", "bad scatter", "whole"])
        ours, theirs = self.indices(kind == "bad scatter")

        def change(x, y, indices):
            if kind == "add":
                x += y
            elif kind == "shift":
                x[1:] = y[:-1] + 1
            elif kind == "whole":
                x[...] = y[::-1]
            else:
                x[indices] = y[:2] + 1

        change(target.array, source.array, ours)
        fails = source.spoiled or kind == "bad scatter"
        if self.tight:
            # Only the daemon knows whether memory sufficed.
            try:
                target.array.wait()
            except (MemoryError, IndexError) as error:
                self.seen[type(error)] += 1
                assert isinstance(error, MemoryError) or fails or target.spoiled
                return
            assert not fails
        if not fails:
            change(target.expected, source.expected, theirs)
        if fails and not target.spoiled:
            self.failed_writes.append(FailedWrite(target))
            target.failed_writes.append(self.failed_writes[-1])

    def read(self):
        twin = self.pick()
        try:
            if twin.spoiled:
                self.seen["spoiled"] += 1
                with pytest.raises(IndexError):
                    twin.array.get()
                return
            expected = 0
            while raise_one_arrays(twin.failed_writes):
                expected += 1
            assert errors_raised(twin.array.wait) == expected
            self.seen[IndexError] += expected
            np.testing.assert_array_equal(twin.array.get(), twin.expected)
            self.seen["values"] += 1
        except MemoryError:
            assert self.tight
            self.seen[MemoryError] += 1

    def step(self):
        action = self.rng.choice([self.compute, self.gather, self.write, self.write, self.read])
        if self.tight and self.rng.random() < 0.3:
            self.session.pool("fail allocation", self.rng.randrange(3))
        with self.rng.choice(self.streams):
            action()
        # Another session may go on once the daemon has taken these, though they have not run.
        self.session.stats()


@pytest.mark.parametrize("tight", [False, True], ids=["ample memory", "little memory"])
def test_random_programs_agree_with_the_model(start, tight):
    size = 3000 if os.environ.get("ARRAYD_TEST_STAND_IN") else 150_000
    limit = ["--tenant-memory", 8 * size * 12] if tight else []
    daemon = start(*limit, env={"ARRAYD_INJECT_FAULTS": "1"})
    seen = collections.Counter()
    for seed in SEEDS:
        print("seed", seed)
        rng = random.Random(seed)
        sessions = [daemon.connect(tenant) for tenant in ("alice", "bob", "carol")]
        tables = {name: np.arange(size) * len(name) for name in NAMES}
        for name, table in tables.items():
            sessions[0].asarray(table).publish(name, writers=["*"])
        clients = [Client(session, rng, size, tables, tight, seen) for session in sessions]

        for _ in range(STEPS):
            rng.choice(clients).step()

        for client in clients:
            client.session.pool("fail allocation", 2**62)
            due = {id(write.target) for write in client.failed_writes if not write.raised}
            assert errors_raised(client.session.synchronize) == len(due)
            client.private.clear()
            client.session.synchronize()
            for twin in client.named:
                np.testing.assert_array_equal(twin.array.get(), twin.expected)

    assert all(seen[kind] for kind in ("values", "spoiled", IndexError))
    assert bool(seen[MemoryError]) == tight
