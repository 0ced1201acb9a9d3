"""Refresh the committed results in `results/reference/` from a full run.

Run `python -m sparsesense.pipeline.reference` at the top of the checkout.
"""

import argparse
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from sparsesense.errors import InputError
from sparsesense.evaluation.verdicts import Verdict
from sparsesense.pipeline import headlines
from sparsesense.pipeline.verification import read_verdicts
from sparsesense.report.studies.catalogue import Result, read_results
from sparsesense.report.tables import read_table

FIGURES_WITH_READINGS = {"dsar_episode"}  # the repository holds no publisher's readings


def refresh_reference(
    results_directory: Path, reference_directory: Path, catalogue: Sequence[Result]
) -> None:
    """Replace `reference_directory` with the catalogued results, unless any is missing."""
    names = ["claims.csv", "claims.md", "readings.csv", "readings.md"]
    for result in catalogue:
        names += [f"tables/{result.target}.csv", f"tables/{result.target}.md"]
        if result.figure and result.target not in FIGURES_WITH_READINGS:
            names.append(f"figures/{result.target}.png")
    if missing_names := [name for name in names if not (results_directory / name).is_file()]:
        raise InputError(
            f"{results_directory} lacks {', '.join(missing_names)}; run the whole workflow first"
        )
    verdicts = read_verdicts(results_directory)
    if "tables/replication.csv" in names:
        rows = read_table(results_directory / "tables/replication.csv").itertuples()
        verdicts |= {f"{row.claim} on {row.network}": row.verdict for row in rows}
    if claims := [claim for claim, verdict in verdicts.items() if verdict == Verdict.NOT_RUN]:
        raise InputError(f"{', '.join(claims)} not run; run the workflow with all its data first")
    if reference_directory.exists():
        shutil.rmtree(reference_directory)
    for name in names:
        (reference_directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(results_directory / name, reference_directory / name)


def main() -> None:
    parser = argparse.ArgumentParser(description="Refresh results/reference/ from a full run.")
    parser.add_argument("results", nargs="?", type=Path, default=Path("results"))
    results_directory = parser.parse_args().results
    reference_directory = Path("results/reference")
    try:
        if not (catalogue := read_results(Path("config"))):
            raise InputError("found no config/results_*.yaml; run this at the top of the checkout")
        if results_directory.resolve().is_relative_to(reference_directory.resolve()):
            raise InputError(f"{reference_directory} cannot be refreshed from itself")
        refresh_reference(results_directory, reference_directory, catalogue)
    except InputError as error:
        sys.exit(str(error))
    readme_path = Path("README.md")
    readme = headlines.update_blocks(readme_path.read_text("utf-8"), reference_directory)
    readme_path.write_text(readme, "utf-8")
    print(
        f"Copied {len(catalogue)} results and the verdicts to {reference_directory} and README.md"
    )


if __name__ == "__main__":
    main()
