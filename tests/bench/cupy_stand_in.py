"""As much of CuPy as cupy_kernels needs, over the driver stand-in, where CuPy cannot run."""

import ctypes
import math
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

import numpy as np


def checked(library, prefix):
    def call(name, *arguments):
        if error := getattr(library, prefix + name)(*arguments):
            raise OSError(f"{prefix}{name} failed with {error}")

    return call


driver = checked(ctypes.CDLL("libcuda.so.1"), "cu")
context, version = c_void_p(), ctypes.c_int()
driver("Init", 0)
driver("DevicePrimaryCtxRetain", byref(context), 0)
driver("CtxSetCurrent", context)
driver("DriverGetVersion", byref(version))
nvrtc = checked(ctypes.CDLL(f"libnvrtc.so.{version.value // 1000}"), "nvrtc")


class Array:
    """Its memory is never freed."""

    def __init__(self, shape, dtype):
        self.shape, self.dtype, self.size = shape, np.dtype(dtype), math.prod(shape)
        self.address, self.bytes = c_uint64(), c_size_t(self.size * self.dtype.itemsize)
        driver("MemAlloc_v2", byref(self.address), self.bytes)


empty = Array


def asarray(host):
    array, dense = Array(host.shape, host.dtype), np.ascontiguousarray(host)
    driver("MemcpyHtoD_v2", array.address, dense.ctypes, array.bytes)
    return array


def asnumpy(array):
    host = np.empty(array.shape, array.dtype)
    driver("MemcpyDtoH_v2", host.ctypes, array.address, array.bytes)
    return host


def wait(_):
    driver("CtxSynchronize")


class RawKernel:
    def __init__(self, code, name, options):
        program, size, module, self._function = c_void_p(), c_size_t(), c_void_p(), c_void_p()
        flags = [flag.encode() for flag in ("--gpu-architecture=compute_75", *options)]
        nvrtc("CreateProgram", byref(program), code.encode(), None, 0, None, None)
        nvrtc("CompileProgram", program, len(flags), (c_char_p * len(flags))(*flags))
        nvrtc("GetPTXSize", program, byref(size))
        ptx = ctypes.create_string_buffer(size.value)
        nvrtc("GetPTX", program, ptx)
        driver("ModuleLoadData", byref(module), ptx)
        driver("ModuleGetFunction", byref(self._function), module, name.encode())

    def __call__(self, grid, block, arguments):
        values = [it.address if isinstance(it, Array) else ctypes.c_int32(it) for it in arguments]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        driver("LaunchKernel", self._function, *grid, 1, 1, *block, 1, 1, 0, None, pointers, None)
