# The claims of "A Dynamic Data-Driven Prediction Model for Sparse Collaborative Sensing Applications".
# `readings` lists a claim's interpretations. The first is the closest to the poster's wording, and
# decides the verdict. `options` are the arguments of the claim's evaluator in
# src/sparsesense/papers/dsar/claims.py. The poster names no horizon.
- id: D1
  claim: DSAR forecasts better than four baselines, however many readings are missing
  published: Table I; DSAR "outperforms others in both dense and sparse settings".
  test: >-
    At 1 hour and every sparsity, STARMAX, ARIMA, SVR and KKF each have a higher RMSE than dsar, which
    has our two additions. On equal terms, STARMAX has no weather and every method a year to learn from.
  basis: real data
  study: forecasting
  evidence: results/tables/dsar_table1.csv
  readings:
    - &one {label: for forecasts 1 hour ahead, options: {horizon: 1}}
    - &equal {label: on equal terms, options: {horizon: 1, equal_terms: true}}
    - &printed {label: with eq. 1 as printed, options: {horizon: 1, method: dsar_printed}}
    - &six {label: for forecasts 6 hours ahead, options: {horizon: 6}}
    - &day {label: for forecasts 24 hours ahead, options: {horizon: 24}}
- id: D2
  claim: Every forecaster's error rises as more readings are missing
  published: Table I; every row rises from left to right.
  test: At 1 hour, the RMSE of each of the five methods rises from each sparsity to the next.
  basis: real data
  study: forecasting
  evidence: results/figures/dsar_table1.png
  readings: [*one, *six, *day]
- id: D3
  claim: The four baselines rank as in the poster's table
  published: Table I; KKF is the best baseline up to sparsity 0.1 and ARIMA from 0.3; SVR is always last.
  test: >-
    At 1 hour and every sparsity, for each two baselines, the one that Table I ranks lower has the
    higher RMSE. The poster does not define them, so they are ours.
  basis: real data
  study: forecasting
  evidence: results/tables/dsar_table1.csv
  readings: [*one, *equal, *six, *day]
- id: D4
  claim: The errors have the values in the poster's table
  published: Table I; DSAR's RMSE runs from 49.41 on dense data to 81.67 at sparsity 0.9.
  basis: real data
  study: forecasting
  evidence: results/tables/dsar_table1.md
  checkable: false
  reason: >-
    The poster leaves its pollutant, period and horizon to a reference that could not be found, and
    RMSE depends on the horizon far more than on the method.
- id: D5
  claim: EWIEM selects better stations than three simple strategies, for any number of sensors
  published: Figure 1; EWIEM achieves the least prediction error.
  test: With dsar forecasting, Random, Static and Coverage each have a higher RMSE than ewiem at every k.
  basis: real data
  study: allocation
  evidence: results/figures/dsar_figure1.png
  readings:
    - {label: with Coverage of space and time, options: {forecaster: dsar, rivals: [random, static, coverage]}}
    - {label: with Coverage of space alone, options: {forecaster: dsar, rivals: [random, static, spatial_coverage]}}
    - {label: with eq. 1 as printed, options: {forecaster: dsar_printed, rivals: [random, static, coverage]}}
    - {label: with eq. 1 as printed and Coverage of space alone, options: {forecaster: dsar_printed, rivals: [random, static, spatial_coverage]}}
- id: D6
  claim: Weighting stations by topic similarity beats weighting them by distance
  published: Section II-A; spatial correlations "can not be simply inferred from the physical distance".
  test: >-
    At 1 hour and each sparsity of the ablation, dsar has a higher RMSE with W from distance than with W
    from topics. The poster's topic model could not be found, so this judges ours.
  basis: real data
  study: forecasting
  evidence: results/figures/dsar_weight_ablation.png
  readings:
    - *one
    - *printed
    - {label: against the controls too, options: {horizon: 1, rivals: &all [distance, random topics, word counts]}}
    - {label: as printed and against the controls too, options: {horizon: 1, method: dsar_printed, rivals: *all}}
    - *six
    - *day
