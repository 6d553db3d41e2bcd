"""Ends the sessions of a `multiprocessing` worker, which leaves without running exit handlers."""

from multiprocessing import parent_process, util

from . import _core


def _prepare_to_exit() -> None:
    if parent_process() is not None:
        _core.prepare_to_exit()


def register(_: object = None) -> None:
    # After every other finalizer, as one of them may still write.
    util.Finalize(None, _prepare_to_exit, exitpriority=-1000)


# A forked worker starts by forgetting its parent's finalizers.
util.register_after_fork(register, register)
