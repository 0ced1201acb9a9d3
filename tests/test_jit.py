"""Numba's cache is never stale, and a read-only installation runs without it."""

import os
import shutil
import subprocess
import sys

import pytest

from sparsesense import jit

MODULE_SOURCES = {
    "__init__.py": "",
    "inner.py": "from numba import njit\n@njit\ndef inner():\n    return 1\n",
    "outer.py": "from toy.jit import jit_compile\nfrom toy.inner import inner\n"
    "@jit_compile\ndef outer():\n    return inner()\n",
}


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "toy"
    directory.mkdir()
    shutil.copy(jit.__file__, directory)
    for name, source in MODULE_SOURCES.items():
        (directory / name).write_text(source)
    return directory


def run_outer(package, **environment):
    """Return the result of `outer` in a new process, and its number of cache hits."""
    program = "from toy.outer import outer; print(outer(), sum(outer.stats.cache_hits.values()))"
    inherited = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", program]
    output = subprocess.check_output(command, cwd=package.parent, env=inherited | environment)
    return tuple(map(int, output.split()))


def test_cache_serves_until_imported_module_changes(package):
    assert run_outer(package) == (1, 0)
    assert run_outer(package) == (1, 1)
    (package / "inner.py").write_text(MODULE_SOURCES["inner.py"].replace("1", "2"))
    assert run_outer(package) == (2, 0)


def test_jit_compile_runs_without_writable_cache_directory(package):
    # A regular file in place of each directory blocks even root.
    blocked_path = package / "__pycache__"
    blocked_path.touch()
    assert run_outer(package, HOME=str(blocked_path), XDG_CACHE_HOME=str(blocked_path)) == (1, 0)
