# The config, and the helpers that all rules share.

import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

from sparsesense import registry
from sparsesense.config.root import parse_config
from sparsesense.errors import InputError
from sparsesense.gensim_build.install import SOURCE_LOCK as GENSIM_LOCK
from sparsesense.pipeline import checks
from sparsesense.pipeline.numba_cache import create_local_cache_directory
from sparsesense.pipeline.sources import find_source_dependencies
from sparsesense.registry import FORECASTERS, IMPUTERS, STRATEGIES
from sparsesense.report.studies.catalogue import read_claims

ROOT = Path(workflow.basedir)
LOCK_FILES = [ROOT / "envs/requirements.txt", GENSIM_LOCK]

# Snakemake puts the interpreter's path into a shell command unquoted, so one with a space fails.
if shlex.quote(sys.executable) != sys.executable:
    interpreter_directory, sys.executable = os.path.split(sys.executable)
    os.environ["PATH"] = os.pathsep.join([interpreter_directory, *os.get_exec_path()])

# Numba's cache has no lock, so cluster jobs must not write it to the shared file system.
if workflow.remote_exec and "NUMBA_CACHE_DIR" not in os.environ:
    os.environ["NUMBA_CACHE_DIR"] = str(create_local_cache_directory())


configfile: ROOT / "config/config.yaml"
configfile: ROOT / "config/poster.yaml"
configfile: ROOT / "config/hybrid.yaml"
configfile: ROOT / "config/model.yaml"
configfile: ROOT / "config/verbs.yaml"
configfile: ROOT / "config/places.yaml"
configfile: ROOT / "config/replication.yaml"
configfile: ROOT / "config/own_data.yaml"


@contextmanager
def exit_on_input_error():
    """Exit on an InputError with its message and no traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")


with exit_on_input_error():
    SETTINGS = parse_config(config)
    CLAIMS = read_claims(ROOT / "config")
    MIRROR = os.environ.get("SPARSESENSE_MIRROR") or SETTINGS.mirror
    if workflow.is_main_process:  # a compute node need not see the mirror
        checks.check_paths(SETTINGS, MIRROR)

SMALLEST_EFFECT = SETTINGS.verdicts.smallest_effect_percent
REPLICATION = SETTINGS.replication
# Keyed by the value of the wildcard `dataset`.
NETWORKS = {network.directory_name: network for network in SETTINGS.list_replication_networks()}


wildcard_constraints:
    dataset=r"\w+",
    method=r"[\w.:]+",


def list_code_inputs(script_name, *import_paths):
    """Return the lock files, and the source files of a script and of `import_paths`."""
    with exit_on_input_error():
        paths = find_source_dependencies(
            ROOT / "workflow/scripts" / f"{script_name}.py", import_paths
        )
    return [os.path.relpath(path) for path in (*paths, *LOCK_FILES)]


def get_interpretations(study):
    """Return the interpretations of each claim that `study` tests, by claim id."""
    claims = [claim for claim in CLAIMS if claim.checkable and claim.study == study]
    return {claim.id: claim.model_dump()["readings"] for claim in claims}


def get_table_paths(name):
    return multiext(f"results/tables/{name}", ".csv", ".md", ".tex")


def get_figure_paths(name):
    return multiext(f"results/figures/{name}", ".png", ".pdf")
