"""Many client processes run checked programs while some are killed and connections are cut."""

import collections
import multiprocessing
import os
import random
import signal
import statistics
import time
from pathlib import Path

import numpy as np
import soak_client
from daemons import eventually
from soak_client import CLIENTS, STEPS, TENANTS, Orders, Scoreboard, is_remote, route_of, tenant_of
from wire import PATIENCE

SECONDS = float(os.environ.get("ARRAYD_SOAK_SECONDS", 4))
SEED = int(os.environ.get("ARRAYD_SOAK_SEED", 0))
# A shorter run is all warm-up, and shows no trend.
SECONDS_FOR_A_TREND = 120
GRACE_SECONDS = 10
TICK_SECONDS = 0.2
# However slow the machine, the run goes on until each kind of trouble has happened this often.
ENOUGH = 4
TROUBLES = (
    "local kills",
    "remote kills",
    "cuts",
    "cuts in mid-message",
    "local cuts",
    "resumes",
    "sessions in grace",
)
# By how much each may exceed its earlier level, beyond 2% of that.
SLACK = {"bytes": 16 << 20, "private bytes": 8 << 20, "descriptors": 8, "threads": 8}


def footprint(pid):
    process = Path(f"/proc/{pid}")
    resident, shared = (int(pages) for pages in (process / "statm").read_text().split()[1:3])
    return {
        "bytes": resident * os.sysconf("SC_PAGE_SIZE"),
        "private bytes": (resident - shared) * os.sysconf("SC_PAGE_SIZE"),
        "descriptors": len(list((process / "fd").iterdir())),
        "threads": len(list((process / "task").iterdir())),
    }


def growth(samples):
    """What is clearly higher in the last quarter of the samples than in the second."""
    quarter = len(samples) // 4
    grown = {}
    for name, slack in SLACK.items():
        early, late = (
            statistics.median(sample[name] for sample in part)
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        print(f"the daemon's {name}: {early:.0f}, and later {late:.0f}")
        if late > 1.02 * early + slack:
            grown[name] = (early, late)
    return grown


def use_of(admin):
    """Everything that the daemon counts as held, where that is not zero."""
    status = admin.call("GetStatus")
    use = {"sessions": len(admin.call("ListSessions").sessions)}
    for device in status.devices:
        use[device.name] = device.bytes_in_use + device.bytes_spilled
    for tenant in status.tenants:
        use |= {(tenant.name, name): quota.used for name, quota in tenant.quotas.items()}
        use[tenant.name] = sum(each.bytes_in_use + each.bytes_spilled for each in tenant.devices)
    return {what: amount for what, amount in use.items() if amount}


class Crowd:
    """Keeps a client process in each slot."""

    def __init__(self, daemon, proxies, rng):
        self.daemon, self.proxies, self.rng = daemon, proxies, rng
        self.scores = Scoreboard(daemon.folder, "w+")
        self.orders, self.processes = {}, {}
        self._checked = np.zeros(CLIENTS)
        # Forked from a process that has done the imports, and has never connected.
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["arrayd", "numpy.random", "numpy.testing"])

    def __enter__(self):
        for slot in range(CLIENTS):
            self._start(slot)
        return self

    def __exit__(self, *exception):
        for process in self.processes.values():
            process.kill()
            process.join()

    def _start(self, slot):
        proxy = self.proxies.get(route_of(slot))
        self.orders[slot] = Orders(
            slot=slot,
            seed=self.rng.getrandbits(64),
            address=proxy.address if proxy else self.daemon.unix,
            token=self.daemon.tokens[tenant_of(slot)],
            folder=self.daemon.folder,
            patience=PATIENCE,
        )
        self.processes[slot] = self._context.Process(
            target=soak_client.run, args=(self.orders[slot],)
        )
        self.processes[slot].start()

    def _expect_status(self, slot, status):
        orders, actual = self.orders[slot], self.processes[slot].exitcode
        assert actual == status, f"slot {slot} at {orders.address}:\n{orders.report.read_text()}"

    def advanced(self):
        """The slots that have checked more steps since the last call. All must be alive."""
        for slot in range(CLIENTS):
            if not self.processes[slot].is_alive():
                self._expect_status(slot, None)
        before, self._checked = self._checked, self.scores.counts.sum(axis=1)
        return np.flatnonzero(self._checked > before).tolist()

    def replace(self, slot):
        self.processes[slot].kill()
        self.processes[slot].join()
        self._expect_status(slot, -signal.SIGKILL)
        assert not self.orders[slot].report.read_text()
        self._checked[slot] = self.scores.counts[slot].sum()
        self._start(slot)

    def all_have_worked(self):
        local, remote = self.scores.counts[0::2], self.scores.counts[1::2]
        every_step = local.any(axis=0).all() and remote.any(axis=0).all()
        return every_step and self.scores.counts.any(axis=1).all()

    def finish(self):
        self.orders[0].stop_sign.touch()
        for slot, process in self.processes.items():
            process.join(2 * PATIENCE)
            self._expect_status(slot, 0)


class Troublemaker:
    def __init__(self, crowd, admin, rng):
        self.crowd, self.admin, self.rng = crowd, admin, rng
        self.seen = collections.Counter()
        self._resumes = {}
        self._in_grace = set()

    def act(self):
        # Only a client that is making progress is killed, so that no kill hides a hang.
        if (slots := self.crowd.advanced()) and self.rng.random() < 0.7:
            slot = self.rng.choice(slots)
            self.crowd.replace(slot)
            self.seen["remote kills" if is_remote(slot) else "local kills"] += 1

        self.seen["local cuts"] += self.crowd.proxies["unix"].cut(self._one_of)
        proxy = self.crowd.proxies["tcp"]
        self.seen["cuts"] += proxy.cut(self._one_of)
        # Most bytes are those of bulk transfers, so this mostly cuts one short.
        proxy.cut_after(self.rng.randrange(2 << 20), self.rng.choice(["up", "down"]))
        self.seen["cuts in mid-message"] = proxy.cuts - self.seen["cuts"]

        for session in self.admin.call("ListSessions").sessions:
            self._resumes[session.number] = session.resumes
            if not session.connected:
                self._in_grace.add(session.number)
        self.seen["resumes"] = sum(self._resumes.values())
        self.seen["sessions in grace"] = len(self._in_grace)

    def _one_of(self, links):
        return self.rng.sample(links, min(len(links), 1))

    def has_done_enough(self):
        return all(self.seen[trouble] >= ENOUGH for trouble in TROUBLES)


def test_clients_get_right_answers_through_kills_and_cuts(start, proxy_to, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads spin.
    daemon = start("--session-grace", GRACE_SECONDS, tenants=(*TENANTS, "admin"))
    admin, rng = daemon.wire("admin"), random.Random(SEED)
    assert not use_of(admin)
    at_rest, samples = footprint(daemon.process.pid), []

    proxies = {"tcp": proxy_to(daemon.tcp), "unix": proxy_to(daemon.unix)}
    with Crowd(daemon, proxies, rng) as crowd:
        trouble = Troublemaker(crowd, admin, rng)
        end = time.monotonic() + SECONDS
        while time.monotonic() < end or not (trouble.has_done_enough() and crowd.all_have_worked()):
            assert time.monotonic() < end + 2 * PATIENCE, (trouble.seen, crowd.scores.counts)
            trouble.act()
            samples.append(footprint(daemon.process.pid))
            time.sleep(TICK_SECONDS)
        assert use_of(admin)
        crowd.finish()
    print("survived:", dict(trouble.seen))
    print("checked:", dict(zip(STEPS, crowd.scores.counts.sum(0).tolist(), strict=True)))

    # Names outlive their publishers. All else has to go by itself.
    eventually(lambda: not admin.call("ListSessions").sessions, "the sessions to expire")
    for array in admin.call("ListNamedArrays").arrays:
        admin.call("RemoveNamedArray", owner=array.owner, name=array.name)

    def leftovers():
        now = footprint(daemon.process.pid)
        extra = {name: now[name] - at_rest[name] for name in ("descriptors", "threads")}
        return use_of(admin) | {name: count for name, count in extra.items() if count > SLACK[name]}

    try:
        eventually(lambda: not leftovers(), "use to return to zero")
    finally:
        print("left over:", leftovers())
    assert not growth(samples) or SECONDS < SECONDS_FOR_A_TREND


def test_a_slow_leak_counts_as_growth_and_a_warm_up_does_not():
    def samples(megabytes):
        return [dict.fromkeys(SLACK, 99) | {"bytes": megabytes(t) << 20} for t in range(600)]

    assert growth(samples(lambda second: 300 + second // 5)).keys() == {"bytes"}
    assert not growth(samples(lambda second: min(300, 3 * second)))
