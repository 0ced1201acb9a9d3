from pathlib import Path

from sparsesense.pipeline import headlines, job
from sparsesense.report.studies.catalogue import Result
from sparsesense.report.studies.results import write_report

job.redirect_logs(snakemake)
params = snakemake.params
results_directory = Path(snakemake.output.page).parent
write_report(
    results_directory,
    [Result(**result) for result in params.results],
    params.built_targets,
    params.download_instructions,
    params.smallest_effect,
    params.config_paths,
    headlines.build_headlines(results_directory, params.built_targets),
)
