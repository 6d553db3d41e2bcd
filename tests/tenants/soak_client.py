"""One client of the soak test. It runs random programs beside NumPy, in exact arithmetic."""

import contextlib
import faulthandler
import os
import random
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from backend import DEVICE

import arrayd as xp

CLIENTS = 64
TENANTS = ("alice", "bob", "carol", "dave")
# Each kind of step, and how often it is drawn.
STEPS = {
    "elementwise": 6,
    "in_place": 8,
    "view": 6,
    "reduction": 4,
    "matmul": 2,
    "sort": 2,
    "small_transfer": 4,
    "bulk_transfer": 1,
    "publish": 2,
    "attach": 2,
}
# On CUDA each new chain of fused steps would be one more kernel to compile.
FUSES_STEPS = DEVICE == "cpu"
SIDES = (3, 16, 50, 200) if DEVICE == "cpu" else (8,)
INLINE_BYTES = 1 << 20


def tenant_of(slot):
    return TENANTS[slot // 2 % len(TENANTS)]


def is_remote(slot):
    return slot % 2 == 1


def route_of(slot):
    """Connections are cut on the first two routes."""
    return "tcp" if is_remote(slot) else "unix" if slot % 4 == 2 else "direct"


class Scoreboard:
    """How many steps of each kind each slot has checked, in a file that all the processes map."""

    def __init__(self, folder, mode="r+"):
        self.counts = np.memmap(folder / "scores", np.int64, mode, shape=(CLIENTS, len(STEPS)))

    def add(self, slot, steps):
        for step in steps:
            self.counts[slot, list(STEPS).index(step)] += 1


@dataclass
class Orders:
    slot: int
    seed: int
    address: str
    token: str
    folder: Path
    patience: float

    @property
    def report(self):
        return self.folder / f"report-{self.slot}"

    @property
    def stop_sign(self):
        return self.folder / "stop"


def expect(actual, expected):
    np.testing.assert_array_equal(actual.get(), expected, strict=True)


class Program:
    """Square arrays and their twins. An update that is lost or repeated changes later values."""

    def __init__(self, session, slot, rng):
        self.session = session
        self.slot = slot
        self.rng = rng
        self.values = np.random.default_rng(rng.getrandbits(64))
        self.side = rng.choice(SIDES)
        self.twins = [self.draw(self.side, self.side) for _ in range(3)]
        self.arrays = [session.asarray(twin) for twin in self.twins]

    def draw(self, *shape):
        return self.values.integers(-(1 << 40), 1 << 40, shape)

    def run(self, steps):
        for step in steps:
            getattr(self, step)()
            if not FUSES_STEPS:
                self.session.synchronize()
        for array, twin in zip(self.arrays, self.twins, strict=True):
            expect(array, twin)

    def on_both(self, function):
        """Replaces an array by `function(module, itself, another, a number)`."""
        first, second = self.rng.sample(range(len(self.arrays)), 2)
        number = self.rng.randrange(3, 1000, 2)
        for module, arrays in (xp, self.arrays), (np, self.twins):
            arrays[first] = function(module, arrays[first], arrays[second], number)

    def elementwise(self):
        forms = [
            lambda m, a, b, k: a * k + b,
            lambda m, a, b, k: (a ^ (b >> 7)) + k,
            lambda m, a, b, k: m.where(a > b, a - k, a + b),
        ]
        self.on_both(self.rng.choice(forms))

    def in_place(self):
        def update(m, a, b, k):
            a *= k
            a += b
            return a

        self.on_both(update)

    def view(self):
        def overlap(m, a, b, k):
            a[1:] += a[:-1]
            return a

        def strided(m, a, b, k):
            a[::2, ::-1] -= b.T[::2]
            return a

        self.on_both(self.rng.choice([overlap, strided]))

    def reduction(self):
        axis = self.rng.choice([None, 0, 1])
        self.on_both(lambda m, a, b, k: a + b.sum(axis, keepdims=True))

    def matmul(self):
        def product(m, a, b, k):
            small = (b & 255).astype(np.float64)
            return a + (small @ small).astype(np.int64)

        self.on_both(product)

    def sort(self):
        self.on_both(lambda m, a, b, k: a + m.sort(b, axis=-1))

    def small_transfer(self):
        fresh = self.draw(self.side, self.side)
        self.on_both(lambda m, a, b, k: a + m.asarray(fresh))

    def bulk_transfer(self):
        twin = self.draw(self.rng.randrange(INLINE_BYTES + 8, 2 * INLINE_BYTES) // 8)
        array = self.session.asarray(twin)
        for each in array, twin:
            each[: self.side] += 1
        expect(array, twin)

    def publish(self):
        name, twin = f"slot {self.slot}", _recognisable(self.slot, self.rng.getrandbits(40))
        persist = self.rng.random() < 0.1
        self.session.asarray(twin).publish(name, readers=["*"], persist=persist)
        expect(xp.attach(name), twin)
        if self.rng.random() < 0.2:
            xp.unpublish(name)

    def attach(self):
        array = None
        while array is None:
            if not (listed := xp.published()):
                self.publish()
                continue
            entry = self.rng.choice(listed)
            with contextlib.suppress(KeyError):  # Its owner may have removed it meanwhile.
                array = xp.attach(entry.name, owner=entry.owner, read_only=True)
        slot = int(entry.name.removeprefix("slot "))
        assert entry.owner == tenant_of(slot)
        expect(array, _recognisable(slot, array.get()[0]))


def _recognisable(slot, first):
    """Any reader can tell whose it is, and that it is of one version."""
    return first + np.arange(100) * (slot + 1)


def _connect(orders):
    while True:
        try:
            return xp.connect(
                orders.address,
                token=orders.token,
                client_name=f"slot {orders.slot}",
                timeout=orders.patience,
                keepalive_timeout=orders.patience,
            )
        except ConnectionError:
            # A cut during the handshake leaves no session to resume.
            if route_of(orders.slot) == "direct":
                raise
            time.sleep(0.05)


def _run_session(orders, rng, scores, report):
    faulthandler.dump_traceback_later(orders.patience, exit=True, file=report)
    session = _connect(orders)
    xp.set_default_session(session)
    program = Program(session, orders.slot, rng)
    for _ in range(rng.randrange(5, 100)):
        steps = rng.choices(list(STEPS), list(STEPS.values()), k=rng.randrange(1, 8))
        program.run(steps)
        scores.add(orders.slot, steps)
        faulthandler.dump_traceback_later(orders.patience, exit=True, file=report)
        if orders.stop_sign.exists():
            break
    # A cut may have come before the rings were attached.
    if route_of(orders.slot) == "direct":
        assert session.stats()["batches_shared"] > 0
    xp.set_default_session(None)


def run(orders):
    """Status 0 means that it has checked results. An error, crash or hang goes into the report."""
    os.nice(10)  # Or so many would starve the daemon, the proxy and the test itself.
    rng, scores = random.Random(orders.seed), Scoreboard(orders.folder)
    with orders.report.open("w", buffering=1) as report:
        faulthandler.enable(report)
        try:
            _run_session(orders, rng, scores, report)
            while not orders.stop_sign.exists():
                _run_session(orders, rng, scores, report)
        except Exception:
            traceback.print_exc(file=report)
            raise SystemExit(1) from None
