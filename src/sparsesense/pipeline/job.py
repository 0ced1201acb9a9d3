"""Logging for workflow scripts."""

import logging
import os
import sys
from typing import Any


def redirect_logs(snakemake: Any) -> None:
    """Send all further output, including a traceback, to the job's log file."""
    log_descriptor = os.open(snakemake.log[0], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
        os.dup2(log_descriptor, stream.fileno())
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s")
    logger = logging.getLogger("sparsesense")
    logger.setLevel(logging.INFO)
    wildcards = dict(snakemake.wildcards.items())
    logger.info(
        "%s %s, OMP_NUM_THREADS=%s", snakemake.rule, wildcards, os.getenv("OMP_NUM_THREADS")
    )
    if slurm_job_id := os.getenv("SLURM_JOB_ID"):
        logger.info("Slurm job %s", slurm_job_id)
