"""The fixtures of tests/tenants."""

import runpy
from pathlib import Path

_tenants = runpy.run_path(str(Path(__file__).parents[1] / "tenants" / "conftest.py"))
start = _tenants["start"]
start_for_module = _tenants["start_for_module"]
daemon = _tenants["daemon"]
proxy_to = _tenants["proxy_to"]
