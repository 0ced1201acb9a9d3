# A directory with a subdirectory for each data set, read instead of downloading.
# The environment variable SPARSESENSE_MIRROR takes precedence.
mirror: null

download:
  timeout_seconds: 30
  retries: 3

# Excluded from the default target. Claims that need a skipped data set get the verdict `not run`.
skip:
  datasets: []
  results: []

# Applies to every confidence interval, including those that decide verdicts.
bootstrap:
  resamples: 2000
  level: 0.95
  seed: 0

verdicts:
  # The smallest effect of interest, in per cent of the error, for every comparative claim. A claim
  # is reproduced only if its effect is shown to exceed this. Incidental choices move an error by as
  # much: doubling a forecaster's training data changes its RMSE by about 1% (poster.yaml). The
  # threshold is lenient, since the smallest lead that the poster's Table I gives DSAR is 9%.
  smallest_effect_percent: 1

report:
  # The data set that each study requires. If it is unavailable, the study's claims are `not run`.
  study_datasets: { forecasting: beijing, allocation: beijing, intel: intel }
  note: null # shown as the first assumption of every result
  # `verify` accepts |built − reference| ≤ absolute + relative × |reference|. Runs are seeded, so
  # this only has to cover rounding that differs between processors.
  tolerance:
    relative: 0.001
    absolute: 0.000001
    # These methods train trees, where a rounding difference can, rarely, change a split and all
    # later ones. Their errors may move by a fraction of their own standard error, or by
    # `loose_relative` in a table that has no interval.
    loose_methods: [boosted, auto]
    loose_standard_errors: 0.5
    loose_relative: 0.02
