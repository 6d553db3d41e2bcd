"""Another library on the GPU: it knows only the driver and `__cuda_array_interface__`."""

import contextlib
import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np


def call(name, *arguments):
    result = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    assert result == 0, f"{name} gave {result}"


@contextlib.contextmanager
def context(ordinal=0):
    """Leaves the primary context retained, as libraries do."""
    handle = c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(handle), ordinal)
    call("cuCtxPushCurrent_v2", handle)
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", byref(handle))


def _dense(array):
    interface = array.__cuda_array_interface__
    assert interface["strides"] is None
    return c_void_p(interface["data"][0]), np.empty(interface["shape"], interface["typestr"])


def read(array, ordinal=0):
    address, host = _dense(array)
    with context(ordinal):
        call("cuMemcpyDtoH_v2", c_void_p(host.ctypes.data), address, c_size_t(host.nbytes))
    return host


def write(array, values, ordinal=0):
    address, host = _dense(array)
    host[...] = values
    with context(ordinal):
        call("cuMemcpyHtoD_v2", address, c_void_p(host.ctypes.data), c_size_t(host.nbytes))
        call("cuCtxSynchronize")


class Produced:
    """Device memory whose copy of `host` may still be queued on the producer's own stream."""

    def __init__(self, host, **overrides):
        address, stream, size = c_void_p(), c_void_p(), c_size_t(host.nbytes)
        with context():
            call("cuMemAlloc_v2", byref(address), size)
            call("cuStreamCreate", byref(stream), 1)  # CU_STREAM_NON_BLOCKING
            call("cuMemcpyHtoDAsync_v2", address, c_void_p(host.ctypes.data), size, stream)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": host.shape,
            "typestr": host.dtype.str,
            "strides": host.strides,
            "data": (address.value, False),
            "stream": stream.value,
        } | overrides
