"""What a user has outside the checkout: the README's examples, the packages, and a new system."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ARRAYD_TEST_BUILD", SOURCE / "build"))
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def run(*command, **options):
    """The output of a command that has to succeed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
    return done.stdout


def readme_block(language):
    """The first one in that language."""
    readme = (SOURCE / "README.md").read_text()
    return re.search(rf"^```{language}\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)[1]


def python_example():
    """The arguments with which Python runs the README's example, and fails if it goes wrong."""
    program = (
        "import doctest, sys;"
        "test = doctest.DocTestParser().get_doctest(sys.argv[1], {}, 'README', None, 0);"
        "failed, attempted = doctest.DocTestRunner().run(test);"
        "sys.exit(failed or not attempted)"
    )
    return ["-c", program, readme_block("pycon")]


def package(pattern):
    (found,) = (BUILD / "dist").glob(pattern)
    return found


def version():
    return run(BUILD / "bin/arrayd", "--version").split()[1]


class Root:
    """A copy of a minimal Debian, which reaches package indexes as this machine does."""

    def __init__(self, folder):
        self.path = folder / "root"
        run("cp", "-a", os.environ["ARRAYD_TEST_ROOT"], self.path)
        self.shared = {}  # This machine's folders, by their paths inside.
        self.environment = {"HOME": "/root", "PATH": SYSTEM_PATH}
        self.environment["DEBIAN_FRONTEND"] = "noninteractive"
        for name, value in os.environ.items():
            if re.fullmatch(r"LANG|PIP_.*INDEX_URL|(https?|no)_proxy", name, re.IGNORECASE):
                self.environment[name] = value
        if certificates := os.environ.get("PIP_CERT"):
            self.environment["PIP_CERT"] = self.add(certificates)
        shutil.copy("/etc/resolv.conf", self.path / "etc")
        (self.path / "etc/hosts").write_text("127.0.0.1 localhost\n")

    def add(self, file):
        """Copies a file in, and gives its path there."""
        return f"/opt/{Path(shutil.copy(file, self.path / 'opt')).name}"

    def command(self, *command):
        """What runs `command` inside. The mounts exist for it alone, and end with it."""
        steps = [["mount", "--bind", self.path, self.path]]
        for inside, folder in {
            "dev": "/dev",
            "proc": "/proc",
            "sys": "/sys",
            **self.shared,
        }.items():
            steps.append(["mount", "--mkdir", "--rbind", folder, self.path / inside])
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        steps.append(["exec", "chroot", self.path, "env", "-i", *variables, *command])
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return ["unshare", "--mount", "sh", "-c", script]

    def run(self, *command):
        return run(*self.command(*command))

    def install(self, *packages):
        self.run("apt-get", "update", "-qq")
        self.run("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages)
