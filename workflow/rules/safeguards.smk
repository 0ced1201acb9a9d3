# Validation before the first job, and detection of stale results. Include this after all rules.

from sparsesense.pipeline.sources import compute_fingerprint


onstart:
    with exit_on_input_error():
        checks.check_settings(SETTINGS)
        checks.check_data(SETTINGS, MIRROR)


def create_fingerprint_function(params, sources):
    def evaluate_param(value, wildcards):
        return value(wildcards) if callable(value) else value

    return lambda w: compute_fingerprint(
        {name: evaluate_param(value, w) for name, value in params.items()},
        evaluate_param(sources, w),
    )


# Snakemake compares a job's parameters as an unnamed set and leaves dates out, and it reads an
# input only if that is newer than the output. So it would miss two swapped values, a new
# test_start, or a module restored from an older copy. `fingerprint` covers all three.
for job_rule in workflow.rules:
    if sources := job_rule.input.get("code"):
        job_rule.set_params(
            fingerprint=create_fingerprint_function(dict(job_rule.params.items()), sources)
        )
