"""The simulator's Tables 3 and 4, and its error-rate figures."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sparsesense.papers.hybrid.settings import Scenario
from sparsesense.report.style import (
    PAGE_WIDTH,
    add_legend_below,
    create_figure,
    draw_curve,
    get_method_style,
)
from sparsesense.report.tables import format_intervals

OPPORTUNISTIC_COLOUR = "#E69F00"
X_LABELS = {
    "round": "Round",
    "missing_rate": "Missing rate",
    "missing_area": "Missing area (share of the field)",
    "phones": "Phones",
    "alpha": "α, the weight of the spatial term",
    "exposure_error": "Assumed exposure error (relative s.d.)",
}
PUBLISHED_TABLE3 = {
    "field_size": 500,
    "phones": 200,
    "participatory_share": 0.2,
    "interval_minutes": 5,
    "alpha": 0.5,
    "missing_rate": 0.2,
}
PUBLISHED_TABLE4 = {
    ("uniform", "opportunistic"): 17.205,
    ("uniform", "hybrid"): 12.33,
    ("random", "opportunistic"): 35.74,
    ("random", "hybrid"): 19.095,
}


def build_scenario_table(scenario: Scenario, seed_count: int) -> pd.DataFrame:
    """Tabulate the paper's Table 3, followed by the parameters that we assume."""
    values = pd.json_normalize(scenario.model_dump() | {"seeds": seed_count}).iloc[0]
    table = values.rename_axis("parameter").reset_index(name="value")
    published = table["parameter"].map(PUBLISHED_TABLE3)
    source = published.isna().map({True: "our assumption", False: "the paper's Table 3"})
    return table.assign(published=published, source=source)


def build_approach_table(summary: pd.DataFrame, hybrid_share: float) -> pd.DataFrame:
    """Build Table 4 from `summary`, which has a row for each deployment and participatory share."""
    approach = summary["participatory_share"].map({0: "opportunistic", hybrid_share: "hybrid"})
    table = summary.assign(participatory_share=approach).dropna(subset="participatory_share")
    table = table.rename(columns={"participatory_share": "approach"})
    keys = zip(table["deployment"], table["approach"], strict=True)
    return table.assign(published=[PUBLISHED_TABLE4[key] for key in keys])


def format_approach_table(table: pd.DataFrame) -> pd.DataFrame:
    """Format Table 4 with the simulated and the published error rates side by side."""
    columns = {
        "our simulator (%)": format_intervals(table, "error_rate"),
        "published (%; another simulator, not comparable)": table["published"].astype(str),
    }
    return table[["deployment", "approach"]].assign(**columns)


def format_error_table(table: pd.DataFrame, x: str) -> pd.DataFrame:
    """Pivot the error rates to a row for each deployment and `x`, and a column per approach."""
    cells = table.assign(
        approach=table["participatory_share"].map(_format_approach),
        cell=format_intervals(table, "error_rate"),
    )
    wide = cells.pivot_table("cell", ["deployment", x], "approach", aggfunc="first", sort=False)
    return wide.reset_index()


def plot_error_rates(table: pd.DataFrame, x: str) -> Figure:
    """Plot the error rate against the column `x`, in a panel for each deployment."""
    figure = create_figure(PAGE_WIDTH, 3.3)
    hybrid_count = table["participatory_share"].nunique() - 1
    blues = sns.blend_palette(["#56B4E9", get_method_style("hybrid")[0], "#002A44"], hybrid_count)
    colours = [OPPORTUNISTIC_COLOUR, *blues]
    axes_row = figure.subplots(1, 2, sharey=True)
    deployments = table.groupby("deployment", sort=False)
    for axes, letter, (deployment, rows) in zip(axes_row, "ab", deployments, strict=True):
        for index, (fraction, curve) in enumerate(rows.groupby("participatory_share")):
            options = {
                "color": colours[index],
                "marker": "o^sD"[index % 4],
                "markersize": 2.5 if x == "round" else 4.5,
                "label": _format_approach(fraction),
            }
            draw_curve(axes, curve, x, "error_rate", "hybrid", **options)
        axes.set(title=f"({letter}) {deployment.capitalize()} deployment, simulated")
        axes.set(xlabel=X_LABELS[x], ylabel="Error rate (%)")
        axes.label_outer()
        if x in ("missing_rate", "missing_area", "exposure_error"):
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    add_legend_below(figure, axes_row[0], columns=2)
    return figure


def _format_approach(fraction: float) -> str:
    return f"hybrid, {fraction:.0%} participatory" if fraction else "opportunistic"
