"""Install the workflow's dependencies, which a plain installation omits as they need a compiler."""

import subprocess
import sys
from importlib.metadata import requires
from importlib.util import find_spec

from sparsesense.gensim_build.install import install_gensim


def install_missing_dependencies() -> None:
    """Install gensim and the extra `workflow` into the running environment, if they are absent."""
    if find_spec("gensim") is None:
        install_gensim()
    if find_spec("snakemake") is None or find_spec("rdata") is None:
        install_workflow_extra()


def get_workflow_requirements() -> list[str]:
    """Return the requirements of the extra `workflow`, without their markers."""
    entries = (entry.partition(";") for entry in requires("sparsesense") or [])
    return [requirement for requirement, _, marker in entries if "workflow" in marker]


def install_workflow_extra() -> None:
    """Install the extra by its requirements, so that no index is asked for this project's name."""
    print("Installing Snakemake (once)", file=sys.stderr)
    command = [sys.executable, "-m", "pip", "install", "--quiet", *get_workflow_requirements()]
    if subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(
            "Error: Snakemake was not installed (see above). It needs access to the package index, "
            "and a C compiler for its dependency immutables."
        )
