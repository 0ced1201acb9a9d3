"""Check the intervals of daily and monthly means, and the exceedance probabilities.

./run python benchmarks/periods.py MIRROR NETWORKS

A fifth of the readings is hidden. The network's own gaps are interpolated first, and a period is
scored only if 95% of it was really observed. Forecasts come from one fit and many updates.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from networks import add_gaps, load_all_networks, to_frame
from results_page import publish_result

import sparsesense
from sparsesense.gaps import interpolate_gaps
from sparsesense.panel import Panel
from sparsesense.report.tables import to_markdown

NETWORKS = ("de_pm10", "molene", "Beijing PM2.5", "Beijing NO2", "Beijing O3", "kolkata fixed")
STATION_COUNT = 12
ORIGIN_COUNT = 40
MIN_OBSERVED_FRACTION = 0.95
PANDAS_PERIODS = {"1d": "D", "1month": "MS"}
PROBABILITY_BINS = [0, 0.02, 0.2, 0.4, 0.6, 0.8, 0.98, 1]


def score_network(panel: Panel) -> Iterator[pd.DataFrame]:
    """Yield each task's estimates, with whether the truth was covered and above the threshold."""
    panel = panel.columns(np.sort(np.argsort(-panel.observed.sum(axis=0))[:STATION_COUNT]))
    complete = panel.with_values(interpolate_gaps(panel.values, np.zeros(len(panel.stations))))
    truth, visible = to_frame(complete), to_frame(add_gaps(complete))
    observed = to_frame(panel).notna()
    threshold = float(np.nanquantile(panel.values, 0.7))
    history_length = len(panel) * 3 // 4

    def score_estimates(task: str, table: pd.DataFrame, per: str | None = None) -> pd.DataFrame:
        table = table[table["status"].isin(["filled", "extrapolated", "forecast"])]
        cells = pd.MultiIndex.from_frame(table[["time", "station"]])
        frames = [truth, observed]
        if per:
            frames = [frame.resample(PANDAS_PERIODS[per]).mean() for frame in frames]
        values, fractions = (frame.stack().reindex(cells).to_numpy() for frame in frames)
        is_covered = (table["lower"] <= values) & (values <= table["upper"])
        table = table.assign(task=task, covered=is_covered, exceeded=values > threshold)
        return table.loc[
            fractions >= MIN_OBSERVED_FRACTION, ["task", "covered", "chance", "exceeded"]
        ]

    is_daily = panel.step_seconds > 80_000
    kind = sparsesense.inspect(visible[:history_length])["read"]["kind"]
    model = sparsesense.fit(visible[:history_length], kind=kind).update(visible[history_length:])
    yield score_estimates("fill, each step", model.fill(above=threshold))
    for per in ["1month"] if is_daily else ["1d", "1month"]:
        yield score_estimates(f"fill --per {per}", model.fill(per=per, above=threshold), per)
    if is_daily:
        return
    model = sparsesense.fit(visible[:history_length], kind=kind)
    test_times = truth.index[history_length:]
    midnights = history_length + np.flatnonzero(test_times == test_times.normalize())
    for row in midnights[1:-1][:ORIGIN_COUNT]:
        table = model.update(visible[history_length:row]).forecast("1d", per="1d", above=threshold)
        yield score_estimates("forecast --per 1d", table, "1d")


def tabulate_coverage(scores: pd.DataFrame) -> str:
    table = 100 * scores.pivot_table("covered", "network", "task", sort=False)
    table.loc["mean"] = table.mean()
    return to_markdown(table.round(1).reset_index(), "Coverage of the 90% intervals, in percent.")


def tabulate_reliability(scores: pd.DataFrame) -> str:
    bins = pd.cut(scores["chance"], PROBABILITY_BINS, include_lowest=True).rename("bin")
    tasks = scores["task"].str.replace(r"1d|1month", "", regex=True)
    means = scores.groupby([bins, tasks])[["chance", "exceeded"]].mean().map("{:.2f}".format)
    cells = means["chance"] + " → " + means["exceeded"]
    caption = "The stated probability of an exceedance → its observed frequency."
    return to_markdown(cells.unstack().reset_index(drop=True), caption)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    all_scores = pd.concat(
        (
            table.assign(network=name)
            for name, panel in load_all_networks(*map(Path, sys.argv[1:]))
            if name in NETWORKS
            for table in score_network(panel)
        ),
        ignore_index=True,
    )
    publish_result("periods.py", tabulate_coverage(all_scores), tabulate_reliability(all_scores))
