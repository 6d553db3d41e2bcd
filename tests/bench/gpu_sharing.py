"""Several client processes on one GPU."""

import contextlib
import ctypes
import functools

import numpy as np
from gpu_arena import TENANTS, Arena, inputs_folder, open_peers, prepare_cases
from gpu_cases import HEAVY, REQUESTS
from gpu_probes import await_device_time, come_and_go
from processes import unruly_tenant
from races import side_by_side
from results import MIB, print_table, readable

LIGHT = "one small operation"
UNRULY = "endless loops and large kernels"
MOST_SECONDS_BESIDE_UNRULY = 0.01


def window_seconds(run):
    return 0.1 if run.is_rehearsal else 2


def client_count(run):
    return 2 if run.is_rehearsal else len(TENANTS)


def used_bytes(run):
    """Of the whole card, and so with the context that this process needs for asking."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    ordinal = int(run.device.removeprefix("cuda:"))
    error = (
        driver.cuInit(0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal)
        or driver.cuCtxSetCurrent(context)
        or driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    )
    if error:
        raise OSError(f"CUDA error {error} while asking for the GPU's memory")
    return total.value - free.value


@contextlib.contextmanager
def warmed_up(contenders, trial):
    """They have run the trial at the start, and their last answers are checked at the end."""
    side_by_side(lambda each: (each.load(trial.name, trial.inputs), each.time(calls=2)), contenders)
    yield
    side_by_side(lambda each: each.check(trial.expected), contenders)


def crowd(run, contenders, trial):
    """The turns a second that they make in all, and the card's memory in use then."""
    with warmed_up(contenders, trial):
        samples = side_by_side(lambda each: each.repeat(window_seconds(run)), contenders)
        # A turn may end after the window does.
        rate = sum(len(own) / max(sum(own), window_seconds(run)) for own in samples)
        return rate, used_bytes(run)


def measure_clients(run):
    count = client_count(run)
    with inputs_folder() as folder:
        trials = prepare_cases(run, run.chosen(REQUESTS), folder)
        before = used_bytes(run)
        with Arena(run) as arena:
            clients = arena.clients(count)
            ours = {name: crowd(run, clients, trial) for name, trial in trials.items()}
        with open_peers(run, ["CuPy"] * count) as peers:
            theirs = {name: crowd(run, peers, trial) for name, trial in trials.items()}

    def show(rate, used):
        return f"{rate:.0f} a second, {(used - before) / MIB:.0f} MiB"

    ratios = {name: ours[name][0] / theirs[name][0] for name in trials}
    rows = [[n, show(*ours[n]), show(*theirs[n]), f"{ratio:.2f}x"] for n, ratio in ratios.items()]
    print_table(["Turns, and GPU memory", f"{count} clients", f"{count} of CuPy", "Ratio"], rows)
    run.judge_each(f"`clients`: throughput of {count} over as many of CuPy", ratios, least=2)
    return {
        label: {
            name: {"turns_a_second": rate, "gpu_bytes": used - before}
            for name, (rate, used) in found.items()
        }
        for label, found in (("arrayd", ours), ("CuPy", theirs))
    }


def latency(run, light, trial, neighbours, windows=1):
    """A light tenant's seconds while the neighbours run. Each takes a time, and gives its turns."""
    window = windows * window_seconds(run)
    with warmed_up([light], trial):
        calls = [functools.partial(light.repeat, pause=0.001), *neighbours]
        own, *others = side_by_side(lambda call: call(window), calls)
    median, p99, worst = np.percentile(own, [50, 99, 100]).tolist()
    turn = float(np.median(np.concatenate(others))) if others else None
    return {"median": median, "99th percentile": p99, "worst": worst, "neighbours' turn": turn}


def latency_beside(run, clients, light_trial, heavy_trial):
    # Two leave the device no pause between operations.
    light, *heavy = clients[:3]
    with warmed_up(heavy, heavy_trial):
        return latency(run, light, light_trial, [each.repeat for each in heavy])


def latency_beside_unruly(run, arena, light, trial):
    token = arena.tokens[TENANTS[-1]]
    # The stand-in is too slow for any kernel to end.
    outcomes = () if run.is_rehearsal else ("ended", "stopped")
    with unruly_tenant(arena.address, token, outcomes):
        light.apply(await_device_time, arena.address, token)
        # Long enough for several large kernels to be compiled and loaded.
        figure = latency(run, light, trial, [], windows=10)
    p99 = figure["99th percentile"]
    what = f"`neighbours`: 99th percentile beside {UNRULY}"
    run.judge(
        what,
        f"under {MOST_SECONDS_BESIDE_UNRULY:g} s",
        readable(p99),
        p99 < MOST_SECONDS_BESIDE_UNRULY,
    )
    return figure


def measure_neighbours(run):
    with inputs_folder() as folder, Arena(run) as arena:
        trials = prepare_cases(run, [LIGHT, *run.chosen(HEAVY)], folder)
        light = trials.pop(LIGHT)
        clients = arena.clients(3)
        figures = {"nobody": latency(run, clients[0], light, [])}
        for name, heavy in trials.items():
            figures[name] = latency_beside(run, clients, light, heavy)
        arrays = 10 if run.is_rehearsal else 1000
        visit = come_and_go, arena.address, arena.tokens[TENANTS[1]], arrays
        departing = [functools.partial(clients[1].apply, *visit)]
        figures[f"clients that leave with {arrays} arrays"] = latency(
            run, clients[0], light, departing
        )
        figures[UNRULY] = latency_beside_unruly(run, arena, clients[0], light)
    rows = [
        [name, *(readable(seconds) if seconds else "" for seconds in figure.values())]
        for name, figure in figures.items()
    ]
    print_table(["A small operation beside", *figures["nobody"]], rows)
    return figures
