import logging

from sparsesense.pipeline import job
from sparsesense.reading.reader import read_files
from sparsesense.record.options import ReadOptions

job.redirect_logs(snakemake)
logger = logging.getLogger("sparsesense")
record = read_files(snakemake.params.readings, ReadOptions(**snakemake.params.options))
for subject, decision in record.report.decisions.items():
    logger.info("%s: %s", subject, decision)
for warning in record.report.warnings:
    logger.warning("warning: %s", warning)
record.panel.save(snakemake.output.panel)
