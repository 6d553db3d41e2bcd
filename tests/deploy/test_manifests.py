"""The Compose files and the Kubernetes manifests, without a container engine."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from shipped import CLIENT_POD, COMPOSE, COMPOSE_CUDA, DAEMON_SET, edited

# Both carry their schemas with them.
KUBERNETES = [Path(sys.executable).with_name("kubernetes-validate"), "--strict"]
COMPOSE_SPEC = [sys.executable, "-m", "check_jsonschema", "--builtin-schema=vendor.compose-spec"]


def validate(command, *files):
    return subprocess.run([*command, *files], capture_output=True, text=True)


def test_the_manifests_are_valid():
    done = validate(KUBERNETES, DAEMON_SET, CLIENT_POD)

    assert done.returncode == 0, done.stdout
    # A kind or a version that it does not know is only a warning.
    assert done.stdout.count(" passed for ") == 4


def test_the_compose_files_are_valid():
    done = validate(COMPOSE_SPEC, COMPOSE, COMPOSE_CUDA)

    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("command", "file", "right", "wrong"),
    [
        (KUBERNETES, DAEMON_SET, "livenessProbe", "livelinessProbe"),
        (COMPOSE_SPEC, COMPOSE, "service_healthy", "service_well"),
    ],
)
def test_a_planted_mistake_is_found(command, file, right, wrong, tmp_path):
    done = validate(command, edited(file, right, wrong, tmp_path))

    assert done.returncode != 0
    assert wrong in done.stdout


def test_a_client_pod_has_the_daemons_socket_and_a_token_and_no_gpu():
    daemon = list(yaml.safe_load_all(DAEMON_SET.read_text()))[-1]["spec"]["template"]["spec"]
    client = yaml.safe_load(CLIENT_POD.read_text())["spec"]

    socket, token = client["volumes"]
    assert socket["hostPath"]["path"] == daemon["volumes"][0]["hostPath"]["path"]
    assert "secret" in token
    assert client["nodeSelector"] == daemon["nodeSelector"]
    assert "nvidia.com/gpu" in daemon["containers"][0]["resources"]["limits"]
    assert "nvidia.com/gpu" not in str(client["containers"])
