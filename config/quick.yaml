# A reduced run on the real data that takes minutes: one seed, a short test period, no tuning, fewer methods.
# Its numbers and verdicts differ from those of the full protocol, so `verify` rejects them.
skip:
  results:
    - forecast_outages
    - forecast_ablation
    - filling_ablation
    - faults
    - quantities
    - maps
    - planning
    - phone_maps
    - intel_faults
    - replication
    - replication_model
    - replication_errors
    - beijing_filling
    - simulated_city_forecasting
    - simulated_city_filling
    - simulated_city_allocation
report: {note: "Built with config/quick.yaml, which thins the protocol. Where this page describes the seeds, period or tuning, it describes the full run."}

poster:
  datasets:
    - name: beijing
      variable: PM2.5
      title: Beijing PM2.5 (quick run)
      unit: µg/m³
      step_unit: h
      test_start: 2017-01-01
      block_steps: 72
      horizons: [1, 6]
      sparsities: [0, 0.5]
      seeds: [0]
      sensors: [1, 3, 6]
      strategy_settings:
        ewiem: {hazard_levels: [0, 35, 75, 115, 150, 250, 500]}
  forecasting:
    methods: [persistence, dsar, dsar_printed, starmax, arima, svr, kkf, kalman]
    tune: false
    equal_terms: [{method: starmax, settings: {covariates: false}}]
    forecaster_settings:
      dsar: &short {training_steps: 2000}
      dsar_printed: *short
      starmax: *short
      kkf: *short
      arima: {training_steps: 1000}
      svr: {training_samples: 1000}
    weight_ablation:
      sparsities: [0.5]
      variants:
        - {label: dsar topics, method: dsar, settings: {weights: topics, <<: *short}, grid: {}}
        - {label: dsar distance, method: dsar, settings: {weights: distance, <<: *short}, grid: {}}
    episode: {methods: [persistence, dsar, kalman]}
  allocation:
    pairs:
      - {forecaster: dsar, strategy: ewiem, every_seed: false}
      - {forecaster: dsar, strategy: random, every_seed: false}
      - {forecaster: dsar, strategy: static, every_seed: false}
      - {forecaster: dsar, strategy: coverage, every_seed: false}
      - {forecaster: kalman, strategy: variance, every_seed: false}
    forecaster_settings: {dsar: *short}
    matched_sensors: [1, 3]

model:
  aqi36:
    variants:
      - {label: linear, method: linear, settings: {}}
      - {label: kalman, method: kalman, settings: {}}

hybrid:
  intel:
    variables: [temperature]
    imputers: [last, average, physical, temporal, spatial, ake, hybrid, hybrid_tuned, kalman]
    missing_rates: [0.2, 0.5, 0.8]
    mask_seeds: [0]
  phones: {seeds: 2, participatory_shares: [0.2]}
