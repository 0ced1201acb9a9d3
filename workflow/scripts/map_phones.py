import pandas as pd

from sparsesense.papers.hybrid.figures.phone_maps import (
    build_phone_table,
    plot_deployments,
    plot_missing_areas,
)
from sparsesense.papers.hybrid.phones.crowd import DEPLOYMENTS
from sparsesense.papers.hybrid.phones.simulator import Simulator
from sparsesense.papers.hybrid.settings import Scenario
from sparsesense.pipeline import job
from sparsesense.report.style import save_figure
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
output = snakemake.output
scenario = Scenario(**snakemake.params.scenario)
last_round = scenario.rounds

run = Simulator(seed=0).run(scenario.with_overrides(participatory_share=0), "random")
phones = pd.concat(
    build_phone_table(run, round_number) for round_number in range(last_round - 2, last_round + 1)
).drop(columns="head")
write_table(phones, output.missing_table, "Simulated: three rounds of opportunistic sensing.")
save_figure(plot_missing_areas(phones, scenario.field_size), output.missing_figure)

runs = {deployment: Simulator(seed=0).run(scenario, deployment) for deployment in DEPLOYMENTS}
phones = pd.concat(
    build_phone_table(run, last_round).assign(deployment=name) for name, run in runs.items()
)
write_table(phones, output.snapshot_table, "Simulated: one round of hybrid sensing.")
save_figure(
    plot_deployments(runs, last_round, last_round * scenario.interval_minutes),
    output.snapshot_figure,
)
