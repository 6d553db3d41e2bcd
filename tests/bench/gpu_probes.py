"""What a contender's process does beyond running a program. Each takes its library first."""

import importlib
import time

import numpy as np
from results import ROUNDS, time_call


def transfer_seconds(library, size):
    """The median seconds of each direction, between memory that exists on both sides."""
    values = np.random.default_rng(7).integers(0, 256, size, np.uint8)
    source, target = library.host_like(values), library.host_like(values)
    source[...], target[...] = values, 0
    array = library.upload(np.zeros_like(values))

    def upload():
        library.write(array, source)
        library.wait(array)

    directions = {"upload": upload, "download": lambda: library.read(array, target)}
    seconds = {
        name: float(np.median([time_call(call) for _ in range(ROUNDS)]))
        for name, call in directions.items()
    }
    if not np.array_equal(target, values):
        raise ValueError("the bytes came back changed")
    return seconds


def await_device_time(_, address, token):
    """Returns once a tenant's work has begun to run."""
    session = importlib.import_module("arrayd").connect(address, token=token)
    end = time.monotonic() + 60
    while session.stats()["device_nanoseconds"] == 0:
        if time.monotonic() > end:
            raise TimeoutError("the tenant has run nothing for a minute")
        time.sleep(0.01)


def come_and_go(_, address, token, arrays, seconds):
    """Opens sessions that make small arrays and a product, and then end. Gives each one's time."""
    xp = importlib.import_module("arrayd")
    samples, end = [], time.monotonic() + seconds
    while (start := time.monotonic()) < end:
        session = xp.connect(address, token=token)
        held = [session.ones((16, 16), np.float32).wait() for _ in range(arrays)]
        if not ((held[0] @ held[1]).get() == 16).all():
            raise ValueError("a wrong product")
        del session, held
        samples.append(time.monotonic() - start)
    return samples
