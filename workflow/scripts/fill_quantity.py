from pathlib import Path

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.quantities import compare_joint_fill
from sparsesense.panel import Panel
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
study = snakemake.params.study
bootstrap = Bootstrap(**snakemake.params.bootstrap)
panels = {
    Path(path).stem: Panel.load(path).rows(-study["steps"], None) for path in snakemake.input.panels
}
table = compare_joint_fill(panels, study["rate"], study["seed"], bootstrap)
table.insert(0, "network", snakemake.wildcards.dataset.title())
table.insert(1, "method", "auto")
table.to_parquet(snakemake.output.scores)
