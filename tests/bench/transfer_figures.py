"""Large transfers beside their peers. Run as a program, this is the Arrow Flight server."""

import contextlib
import functools
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import flight

import arrayd as xp

MIB = 1 << 20
SIZE = 256 * MIB
MOST_EXTRA_MIB = 64
ROUTES = ("same host", "TCP")
# Flight is no faster with batches of 256 KiB, 4 MiB or 16 MiB.
FLIGHT_BATCH = MIB
NO_PROXY = ("grpc.enable_http_proxy", 0)

# What is measured, its peer, and the most that arrayd's time may be as a multiple of the peer's.
FIGURES = {
    f"{direction} 256 MiB, {route}": peer
    for route, peer in zip(
        ROUTES,
        [("`ndarray.copy()`", 1 / 0.7), (f"Arrow Flight {pa.__version__}", 1.0)],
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


@contextlib.contextmanager
def running(command, announcement):
    """A server, and the port that it prints."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            for line in server.stdout:
                if found := re.search(announcement + r" 127\.0\.0\.1:(\d+)", line):
                    yield server.pid, int(found[1])
                    return
            sys.exit(f"{command[0]} did not start")
        finally:
            server.terminate()


@contextlib.contextmanager
def daemon(build):
    """Its process id, and its address for each route."""
    with tempfile.TemporaryDirectory() as folder:
        unix = f"unix:{folder}/arrayd.sock"
        flags = ["--device", "cpu", "--listen", unix, "--listen", "127.0.0.1:0"]
        with running([build / "bin/arrayd", *flags], "listening on") as (pid, port):
            yield pid, dict(zip(ROUTES, (unix, f"127.0.0.1:{port}"), strict=True))


def seconds_of(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def flight_put(client, host):
    table = pa.table({"bytes": host})
    writer, _ = client.do_put(flight.FlightDescriptor.for_path("array"), table.schema)
    with writer:
        writer.write_table(table, max_chunksize=FLIGHT_BATCH)


def flight_get(client):
    return client.do_get(flight.Ticket(b"array")).read_all()


def time_transfers(build, time_pair):
    """Each download fills new memory, as each copy does."""
    host = np.random.default_rng(7).integers(0, 256, SIZE, np.uint8)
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
            time_pair(f"upload 256 MiB, {route}", functools.partial(session.to_gpu, host), put)
            time_pair(f"download 256 MiB, {route}", held.get, get)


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
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def extra_memory(build, route, size):
    """How far a round trip raises each side's peak resident memory, beyond the array itself."""
    host = np.ones(size, np.uint8)
    with daemon(build) as (pid, addresses):
        session = xp.connect(addresses[route])
        Path("/proc/self/clear_refs").write_text("5")
        client_before, daemon_before = peak_mib("self"), peak_mib(pid)
        session.to_gpu(host).get(host)
        extras = peak_mib("self") - client_before, peak_mib(pid) - daemon_before - size / MIB
    verdict = "met" if max(extras) < MOST_EXTRA_MIB else "MISSED"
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


if __name__ == "__main__":
    server = Shelf("grpc://127.0.0.1:0")
    print(f"serving 127.0.0.1:{server.port}", flush=True)
    server.serve()
