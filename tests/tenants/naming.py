"""What the tests of named arrays share: one daemon a module, two tenants, and a new name a test."""

import itertools

import numpy as np
import pytest

WRITES = {
    "whole": lambda a: a.fill(7),
    "part": lambda a: a[1::2].fill(7),
    "in place": lambda a: a.__iadd__(a[::-1]),
    "put": lambda a: a.put([0, 5], 7),
    "out": lambda a: np.multiply(a, 2, out=a),
    "sort": lambda a: a[::-1].sort(),
    "reshaped": lambda a: a.reshape(2, -1).T[0].fill(7),
}
ONE = {"handle": 1}
PART = {"dtype": "DTYPE_INT8", "shape": [2], "strides": [8]}
VIEW_OPERATIONS = {
    "reshape": {"reshape": {"shape": [2, 2]}},
    "transpose": {"transpose": {}},
    "slice": {"slice": {"indices": [{"slice": {"start": 1}}]}},
}
RAW_WRITES = {
    "copy": [{"copy": {}, "operands": [{"int_value": 9}], "out": ONE}],
    "elementwise": [{"elementwise": "OP_ADD", "operands": [ONE, ONE], "out": ONE}],
    "put": [{"put": {}, "operands": [{"int_value": 9}, ONE], "out": ONE}],
    "layout": [{"copy": {}, "operands": [{"int_value": 9}], "out": {**ONE, "layout": PART}}],
    **{
        name: [
            {**operation, "operands": [ONE], "results": [2], "release": [1]},
            {"copy": {}, "operands": [{"int_value": 9}], "out": {"handle": 2}},
        ]
        for name, operation in VIEW_OPERATIONS.items()
    },
}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def shared(start_for_module):
    return start_for_module()


@pytest.fixture
def name():
    return f"array {next(_numbers)}"


@pytest.fixture
def alice(shared):
    return shared.connect("alice")


@pytest.fixture
def bob(shared):
    return shared.connect("bob")


def listed(session, name):
    return [entry for entry in session.published() if entry.name == name]


def on_host(session, values):
    (host,) = [device for device in session.devices() if device.name == "cpu"]
    return host.session.asarray(values)


def attached_by_wire(daemon, name):
    session = daemon.wire("bob").open()
    completion = session.complete(results=[1], attach={"name": name, "owner": "alice"})
    return session, completion.named[0]
