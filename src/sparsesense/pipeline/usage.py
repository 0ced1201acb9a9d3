"""`python -m sparsesense.pipeline.usage [LOGS]` prints time and memory by rule, as Markdown."""

import argparse
import sys
from pathlib import Path

import pandas as pd

from sparsesense.errors import InputError
from sparsesense.report.tables import to_markdown

CAPTION = (
    "Time and memory by rule. CPU time and memory are sampled, so they miss the end of each job."
)


def summarize_usage(log_directory: Path) -> pd.DataFrame:
    """Aggregate Snakemake's benchmark files, `logs/RULE/**/*.tsv`, by rule, slowest first."""
    paths = sorted(log_directory.glob("*/**/*.tsv"))
    if not paths:
        raise InputError(f"{log_directory} contains no benchmark file; run the workflow first")
    jobs = pd.concat(
        pd.read_csv(path, sep="\t", na_values="-").assign(
            rule=path.relative_to(log_directory).parts[0]
        )
        for path in paths
    )
    columns = {
        "jobs": ("s", "size"),
        "total (s)": ("s", "sum"),
        "longest (s)": ("s", "max"),
        "CPU (s)": ("cpu_time", "sum"),
        "peak memory (MB)": ("max_rss", "max"),
    }
    rules = jobs.groupby("rule").agg(**columns).sort_values("total (s)", ascending=False)
    rules.loc["all"] = jobs.assign(rule="all").groupby("rule").agg(**columns).loc["all"]
    return rules.round().astype("Int64").reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description="Print a run's time and memory by rule.")
    parser.add_argument("logs", nargs="?", type=Path, default=Path("logs"))
    try:
        print(to_markdown(summarize_usage(parser.parse_args().logs), CAPTION), end="")
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
