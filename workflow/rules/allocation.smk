# Closed-loop allocation. A job runs one forecaster and strategy for every k.

ALLOCATION = POSTER.allocation
ALLOCATION_TARGETS = map_targets_to_datasets("allocation", "dsar_figure1")
LOOP_DIRECTORY = "results/allocation/{dataset}/{forecaster}+{strategy}"


def list_loop_error_paths(dataset):
    pattern = LOOP_DIRECTORY + "/errors.parquet"
    return [pattern.format(dataset=dataset.name, **dict(pair)) for pair in ALLOCATION.pairs]


def get_loop_seeds(wildcards):
    name = f"{wildcards.forecaster}+{wildcards.strategy}"
    seeds = STUDY_DATASETS[wildcards.dataset].seeds
    uses_every_seed = any(pair.every_seed for pair in ALLOCATION.pairs if pair.name == name)
    return seeds if uses_every_seed else seeds[:1]


def get_strategy_settings(wildcards):
    defaults = ALLOCATION.strategy_settings.get(wildcards.strategy, {})
    overrides = STUDY_DATASETS[wildcards.dataset].strategy_settings.get(wildcards.strategy, {})
    return defaults | overrides


rule close_loop:
    input:
        panel=lambda w: get_panel_path(w.dataset),
        code=lambda w: list_code_inputs(
            "close_loop",
            registry.get_import_path(FORECASTERS, w.forecaster),
            registry.get_import_path(STRATEGIES, w.strategy),
        ),
    output:
        errors=LOOP_DIRECTORY + "/errors.parquet",
        experts=LOOP_DIRECTORY + "/experts.parquet",
    log:
        "logs/close_loop/{dataset}/{forecaster}+{strategy}.log",
    benchmark:
        "logs/close_loop/{dataset}/{forecaster}+{strategy}.tsv"
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        test_start=lambda w: STUDY_DATASETS[w.dataset].test_start,
        block_steps=lambda w: STUDY_DATASETS[w.dataset].block_steps,
        sensors=lambda w: STUDY_DATASETS[w.dataset].sensors,
        seeds=get_loop_seeds,
        import_paths=lambda w: (
            registry.get_import_path(FORECASTERS, w.forecaster),
            registry.get_import_path(STRATEGIES, w.strategy),
        ),
        forecaster_settings=lambda w: ALLOCATION.forecaster_settings.get(w.forecaster, {}),
        strategy_settings=get_strategy_settings,
    script:
        "../scripts/close_loop.py"


rule plot_allocation:
    input:
        errors=lambda w: list_loop_error_paths(ALLOCATION_TARGETS[w.target]),
        code=list_code_inputs("plot_allocation"),
    output:
        table=get_table_paths("{target}"),
        figure=get_figure_paths("{target}"),
    log:
        "logs/plot_allocation/{target}.log",
    benchmark:
        "logs/plot_allocation/{target}.tsv"
    wildcard_constraints:
        target="|".join(ALLOCATION_TARGETS),
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=lambda w: get_dataset_labels(ALLOCATION_TARGETS[w.target]),
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/plot_allocation.py"


rule plot_experts:
    input:
        experts=LOOP_DIRECTORY.format(dataset=BEIJING.name, forecaster="dsar", strategy="ewiem")
        + "/experts.parquet",
        code=list_code_inputs("plot_experts"),
    output:
        table=get_table_paths("dsar_experts"),
        figure=get_figure_paths("dsar_experts"),
    log:
        "logs/plot_experts/dsar_experts.log",
    benchmark:
        "logs/plot_experts/dsar_experts.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=get_dataset_labels(BEIJING),
        sensors=ALLOCATION.experts_sensors,
    script:
        "../scripts/plot_experts.py"


rule count_sensors:
    input:
        errors=list_loop_error_paths(BEIJING),
        code=list_code_inputs("count_sensors"),
    output:
        table=get_table_paths("sensors_needed"),
    log:
        "logs/count_sensors/sensors_needed.log",
    benchmark:
        "logs/count_sensors/sensors_needed.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=get_dataset_labels(BEIJING),
        sensors=ALLOCATION.matched_sensors,
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/count_sensors.py"


rule evaluate_allocation_claims:
    input:
        errors=list_loop_error_paths(BEIJING),
        code=list_code_inputs("evaluate_allocation_claims"),
    output:
        findings="results/findings/allocation.json",
    log:
        "logs/evaluate_allocation_claims/allocation.log",
    benchmark:
        "logs/evaluate_allocation_claims/allocation.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        readings=get_interpretations("allocation"),
        smallest_effect=SMALLEST_EFFECT,
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/evaluate_allocation_claims.py"
