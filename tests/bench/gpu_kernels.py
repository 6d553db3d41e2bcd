"""Users' kernels through a daemon on a GPU, beside the same functions as CuPy's RawKernels."""

import sys

import cupy_kernels
import kernel_figures
from contenders import Contender, ContenderError
from gpu_arena import REHEARSED_SIZE, Arena
from kernel_cases import KERNELS
from results import ROUNDS, print_table, readable

LEAST = 0.9
# At the CPU's sizes, a call is mostly its round trip.
GROWTHS = {"": 1, ", large": 16}
# The target is against CuPy's default, which fuses products with sums. We round each, as NumPy
# does, and the second shows how much of a gap is due to that.
PEERS = {"CuPy": (), "CuPy without FMA": ("--fmad=false",)}


def open_peer(run, options):
    rehearsed, real = cupy_kernels.open_rehearsed_kernels, cupy_kernels.open_raw_kernels
    python, opener = (sys.executable, rehearsed) if run.is_rehearsal else (run.peers_python, real)
    try:
        return Contender(python, opener, run.device, options, on_gpu=True)
    except ContenderError as error:
        sys.exit(f"CuPy cannot be used: {error}")


def measure(run):
    figures = {}
    with Arena(run) as arena:
        contenders = {"arrayd": arena.clients(1)[0]}
        contenders |= {
            label: arena.enter_context(open_peer(run, it)) for label, it in PEERS.items()
        }
        print_table(["Kernel", "Elements", *contenders, "arrayd over CuPy", "Its first call"], [])
        for suffix, growth in GROWTHS.items():
            speeds = {}
            for name, case in run.chosen(KERNELS).items():
                count, rounds = (
                    (REHEARSED_SIZE, 1) if run.is_rehearsal else (case.count * growth, ROUNDS)
                )
                figure, wrong = kernel_figures.race(name, count, contenders, rounds)
                run.wrong += [f"user-kernels: {name + suffix} in {label}" for label in wrong]
                figures[name + suffix] = figure
                medians = {label: figure[label]["median_seconds"] for label in contenders}
                speeds[name] = medians["CuPy"] / medians["arrayd"]
                row = [f"`{name}`", f"{figure['elements']:,}", *map(readable, medians.values())]
                row += [f"{speeds[name]:.2f}x", readable(figure["arrayd"]["first_call_seconds"])]
                print(f"| {' | '.join(row)} |", flush=True)
            run.judge_each(f"`user-kernels`{suffix}: speed of each over CuPy", speeds, least=LEAST)
    return figures
