# Tables, figures and findings of the forecasting experiments.

BEIJING = POSTER_DATASETS[POSTER_DATASET]
# The figures of a single run use Table I's first seed.
FIRST_RUN = {"dataset": BEIJING.name, "experiment": "sparsity", "seed": BEIJING.seeds[0]}


def map_targets_to_datasets(study, poster_target):
    """Return each data set, keyed by the name of its target in `study`."""
    return {
        poster_target if name == POSTER_DATASET else f"{name}_{study}": dataset
        for name, dataset in POSTER_DATASETS.items()
    }


def get_dataset_labels(dataset):
    return dataset.model_dump(include={"title", "variable", "unit", "step_unit"})


def get_beijing_errors_path(experiment):
    return ERRORS_PATH.format(dataset=BEIJING.name, experiment=experiment)


SPARSITY_TARGETS = map_targets_to_datasets("forecasting", "dsar_table1")
ABLATION_TARGETS = {"dsar_weight_ablation": "weight_ablation", "forecast_ablation": "ablation"}


rule plot_sparsity:
    input:
        errors=lambda w: ERRORS_PATH.format(
            dataset=SPARSITY_TARGETS[w.target].name, experiment="sparsity"
        ),
        code=list_code_inputs("plot_sparsity"),
    output:
        table=get_table_paths("{target}"),
        figure=get_figure_paths("{target}"),
    log:
        "logs/plot_sparsity/{target}.log",
    benchmark:
        "logs/plot_sparsity/{target}.tsv"
    wildcard_constraints:
        target="|".join(SPARSITY_TARGETS),
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=lambda w: get_dataset_labels(SPARSITY_TARGETS[w.target]),
        published=lambda w: (
            POSTER.published_table.model_dump() if w.target == "dsar_table1" else None
        ),
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/plot_sparsity.py"


rule plot_ablation:
    input:
        errors=lambda w: get_beijing_errors_path(ABLATION_TARGETS[w.target]),
        code=list_code_inputs("plot_ablation"),
    output:
        table=get_table_paths("{target}"),
        figure=get_figure_paths("{target}"),
    log:
        "logs/plot_ablation/{target}.log",
    benchmark:
        "logs/plot_ablation/{target}.tsv"
    wildcard_constraints:
        target="|".join(ABLATION_TARGETS),
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=get_dataset_labels(BEIJING),
        methods=lambda w: {
            variant.label: variant.method
            for variant in getattr(FORECASTING, ABLATION_TARGETS[w.target]).variants
        },
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/plot_ablation.py"


rule plot_outages:
    input:
        errors=get_beijing_errors_path("outages"),
        code=list_code_inputs("plot_outages"),
    output:
        table=get_table_paths("forecast_outages"),
        figure=get_figure_paths("forecast_outages"),
    log:
        "logs/plot_outages/forecast_outages.log",
    benchmark:
        "logs/plot_outages/forecast_outages.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=get_dataset_labels(BEIJING),
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/plot_outages.py"


rule plot_episode:
    input:
        panel=get_panel_path(BEIJING.name),
        masked=get_stage_pattern("masked").format(**FIRST_RUN),
        forecasts=expand(FORECASTS_DIRECTORY, label=FORECASTING.episode.methods, **FIRST_RUN),
        code=list_code_inputs("plot_episode"),
    output:
        table=get_table_paths("dsar_episode"),
        figure=get_figure_paths("dsar_episode"),
    log:
        "logs/plot_episode/dsar_episode.log",
    benchmark:
        "logs/plot_episode/dsar_episode.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=get_dataset_labels(BEIJING),
        test_start=BEIJING.test_start,
        episode=FORECASTING.episode.model_dump(),
    script:
        "../scripts/plot_episode.py"


rule plot_weights:
    input:
        **get_tuning_input(BEIJING.name, "sparsity", POSTER.build_variant("dsar")),
        fill=get_stage_pattern("fill").format(**FIRST_RUN),
        topics=get_stage_pattern("topics").format(**FIRST_RUN),
        code=list_code_inputs("plot_weights", registry.get_import_path(FORECASTERS, "dsar")),
    output:
        table=list(get_table_paths("dsar_weights")),
        figure=list(get_figure_paths("dsar_weights")),
        topics_table=list(get_table_paths("dsar_topics")),
        topics_figure=list(get_figure_paths("dsar_topics")),
    log:
        "logs/plot_weights/dsar_weights.log",
    benchmark:
        "logs/plot_weights/dsar_weights.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=get_dataset_labels(BEIJING),
        test_start=BEIJING.test_start,
        settings=POSTER.build_variant("dsar").settings,
        import_path=registry.get_import_path(FORECASTERS, "dsar"),
        selection=FORECASTING.weights_figure.model_dump(),
    script:
        "../scripts/plot_weights.py"


rule evaluate_forecasting_claims:
    input:
        sparsity=get_beijing_errors_path("sparsity"),
        ablation=get_beijing_errors_path("weight_ablation"),
        code=list_code_inputs("evaluate_forecasting_claims"),
    output:
        findings="results/findings/forecasting.json",
    log:
        "logs/evaluate_forecasting_claims/forecasting.log",
    benchmark:
        "logs/evaluate_forecasting_claims/forecasting.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        readings=get_interpretations("forecasting"),
        smallest_effect=SMALLEST_EFFECT,
        published=POSTER.published_table.model_dump(),
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/evaluate_forecasting_claims.py"


rule compare_forecasters:
    input:
        errors=get_beijing_errors_path("sparsity"),
        code=list_code_inputs("compare_forecasters"),
    output:
        table=get_table_paths("forecast_margins"),
    log:
        "logs/compare_forecasters/forecast_margins.log",
    benchmark:
        "logs/compare_forecasters/forecast_margins.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        dataset=get_dataset_labels(BEIJING),
        bootstrap=SETTINGS.bootstrap.model_dump(),
        smallest_effect=SMALLEST_EFFECT,
    script:
        "../scripts/compare_forecasters.py"
