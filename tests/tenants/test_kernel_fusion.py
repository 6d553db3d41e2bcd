"""A statement of a user's kernel means the same whether or not the kernel is fused."""

import itertools
import os

import numpy as np
from wire import upload, v1

OPS = [name for name, number in vars(v1).items() if name.startswith("OP_") and number > 0]
DTYPES = ["bool", "int8", "uint64", "float32", "float64", "complex64"]
if os.environ.get("ARRAYD_TEST_DEVICE", "cpu") != "cpu":
    # Each call is compiled there. These are the ops that the planner may rewrite.
    OPS, DTYPES = ["OP_POW", "OP_DIVIDE", "OP_WHERE"], ["float32"]
REALS = [0.0, -0.0, 0.5, 2.0, -1.0, 3.0, -7.25, 1e30, -np.inf, np.nan]


def function(op, dtypes, result, *, in_a_loop):
    names = [f"DTYPE_{dtype.upper()}" for dtype in (*dtypes, result)]
    places = range(len(dtypes))
    apply = {"kind": "APPLY", "op": op, "target": len(dtypes), "inputs": places}
    loop = [{"kind": "LOOP"}, apply, {"kind": "LEAVE"}, {"kind": "END"}]
    arguments = [{"role": "ARGUMENT", "parameter": i, "dtype": names[i]} for i in places]
    return v1.KernelFunction(
        parameters=[{"dtype": name} for name in names[:-1]],
        variables=[*arguments, {"dtype": names[-1]}],
        statements=loop if in_a_loop else [apply],
        results=[len(dtypes)],
        labels=[op],
    ).SerializeToString()


def samples(dtype):
    # An integer to a negative power has no defined result.
    return np.array(REALS if dtype[0] in "fc" else [0, 1, 2, 3, 7, 100]).astype(dtype)


def test_every_op_fuses_to_what_it_gives_alone(start):
    session = start().wire("alice").open()
    handles = itertools.count(1)
    tried = set()

    def call(op, dtypes, result, operands, in_a_loop):
        handle = next(handles)
        kernel = {"function": function(op, dtypes, result, in_a_loop=in_a_loop)}
        progress = session.execute(
            {"results": [handle], "operands": operands, "call_kernel": kernel}
        )
        return progress.rejections or session.download(handle, result)

    for dtype in DTYPES:
        values = samples(dtype)
        arrays = [np.repeat(values, values.size), np.tile(values, values.size)]
        arrays.append(np.arange(arrays[0].size) % 3 == 0)
        first, second, mask = ({"handle": next(handles)} for _ in arrays)
        for operand, array in zip((first, second, mask), arrays, strict=True):
            session.execute(upload(operand["handle"], array))
        numbers = [{"float_value": number} for number in (0.5, 2, -1, 1e30) if dtype[0] == "f"]
        lists = [[first], [mask, first, second], *([first, each] for each in [second, *numbers])]
        results = {dtype, "bool", "uint8", values.real.dtype.name}
        for op, operands, result in itertools.product(OPS, lists, sorted(results)):
            if "DRAW" in op:
                continue
            dtypes = ["bool" if operand is mask else dtype for operand in operands]
            alone = call(op, dtypes, result, operands, in_a_loop=True)
            if isinstance(alone, np.ndarray):
                tried.add(op)
                fused = call(op, dtypes, result, operands, in_a_loop=False)
                np.testing.assert_array_equal(fused, alone, f"{op} of {dtype}: {operands}")

    assert {op for op in set(OPS) - tried if "DRAW" not in op} == set()
