"""Find an interpreter of the required Python version, or install conda-forge's.

As a script, it passes its arguments to that interpreter: `python3 envs/interpreter.py -m venv DIR`.
`./run` loads it too. Both start on the system's Python, which may be as old as 3.9.
"""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION_FILE = Path(__file__).resolve().parents[1] / ".python-version"
RATTLER_LOCK = Path(__file__).with_name("rattler.txt")
# A free-threaded build lacks wheels. Distributions package ensurepip and Python.h separately.
PROBE = """
import ensurepip, os, ssl, sys, sysconfig
assert sys.implementation.name == "cpython"
assert sysconfig.get_python_version() == sys.argv[1]
assert not sysconfig.get_config_var("Py_GIL_DISABLED")
assert os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
"""


def provide_interpreter() -> Path:
    """Return an interpreter of the version in VERSION_FILE."""
    version = VERSION_FILE.read_text().strip()
    return find_interpreter(version) or install_interpreter(version)


def find_interpreter(version: str) -> Path | None:
    """Return the first usable interpreter of `version`: the running one, or one on PATH.

    Each candidate is executed, since a pyenv shim exists even when its version is not selected.
    """
    candidates = [Path(directory, f"python{version}") for directory in os.get_exec_path()]
    for candidate in [Path(sys.executable), *candidates]:
        if os.access(candidate, os.X_OK):
            probe = subprocess.run([candidate, "-I", "-c", PROBE, version], capture_output=True)
            if probe.returncode == 0:
                return candidate
    return None


def install_interpreter(version: str) -> Path:
    """Return conda-forge's interpreter of `version`, installing it once per user."""
    data_home = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    prefix = data_home / "sparsesense" / f"python-{version}"
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / "lock").open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)  # shared by all checkouts of this user
        if not (prefix / "complete").exists():
            print(f"Installing conda-forge's Python {version} in {prefix}", file=sys.stderr)
            run_rattler(version, prefix)
            (prefix / "complete").touch()
    return prefix / "bin" / f"python{version}"


def run_rattler(version: str, prefix: Path) -> None:
    """Execute conda_python.py in a temporary environment that has the pinned py-rattler."""
    with tempfile.TemporaryDirectory() as directory:
        python = Path(directory, "bin/python")
        pinned = ["--only-binary=:all:", "--require-hashes", f"--requirement={RATTLER_LOCK}"]
        for command in (
            [sys.executable, "-m", "venv", directory],
            [python, "-m", "pip", "install", "--quiet", *pinned],
            [python, Path(__file__).with_name("conda_python.py"), version, prefix],
        ):
            if subprocess.run(command, stdout=sys.stderr).returncode:
                sys.exit(
                    f"Error: could not install Python {version} (see above). Run again to retry, "
                    f"or install it yourself so that `python{version}` is on PATH."
                )


if __name__ == "__main__":
    interpreter = provide_interpreter()
    os.execv(interpreter, [interpreter, *sys.argv[1:]])
