# The settings that each search selected, and whether they are on the edge of their grid.

FORECASTER_TUNING = [
    TUNING_PATH.format(dataset=BEIJING.name, experiment=name, label=label)
    for name in ("sparsity", "weight_ablation")
    for label, variant in POSTER.build_experiment(name, BEIJING).variants.items()
    if variant.grid and label not in POSTER.build_equal_terms_variants()
]
# Each target's input files, and the columns that identify one search in a file.
TUNING_TARGETS = {
    "dsar_tuning": (FORECASTER_TUNING, ["sparsity"]),
    "hybrid_tuning": (
        expand(EPISODE_TUNING_PATH, dataset="intel", method=INTEL.imputers),
        ["variable", "seed"],
    ),
}


rule tabulate_tuning:
    input:
        tuning=lambda w: TUNING_TARGETS[w.target][0],
        code=list_code_inputs("tabulate_tuning"),
    output:
        table=get_table_paths("{target}"),
    log:
        "logs/tabulate_tuning/{target}.log",
    benchmark:
        "logs/tabulate_tuning/{target}.tsv"
    wildcard_constraints:
        target="|".join(TUNING_TARGETS),
    resources:
        mem_mb=500,
        runtime=5,
    params:
        key_columns=lambda w: TUNING_TARGETS[w.target][1],
    script:
        "../scripts/tabulate_tuning.py"
