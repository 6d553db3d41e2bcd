"""Large transfers beside their peers. Run as a program, this is the Arrow Flight server."""

import functools
import statistics
import sys
import threading

import numpy as np
import pyarrow as pa
from processes import ROUTES, daemon, forget_peak, memory, running
from pyarrow import flight
from results import MIB, as_verdict, print_comparisons, seconds_of, time_pair

import arrayd as xp

SIZE = 256 * MIB
MOST_EXTRA_MIB = 64
# Flight is no faster with batches of 256 KiB, 4 MiB or 16 MiB.
FLIGHT_BATCH = MIB
NO_PROXY = ("grpc.enable_http_proxy", 0)

# What is measured, its peer, and the most that arrayd's time may be as a multiple of the peer's.
FIGURES = {
    f"{direction} 256 MiB, {route}": peer
    for route, peer in zip(
        ROUTES,
        [("`ndarray.copy()`", 1 / 0.9), (f"Arrow Flight {pa.__version__}", 1.0)],
        strict=True,
    )
    for direction in ("upload", "download")
}


class Shelf(flight.FlightServerBase):
    """Keeps the last table that it was sent, in the batches that it came in."""

    table = None

    def do_put(self, context, descriptor, reader, writer):
        self.table = None
        self.table = reader.read_all()

    def do_get(self, context, ticket):
        return flight.RecordBatchStream(self.table)


def flight_put(client, host):
    table = pa.table({"bytes": host})
    writer, _ = client.do_put(flight.FlightDescriptor.for_path("array"), table.schema)
    with writer:
        writer.write_table(table, max_chunksize=FLIGHT_BATCH)


def flight_get(client):
    return client.do_get(flight.Ticket(b"array")).read_all()


def time_transfers(build):
    """Each download fills new memory, as each copy does."""
    host = np.random.default_rng(7).integers(0, 256, SIZE, np.uint8)
    seconds = {}
    shelf = running([sys.executable, __file__], "serving")
    with daemon(build) as (_, addresses), shelf as (_, port):
        client = flight.connect(f"grpc://127.0.0.1:{port}", generic_options=[NO_PROXY])
        peers = [
            (host.copy, host.copy),
            (lambda: flight_put(client, host), lambda: flight_get(client)),
        ]
        for (route, address), (put, get) in zip(addresses.items(), peers, strict=True):
            session = xp.connect(address)
            held = session.to_gpu(host)
            if not np.array_equal(held.get(), host):
                sys.exit(f"{route}: wrong bytes")
            upload = functools.partial(session.to_gpu, host)
            seconds[f"upload 256 MiB, {route}"] = time_pair(upload, put)
            seconds[f"download 256 MiB, {route}"] = time_pair(held.get, get)
    return seconds


def round_trips(session, count=3000):
    """The median and the 99th percentile, in microseconds."""
    one = session.to_gpu(np.ones(1))
    times = [seconds_of(lambda: (one + 1).item()) * 1e6 for _ in range(count)]
    return f"{statistics.median(times):.0f} µs, {np.percentile(times, 99):.0f} µs"


def round_trips_beside_transfers(address):
    host = np.ones(SIZE, np.uint8)
    busy = xp.connect(address)
    under_way, stop = threading.Event(), threading.Event()

    def transfer():
        under_way.set()
        while not stop.is_set():
            busy.to_gpu(host).get(host)

    thread = threading.Thread(target=transfer)
    thread.start()
    under_way.wait()
    try:
        return round_trips(xp.connect(address))
    finally:
        stop.set()
        thread.join()


def peak_mib(pid):
    return memory(pid, "VmHWM") / MIB


def extra_memory(build, route, size):
    """How far a round trip raises each side's peak resident memory, beyond the array itself."""
    host = np.ones(size, np.uint8)
    with daemon(build) as (pid, addresses):
        session = xp.connect(addresses[route])
        forget_peak("self")
        client_before, daemon_before = peak_mib("self"), peak_mib(pid)
        session.to_gpu(host).get(host)
        extras = peak_mib("self") - client_before, peak_mib(pid) - daemon_before - size / MIB
    verdict = as_verdict(max(extras) < MOST_EXTRA_MIB)
    return f"{extras[0]:.0f} MiB | {extras[1]:.0f} MiB | under {MOST_EXTRA_MIB} MiB: {verdict}"


def print_side_effects(build, sizes=(SIZE, 10 * SIZE)):
    print("\n| Round trip: median, 99th percentile | Idle | Beside another session's transfers |")
    print("|---|---|---|")
    with daemon(build) as (_, addresses):
        for route, address in addresses.items():
            idle = round_trips(xp.connect(address))
            print(f"| {route} | {idle} | {round_trips_beside_transfers(address)} |")
    print("\n| Extra memory, up and down | Client | Daemon | Target |\n|---|---|---|---|")
    for size in sizes:
        for route in ROUTES:
            print(f"| {size // MIB} MiB, {route} | {extra_memory(build, route, size)} |")


def measure(run):
    figures = print_comparisons(FIGURES, time_transfers(run.build))
    print_side_effects(run.build)
    return figures


if __name__ == "__main__":
    server = Shelf("grpc://127.0.0.1:0")
    print(f"serving 127.0.0.1:{server.port}", flush=True)
    server.serve()
