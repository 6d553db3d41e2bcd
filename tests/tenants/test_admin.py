"""The admin service."""

import os

import numpy as np
import pytest
from backend import DEVICE
from daemons import eventually
from wire import METHODS, refused, v1

MIB = 1 << 20


def tenant_status(admin, name):
    return next(tenant for tenant in admin.call("GetStatus").tenants if tenant.name == name)


def sessions(admin, **request):
    return admin.call("ListSessions", **request).sessions


def names(admin, **request):
    return [(array.owner, array.name) for array in admin.call("ListNamedArrays", **request).arrays]


def test_status_tells_who_holds_what_and_who_is_busy(start):
    config = "[tenant.alice]\nmemory = 8MiB\nhandles = 50\nweight = 3\n"
    daemon = start("--device-memory", "64MiB", config=config)
    admin, alice, bob = daemon.wire("admin"), daemon.connect("alice"), daemon.connect("bob")
    held = alice.asarray(np.ones(MIB, np.uint8))
    (held[:4096] + 1).wait()
    eventually(lambda: tenant_status(admin, "alice").devices[0].busy_nanoseconds, "device time")
    eventually(lambda: tenant_status(admin, "alice").devices[0].bytes_in_use == MIB, "the release")

    status = admin.call("GetStatus")
    assert status.daemon_version == alice.daemon_version
    assert 0 < status.uptime_nanoseconds < admin.call("GetStatus").uptime_nanoseconds
    assert [device.name for device in status.devices] == [each.name for each in bob.devices()]
    device = status.devices[0]
    assert (device.name, device.bytes_limit, device.bytes_spilled) == (DEVICE, 64 * MIB, 0)
    assert device.bytes_in_use >= MIB
    assert device.bytes_cached > 0

    busy, idle = tenant_status(admin, "alice"), tenant_status(admin, "bob")
    assert (busy.weight, busy.admin, busy.devices[0].bytes_limit) == (3, False, 8 * MIB)
    assert busy.quotas["handles"] == v1.Quota(used=busy.quotas["handles"].used, limit=50)
    assert busy.quotas["handles"].used >= 1
    assert busy.quotas["sessions"].used == 1
    assert busy.quotas["host-memory"] == v1.Quota(used=MIB if DEVICE == "cpu" else 0)
    assert busy.quotas.keys() == {
        *("host-memory", "persisted", "sessions", "handles", "queued", "names")
    }
    assert idle.weight == 1
    assert list(idle.devices) == [v1.TenantDeviceStatus()] * len(status.devices)
    assert tenant_status(admin, "admin").admin


@pytest.mark.skipif(DEVICE == "cpu", reason="only a GPU spills")
def test_status_counts_what_is_spilled(start):
    daemon = start("--device-memory", "8MiB")
    admin, alice = daemon.wire("admin"), daemon.connect("alice")
    held = [alice.asarray(np.ones(2 * MIB, np.uint8)) for _ in range(8)]
    alice.synchronize()

    use = tenant_status(admin, "alice").devices[0]
    assert use.bytes_in_use + use.bytes_spilled == sum(array.nbytes for array in held)
    assert use.bytes_spilled == admin.call("GetStatus").devices[0].bytes_spilled >= 8 * MIB


def test_sessions_are_listed_without_their_ids(daemon):
    admin, alice = daemon.wire("admin"), daemon.connect("alice", client_name="trainer")
    held = alice.asarray(np.ones(MIB, np.uint8))
    held.wait()
    unary = daemon.wire("bob", daemon.tcp).open(client_name="x" + "é" * 1000)

    local, remote = sessions(admin)
    assert (local.tenant, local.client_name, local.pid) == ("alice", "trainer", os.getpid())
    assert (local.bytes_in_use, local.connected, local.resumes) == (MIB, True, 0)
    assert (remote.tenant, remote.pid, remote.bytes_in_use, remote.operations) == ("bob", 0, 0, 0)
    assert remote.connected
    assert remote.client_name.startswith("xé") and len(remote.client_name) < 1000
    assert local.age_nanoseconds > remote.age_nanoseconds > 0
    assert unary.id.encode() not in admin.call("ListSessions").SerializeToString()

    held.get()
    assert sessions(admin)[0].operations > local.operations > 0
    assert [each.number for each in sessions(admin, after_number=local.number)] == [remote.number]
    assert not sessions(admin, after_number=remote.number)


def test_a_session_in_grace_is_shown_so_and_can_be_killed(daemon):
    admin, alice = daemon.wire("admin"), daemon.wire("alice", daemon.tcp)
    first = alice.stream(resumable=True)
    resume = {"session_id": first.id, "daemon_id": first.welcome.daemon_id}
    first.cancel()
    eventually(lambda: not sessions(admin)[0].connected, "the grace period")

    second = alice.stream(resume=resume)
    [session] = sessions(admin)
    assert (session.connected, session.resumes) == (True, 1)
    second.cancel()
    eventually(lambda: not sessions(admin)[0].connected, "the grace period")

    admin.call("KillSession", number=session.number)
    with refused("NOT_FOUND"):
        alice.stream(resume=resume)


def test_killing_a_session_frees_it_and_spares_the_others(daemon):
    admin = daemon.wire("admin")
    doomed, spared = (daemon.connect("alice").asarray(np.arange(size)) for size in (MIB, 4))
    doomed.wait()
    spared.wait()
    number = max(sessions(admin), key=lambda session: session.bytes_in_use).number

    admin.call("KillSession", number=number)
    with pytest.raises(ConnectionError):
        doomed.get()
    eventually(lambda: tenant_status(admin, "alice").devices[0].bytes_in_use < MIB, "the memory")
    eventually(lambda: len(sessions(admin)) == 1, "the session to go")
    assert spared.get().tolist() == [0, 1, 2, 3]
    with refused("NOT_FOUND", str(number)):
        admin.call("KillSession", number=number)


def test_every_tenants_names_are_listed_and_removed(daemon):
    admin, alice, bob = daemon.wire("admin"), daemon.connect("alice"), daemon.connect("bob")
    bob.asarray(np.arange(6).reshape(2, 3)).publish("a\nb", persist=True, readers=["carol"])
    for name in "yx":
        alice.asarray(np.arange(3)).publish(name)
    attached = bob.attach("a\nb")

    assert names(admin) == [("alice", "x"), ("alice", "y"), ("bob", "a\nb")]
    [array] = admin.call("ListNamedArrays", after_owner="alice", after_name="y").arrays
    assert (array.layout.shape, array.persisted, array.readers) == ([2, 3], True, ["carol"])
    assert not names(admin, after_owner="bob", after_name="a\nb")

    admin.call("RemoveNamedArray", owner="bob", name="a\nb")
    assert attached.get().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert names(admin) == [("alice", "x"), ("alice", "y")]
    assert tenant_status(admin, "bob").quotas["persisted"].used == 0
    for owner in "bob", "nobody":
        with refused("NOT_FOUND"):
            admin.call("RemoveNamedArray", owner=owner, name="a\nb")
    assert "nobody" not in [tenant.name for tenant in admin.call("GetStatus").tenants]

    daemon.kill()
    daemon.start()
    assert not names(daemon.wire("admin"))


def test_a_long_list_of_names_comes_in_pages(daemon):
    admin, array = daemon.wire("admin"), daemon.connect("alice").asarray(np.arange(3))
    readers = [f"{number:0200}" for number in range(60)]
    expected = [("alice", f"{number:03}") for number in range(400)]
    for _, name in expected:
        array.publish(name, readers=readers)

    listed = names(admin)
    assert len(listed) < len(expected)
    while page := names(admin, after_owner="alice", after_name=listed[-1][1]):
        listed += page
    assert listed == expected


@pytest.mark.parametrize(
    ("tenant", "anonymous", "code"),
    [
        ("alice", "false", "PERMISSION_DENIED"),
        (None, "true", "PERMISSION_DENIED"),
        (None, "false", "UNAUTHENTICATED"),
    ],
)
def test_every_call_needs_the_admin_role(start, tenant, anonymous, code):
    daemon = start(f"--anonymous={anonymous}")
    admin, alice = daemon.wire("admin"), daemon.connect("alice")
    alice.asarray(np.arange(3)).publish("x")
    requests = {
        "KillSession": {"number": sessions(admin)[0].number},
        "RemoveNamedArray": {"owner": "alice", "name": "x"},
    }

    calls = [method.name for method in METHODS["GetStatus"].containing_service.methods]
    for address in daemon.unix, daemon.tcp:
        caller = daemon.wire(tenant, address)
        for call in calls:
            with refused(code, "admin role" if code == "PERMISSION_DENIED" else ""):
                caller.call(call, requests.get(call, {}))
    assert alice.attach("x").get().tolist() == [0, 1, 2]
