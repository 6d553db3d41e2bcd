"""The choices that only a GPU can settle, each beside the default on the work that it affects."""

import statistics

from gpu_arena import Arena, inputs_folder, prepare_cases
from gpu_figures import transfer_size
from gpu_probes import transfer_seconds
from gpu_sharing import LIGHT, client_count, crowd, latency_beside, warmed_up, window_seconds
from results import print_table, readable

ROUND_TRIPS = "100 round trips"
REQUEST = "4 Ki elements, each awaited"
BUSY = "heavy elementwise"


# Each of these gives seconds by name. It has a new daemon, and `trials` prepares those it names.
def alone(*names):
    def probe(run, arena, trials):
        (client,) = arena.clients(1)
        seconds = {}
        for name, trial in trials(*names).items():
            with warmed_up([client], trial):
                seconds[name] = statistics.median(client.repeat(window_seconds(run) / 4))
        return seconds

    return probe


def transfers(run, arena, _):
    return arena.clients(1)[0].apply(transfer_seconds, transfer_size(run))


def many_clients(run, arena, trials):
    rate, _ = crowd(run, arena.clients(client_count(run)), trials(REQUEST)[REQUEST])
    return {f"a turn of many clients: {REQUEST}": 1 / rate}


def neighbours(run, arena, trials):
    found = latency_beside(run, arena.clients(3), *trials(LIGHT, BUSY).values())
    return {
        f"99th percentile beside {BUSY}": found["99th percentile"],
        BUSY: found["neighbours' turn"],
    }


def tuned(*settings):
    return [f"ARRAYD_CUDA_TUNING={setting}" for setting in settings]


# For each probe, the settings of the daemon's environment that it compares with none.
SWITCHES = [
    (alone(LIGHT, ROUND_TRIPS), tuned("poll-us=0", "poll-us=500", "mirror-scalars=0")),
    (transfers, tuned("pinned-ring-mib=0")),
    (alone("sort rows of 64", "sort float32", "scatter"), tuned("scratch-mib=2", "scratch-mib=32")),
    (alone("product with a vector", "reversed dot"), tuned("cublas=0")),
    (neighbours, tuned("slice-us=250", "slice-us=4000")),
    (many_clients, [*tuned("poll-us=0"), "CUDA_DEVICE_MAX_CONNECTIONS=32"]),
]


def measure(run):
    figures, prepared = [], {}
    print_table(["Switch", "Case", "Default", "Switched", "Time over the default's"], [])
    with inputs_folder() as folder:

        def trials(*names):
            prepared.update(prepare_cases(run, set(names) - prepared.keys(), folder))
            return {name: prepared[name] for name in names}

        def under(probe, *settings):
            with Arena(run, dict(setting.split("=", 1) for setting in settings)) as arena:
                return probe(run, arena, trials)

        for probe, settings in SWITCHES:
            chosen = run.chosen(dict.fromkeys(settings))
            default = under(probe) if chosen else {}
            for setting in chosen:
                for case, seconds in under(probe, setting).items():
                    usual = default[case]
                    figures.append(
                        {
                            "switch": setting,
                            "case": case,
                            "seconds": seconds,
                            "default_seconds": usual,
                        }
                    )
                    times = f"{readable(usual)} | {readable(seconds)} | {seconds / usual:.2f}x"
                    print(f"| `{setting}` | {case} | {times} |", flush=True)
    return figures
