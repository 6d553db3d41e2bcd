"""Shares a GPU array with the driver API, and with CuPy and PyTorch where they are installed."""

import argparse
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("daemon_arguments", nargs="*", help="after --, for the private daemon")
    session = arrayd.connect("private", daemon_arguments=parser.parse_args().daemon_arguments)
    arrayd.set_default_session(session)
    exchanges = {"the driver API": with_driver}
    peers = {"cupy": cupy_exchanges, "torch": torch_exchanges}
    for name, exchanges_of in () if "gpusim" in session.device.description else peers.items():
        try:
            found = exchanges_of(importlib.import_module(name))
        except Exception as error:
            print(f"{name} is not usable here: {error!r}")
        else:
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
    sys.exit(0 if main() else 1)
