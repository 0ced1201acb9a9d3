"""Install a patched gensim into the running environment, from a wheel that is cached per user.

`./run` executes this file before any dependency is installed, so it imports only the standard
library.
"""

import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import venv
from pathlib import Path

SOURCE_LOCK = Path(__file__).with_name("source.txt")
TOOLS_LOCK = Path(__file__).with_name("tools.txt")
DEFAULT_COMPILERS = {"CC": "cc", "CXX": "c++"}


def install_gensim() -> None:
    """Install the cached wheel, building it first if it is absent. Exits on failure."""
    wheel = provide_wheel()
    run_pip(sys.executable, "install", "--no-index", wheel)


def provide_wheel() -> Path:
    """Return the cached wheel, building it first if it is absent."""
    cache_directory = get_cache_directory()
    cache_directory.mkdir(parents=True, exist_ok=True)
    with (cache_directory / "lock").open("w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)  # concurrent processes build the wheel once
        if not any(cache_directory.glob("*.whl")):
            build_wheel(cache_directory)
    [wheel] = cache_directory.glob("*.whl")
    return wheel


def get_cache_directory() -> Path:
    """Return a directory specific to the build recipe, the interpreter's ABI and the C library."""
    recipe = b"".join(path.read_bytes() for path in (Path(__file__), SOURCE_LOCK, TOOLS_LOCK))
    abi = f"{sysconfig.get_config_var('SOABI')} {platform.machine()} {platform.libc_ver()}"
    digest = hashlib.sha256(recipe + abi.encode()).hexdigest()
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache_home / "sparsesense" / f"gensim-{digest[:16]}"


def build_wheel(output_directory: Path) -> None:
    """Download, patch and compile gensim in a temporary environment."""
    compilers = {name: os.environ.get(name) or value for name, value in DEFAULT_COMPILERS.items()}
    check_build_requirements(compilers)
    print("Compiling gensim for the DSAR topic model (once; a few minutes)", file=sys.stderr)
    with tempfile.TemporaryDirectory() as temporary_name:
        directory = Path(temporary_name)
        venv.create(directory / "tools", symlinks=True)
        python = directory / "tools/bin/python"
        run_pip(python, "install", "--require-hashes", f"--requirement={TOOLS_LOCK}")
        source_options = ["--no-binary=gensim", "--require-hashes", f"--requirement={SOURCE_LOCK}"]
        run_pip(python, "download", *source_options, f"--dest={directory}")
        [archive_path] = directory.glob("gensim-*.tar.gz")
        with tarfile.open(archive_path) as archive:
            archive.extractall(directory, filter="data")
        source_directory = directory / archive_path.name.removesuffix(".tar.gz")
        patch_source(source_directory)
        run_pip(python, "wheel", f"--wheel-dir={directory}", source_directory, variables=compilers)
        [wheel] = directory.glob("gensim-*.whl")
        partial_wheel = wheel.copy(output_directory / "partial")
        partial_wheel.replace(output_directory / wheel.name)  # atomic


def check_build_requirements(compilers: dict[str, str]) -> None:
    """Exit with advice if a command in `compilers` or the header `Python.h` is missing."""
    for variable, command in compilers.items():
        executable = shlex.split(command)[0]
        if shutil.which(executable) is None:
            sys.exit(
                f"Error: building gensim needs a C and a C++ compiler, and `{executable}` "
                f"({variable}) was not found.\nInstall them with `apt install g++`, `dnf install "
                "gcc-c++` or `xcode-select --install`, or name yours in CC and CXX. "
                "Then repeat the command."
            )
    header = Path(sysconfig.get_path("include"), "Python.h")
    if not header.exists():
        version = sysconfig.get_python_version()
        sys.exit(
            f"Error: building gensim needs {header}, which was not found.\nInstall it with `apt "
            f"install python{version}-dev` or `dnf install python{version}-devel`. "
            "Then repeat the command."
        )


def patch_source(source_directory: Path) -> None:
    """Make the source archive compile on Python 3.14 (piskvorky/gensim issues 3634 and 3640)."""
    # An old Cython generated these. setup.py regenerates them when they are absent.
    for pattern in ("*.c", "*.cpp"):
        for path in list(source_directory.rglob(pattern)):
            path.unlink()
    # The archive lacks fastss.pyx, so that extension and its only importer are dropped.
    remove_lines(source_directory / "setup.py", "gensim.similarities.fastss")
    remove_lines(source_directory / "gensim/similarities/__init__.py", "from .levenshtein")


def remove_lines(path: Path, substring: str) -> None:
    """Remove the lines of `path` that contain `substring`."""
    lines = path.read_text("utf-8").splitlines(keepends=True)
    path.write_text("".join(line for line in lines if substring not in line), "utf-8")


def run_pip(
    python: str | Path, *arguments: str | Path, variables: dict[str, str] | None = None
) -> None:
    """Run pip for the interpreter `python`, with additional environment `variables`.

    pip resolves no dependency and installs no build tool, so nothing bypasses the locks.
    """
    command = [sys.executable, "-m", "pip", f"--python={python}", *arguments]
    options = ["--quiet", "--no-deps", "--no-build-isolation"]
    environment = os.environ | (variables or {})
    # A successful build prints about 200 lines of warnings, so the output is shown only on failure.
    process = subprocess.run([*command, *options], env=environment, capture_output=True, text=True)
    if process.returncode:
        print(process.stdout, process.stderr, sep="", file=sys.stderr)
        sys.exit(f"Error: gensim was not installed: `pip {arguments[0]}` failed (see above)")


if __name__ == "__main__":
    if sys.argv[1:] == ["--build-only"]:
        provide_wheel()
    else:
        install_gensim()
