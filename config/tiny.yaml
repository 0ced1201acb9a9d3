# For tests and for trying a cluster: only the simulations, at minimal size. It needs no data set
# and no network access. Its numbers are not meaningful.
skip:
  datasets: [beijing, intel, aqi36, melbourne, rivers]
  results: [hybrid_figure1, hybrid_figure4, hybrid_figure6, hybrid_figure7, hybrid_figure8, hybrid_exposure, hybrid_missing_area,
            hybrid_baselines, hybrid_replication, phone_maps]
bootstrap: {resamples: 100}
report: {note: "Built with config/tiny.yaml, which is only a test of the workflow."}

poster:
  forecasting:
    methods: [persistence, dsar]
    topics: {window_steps: 24, slots: 2, training_documents: 100, passes: 1}
    forecaster_settings:
      dsar: {training_steps: 300, rounds: 2}
    grids:
      dsar: {sharpness: [1, 4], order: [1], shrinkage: [1000]}
    ablation:
      variants: [{label: dsar, method: dsar, settings: {}, grid: {}}]
    episode: {methods: [dsar]}
  allocation:
    pairs:
      - {forecaster: dsar, strategy: ewiem, every_seed: false}
      - {forecaster: persistence, strategy: random, every_seed: true}
    forecaster_settings:
      dsar: {training_steps: 300, rounds: 2, weights: distance}

model:
  filling: &filling
    steps: 300
    patterns: [points, station_outages]
    variants: &variants [{label: linear, method: linear, settings: {}}]
  ablation: *filling
  aqi36: {variants: *variants}

hybrid:
  intel: {imputers: [temporal, hybrid], rivals: [temporal]}
  phones:
    seeds: 2
    participatory_shares: [0.2]
    scenario: {phones: 50, rounds: 4}
    sweeps: {missing_rate: [0.1, 0.5], phones: [50, 100], alpha: [0, 0.5, 1], exposure_error: [0, 0.3]}

replication:
  claims: [D6, H5]
  networks:
    - {name: city, title: Simulated city, dataset: simulated_city, variable: concentration, paper: null, steps: 600,
       max_stations: 5, test_start: 0.5, block_steps: 24, sparsities: [0.5], seeds: [0], sensors: [2], strategy_settings: {}}
  forecasters: [dsar]
  strategies: [ewiem]
  imputers: [temporal]
  grids:
    dsar: {sharpness: [3], order: [1]}
  our_methods: {forecaster: dsar, strategy: ewiem, imputer: temporal}
