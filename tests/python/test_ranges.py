"""Special matrices, ranges and grids, against NumPy."""

import numpy as np
import pytest
from calls import calling, each
from hypothesis import given
from hypothesis import strategies as st
from oracle import agree
from samples import arrays, broadcastable, dtypes, shapes

import arrayd

extents = st.sampled_from([3, 4, 1, 6, 2, 0, -1])
diagonals = st.integers(-7, 7)
counts = st.sampled_from([5, 50, 2, 7, 1, 0, 1000, -1])
numeric = dtypes.filter(lambda dtype: dtype.kind != "b")


@pytest.mark.compares("eye", "identity", "tri")
@given(extents, st.none() | extents, diagonals, dtypes, st.sampled_from("CF"))
def test_special_matrices(rows, columns, k, dtype, order):
    agree(calling("eye", rows, columns, k, dtype, order))
    agree(calling("tri", rows, columns, k, dtype))
    agree(lambda xp: (xp.identity(rows, dtype), xp.identity(rows), xp.eye(rows), xp.tri(rows)))


@each("tril", "triu")
@given(arrays(), diagonals)
def test_triangles(name, a, k):
    agree(calling(name, k), a)


@pytest.mark.compares("diag")
@given(shapes(0, 3).flatmap(lambda shape: arrays(shape=shape)) | arrays(shape=(3,)), diagonals)
def test_diag(a, k):
    agree(calling("diag", k), a)


@pytest.mark.parametrize("k", [2**63 - 1, -(2**63)])
def test_the_furthest_diagonals_miss_the_matrix(k):
    ones = arrayd.ones((2, 3))

    assert not arrayd.eye(2, 3, k).any()
    assert arrayd.diagonal(ones, k).shape == (0,)
    assert arrayd.tril(ones, k).sum() == (6 if k > 0 else 0)
    assert arrayd.triu(ones, k).sum() == (0 if k > 0 else 6)


@pytest.mark.parametrize("k", [2**63, -(2**70)])
def test_eye_takes_a_diagonal_beyond_64_bits(k):
    agree(calling("eye", 2, 3, k))


def spaced(count, **keywords):
    def program(xp, start, stop):
        values, step = xp.linspace(start, stop, count, retstep=True, **keywords)
        return values, xp.asarray(step)  # NumPy's NaN is a Python float.

    return program


reals = st.floats(-1e3, 1e3) | st.integers(-99, 99) | st.floats() | st.sampled_from([5e-324, 0])
ends = st.one_of(
    reals,
    st.builds(complex, st.floats(-9, 9), st.floats(-9, 9)),
    st.builds(lambda kind, x: kind(x), st.sampled_from([np.float16, np.float32]), st.floats(-9, 9)),
)


@pytest.mark.compares("linspace")
@given(reals, reals, counts, st.booleans())
def test_linspace_has_numpys_bits(start, stop, count, endpoint):
    agree(spaced(count, endpoint=endpoint), start, stop)


@given(ends, ends, counts, st.booleans())
def test_linspace_between_numbers_of_any_type(start, stop, count, endpoint):
    agree(spaced(count, endpoint=endpoint), start, stop)


@given(st.floats(0, 99), st.integers(0, 99), counts, dtypes)
def test_linspace_in_another_dtype(start, stop, count, dtype):
    agree(spaced(count, dtype=dtype), start, stop)
    agree(lambda xp: xp.linspace(-start, stop, dtype=np.int32))


@given(st.data(), shapes(0, 2), counts, st.booleans(), st.sampled_from([0, -1, 0, 1, 4]))
def test_linspace_between_arrays(data, shape, count, endpoint, axis):
    start = data.draw(arrays(shape=shape, special=False))
    stop = data.draw(arrays(shape=data.draw(broadcastable(shape)), special=False) | st.just(2.5))

    agree(spaced(count, endpoint=endpoint, axis=axis), start, stop, strides=False)


@pytest.mark.compares("logspace")
@given(
    st.floats(-3, 3) | st.just([0, 1]),
    st.integers(-3, 3),
    counts,
    st.booleans(),
    st.sampled_from([10.0, 2, np.float32(1.5), [2, 3], [[2], [5], [7]]]),
    st.sampled_from([None, np.float32]),
    st.sampled_from([0, -1]),
)
def test_logspace(start, stop, count, endpoint, base, dtype, axis):
    program = calling("logspace", start, stop, count, endpoint, base, dtype, axis)

    agree(program, roundings=4, strides=False)


@pytest.mark.compares("meshgrid")
@given(
    st.lists(shapes(0, 2).flatmap(lambda shape: arrays(shape=shape)), max_size=3),
    st.sampled_from(["xy", "ij", "xy", "ij", "yx"]),
    st.booleans(),
    st.booleans(),
)
def test_meshgrid(lines, indexing, sparse, copy):
    agree(
        lambda xp, *a: tuple(xp.meshgrid(*a, indexing=indexing, sparse=sparse, copy=copy)), *lines
    )


@pytest.mark.compares("indices", "fromfunction")
@given(shapes(0, 3), numeric, st.booleans())
def test_indices(shape, dtype, sparse):
    def weighted(*positions, weight):
        return (*positions, *(axis * weight for axis in positions))

    agree(lambda xp: (xp.indices(shape), xp.indices((2, *shape), dtype)))
    agree(calling("indices", shape, dtype, sparse))
    agree(calling("fromfunction", weighted, shape, weight=2))
    agree(calling("fromfunction", weighted, shape, dtype=dtype, weight=3))


grid_axes = st.builds(
    slice,
    st.sampled_from([None, 0, -2, 1, 0.5, -1.1, np.int32(1)]),
    st.sampled_from([3, 4, 2.5, 1, 0.7, np.float64(2)]),
    st.sampled_from([None, 1, 2, 0.3, 5j, 2j, 1j, 0j, 3 + 4j, -1]),
)


@each("mgrid", "ogrid")
@given(grid_axes | st.lists(grid_axes, max_size=3).map(tuple))
def test_grids(name, key):
    agree(lambda xp: getattr(xp, name)[key])


@pytest.mark.parametrize("key", [slice(0, 1, 0), slice(0, np.inf), slice(0, 1, complex(np.nan))])
def test_a_grid_of_no_finite_length_is_a_value_error(key):
    with pytest.raises(ValueError, match="length"):
        arrayd.mgrid[key, key]


@pytest.mark.parametrize(
    "make",
    [
        lambda device: arrayd.linspace(0, 1, 1 << 18, device=device),
        lambda device: arrayd.eye(512, device=device),
        lambda device: arrayd.tril(arrayd.ones((512, 512), device=device)),
        lambda device: arrayd.fromfunction(arrayd.add, (512, 512), device=device),
    ],
)
def test_a_new_array_fuses_with_its_consumer(session, make):
    (make(session.device) * 2).sum().wait()

    assert 0 < session.stats()["bytes_allocated"] < 1 << 17  # The array would take 1 << 21.
