import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.papers.hybrid.figures.phones import (
    build_approach_table,
    build_scenario_table,
    format_approach_table,
)
from sparsesense.papers.hybrid.settings import Scenario
from sparsesense.papers.hybrid.studies.phones import compute_grouped_error_rate
from sparsesense.pipeline import job
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
output = snakemake.output
scenario = Scenario(**snakemake.params.scenario)
runs = pd.read_parquet(snakemake.input.runs)
settings = build_scenario_table(scenario, runs["seed"].nunique())
write_table(settings, output.scenario, "The simulated environment.")

bootstrap = Bootstrap(**snakemake.params.bootstrap)
scores = compute_grouped_error_rate(runs, ["deployment", "participatory_share"], bootstrap)
table = build_approach_table(scores.to_table().drop(columns="n"), scenario.participatory_share)
caption = "Simulated: mean error rate of the estimates, with bootstrap intervals over seeds."
write_table(table, output.approaches, caption, format_approach_table(table))
