"""NumPy-style arrays that live in a daemon, on its GPU or CPU.

    import arrayd as xp

    x = xp.asarray(data)
    z = (x - x.mean(axis=0)) / x.std(axis=0)  # Returns at once.
    z.get()  # Waits, and gives a NumPy array.

The module's functions use a default session, which connects to $ARRAYD_ADDRESS on first use.
"""

import sys as _sys
import typing as _typing

from numpy import e as e
from numpy import euler_gamma as euler_gamma
from numpy import index_exp as index_exp
from numpy import inf as inf
from numpy import nan as nan
from numpy import ndindex as ndindex
from numpy import newaxis as newaxis
from numpy import pi as pi
from numpy import s_ as s_

from . import _core, _dask, _dispatch, _einops, _inspection, _scalars, _vector_array, _workers
from . import cumath as cumath
from . import fft as fft
from . import gpuarray as gpuarray
from . import lib as lib
from . import linalg as linalg
from . import polynomial as polynomial
from . import random as random
from . import testing as testing
from . import vec as vec
from ._about import *
from ._applying import *
from ._array import GPUArray as GPUArray
from ._arrow import *
from ._calculus import *
from ._contractions import *
from ._coordinates import *
from ._creation import *
from ._dlpack import *
from ._dtypes import *
from ._editing import *
from ._einsum import *
from ._elementwise import *
from ._files import *
from ._functions import *
from ._histograms import *
from ._host import *
from ._indexing import *
from ._inspection import *
from ._joiners import *
from ._kernel import *
from ._manipulation import *
from ._memory import *
from ._named import *
from ._numeric import *
from ._padding import *
from ._places import *
from ._polynomials import *
from ._profiling import *
from ._quantiles import *
from ._ranges import *
from ._scalars import Scalar as Scalar
from ._session import Device as Device
from ._session import Event as Event
from ._session import MemoryPool as MemoryPool
from ._session import Session as Session
from ._session import Stream as Stream
from ._session import connect as connect
from ._session import default_session as default_session
from ._session import set_default_session as set_default_session
from ._sets import *
from ._settings import *
from ._signal import *
from ._sorting import *
from ._statistics import *
from ._storage import DeviceAllocation as DeviceAllocation
from ._top_k import *
from ._transfers import *
from ._ufunc import ufunc as ufunc
from ._vectorize import *
from .vec import make_float2 as make_float2
from .vec import make_float3 as make_float3
from .vec import make_float4 as make_float4
from .vec import make_int2 as make_int2
from .vec import make_int3 as make_int3
from .vec import make_int4 as make_int4

ndarray = GPUArray

__version__: str = _core.version
__array_api_version__ = _inspection.API_VERSIONS[-1]
__array_namespace_info__ = _inspection.NamespaceInfo

_core.install_types(GPUArray, _vector_array.VectorArray, _scalars.TYPES)
_dispatch.answer_with(globals())
_dask.register()
_einops.register(_sys.modules[__name__])
_workers.register()


if _typing.TYPE_CHECKING:
    from ml_dtypes import bfloat16 as bfloat16
else:

    def __getattr__(name: str) -> type:
        # Importing ml_dtypes takes several times as long as importing NumPy.
        if name != "bfloat16":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _core.native_dtype(name).type


# A type checker would take a computed list for an empty one.
if not _typing.TYPE_CHECKING:
    __all__ = sorted(name for name in globals() if not name.startswith("_"))
