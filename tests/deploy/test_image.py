"""Builds the image over a fresh Debian root, and runs it as compose.yaml does. Needs root."""

import json
import os
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from daemons import eventually
from shipped import COMPOSE, DOCKERFILE, ROOT
from wire import PATIENCE

CHROOT = "--isolation=chroot"
SERVICES = yaml.safe_load(COMPOSE.read_text())["services"]


class Buildah:
    """With a store of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.command = ["buildah", "--storage-driver=vfs"]
        self.command += [f"--root={folder}/store", f"--runroot={folder}/run"]

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], text=True).strip()

    def import_base(self):
        container = self("from", "scratch")
        self("add", container, os.environ["ARRAYD_TEST_ROOT"], "/")
        self("commit", "--rm", container, "base")

    def build(self):
        """Gives the image's settings. The container called arrayd is made from it."""
        cache = subprocess.check_output(["ccache", "--get-config=cache_dir"], text=True).strip()
        command = [*self.command, "build", CHROOT, "--format=docker", "--pull-never"]
        command += ["--build-arg=BASE=localhost/base", f"--build-arg=JOBS={os.cpu_count()}"]
        command += [f"--volume={cache}:/root/.cache/ccache", f"--file={DOCKERFILE}"]
        subprocess.run([*command, "--tag=arrayd", ROOT], check=True)
        self("from", "--pull-never", "--name=arrayd", "arrayd")
        return json.loads(self("inspect", "--type=image", "arrayd"))["Docker"]["config"]


@pytest.fixture
def buildah():
    with tempfile.TemporaryDirectory(prefix="arrayd-image-") as folder:
        yield Buildah(Path(folder))


def listener_of(path):
    """The process id and the uid behind a socket."""
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(str(path))
        return struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[:2]


def test_the_image_passes_its_health_check_and_serves_two_clients(buildah):
    buildah.import_base()
    image = buildah.build()
    # An engine would copy the image's folder into a new volume.
    shared = buildah.folder / "socket"
    subprocess.run(["cp", "-a", f"{buildah('mount', 'arrayd')}/run/arrayd", shared], check=True)

    def start(command, *flags, mode="ro"):
        run = [*buildah.command, "run", CHROOT, f"--volume={shared}:/run/arrayd:{mode}", *flags]
        return subprocess.Popen([*run, "arrayd", "--", *command], stdin=subprocess.DEVNULL)

    def is_healthy():
        form, *command = image["Healthcheck"]["Test"]
        assert form == "CMD"
        return start(command).wait(PATIENCE) == 0

    assert not is_healthy()
    daemon = start(image["Entrypoint"] + SERVICES["arrayd"]["command"], mode="rw")
    eventually(lambda: daemon.poll() is not None or is_healthy(), "the daemon to be healthy")
    pid, uid = listener_of(shared / "arrayd.sock")
    try:
        assert uid == 7420
        users = [SERVICES["alice"]["user"], SERVICES["bob"]["user"], "1003:1003"]
        clients = [start(SERVICES["alice"]["entrypoint"], f"--user={user}") for user in users]
        assert [client.wait(300) for client in clients] == [0, 0, 1], "only the group gets in"
    finally:
        os.kill(pid, signal.SIGTERM)
    assert daemon.wait(PATIENCE) == 0
    assert not is_healthy()
