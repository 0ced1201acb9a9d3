"""The examples of docs/extending.md work, and the docs' Snakemake commands can be planned."""

import hashlib
import re
import shlex
from pathlib import Path

import pandas as pd
import yaml

from sparsesense import registry

ROOT = Path(__file__).parents[2]


def find_documented_commands():
    """Return the arguments of each Snakemake command in the docs, in a code block or inline."""
    text = "\n".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    pattern = r"(?:run (?:--slurm )?snakemake|sparsesense reproduce|`snakemake)"
    matches = re.findall(pattern + r"( [^`#\n|]*)?", text.replace("\\\n", " "))
    return {tuple(shlex.split(arguments)) for arguments in matches}


def test_documented_commands_pass_dry_run(project):
    guide = (ROOT / "docs/running.md").read_text()
    (project.root / "own.yaml").write_text(re.search(r"(?s)```yaml\n(own_d.*?)```", guide)[1])
    (project.root / "exports/harbour").mkdir(parents=True)
    (project.root / "exports/harbour/readings.csv").touch()
    commands = find_documented_commands()
    assert ("verify",) in commands
    targets = {
        argument
        for arguments in commands
        if "-" not in "".join(arguments)
        for argument in arguments
    }
    targets = sorted(argument for argument in targets if not argument.isupper())  # not placeholders
    for arguments in [targets, *(arguments for arguments in commands if "-" in "".join(arguments))]:
        if "--report" in arguments:  # needs results; test_own_datasets.py runs it
            continue
        if "profiles/slurm" in arguments:  # the plugin is optional; profiles/slurm/prove.sh runs it
            assert (project.root / arguments[arguments.index("--workflow-profile") + 1]).is_dir()
            continue
        project.run_workflow(*arguments, "--dry-run", "--quiet", "all", configs=())


def test_slurm_profile_groups_existing_rules(project):
    profile = yaml.safe_load((ROOT / "profiles/slurm/config.yaml").read_bytes())
    rules = project.run_workflow("--list-rules").split()
    assert set(profile["groups"]) < set(rules)
    assert set(profile["groups"].values()) == set(profile["group-components"])


def test_extension_guide_examples_run_in_workflow(project, city):
    guide = (ROOT / "docs/extending.md").read_text()
    csv_bytes = pd.DataFrame(city.values, city.times, city.stations).to_csv().encode()
    (project.root / "mirror/river").mkdir()
    (project.root / "mirror/river/levels.csv").write_bytes(csv_bytes)
    files = re.findall(r"(?s)`(src/\S+\.py)`:\n\n```python\n(.*?)```", guide)
    registry_lines = re.findall(r"(?s)`([A-Z]+)` in the registry:\n\n```python\n(.*?)```", guide)
    assert len(files) == len(registry_lines) == 3
    for name, source in files:
        checksum = hashlib.sha256(csv_bytes).hexdigest()
        (project.root / name).write_text(source.replace("WHAT SHA256SUM PRINTS", checksum))
    registry_path = project.root / "src/sparsesense/registry.py"
    for table, line in registry_lines:
        assert hasattr(registry, table)
        registry_path.write_text(
            registry_path.read_text().replace(f"{table} = {{", f"{table} = {{{line}")
        )

    variant, dataset = map(yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", guide))
    datasets = yaml.safe_load((ROOT / "config/poster.yaml").read_bytes())["poster"]["datasets"]
    config = {
        "poster": {
            "datasets": datasets + dataset,
            "forecasting": {"methods": ["dsar", "reverting"], "tune": False},
        },
        "model": {"filling": {"variants": variant}},
    }
    (project.root / "more.yaml").write_text(yaml.safe_dump(config))
    configs = ("config/tiny.yaml", "more.yaml")
    project.run_workflow("river_forecasting", "river_filling", configs=configs)
    for study, method, error in (
        ("forecasting", "reverting", "rmse"),
        ("filling", "median", "mae"),
    ):
        table = pd.read_csv(project.root / f"results/tables/river_{study}.csv")
        assert 0 < table.loc[table["method"] == method, error].min() < 100
    assert "plot_allocation/river_allocation" in project.list_planned_jobs(configs=configs)
