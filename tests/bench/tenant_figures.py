"""How tenants share the CPU device."""

import contextlib
import select
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from processes import daemon_of, unruly_tenant
from results import seconds_of

import arrayd as xp

HEAVY_SECONDS = 0.05
WINDOW_SECONDS = 2
CLIENTS = [f"client{number}" for number in range(16)]
TENANTS = ["major", "minor", "light", *CLIENTS]
CONFIG = "[tenant.major]\nweight = 3\n"

# The shape for an amount of work, and the operation.
HEAVY = {
    "elementwise": (lambda work: (int(work * 4e6),), lambda x: xp.sin(xp.exp(xp.cos(x)))),
    "matmul": (lambda work: (int(1000 * work ** (1 / 3)),) * 2, lambda x: x @ x),
    "sort": (lambda work: (int(work * 4e6),), xp.sort),
}


@contextlib.contextmanager
def daemon(build):
    """A function that connects as a tenant."""
    with daemon_of(TENANTS, build, config=CONFIG) as (address, tokens):
        yield lambda tenant: xp.connect(address, token=tokens[tenant])


def operation(session, kind, work):
    """A function that runs one heavy operation and waits for it."""
    shape_for, program = HEAVY[kind]
    x = session.to_gpu(np.random.default_rng(7).random(shape_for(work)))
    program(x).wait()
    return lambda: program(x).wait()


def median_seconds(call):
    return statistics.median(seconds_of(call) for _ in range(5))


def calibrate(session, kind):
    """The amount of work that takes HEAVY_SECONDS on an idle device."""
    work = 1
    for _ in range(2):
        work *= HEAVY_SECONDS / median_seconds(operation(session, kind, work))
    return work


@contextlib.contextmanager
def repeating(calls):
    """Keeps each call running, in a thread of its own. They hold no GIL while they wait."""
    stop = threading.Event()

    def repeat(call):
        while not stop.is_set():
            call()

    with ThreadPoolExecutor(len(calls)) as threads:
        loops = [threads.submit(repeat, call) for call in calls]
        try:
            time.sleep(0.2)
            yield
        finally:
            stop.set()
        for loop in loops:
            loop.result()


def verdict(met):
    return "met" if met else "MISSED"


def light_round_trips(connect, seconds):
    """The median and the 99th percentile."""
    one = connect("light").to_gpu(np.ones(1))
    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        times.append(seconds_of(lambda: (one + 1).item()))
        time.sleep(0.001)
    return np.percentile(times, [50, 99])


def latency_row(connect, kind, work):
    # Two sessions leave the device no pause between operations.
    heavy = [operation(connect("minor"), kind, work) for _ in range(2)]
    alone = median_seconds(heavy[0])
    with repeating(heavy):
        median, p99 = light_round_trips(connect, WINDOW_SECONDS)
    cells = " | ".join(f"{seconds * 1e3:.3g} ms" for seconds in (alone, median, p99))
    return f"| {kind} | {cells} | under a fifth: {verdict(p99 < alone / 5)} |"


def unruly_row(build):
    with (
        daemon_of(["light", "unruly"], build) as (address, tokens),
        unruly_tenant(address, tokens["unruly"]) as unruly,
    ):
        select.select([unruly.stdout], [], [])
        median, p99 = light_round_trips(
            lambda tenant: xp.connect(address, token=tokens[tenant]), 4 * WINDOW_SECONDS
        )
    cells = f"{median * 1e3:.3g} ms | {p99 * 1e3:.3g} ms"
    return f"| endless loops and large kernels | | {cells} | under 10 ms: {verdict(p99 < 0.01)} |"


def weights_row(connect, kind, work, minor_sessions):
    sessions = [connect("major"), *(connect("minor") for _ in range(minor_sessions))]
    watchers = [connect("major"), connect("minor")]

    def used():
        return np.array([session.stats()["device_nanoseconds"] for session in watchers])

    with repeating([operation(session, kind, work) for session in sessions]):
        before = used()
        time.sleep(WINDOW_SECONDS)
        major, minor = used() - before
    ratio = major / minor
    met = verdict(abs(ratio / 3 - 1) <= 0.15)
    return f"| {kind} | 1 and {minor_sessions} | {ratio:.2f} to 1 | within 15% of 3 to 1: {met} |"


def throughput_rows(connect, each=6, rounds=5):
    """One client's only array may stay in a cache that cannot hold those of sixteen."""
    host = np.random.default_rng(7).random(8 << 20, np.float32)
    arrays = [connect(tenant).to_gpu(host) for tenant in CLIENTS]
    lone = connect(CLIENTS[0])
    own = [lone.to_gpu(host) for _ in CLIENTS]
    total = each * len(arrays)

    def compute(inputs):
        for x in inputs:
            xp.sqrt(x * x + 1).wait()

    if not np.array_equal(xp.sqrt(arrays[0] * arrays[0] + 1).get(), np.sqrt(host * host + 1)):
        sys.exit("throughput: wrong answer")
    with ThreadPoolExecutor(len(arrays)) as threads:
        runs = [
            lambda: list(threads.map(compute, [[x] * each for x in arrays])),
            lambda: compute(own[:1] * total),
            lambda: compute(own * each),
        ]
        for run in runs:
            run()
        rates = [[total / seconds_of(run) for run in runs] for _ in range(rounds)]
    many, *alone = np.median(rates, axis=0)
    return [
        f"| 8 Mi `float32`, {case} | {one:.0f} | {many:.0f} | {many / one:.0%} "
        f"| 90%: {verdict(many >= 0.9 * one)} |"
        for case, one in zip(("one array alone", "16 arrays in both"), alone, strict=True)
    ]


def print_figures(build):
    with daemon(build) as connect:
        works = {kind: calibrate(connect("minor"), kind) for kind in HEAVY}
        print("\n| Heavy operation | Alone | Light round trip: median | 99th percentile | Target |")
        print("|---|---|---|---|---|")
        for kind, work in works.items():
            print(latency_row(connect, kind, work))
        print(unruly_row(build))
        print("\n| Weights 3 and 1 | Sessions | Device time | Target |\n|---|---|---|---|")
        for kind, work in works.items():
            for minor_sessions in (1, 8):
                print(weights_row(connect, kind, work, minor_sessions))
        print("\n| Operations a second | 1 client | 16 clients | Ratio | Target |")
        print("|---|---|---|---|---|")
        print(*throughput_rows(connect), sep="\n")
