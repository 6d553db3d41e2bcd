"""An array's own memory in this process: mappings, DLPack and the CUDA array interface."""

import operator
from typing import Any

import numpy as np

from . import _core
from ._arguments import Array, Host

# DLPack's device types.
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
# As a consumer's stream: nothing is to be ordered.
_UNORDERED = -1


class _HostMemory:
    """The base of a NumPy array, which keeps the mapped array alive."""

    def __init__(self, array: Array, interface: dict[str, Any]) -> None:
        self._array, self.__array_interface__ = array, interface


class CudaMapping:
    """An array's own memory on a GPU, for any library that takes either protocol."""

    def __init__(self, array: Array, interface: dict[str, Any]) -> None:
        self._array, self.__cuda_array_interface__ = array, interface

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()


class Mappable:
    __slots__ = ()

    def map(self: Any) -> Host | CudaMapping:
        """Waits for earlier work, and gives this array's own memory: on the host, as an ndarray.

        After more work that reads or writes the array, call it again before touching the memory.
        Raises NotImplementedError if this process cannot share the daemon's memory.
        """
        array, address, is_host = _core.map(self._storage)
        interface = {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "strides": None if self.flags.c_contiguous else self.strides,
            "data": (address, not self.flags.writeable),
        }
        if not is_host:
            # No stream: the work has ended.
            return CudaMapping(array, {**interface, "descr": self.dtype.descr, "stream": None})
        if self.size == 0:
            return np.empty(self.shape, self.dtype)
        elements: np.ndarray = np.asarray(_HostMemory(array, interface)).view(self.dtype)
        return elements

    @property
    def __cuda_array_interface__(self: Any) -> dict[str, Any]:
        """That of `map()`, on a GPU that this process can map. Valid while the array lives."""
        if _core.dlpack_device(self._storage)[0] != CUDA:
            raise AttributeError(
                "__cuda_array_interface__ is only for arrays on a GPU that this process can map"
            )
        interface: dict[str, Any] = self.map().__cuda_array_interface__
        return interface

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        """Where `__dlpack__` puts it: on its GPU if this process can map that, else the host."""
        return _core.dlpack_device(self._storage)

    def __dlpack__(
        self: Any,
        /,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[Any, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A DLPack capsule of this array's own memory, or if that cannot be shared, of a copy.

        It waits for earlier work, so the tensor is ready on whichever stream the consumer names.
        """
        if self.dtype.names is not None:
            raise BufferError("DLPack has no dtype for vectors: export a component, or a view")
        if stream is not None and operator.index(stream) != _UNORDERED:
            if self.__dlpack_device__()[0] != CUDA:
                raise ValueError("the array is exported on the host, so stream must be None")
            if stream <= 0:
                raise ValueError(f"stream {stream} names no stream: the default ones are 1 and 2")
        if dl_device is not None:
            kind, ordinal = dl_device
            dl_device = operator.index(getattr(kind, "value", kind)), operator.index(ordinal)
            if not all(0 <= number < 1 << 31 for number in dl_device):
                raise BufferError(f"dl_device {dl_device} names no device")
        return _core.to_dlpack(
            self, max_version is not None and max_version[0] >= 1, dl_device, copy
        )
