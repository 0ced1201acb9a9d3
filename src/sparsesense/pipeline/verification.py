"""`verify`: compare rebuilt tables and verdicts with those in `results/reference/`."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from sparsesense.config.report import Tolerance
from sparsesense.evaluation.verdicts import Verdict
from sparsesense.report.tables import read_table

# These can lie near zero, so they are compared on the scale of their row's error.
SIGNED_COLUMNS = {"bias", "difference", "difference_low", "difference_high"}
ERROR_COLUMNS = {"rmse", "mae", "mse", "ci_low", "ci_high", "k_needed", "ratio", "alone"}
STANDARD_ERRORS_PER_INTERVAL = 2 * 1.96  # the width of a 95% interval


def find_differences(
    results_directory: Path,
    reference_directory: Path,
    built_targets: Collection[str],
    tolerance: Tolerance,
    own_networks: Collection[str] = (),
) -> Iterator[str]:
    """Yield a line for each difference. A table outside `built_targets` may be stale.

    The replication's rows on `own_networks` are ignored, since the reference has none.
    """
    expected_targets = {path.stem for path in reference_directory.glob("tables/*.csv")}
    for target in sorted({*expected_targets, *built_targets}):
        if target not in built_targets:
            yield f"{target}: in the reference, but not built"
        elif target not in expected_targets:
            yield f"{target}: built, but not in the reference"
        else:
            actual = read_table(results_directory / f"tables/{target}.csv")
            expected = read_table(reference_directory / f"tables/{target}.csv")
            if target.startswith("replication"):
                actual = actual[~actual["network"].isin(own_networks)].reset_index(drop=True)
            for difference in _compare_tables(actual, expected, tolerance):
                yield f"{target}: {difference}"

    actual_verdicts = read_verdicts(results_directory)
    has_verdicts = (reference_directory / "readings.csv").exists()
    expected_verdicts = read_verdicts(reference_directory) if has_verdicts else {}
    for claim in actual_verdicts | expected_verdicts:
        actual_verdict = actual_verdicts.get(claim, "absent")
        expected_verdict = expected_verdicts.get(claim, "absent")
        if actual_verdict == Verdict.NOT_RUN:
            yield f"{claim}: not run"
        elif actual_verdict != expected_verdict:
            yield f"{claim}: {actual_verdict}, but {expected_verdict} in the reference"


def read_verdicts(directory: Path) -> dict[str, str]:
    """Return the verdict of each claim, and of each interpretation but the deciding first one."""
    verdicts = read_table(directory / "claims.csv").set_index("id")["verdict"].to_dict()
    interpretations = read_table(directory / "readings.csv")
    alternatives = interpretations[interpretations["id"].duplicated()]
    return verdicts | {f"{row.id} {row.reading}": row.verdict for row in alternatives.itertuples()}


def _compare_tables(
    actual: pd.DataFrame, expected: pd.DataFrame, tolerance: Tolerance
) -> Iterator[str]:
    if unshared_columns := set(actual) ^ set(expected):
        yield f"only one side has the columns {', '.join(sorted(unshared_columns))}"
        return
    if len(actual) != len(expected):
        yield f"{len(actual)} rows, but {len(expected)} in the reference"
        return
    methods = expected.filter(["method", "forecaster", "variant"])
    is_loose = methods.isin(tolerance.loose_methods).any(axis=1).to_numpy()
    for column in actual:
        actual_cells, expected_cells = actual[column], expected[column]
        if all(map(pd.api.types.is_numeric_dtype, (actual_cells, expected_cells))):
            max_differences = _compute_max_differences(expected, column, is_loose, tolerance)
            is_equal = np.isclose(actual_cells, expected_cells, 0, max_differences, equal_nan=True)
        else:
            is_both_empty = actual_cells.isna() & expected_cells.isna()
            is_equal = ((actual_cells == expected_cells) | is_both_empty).to_numpy()
        if column == "outcome":  # of a comparison, which a change within the tolerance can reverse
            is_equal = is_equal | is_loose
        if not is_equal.all():
            row = is_equal.argmin()
            yield (
                f"{column} differs in {(~is_equal).sum()} of {len(is_equal)} rows; row {row + 1} "
                f"has {actual_cells[row]}, but {expected_cells[row]} in the reference"
            )


def _compute_max_differences(
    table: pd.DataFrame, column: str, is_loose: np.ndarray, tolerance: Tolerance
) -> np.ndarray:
    """Return how far each number in `column` of the reference `table` may move."""
    if "effect" in table:  # 100 + effect is a ratio of two errors, in per cent
        return tolerance.absolute + tolerance.relative * (
            100 + table[column].abs().fillna(0).to_numpy()
        )

    is_loose = is_loose & (column in ERROR_COLUMNS | SIGNED_COLUMNS)
    loose_relative = np.full(len(table), tolerance.loose_relative)
    if "ci_low" in table:
        low, high = table["ci_low"], table["ci_high"]
        relative_standard_error = (high - low) / STANDARD_ERRORS_PER_INTERVAL / ((low + high) / 2)
        sampling_relative = tolerance.loose_standard_errors * relative_standard_error
        loose_relative = sampling_relative.fillna(tolerance.loose_relative).to_numpy()
    if column == "mse":  # d(x²) / x² = 2 dx / x
        loose_relative = 2 * loose_relative
    relative = np.where(
        is_loose, np.maximum(loose_relative, tolerance.relative), tolerance.relative
    )

    scale_columns = [column, "rmse", "mae"] if column in SIGNED_COLUMNS else [column]
    scale = table.filter(scale_columns).abs().max(axis=1).to_numpy(float)
    max_differences = tolerance.absolute + relative * np.nan_to_num(scale, posinf=0)
    if "k_needed" in table and column != "rmse":  # a count of sensors moves in whole steps
        return np.where(is_loose, 1, max_differences)
    return max_differences
