from sparsesense.evaluation.verdicts import read_findings
from sparsesense.pipeline import job
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
first, fresh = (read_findings(snakemake.input[batch]) for batch in ("first", "fresh"))
table = first[["id", "reading", "verdict"]].assign(with_fresh_seeds=fresh["verdict"])
caption = (
    f"Simulated: {(table['verdict'] == table['with_fresh_seeds']).sum()} of {len(table)} verdicts "
    "are the same on a second batch of as many seeds, none of them in the first."
)
write_table(table, snakemake.output.table, caption)
