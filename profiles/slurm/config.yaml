# Pass it with --workflow-profile, so that it replaces the default one. See docs/cluster.md.
executor: slurm
jobs: 100
cores: 2 # the most that one job asks for; a group runs its members two at a time
local-cores: 1 # downloads, the verdict tables and the report run on the login node
latency-wait: 60 # a shared file system can be slow to show a new file
rerun-incomplete: true
show-failed-logs: true
scheduler: greedy
slurm-init-seconds-before-status-checks: 10 # most jobs take less than a minute

# Jobs of a few seconds share an allocation. Fitting, tuning, filling and the closed loop do not.
groups:
  select_subnetwork: prepare
  mask_panel: prepare
  impute_panel: prepare
  infer_topics: prepare
  mask_gaps: prepare
  mask_episodes: prepare
  split_aqi36: prepare
  compute_success: phones
  map_phones: phones
  simulate_phones: phones
  tabulate_phones: phones
  plot_phones: phones
  simulate_baselines: phones
  evaluate_phone_claims: phones
  compare_batches: phones
  score_forecasts: summarise
  score_fills: summarise
  score_aqi36: summarise
  score_episodes: summarise
  count_dropped: summarise
  count_sensors: summarise
  compare_forecasters: summarise
  tabulate_tuning: summarise
  plot_sparsity: summarise
  plot_ablation: summarise
  plot_outages: summarise
  plot_episode: summarise
  plot_weights: summarise
  plot_allocation: summarise
  plot_experts: summarise
  plot_quantities: summarise
  evaluate_forecasting_claims: summarise
  evaluate_allocation_claims: summarise
group-components: # how many unconnected chains of jobs are joined
  prepare: 6
  phones: 3
  summarise: 8
