"""Named arrays: what an attacher cannot reach."""

import ctypes

import numpy as np
import pytest
from naming import ONE, RAW_WRITES, WRITES, attached_by_wire, listed, on_host
from wire import v1

import arrayd as xp

pytest_plugins = ["naming"]


def test_a_private_name_looks_like_a_missing_one(shared, alice, bob, name):
    def refusal():
        with pytest.raises(KeyError) as caught:
            bob.attach(name, "alice")
        return str(caught.value)

    missing = refusal()
    alice.ones(2).publish(name, readers="carol")

    assert refusal() == missing
    assert listed(bob, name) == []
    for call in bob.attach, bob.unpublish:
        with pytest.raises(KeyError):
            call(name)
    bob.zeros(1).publish(name)
    assert shared.connect("carol").attach(name, "alice").tolist() == [1, 1]


def test_a_reader_is_not_told_who_else_may_attach(alice, bob, name):
    alice.ones(2).publish(name, readers="*", writers="carol")

    (entry,) = listed(bob, name)

    assert (entry.owner, entry.writable, entry.readers, entry.writers) == ("alice", False, (), ())


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_the_library_refuses_a_readers_write_at_the_call(alice, bob, name, write):
    alice.arange(6).publish(name, readers="bob")

    for array in bob.attach(name, "alice"), alice.attach(name, read_only=True):
        with pytest.raises(PermissionError, match="read-only") as caught:
            write(array)
        assert isinstance(caught.value, ValueError)
        assert not array.flags.writeable
        assert array.copy().flags.writeable
        assert array.tolist() == [*range(6)]


@pytest.mark.parametrize("operations", RAW_WRITES.values(), ids=RAW_WRITES)
def test_the_daemon_takes_a_write_only_from_a_writer(shared, alice, name, operations):
    a = alice.arange(4)

    def refusals(**sharing):
        a.publish(name, **sharing)
        session, _ = attached_by_wire(shared, name)
        progress = session.execute(*operations, {"wait": {}, "completion": 99})
        return [rejection.error.kind for rejection in progress.rejections]

    assert refusals(readers="bob") == [v1.ERROR_KIND_PERMISSION]
    assert a.tolist() == [0, 1, 2, 3]
    assert refusals(writers="bob") == []
    assert a.tolist() != [0, 1, 2, 3]


def test_publishing_again_gives_no_wider_rights(shared, alice, bob, name):
    a = alice.arange(4)
    a.publish(name, readers="bob")
    session, _ = attached_by_wire(shared, name)
    b = bob.attach(name, "alice")

    answer = session.complete(operands=[ONE], publish={"name": name, "writers": ["bob"]})
    assert answer.error.kind == v1.ERROR_KIND_PERMISSION
    with pytest.raises(PermissionError):
        b.publish(name, writers="carol")
    b.publish(name, readers="carol")
    alice.attach(name, read_only=True).publish(name)
    a.fill(9)
    a.wait()

    assert not bob.attach(name).flags.writeable
    assert not alice.attach(name).flags.writeable
    assert shared.connect("carol").attach(name, "bob").tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "view",
    [lambda a: a[2:4], lambda a: a[::2], lambda a: xp.broadcast_to(a[3:4], (8,))],
    ids=["slice", "strided", "broadcast"],
)
def test_no_layout_reaches_past_what_was_shared(shared, alice, name, view):
    part = view(alice.arange(8))
    part.publish(name, readers="bob")
    session, named = attached_by_wire(shared, name)
    count = named.buffer_bytes // 8

    def read(count, offset=0):
        layout = {"dtype": "DTYPE_INT64", "shape": [count], "strides": [8], "offset": offset}
        return session.complete(operands=[{**ONE, "layout": layout}], download={})

    assert np.frombuffer(read(count).data, "int64").tolist() == sorted({*part.tolist()})
    assert read(count + 1).error.kind == read(1, -8).error.kind == v1.ERROR_KIND_VALUE


def test_within_a_tenant_a_view_is_shared_itself(alice, name):
    a = alice.zeros(4)
    a[::2].publish(name)

    alice.attach(name)[...] = 1

    assert a.tolist() == [1, 0, 1, 0]


def test_a_reader_maps_a_copy_and_a_writer_the_array(shared, alice, bob, name):
    a = on_host(alice, np.arange(4))
    a.publish(name, readers="bob", writers="carol")
    b = bob.attach(name, "alice")

    copy = b.map()
    assert not copy.flags.writeable
    ctypes.memset(copy.ctypes.data, 0xFF, copy.nbytes)
    assert a.tolist() == b.tolist() == [0, 1, 2, 3]

    own = shared.connect("carol").attach(name, "alice").map()
    own[0] = 7
    assert a.tolist() == a.map().tolist() == b.map().tolist() == [7, 1, 2, 3]
    a += 1
    a.wait()
    assert own.tolist() == [8, 2, 3, 4]
