# The studies of fault detection and of joint filling of several quantities.

COMMAND_STUDIES = SETTINGS.verbs
JOINT_FILL_SCORES_PATH = "results/quantities/{dataset}.parquet"


def list_available_paths(pattern, variables):
    """Return the distinct paths of `pattern` for the `variables` of each available data set."""
    paths = [
        pattern.format(dataset=dataset, variable=variable)
        for dataset in variables
        if dataset == POSTER_DATASET or is_available(dataset)
        for variable in variables[dataset]
    ]
    return list(dict.fromkeys(paths))


rule score_faults:
    input:
        panels=lambda w: list_available_paths(PANEL_PATH, COMMAND_STUDIES.faults.variables),
        code=list_code_inputs("score_faults"),
    output:
        table=list(get_table_paths("faults")),
        figure=list(get_figure_paths("faults")),
    log:
        "logs/score_faults/faults.log",
    benchmark:
        "logs/score_faults/faults.tsv"
    resources:
        mem_mb=1500,
        runtime=10,
    params:
        study=COMMAND_STUDIES.faults.model_dump(),
    script:
        "../scripts/score_faults.py"


rule check_motes:
    input:
        directory="data/raw/intel",
        code=list_code_inputs("check_motes"),
    output:
        table=list(get_table_paths("intel_faults")),
        figure=list(get_figure_paths("intel_faults")),
    log:
        "logs/check_motes/intel_faults.log",
    benchmark:
        "logs/check_motes/intel_faults.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    script:
        "../scripts/check_motes.py"


rule fill_quantity:
    input:
        panels=lambda w: expand(
            PANEL_PATH, dataset=w.dataset, variable=COMMAND_STUDIES.quantities.variables[w.dataset]
        ),
        code=list_code_inputs("fill_quantity"),
    output:
        scores=JOINT_FILL_SCORES_PATH,
    log:
        "logs/fill_quantity/{dataset}.log",
    benchmark:
        "logs/fill_quantity/{dataset}.tsv"
    priority: 50  # the longest jobs, which should not be the last to start
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        study=COMMAND_STUDIES.quantities.model_dump(exclude={"variables"}),
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/fill_quantity.py"


rule plot_quantities:
    input:
        scores=lambda w: list_available_paths(
            JOINT_FILL_SCORES_PATH, COMMAND_STUDIES.quantities.variables
        ),
        code=list_code_inputs("plot_quantities"),
    output:
        table=list(get_table_paths("quantities")),
        figure=list(get_figure_paths("quantities")),
    log:
        "logs/plot_quantities/quantities.log",
    benchmark:
        "logs/plot_quantities/quantities.tsv"
    resources:
        mem_mb=500,
        runtime=5,
    script:
        "../scripts/plot_quantities.py"
