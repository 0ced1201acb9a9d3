"""The hybrid paper's Table 1 and Figure 2."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from sparsesense.papers.hybrid.settings import Success
from sparsesense.report.style import PAGE_WIDTH, create_figure

PARAMETER_DESCRIPTIONS = {
    "accept_query": "A user accepts a query",
    "have_sensor": "The phone has the sensor",
    "participatory_match": "Context match, participatory",
    "user_adapt": "A user adapts their behaviour",
    "opportunistic_match": "Context match, opportunistic",
}


def build_parameter_table(settings: Success, curves: pd.DataFrame) -> pd.DataFrame:
    """Build Table 1, adding the two success probabilities at the largest N, which it omits."""
    parameters = settings.parameters
    max_phones = settings.most_phones
    success = curves.set_index(["approach", "context_match", "phones"])["success"]
    rows = [("phones", "The largest number of phones, N", float(max_phones))]
    rows += [(name, PARAMETER_DESCRIPTIONS[name], value) for name, value in parameters]
    matches = {
        "participatory": parameters.participatory_match,
        "opportunistic": parameters.opportunistic_match,
    }
    rows += [
        (f"{name}_success", f"A query succeeds, {name} (eq. 1)", success[name, match, max_phones])
        for name, match in matches.items()
    ]
    return pd.DataFrame(rows, columns=["parameter", "description", "value"])


def plot_success_curves(curves: pd.DataFrame) -> Figure:
    """Plot Figure 2: the probability that a query succeeds, against the number of phones."""
    figure = create_figure(PAGE_WIDTH, 3.2)
    axes = figure.subplots()
    lines = curves.groupby(["approach", "context_match"], sort=False)
    colours = ["#0072B2", *sns.color_palette("YlOrBr_r", len(lines))]
    for ((approach, match), rows), colour in zip(lines, colours, strict=False):
        label = f"{approach}, {100 * match:g}%"
        line_style = "-" if approach == "participatory" else "--"
        axes.plot(rows["phones"], 100 * rows["success"], line_style, color=colour, label=label)
    axes.set(xlabel="Phones, N", ylabel="Queries that succeed (%)", ylim=(0, 100), xlim=(0, None))
    figure.legend(title="Approach, context match", loc="outside right center", frameon=False)
    return figure
