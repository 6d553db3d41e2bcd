"""The array libraries that run the workloads, behind one interface. Each is imported on demand."""

import functools
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Host = NDArray[Any]

# The largest error, as a share of the largest element, by the bits of a real number.
TOLERANCE = {16: 4e-3, 32: 1e-4, 64: 1e-9}


@dataclass
class Library:
    description: str
    # From a program that takes `xp` and arrays, to a function of the arrays.
    bind: Callable[[Callable[..., Any]], Callable[..., Any]]
    upload: Callable[[Host], Any]
    wait: Callable[[Any], object]
    download: Callable[[Any], Host] = np.asarray
    # Between an array and host memory that both exist, and the host memory that suits that best.
    write: Callable[[Any, Host], object] = lambda array, host: array.set(host)
    read: Callable[[Any, Host], object] = lambda array, host: array.get(host)
    host_like: Callable[[Host], Host] = np.empty_like
    # Gives back the GPU memory that it has cached, since the libraries share one card.
    trim: Callable[[], object] = lambda: None


def eagerly(xp: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda program: functools.partial(program, xp)


def open_arrayd(address: str, token: str | None = None) -> Library:
    xp = importlib.import_module("arrayd")
    session = xp.connect(address, token=token, timeout=60)
    xp.set_default_session(session)
    return Library(session.device.description, eagerly(xp), xp.asarray, lambda a: a.wait())


def open_numpy() -> Library:
    return Library(
        np.__version__,
        eagerly(np),
        np.asarray,
        lambda _: None,
        write=np.copyto,
        read=lambda array, host: np.copyto(host, array),
    )


def open_numba() -> Library:
    """Only for the cases of kernel_cases."""
    loops = importlib.import_module("numba_kernels")
    return replace(open_numpy(), description=loops.numba.__version__, bind=loops.parallel)


def open_cupy(device: str) -> Library:
    cupy = importlib.import_module("cupy")
    gpu = cupy.cuda.Device(int(device.removeprefix("cuda:")))
    gpu.use()
    gpu.synchronize()
    xp = SimpleNamespace(**{**vars(cupy), "asin": cupy.arcsin})
    return Library(
        cupy.__version__,
        eagerly(xp),
        cupy.asarray,
        lambda _: gpu.synchronize(),
        cupy.asnumpy,
        read=lambda array, host: array.get(out=host),
        host_like=importlib.import_module("cupyx").empty_like_pinned,
        trim=cupy.get_default_memory_pool().free_all_blocks,
    )


def open_torch(device: str) -> Library:
    # Huge pages, which NumPy and arrayd ask for by themselves.
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    torch = importlib.import_module("torch")

    def wait(_: object) -> None:
        if device != "cpu":
            torch.cuda.synchronize(device)

    wait(None)
    torch.Tensor.copy = torch.Tensor.clone
    as_in_numpy = {
        "max": lambda x, axis, keepdims=False: torch.amax(x, axis, keepdims),
        "min": lambda x, axis, keepdims=False: torch.amin(x, axis, keepdims),
        "std": lambda x, axis: torch.std(x, axis, correction=0),
    }
    return Library(
        str(torch.__version__),  # Its own class would need PyTorch wherever it is sent.
        eagerly(SimpleNamespace(**{**vars(torch), **as_in_numpy})),
        lambda host: torch.tensor(host, device=device),
        wait,
        lambda tensor: tensor.cpu().numpy(),
        trim=torch.cuda.empty_cache,
    )


def open_compiled_torch(device: str) -> Library:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Many of these compile side by side.
    eager = open_torch(device)
    torch = importlib.import_module("torch")
    idioms = importlib.import_module("torch_workloads")

    def bind(program: Callable[..., Any]) -> Callable[..., Any]:
        # Beyond a few programs through one function, it would go back to running eagerly.
        torch.compiler.reset()
        if program in idioms.IDIOMS:
            return idioms.IDIOMS[program]
        return idioms.compiled(eager.bind(program))

    return replace(eager, bind=bind)


def open_jax(device: str) -> Library:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # It shares a GPU with the others.
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    idioms = importlib.import_module("jax_workloads").IDIOMS
    platform, _, number = device.partition(":")
    place = jax.devices(platform)[int(number or 0)]
    return Library(
        jax.__version__,
        lambda program: jax.jit(functools.partial(idioms.get(program, program), jax.numpy)),
        lambda host: jax.device_put(host, place),
        lambda array: array.block_until_ready(),
    )


def difference(answer: Host, expected: Host) -> str:
    """What is wrong with an answer, or nothing."""
    if (answer.dtype, answer.shape) != (expected.dtype, expected.shape):
        return f"{answer.dtype}{answer.shape} instead of {expected.dtype}{expected.shape}"
    if np.array_equal(answer, expected):
        return ""
    if expected.dtype.kind not in "fc":
        return f"{np.count_nonzero(answer != expected)} wrong elements"
    error = np.max(np.abs(answer - expected)) / np.max(np.abs(expected))
    return "" if error <= TOLERANCE[np.finfo(expected.dtype).bits] else f"an error of {error:.1e}"
