"""The MAE of our imputers on the Intel Lab data, relative to that of the hybrid estimator."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from sparsesense.evaluation.bootstrap import Statistic
from sparsesense.evaluation.scores import Scores

BASELINES = ("hybrid_tuned", "hybrid")


def compute_mae_ratios(scores: Scores, methods: Sequence[str]) -> pd.DataFrame:
    """Tabulate each method's MAE divided by each baseline's, averaged over the missing rates.

    `scores` is keyed by variable, missing rate and method. There is a row for each variable, and
    the row `all` averages over them.
    """
    variables = scores.list_distinct("variable")
    variable_groups = {"all": variables} | {variable: [variable] for variable in variables}
    rows = []
    for pair, (name, group) in product(product(methods, BASELINES), variable_groups.items()):
        if set(pair) <= set(scores.list_distinct("method")):
            cases = product(group, scores.list_distinct("missing_rate"))
            # Even entries are the method's MAEs, and odd entries the baseline's.
            errors = [scores[*case, method] for case in cases for method in pair]
            ratio = Statistic.from_function(lambda mae: (mae[::2] / mae[1::2]).mean(axis=0), errors)
            rows.append((*pair, name, *ratio.to_estimate()))
    return pd.DataFrame(rows, columns=["method", "rival", "variable", "ratio", "ci_low", "ci_high"])
