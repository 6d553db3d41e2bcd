"""Ways in which a tenant can make a daemon hold memory.

Each takes a way to connect and the tenant's limit, and asks for several times that much. It may end
with a MemoryError at any point.
"""

import contextlib
import itertools

import numpy as np
from resident import KIB, MIB

import arrayd as xp

WAYS = {}


def way(function):
    WAYS[function.__name__] = function
    return function


def keep(make, count):
    """Keeps up to `count` of what `make` gives, until one of them says that it does not fit."""
    kept = []
    with contextlib.suppress(MemoryError):
        for number in range(count):
            kept.append(make(number))
            if number % 64 == 0 and isinstance(kept[-1], xp.ndarray):
                kept[-1].wait()
    return kept


def fill_with(session, limit, nbytes):
    return keep(lambda _: session.ones(nbytes, np.uint8).wait(), 3 * limit // nbytes)


def on_streams(session, count, work):
    """Has `work` under way on so many streams at once."""
    streams = keep(lambda _: session.stream(), count)
    results = []
    for stream in streams:
        with stream:
            results.append(work())
            stream.record()
    for result in results:
        result.wait()


def integers(session, count, bound):
    return session.asarray(np.random.default_rng(0).integers(0, bound, count)).wait()


@way
def large_arrays(connect, limit):
    fill_with(connect(), limit, limit // 7)


@way
def arrays_of_ever_new_sizes(connect, limit):
    session = connect()
    for number in range(16):
        session.ones(int(limit / 12 * 1.15**number), np.uint8).wait()


@way
def tiny_arrays(connect, limit):
    x = connect().zeros(4).wait()
    keep(lambda number: x + number, limit // 256)


@way
def tiny_arrays_of_high_rank(connect, limit):
    x = connect().zeros((1,) * 32).wait()
    keep(lambda number: x + number, limit // KIB)


@way
def empty_arrays(connect, limit):
    session = connect()
    keep(lambda _: session.zeros(0), limit // 256)


@way
def pending_values(connect, limit):
    x = connect().ones(64 * KIB).wait()
    kept = [x + number + 1 + 2 + 3 for number in range(limit // KIB)]
    x.session.stats()
    del kept


@way
def arrays_that_failed(connect, limit):
    session = connect()
    kept = [session.empty(1 << 40).cumsum() for _ in range(limit // KIB)]
    session.stats()
    del kept


def thinned_out(nbytes):
    def small_blocks_then_large(connect, limit):
        session = connect()
        x = session.ones(nbytes, np.uint8).wait()
        kept = keep(lambda _: (x + 1).wait() if nbytes > 16 * KIB else x + 1, 2 * limit // nbytes)
        del kept[::2], kept[::2]
        fill_with(session, limit, limit // 20)

    return small_blocks_then_large


for _size in (200, 3 * KIB, 20 * KIB, MIB):
    WAYS[f"blocks_of_{_size}_thinned_out_for_large_ones"] = thinned_out(_size)


@way
def events(connect, limit):
    session = connect()
    stream = session.stream()
    keep(lambda _: stream.record(), limit // 512)
    session.stats()


@way
def pools(connect, limit):
    for session in [connect() for _ in range(limit // (16 * MIB))]:
        keep(lambda number, session=session: session.pool(f"{number:256}"), 60_000)
        session.stats()


@way
def names(connect, limit):
    x = connect().ones(4).wait()
    readers = [f"{number:060}" for number in range(200)]
    keep(lambda number: x.publish(f"{number:1000}", readers=readers), limit // (8 * KIB))


@way
def counting_on_many_streams(connect, limit):
    for session in [connect() for _ in range(limit // (64 * MIB))]:
        keys = integers(session, 1 << 20, 1 << 17)
        on_streams(session, 60, lambda keys=keys: xp.bincount(keys, minlength=1 << 17).max())


@way
def sorting_on_many_streams(connect, limit):
    session = connect()
    keys = integers(session, limit // 512, 1 << 40)
    on_streams(session, 60, lambda: xp.sort(keys).max() + xp.median(keys))


@way
def products_on_many_streams(connect, limit):
    session = connect()
    a = session.ones((256, limit // (16 * KIB)), np.float32).wait()
    on_streams(session, 60, lambda: a @ a.T)


@way
def transforms_on_many_streams(connect, limit):
    session = connect()
    x = session.ones(limit // 512 + 1).wait()
    on_streams(session, 30, lambda: abs(xp.fft.fft(x)).max())


@way
def bands_on_many_streams(connect, limit):
    session = connect()
    x = session.ones((limit // (8 * MIB), 100_000)).wait()

    def softmax():
        e = xp.exp(x - x.max(axis=1, keepdims=True))
        return (e / e.sum(axis=1, keepdims=True)).max(axis=1)

    on_streams(session, 60, softmax)


@way
def ever_new_programs(connect, limit):
    x = connect().ones(8 * KIB).wait()
    steps = (xp.negative, xp.abs, xp.floor, xp.square)
    for program in itertools.islice(itertools.product(steps, repeat=8), limit // (16 * KIB)):
        y = x
        for step in program:
            y = step(y)
        y.wait()


@way
def sessions_with_streams(connect, limit):
    def busy_session(_):
        session = connect()
        x = session.ones(MIB // 8).wait()
        on_streams(session, 16, lambda: xp.sin(xp.broadcast_to(x, (16, x.size))).sum())
        return session

    keep(busy_session, limit // (4 * MIB))


def sessions_that_transfer(nbytes, count):
    def transfers(connect, limit):
        host = np.ones(nbytes, np.uint8)

        def used_session(_):
            session = connect()
            for _ in range(3):
                session.asarray(host).get()
            return session

        keep(used_session, count * limit // (64 * MIB))

    return transfers


WAYS["sessions_with_inline_transfers"] = sessions_that_transfer(MIB, 80)
WAYS["sessions_with_large_transfers"] = sessions_that_transfer(16 * MIB, 8)


@way
def many_transfers_at_once(connect, limit):
    session, host = connect(), np.ones(3 * MIB, np.uint8)
    arrays = [session.to_gpu_async(host) for _ in range(2 * limit // host.size)]
    for _ in [array[::-1].get_async() for array in arrays[: len(arrays) // 3]]:
        pass
    session.synchronize()


@way
def uploads_behind_a_long_kernel(connect, limit):
    session, host = connect(), np.ones(MIB, np.uint8)
    x = session.ones(MIB // 8).wait()
    with session.stream() as first:
        slow = xp.sin(xp.broadcast_to(x, (1500, x.size))).sum()
    ended = first.record()
    for stream in [session.stream() for _ in range(min(limit // (4 * MIB), 60))]:
        stream.wait_for_event(ended)
        with stream:
            for _ in range(15):
                session.asarray(host)
    slow.wait()


@way
def mapped_arrays(connect, limit):
    session = connect()
    keep(lambda _: np.from_dlpack(session.ones(limit // 300, np.uint8)), 900)


@way
def old_versions(connect, limit):
    session, reader = connect(), connect()
    table = session.ones(limit // 8, np.uint8).wait()
    table.publish("table")
    seen = reader.attach("table")

    def read_and_write(number):
        later = seen + 1
        reader.stats()
        table[0] = number
        table.wait()
        return [later]

    keep(read_and_write, 24)
