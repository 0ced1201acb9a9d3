from pathlib import Path

import pandas as pd

from sparsesense.evaluation.spatial import build_record, evaluate_closure_plan, evaluate_maps
from sparsesense.model.estimates import EstimateOptions
from sparsesense.panel import Panel
from sparsesense.pipeline import job
from sparsesense.report.studies.spatial import plot_closure_errors, plot_map_errors
from sparsesense.report.style import save_figure
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
study = snakemake.params.study
is_maps = snakemake.wildcards.target == "maps"
step_count = study["map_steps" if is_maps else "plan_steps"]
tables = {}
for path in map(Path, snakemake.input.panels):
    record = build_record(Panel.load(path).rows(-step_count, None))
    network = f"{path.parent.name} {path.stem}"
    if is_maps:
        tables[network] = evaluate_maps(record, EstimateOptions(), seed=study["seed"])
    else:
        scores = evaluate_closure_plan(
            record, study["closed_share"], study["random_choices"], study["seed"]
        )
        tables[network] = pd.DataFrame([scores])
table = pd.concat(tables, names=["network"]).reset_index("network")
caption = (
    "MAE at held-out stations, and the percentage of their readings within the 90% interval."
    if is_maps
    else "MAE at the closed stations: expected (announced), measured, and for random closures."
)
write_table(table, snakemake.output.table, caption)
save_figure((plot_map_errors if is_maps else plot_closure_errors)(table), snakemake.output.figure)
