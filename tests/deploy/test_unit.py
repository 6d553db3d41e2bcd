"""The systemd unit, as systemd's own tools judge it."""

import subprocess

import pytest
from daemons import PROGRAM
from shipped import UNIT, edited, unit_values


def analyze(*arguments):
    command = ["systemd-analyze", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def complaints(unit):
    # An unknown key is only a warning, and the machine's other units may earn some too.
    done = analyze("verify", "--man=no", unit)
    return done.returncode or [line for line in done.stdout.splitlines() if UNIT.name in line]


def exposure_is_at_most_3(unit):
    return analyze("security", "--offline=true", "--threshold=30", unit).returncode == 0


@pytest.fixture
def unit(tmp_path):
    return edited(UNIT, "ExecStart=/usr/bin/arrayd ", f"ExecStart={PROGRAM} ", tmp_path)


def test_systemd_accepts_it_but_not_with_a_misspelt_key(unit, tmp_path):
    assert not complaints(unit)
    assert complaints(edited(unit, "WatchdogSec", "WatchdogSecs", tmp_path))


def test_it_is_hardened_but_not_with_its_capabilities_back(unit, tmp_path):
    assert exposure_is_at_most_3(unit)
    assert not exposure_is_at_most_3(edited(unit, "CapabilityBoundingSet=\n", "", tmp_path))


@pytest.mark.parametrize(
    "key", ["PrivateDevices", "PrivateUsers", "ProcSubset", "MemoryDenyWriteExecute"]
)
def test_it_leaves_off_what_would_hide_a_gpu_or_a_uid(key):
    assert not unit_values(key)
