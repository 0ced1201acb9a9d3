"""Names shared by the config and the poster's studies.

Every workflow start imports this module through the config, so it has no imports.
"""

FORECASTING_KEYS = ("horizon", "sparsity", "method")
ALLOCATION_KEYS = ("forecaster", "strategy", "k")
POSTER_PAIR = ("dsar", "ewiem")  # the forecaster and strategy of the poster's Figure 1
BASELINES = ("starmax", "arima", "svr", "kkf")
EQUAL_TERMS_SUFFIX = " on equal terms"  # labels a variant that is restricted to DSAR's inputs
