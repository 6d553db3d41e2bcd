"""Where a program's time goes, by source line."""

import contextlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from . import _core
from ._session import Session, current_session

__all__ = ["Profile", "profile"]

# An operation belongs to the innermost line that is in neither package.
_SKIPPED = tuple(f"{Path(file).parent}{os.sep}" for file in (__file__, np.__file__))


@dataclass(frozen=True)
class ProfileWork:
    """Launches of one line that were alike: what they computed, and why no more was fused."""

    device: str
    operations: list[str]
    fused_lines: list[str]
    ending: str
    count: int
    device_time: float
    bytes: int


@dataclass(frozen=True)
class ProfileLine:
    """What one source line cost. Times are seconds, and `bandwidth` is a share of the device's."""

    file: str
    line: int
    function: str
    source: str
    kernels: int
    small_steps: int
    device_time: float
    run_time: float
    bytes: int
    bandwidth: float | None
    compiles: int
    compile_time: float
    uploads: int
    uploaded_bytes: int
    downloads: int
    downloaded_bytes: int
    copies: int
    copied_bytes: int
    cached_reads: int
    waits: int
    wait_time: float
    pending: int
    work: list[ProfileWork]


class Profile:
    """What `profile` gives. Print it for a table. A notebook shows its timeline too."""

    def __init__(self, session: Session | None = None) -> None:
        if session is not None and not isinstance(session, Session):
            raise TypeError(f"expected an arrayd.Session, not {type(session).__name__}")
        self._session = session
        self._recording: _core.Recording | None = None

    def __enter__(self) -> Self:
        self._recording = _core.Recording((self._session or current_session())._native, _SKIPPED)
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        recording = self._started()
        recording.halt()
        if kind is None:
            recording.stop()
        # Ctrl-C does not wait for the kernels: the first look at the figures does.
        elif issubclass(kind, Exception):
            self._started()

    def _started(self) -> _core.Recording:
        if self._recording is None:
            raise ValueError("the profile has not begun: use it in a `with` statement")
        if self._recording.has_halted():
            # The table tells of a failure.
            with contextlib.suppress(Exception):
                self._recording.stop()
        return self._recording

    @property
    def duration(self) -> float:
        """The seconds from the start of the block until its last kernel had ended."""
        return self._started().duration()

    @property
    def device_time(self) -> float:
        """Seconds, as the daemon counts them for the tenant: on a CPU, summed over its threads."""
        return self._started().device_time()

    @property
    def lines(self) -> list[ProfileLine]:
        """The figures of every source line that has any, the costliest first."""
        return [ProfileLine(*row) for row in self._started().lines(ProfileWork)]

    @property
    def advice(self) -> str:
        """The largest avoidable cost, its line, and what to do."""
        return self._started().advice()

    def table(self, width: int | None = None) -> str:
        """What `print` shows. It is as wide as the terminal, but at least 80 columns."""
        if self._recording is None:
            return "The profile has not begun: use it in a `with` statement."
        if width is None:
            width = min(shutil.get_terminal_size((100, 0)).columns, 120)
        return self._started().table(width)

    def timeline(self) -> str:
        """An SVG image."""
        return self._started().timeline()

    def save(self, path: str | bytes | os.PathLike[str]) -> None:
        """Writes the timeline as Chrome's trace JSON, which Perfetto opens."""
        encoded = os.fsencode(path)
        if b"\0" in encoded:
            raise ValueError("the path holds a null byte")
        self._started().save(encoded)

    def __repr__(self) -> str:
        return self.table()

    def _repr_html_(self) -> str | None:
        if self._recording is None or not self._recording.has_halted():
            return None
        return self._started().html()


def profile(session: Session | None = None) -> Profile:
    """Records the work of a `with` block, on `session` or the default one, from all threads.

        with arrayd.profile() as p:
            solve(a, b)
        print(p)

    The block's end waits for the kernels that have been launched, but starts no other.
    """
    return Profile(session)
