"""Shares a GPU array with the driver API. Usage: check_exchange.py ADDRESS [cupy] [torch]"""

import importlib
import sys

import cuda_peer
import numpy as np

import arrayd

VALUES = np.arange(6, dtype="f4").reshape(2, 3)


def require_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def with_driver(a):
    require_equal(cuda_peer.read(a), VALUES)
    cuda_peer.write(a, VALUES * 2)
    require_equal(a.get(), VALUES * 2)
    require_equal(arrayd.asarray(cuda_peer.Produced(VALUES)).get(), VALUES)


def with_library(take, fetch, synchronize):
    def exchange(a):
        theirs = take(a.T)
        require_equal(fetch(theirs), VALUES.T)
        theirs *= 2
        synchronize()
        require_equal((a + 1).get(), VALUES * 2 + 1)
        require_equal(arrayd.from_dlpack(theirs + 1).get(), VALUES.T * 2 + 1)
        require_equal(arrayd.asarray(theirs + 2).get(), VALUES.T * 2 + 2)

    return exchange


def cupy_exchanges(cupy):
    synchronize = cupy.cuda.Device(0).synchronize
    synchronize()
    return {
        "DLPack": with_library(cupy.from_dlpack, cupy.asnumpy, synchronize),
        "the CUDA array interface": with_library(cupy.asarray, cupy.asnumpy, synchronize),
    }


def torch_exchanges(torch):
    torch.cuda.synchronize()
    rest = (lambda tensor: tensor.cpu().numpy()), torch.cuda.synchronize
    return {
        "DLPack": with_library(torch.from_dlpack, *rest),
        "the CUDA array interface": with_library(
            lambda a: torch.as_tensor(a, device="cuda"), *rest
        ),
    }


def main(address, *peers):
    session = arrayd.connect(address, timeout=60)
    arrayd.set_default_session(session)
    exchanges = {"the driver API": with_driver}
    for name in peers:
        found = {"cupy": cupy_exchanges, "torch": torch_exchanges}[name](
            importlib.import_module(name)
        )
        exchanges |= {f"{name} by {way}": exchange for way, exchange in found.items()}

    passed = True
    for label, exchange in exchanges.items():
        try:
            exchange(session.asarray(VALUES - 1) + 1)
        except Exception as error:
            print(f"Exchange with {label}: WRONG ({error!r})")
            passed = False
        else:
            print(f"Exchange with {label}: right")
    return passed


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
