import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Project:
    """A copy of the checkout that runs its own source, on config/tiny.yaml."""

    def __init__(self, directory):
        self.root = directory / "a project with spaces"
        for name in ("src", "workflow", "config", "profiles", "envs"):
            shutil.copytree(ROOT / name, self.root / name)
        shutil.copy(ROOT / "Snakefile", self.root)
        (self.root / "mirror").mkdir()
        # As in a real clone, the interpreter's path has spaces too.
        (directory / "an environment").symlink_to(sys.prefix)
        self.python = directory / "an environment" / Path(sys.executable).relative_to(sys.prefix)
        self.environment = os.environ | {
            "PYTHONPATH": str(self.root / "src"),
            "SPARSESENSE_MIRROR": str(self.root / "mirror"),  # so that nothing is downloaded
        }

    def start_workflow(self, *arguments, module=("snakemake",), configs=("config/tiny.yaml",)):
        return subprocess.Popen(
            [self.python, "-m", *module, *arguments, *(configs and ("--configfile", *configs))],
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run_workflow(self, *arguments, should_fail=False, **options):
        with self.start_workflow(*arguments, **options) as process:
            output, _ = process.communicate()
        assert bool(process.returncode) == should_fail, output
        return output

    def list_planned_jobs(self, *arguments, **options):
        """Return the jobs of a dry run, each as the path of its log below logs/."""
        output = self.run_workflow(*arguments, "--dry-run", **options)
        return set(re.findall(r"(?m)^ +log: logs/(.+)\.log$", output))

    @contextmanager
    def edit_file(self, name, old, new):
        """Replace `old` with `new` temporarily, keeping the file's modification time."""
        path = self.root / name
        text = path.read_text()
        status = path.stat()
        assert old in text
        try:
            path.write_text(text.replace(old, new, 1))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
            yield
        finally:
            path.write_text(text)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("workflow"))
