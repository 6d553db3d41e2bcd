"""The files of deploy/."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / "deploy/arrayd.conf"
UNIT = ROOT / "deploy/systemd/arrayd.service"
DOCKERFILE = ROOT / "deploy/container/Dockerfile"
COMPOSE = ROOT / "deploy/container/compose.yaml"
COMPOSE_CUDA = ROOT / "deploy/container/compose.cuda.yaml"
DAEMON_SET = ROOT / "deploy/kubernetes/arrayd.yaml"
CLIENT_POD = ROOT / "deploy/kubernetes/client.yaml"


def unit_values(key):
    """What the unit assigns to `key`, in order."""
    lines = UNIT.read_text().splitlines()
    return [line.partition("=")[2] for line in lines if line.startswith(f"{key}=")]


def edited(path, old, new, folder):
    """A copy of a file in `folder`, with one change."""
    text = path.read_text()
    assert old in text
    copy = folder / path.name
    copy.write_text(text.replace(old, new, 1))
    return copy
