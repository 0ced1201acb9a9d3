# Whether the papers' claims hold on other networks; see docs/replication.md.
# A network runs the main studies' rules, with the settings of poster.yaml and hybrid.yaml. Only its
# size and the values below differ, so that all networks together take a few minutes on one core.
replication:
  claims: [D1, D2, D5, D6, H4, H5] # each under its first interpretation

  # `paper` marks a paper's own data, where its claims take their verdicts from the main study. The
  # entry's protocol then applies only to the other paper's claims. poster.yaml explains the keys
  # from `test_start` on.
  networks:
    - name: beijing_pm25
      title: Beijing PM2.5
      dataset: beijing
      variable: PM2.5
      paper: poster
      <<: &half_year
        steps: 4380 # taken from the end of the record
        # A larger network is cut to the stations nearest to its median position. A contiguous
        # area keeps the neighbours that both papers' methods rely on.
        max_stations: 20
        test_start: 0.333 # two months of history; a long test period narrows the intervals
        block_steps: 168
        sparsities: &sparsities [0, 0.5, 0.9] # those of the main weight ablation
        # One seed. Masks and random selections are drawn anew at each step, so the bootstrap over
        # time covers their variance. It does not cover that of the topic model.
        seeds: [0]
        sensors: &sensors [2, 4, 8]
        strategy_settings: {} # EWIEM takes its hazard levels from the history's quantiles
    - name: intel
      title: Intel Lab
      dataset: intel
      variable: temperature # the first variable of the hybrid paper's Figure 3
      paper: hybrid
      steps: 1440 # all five days
      max_stations: 20
      test_start: 0.4 # two days, as in the main study
      block_steps: 33 # three episodes, as in the main study
      sparsities: *sparsities
      seeds: [0]
      sensors: *sensors
      strategy_settings: {}
    - name: beijing_no2
      title: Beijing NO2
      dataset: beijing
      variable: NO2 # it comes from local traffic, whereas PM2.5 is regional
      paper: null
      <<: *half_year
    - name: melbourne
      title: Melbourne traffic
      dataset: melbourne
      variable: vehicles
      paper: null
      steps: 2976 # the whole month
      max_stations: 20
      test_start: 0.4516 # two weeks
      block_steps: 96 # a day
      sparsities: *sparsities
      seeds: [0]
      sensors: *sensors
      strategy_settings: {}
    - name: rivers
      title: French rivers
      dataset: rivers
      variable: runoff
      paper: null
      steps: 4383 # twelve years
      max_stations: 20
      test_start: 0.333 # four years
      block_steps: 91 # a season, which is longer than a flood and its recession
      sparsities: *sparsities
      seeds: [0]
      sensors: *sensors
      strategy_settings: {}

  # The methods that the claims name. D6 adds dsar with W from distance.
  forecasters: [dsar, starmax, arima, svr, kkf]
  horizons: [1] # in steps, as in the main verdicts
  strategies: [ewiem, random, static, coverage] # each with dsar forecasting
  imputers: [last, average, physical, temporal, ake, hybrid_tuned]
  # Every forecaster is tuned on each network's history, as in the main study, but on a coarser grid.
  grids:
    dsar: {sharpness: [3, 0, 1, 8, 24], order: [2, 1, 4]}
    starmax: {ar_order: [2, 1, 4], distance_power: [1, 0, 3]}
    arima: {order: [[1, 0, 1], [1, 0, 0], [2, 0, 1]]}
    svr: {curvature: [0.03, 0.003, 0.3], cost: [1, 0.1, 10]}
    kkf: {field_share: [1, 0.5], shrinkage: [10, 0.1, 1000]}
  missing_rates: [0.1, 0.5, 0.9] # for H4 and H5: the ends and the middle of the main study's range

  # Each claim's test is repeated with one of these in the place of the paper's method.
  # `boosted` would take longer than all other methods together.
  our_methods: {forecaster: kalman, strategy: variance, imputer: kalman}
