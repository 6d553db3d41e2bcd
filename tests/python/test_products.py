"""Matrix products at the sizes and layouts where a back end changes its method."""

import numpy as np
import pytest
from backend import DEVICE

import arrayd as xp

LAYOUTS = {
    "rows": (lambda a: a, lambda a: a),
    "columns": (lambda a: np.ascontiguousarray(a.T), lambda a: a.T),
    "steps": (lambda a: np.repeat(a[::-1], 2, axis=1), lambda a: a[::-1, ::2]),
}
# Rows, depth and columns.
SIZES = [
    (203, 1301, 1),
    (1, 1301, 203),
    (1, 2001, 19),
    (1, 70_001, 1),
    (41, 9001, 3),
    (150, 700, 10),
    (7, 301, 135),
    (11, 53, 290),
    (110, 530, 75),
    (1030, 9, 321),
]


def whole_numbers(shape, dtype):
    """Their products are exact in any order."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def placed(host, layout):
    store, view = LAYOUTS[layout]
    return view(xp.asarray(store(host)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "depth", "columns"), SIZES)
def test_every_layout_gives_the_exact_product(rows, depth, columns, dtype):
    a, b = whole_numbers((rows, depth), dtype), whole_numbers((depth, columns), dtype)

    for left in LAYOUTS:
        for right in LAYOUTS:
            product = placed(a, left) @ placed(b, right)
            np.testing.assert_array_equal(product.get(), a @ b, err_msg=f"{left} @ {right}")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64, np.int32])
@pytest.mark.parametrize("shape", [(33, 35), (6001, 70), (130, 531)])
def test_a_matrix_times_its_own_transpose(shape, dtype):
    host = whole_numbers(shape, dtype)
    wide = host.real.astype(np.float64)

    for layout in "rows", "columns":
        x = placed(host, layout)
        np.testing.assert_array_equal((x.T @ x).get(), (wide.T @ wide).astype(dtype))


def test_one_buffer_in_two_layouts_need_not_be_symmetric():
    host = whole_numbers((80, 80), np.float64)
    x = xp.asarray(host)

    np.testing.assert_array_equal((x @ x).get(), host @ host)
    np.testing.assert_array_equal((x.T[:40] @ x[:, ::2]).get(), host.T[:40] @ host[:, ::2])


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_a_repeated_product_rounds_alike(layout):
    random = np.random.default_rng(1)
    matrix = placed(random.random((1100, 1500), np.float32), layout)
    vector = xp.asarray(random.random(1500, np.float32))

    first, second = matrix @ vector, matrix @ vector

    np.testing.assert_array_equal(first.get(), second.get())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scale", [0.3, np.inf])
def test_a_multiple_of_a_matrix_rounds_as_if_it_were_stored(dtype, layout, scale):
    random = np.random.default_rng(2)
    matrix = placed(random.random((19, 3701), dtype), layout)[1:, 2:]
    row, column = (xp.asarray(random.random(length, dtype)) for length in matrix.shape)
    stored = (scale * matrix).wait()

    np.testing.assert_array_equal((scale * matrix @ column).get(), (stored @ column).get())
    np.testing.assert_array_equal((row @ (matrix * scale)).get(), (row @ stored).get())


@pytest.mark.skipif(DEVICE != "cpu", reason="cuBLAS would round differently")
def test_a_multiple_of_a_matrix_is_not_stored_for_a_product_with_a_vector(session):
    if "AVX" not in session.devices()[0].description:
        pytest.skip("OpenBLAS would round differently")
    matrix = session.asarray(whole_numbers((300, 301), np.float64))
    vector = session.asarray(whole_numbers((301,), np.float64))

    (1.5 * matrix @ vector).wait()

    assert session.stats()["kernels_launched"] == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("length", [3, 50, 6001])
def test_a_short_dot_rounds_alike_at_any_stride(dtype, length):
    if DEVICE != "cpu" or "AVX" not in xp.devices()[0].description:
        pytest.skip("a library chooses the order")
    random = np.random.default_rng(3)
    a, b = random.random((2, 1, length)).astype(dtype) * (1 + 2j if dtype is np.complex128 else 1)

    def views(host):
        return [placed(host, "rows"), placed(host, "steps"), xp.asarray(host[:, ::-1])[:, ::-1]]

    assert len({(x[0] @ y[0]).item() for x in views(a) for y in views(b)}) == 1
