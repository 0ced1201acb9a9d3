import pandas as pd

from sparsesense import registry
from sparsesense.evaluation.allocation import run_allocation
from sparsesense.evaluation.scores import compute_block_errors
from sparsesense.evaluation.split import count_history_steps
from sparsesense.panel import Panel
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
panel = Panel.load(snakemake.input.panel)
pair = {"forecaster": snakemake.wildcards.forecaster, "strategy": snakemake.wildcards.strategy}
history_steps = count_history_steps(panel, params.test_start)
test = panel.rows(history_steps, None)
errors = []
weights = []
for seed in params.seeds:
    forecaster = registry.forecaster(pair["forecaster"], seed=seed, **params.forecaster_settings)
    strategy = registry.strategy(pair["strategy"], seed=seed, **params.strategy_settings)
    for _, k, run in run_allocation(forecaster, [strategy], panel, history_steps, params.sensors):
        labels = {"k": k, "seed": seed}
        errors.append(
            compute_block_errors(run.forecasts, test.values, params.block_steps, **pair, **labels)
        )
        wide = pd.DataFrame(run.expert_weights, test.times).rename_axis("time")
        long = wide.melt(var_name="expert", value_name="weight", ignore_index=False)
        weights.append(long.assign(**labels))
pd.concat(errors, ignore_index=True).to_parquet(snakemake.output.errors)
pd.concat(weights).reset_index().to_parquet(snakemake.output.experts)
