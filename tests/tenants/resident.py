"""How much of the machine's memory a daemon takes."""

import re
from pathlib import Path

KIB = 1 << 10
MIB = 1 << 20


class Resident:
    """Growth since this was made. The program's own code, which is only cached, is left out."""

    def __init__(self, daemon):
        self._process = Path(f"/proc/{daemon.process.pid}")
        (self._process / "clear_refs").write_text("5")  # Resets the peak.
        self._before = self._without_code("VmRSS")

    def _without_code(self, field):
        sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", (self._process / "status").read_text()))
        return (int(sizes[field]) - int(sizes["RssFile"])) * KIB

    def now(self):
        return self._without_code("VmRSS") - self._before

    def peak(self):
        return self._without_code("VmHWM") - self._before
