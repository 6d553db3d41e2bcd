"""The Arrow interfaces, with pyarrow and nanoarrow as peers."""

import ctypes
import gc
import weakref

import nanoarrow as na
import nanoarrow.device
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import arrayd as xp

CPU, CUDA = 1, 2
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def sample(dtype, *shape):
    numbers = np.random.default_rng(0).integers(-100, 100, shape)
    return numbers > 0 if dtype == "?" else numbers.astype(dtype)


def same(array, expected):
    assert_array_equal(array.get(), expected, strict=True)


def only(source, protocol):
    """`source`, with one of its protocols."""
    return type("Only", (), {protocol: staticmethod(getattr(source, protocol))})()


def on_host(array):
    """pyarrow prefers the device protocol, and this build of it has no CUDA."""
    return only(array, "__arrow_c_array__")


def requested(array, wish):
    """What the request itself gives: pa.array would go on to cast it."""
    return pa.Array._import_from_c_capsule(*array.__arrow_c_array__(wish.__arrow_c_schema__()))


def tensors(storage, **description):
    """A tensor array, whatever is wrong with its description."""
    metadata = {f"ARROW:extension:{key}": value for key, value in description.items()}
    schema = na.c_schema(storage.type).modify(metadata=metadata)
    pair = schema.__arrow_c_schema__(), storage.__arrow_c_array__()[1]
    return type("Tensors", (), {"__arrow_c_array__": lambda self: pair})()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_to_both_peers_and_comes_from_them(dtype):
    host = sample(dtype, 19)
    ours, theirs = xp.asarray(host), pa.array(host)

    exported = pa.array(on_host(ours))
    exported.validate(full=True)
    assert exported.equals(theirs)
    assert pa.field(ours).type == theirs.type
    assert na.Array(na.c_array(ours)).to_pylist() == host.tolist()
    same(xp.from_arrow(theirs), host)
    same(xp.from_arrow(na.c_array(host.tolist(), theirs.type)), host)
    same(xp.from_arrow(ours), host)


@pytest.mark.parametrize("dtype", ["?", "f4"])
@pytest.mark.parametrize("shape", [(3, 2, 5), (4, 1), (0, 3), (3, 0)])
def test_more_axes_make_tensors(dtype, shape):
    host = sample(dtype, *shape)

    exported = pa.array(on_host(xp.asarray(host)))

    exported.validate(full=True)
    assert exported.type == pa.fixed_shape_tensor(pa.from_numpy_dtype(host.dtype), shape[1:])
    assert exported.storage.to_pylist() == [row.ravel().tolist() for row in host]
    same(xp.from_arrow(exported), host)


@pytest.mark.parametrize(
    "view", [np.transpose, lambda a: a[1:], lambda a: a[::-1, 1], lambda a: a[0, :0]]
)
@pytest.mark.parametrize("dtype", ["?", "i4"])
def test_views_are_exported_in_c_order(view, dtype):
    host = sample(dtype, 4, 6)

    same(xp.from_arrow(pa.array(on_host(view(xp.asarray(host))))), view(host))


def test_no_later_write_shows_in_an_export():
    array = xp.arange(6, device="cpu")
    dense, strided = pa.array(array[2:]), pa.array(array[::2])

    array += 10
    array.wait()

    assert dense.to_pylist() == [2, 3, 4, 5]
    assert strided.to_pylist() == [0, 2, 4]


def test_an_export_outlives_its_array_and_session(connect):
    exported = pa.array(connect().device.session.arange(4).clone("cpu"))
    gc.collect()

    assert exported.to_pylist() == [0, 1, 2, 3]


def test_the_device_protocol_leaves_an_array_where_it_is():
    array = xp.arange(5)
    _, capsule = array.__arrow_c_device_array__()
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    words = (ctypes.c_int64 * 16).from_address(pointer_in(capsule, b"arrow_device_array"))
    device_id, device_type, sync_event, *reserved = words[10:]
    device_type &= 0xFFFFFFFF

    assert (device_type, device_id) == xp.arrow_place(array.device)
    assert device_type == (CPU if array.device.name == "cpu" else CUDA)
    assert bool(sync_event) == (device_type == CUDA)
    assert reserved == [0, 0, 0]
    assert xp.resolve_arrow_device(device_type, device_id) == array.device


def test_devices_that_the_daemon_lacks_resolve_to_none():
    assert xp.resolve_arrow_device(CPU, 0).name == "cpu"
    assert xp.resolve_arrow_device(CUDA, 99) is None
    assert xp.resolve_arrow_device(8, 0) is None


def test_nanoarrow_s_device_arrays_go_both_ways():
    theirs = nanoarrow.device.c_device_array(xp.arange(3, device="cpu"))

    assert theirs.device_type_id == CPU
    assert na.Array(theirs.array).to_pylist() == [0, 1, 2]
    same(xp.from_arrow(theirs), np.arange(3))


@pytest.mark.parametrize(
    "wish",
    [pa.list_(pa.int32(), 6), pa.list_(pa.list_(pa.float64(), 3), 2)],
    ids=["flat", "nested"],
)
def test_a_requested_form_or_safe_cast_is_granted(wish):
    host = sample("i4", 2, 2, 3)

    exported = requested(xp.asarray(host), wish)

    assert exported.type == wish
    assert np.ravel(exported.to_pylist()).tolist() == host.ravel().tolist()


def test_other_requests_are_ignored_or_refused():
    array = xp.arange(300)

    for wish in pa.int8(), pa.string():
        assert requested(array, wish).type == pa.int64()
    with pytest.raises(ValueError, match="2 elements in a row"):
        requested(array, pa.list_(pa.int64(), 2))
    with pytest.raises(TypeError, match="structs"):
        requested(array, pa.schema({"a": pa.int64()}))
    with pytest.raises(TypeError, match="capsule named arrow_schema"):
        array.__arrow_c_array__(pa.int64())


def test_unknown_keywords_must_be_none():
    array = xp.arange(3)

    for export in array.__arrow_c_device_array__, xp.ArrowStream([array]).__arrow_c_device_stream__:
        assert export(novel=None)
        with pytest.raises(NotImplementedError, match="novel"):
            export(novel=1)


def test_bool8_goes_both_ways():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 1, -7, 0], pa.int8()))

    imported = xp.from_arrow(flags)
    exported = requested(imported, pa.bool8())

    same(imported.view("u1"), np.array([0, 1, 1, 0], "u1"))
    assert exported.type == pa.bool8()
    assert exported.storage.to_pylist() == [0, 1, 1, 0]


@pytest.mark.parametrize("dtype", ["?", "i2"])
@pytest.mark.parametrize("start", [0, 3, 8, 13])
def test_offsets_count_at_every_level(dtype, start):
    host = sample(dtype, 200)
    values = pa.array(host)[start : start + 90]
    pairs = pa.FixedSizeListArray.from_arrays(values, 2)[3:]
    rows = pa.FixedSizeListArray.from_arrays(pairs, 3)[1:6]

    same(xp.from_arrow(values), host[start : start + 90])
    same(xp.from_arrow(rows), host[start + 6 : start + 90].reshape(-1, 3, 2)[1:6])


def test_a_permutation_gives_the_logical_order():
    host = sample("f4", 2, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float32(), (2, 3, 4), ['"shape":[1]', "}", "c"], (2, 0, 1))
    storage = pa.FixedSizeListArray.from_arrays(pa.array(host.ravel()), 24)
    permuted = pa.ExtensionArray.from_storage(kind, storage)

    same(xp.from_arrow(permuted), host.transpose(0, 3, 1, 2))
    same(xp.from_arrow(pa.chunked_array([], kind)), np.empty((0, 4, 2, 3), "f4"))


def test_nulls_are_refused_only_within_the_slice():
    values = pa.array([None, *range(18), None], pa.int64())
    pairs = pa.FixedSizeListArray.from_arrays(values, 2)

    same(xp.from_arrow(values[1:19]), np.arange(18))
    same(xp.from_arrow(pairs[1:9]), np.arange(1, 17).reshape(8, 2))
    for holed in values[:3], values[5:], pairs[8:], pa.array([[1], None], pa.list_(pa.int8(), 1)):
        with pytest.raises(ValueError, match="cannot hold nulls, and this one has 1"):
            xp.from_arrow(holed)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (pa.array(["a"]), "strings"),
        (pa.array([b"a"]), "binary"),
        (pa.array([1, 1]).dictionary_encode(), "dictionaries"),
        (pa.array([{"a": 1}]), "structs"),
        (pa.table({"a": [1]}), "structs"),
        (pa.array([[1]]), "lists of varying size"),
        (pa.array([1], pa.timestamp("s")), "dates"),
        (pa.nulls(1), "null type"),
        (pa.chunked_array([], pa.string()), "strings"),
        ([1], "list has none of the methods"),
    ],
)
def test_other_types_are_refused_by_name(data, name):
    with pytest.raises(TypeError, match=name):
        xp.from_arrow(data)


def test_arrays_that_arrow_lacks_are_refused_by_name():
    with pytest.raises(TypeError, match="Arrow has no complex64"):
        pa.array(xp.zeros(2, "c8"))
    with pytest.raises(ValueError, match="0-d"):
        pa.array(xp.zeros(()))
    with pytest.raises(ValueError, match="at most 2147483647"):
        pa.field(xp.broadcast_to(xp.zeros(1), (1, 2**31)))


@pytest.mark.parametrize(
    ("metadata", "fault"),
    [
        ("", "is no JSON object"),
        ("{}", "has no shape"),
        ('{"shape":[3]}', "does not fill its lists of 4"),
        ('{"shape":[4294967296,4294967296]}', "does not fill"),
        ('{"shape":[-2,-2]}', "where a count belongs"),
        ('{"shape":[2.0,2]}', "where a count belongs"),
        ('{"shape":[2,2],"permutation":[0,0]}', "permutation"),
        ('{"shape":[2,2],"permutation":[0]}', "permutation"),
        ('{"shape":[4],"dim_names":["a\\', "is no JSON object"),
        ('{"shape":[4]}{', "is no JSON object"),
        ('{"shape":[4' + ",1" * 31 + "]}", "more than 32 axes"),
    ],
)
def test_bad_tensor_metadata_is_explained(metadata, fault):
    storage = pa.array([[1, 2, 3, 4]], pa.list_(pa.int8(), 4))

    with pytest.raises(ValueError, match=fault):
        xp.from_arrow(tensors(storage, name="arrow.fixed_shape_tensor", metadata=metadata))


def test_an_import_lets_go_of_its_source_and_spends_the_capsule():
    host = np.arange(4)
    alive = weakref.ref(host)
    capsules = pa.array(host).__arrow_c_array__()
    source = type("Spent", (), {"__arrow_c_array__": lambda self: capsules})()
    del host

    same(xp.from_arrow(source), np.arange(4))

    assert alive() is None
    with pytest.raises(ValueError, match="has been released"):
        xp.from_arrow(source)


def test_chunks_are_joined_on_the_device_asked_for():
    chunked = pa.chunked_array([[0, 1], [], [2, 3, 4]], pa.int64())

    same(xp.from_arrow(chunked), np.arange(5))
    same(xp.from_arrow(na.Array(chunked)), np.arange(5))
    assert xp.from_arrow(chunked).device == xp.default_session().device
    assert xp.from_arrow(chunked, device="cpu").device.name == "cpu"


def test_a_stream_of_arrays_serves_every_consumer():
    host = sample("f8", 5, 2)
    stream = xp.ArrowStream(xp.asarray(part) for part in (host[:2], host[:0], host[2:]))

    chunked = pa.chunked_array(stream)

    assert [len(chunk) for chunk in chunked.chunks] == [2, 0, 3]
    assert_array_equal(chunked.combine_chunks().to_numpy_ndarray(), host)
    assert [len(chunk) for chunk in na.c_array_stream(stream)] == [2, 0, 3]
    same(xp.from_arrow(stream), host)


def test_a_stream_needs_chunks_that_agree():
    with pytest.raises(ValueError, match="one chunk at least"):
        pa.chunked_array(xp.ArrowStream([]))
    for other in xp.zeros(2, "f4"), xp.zeros((2, 1)), xp.zeros(()):
        with pytest.raises(ValueError, match="chunk 1 differs"):
            pa.chunked_array(xp.ArrowStream([xp.zeros(2), other]))


def test_a_chunk_s_error_reaches_the_consumer():
    failed = xp.arange(3)[xp.asarray([7])]

    with pytest.raises(pa.ArrowInvalid, match="out of"):
        pa.chunked_array(xp.ArrowStream([xp.arange(3), failed]))
