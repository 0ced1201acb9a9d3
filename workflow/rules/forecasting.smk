# The forecasting experiments: mask, impute, infer topics, tune, fit and forecast, score.
#
# An experiment runs variants of methods under several masks (see `Poster.build_experiment`). A job
# processes all masks of one seed, and writes a directory with a file for each.

from sparsesense.config.poster import POSTER_DATASET

POSTER = SETTINGS.poster
FORECASTING = POSTER.forecasting
# Each of these gets the forecasting, filling and allocation studies.
POSTER_DATASETS = {dataset.name: dataset for dataset in POSTER.datasets} | OWN_DATASETS
# The forecasting and allocation rules also run on the replication's networks.
STUDY_DATASETS = POSTER_DATASETS | {
    name: REPLICATION.build_dataset(network) for name, network in NETWORKS.items()
}

STAGE_DIRECTORY = "data/forecasting/{dataset}/{experiment}/seed{seed}/{stage}"
TUNING_PATH = "results/forecasting/{dataset}/{experiment}/tuning/{label}.json"
FORECASTS_DIRECTORY = "results/forecasting/{dataset}/{experiment}/seed{seed}/{label}"
ERRORS_PATH = "results/forecasting/{dataset}/{experiment}/errors.parquet"


wildcard_constraints:
    experiment="sparsity|outages|weight_ablation|ablation|replication",
    label=r"[\w ,.:+-]+",
    seed=r"\d+",


def get_panel_path(dataset):
    return PANEL_PATH.format(dataset=dataset, variable=STUDY_DATASETS[dataset].variable)


def get_experiment(wildcards):
    dataset = STUDY_DATASETS[wildcards.dataset]
    if wildcards.experiment == "replication":
        return REPLICATION.build_experiment(POSTER, dataset)
    return POSTER.build_experiment(wildcards.experiment, dataset)


def get_variant(wildcards):
    return get_experiment(wildcards).variants[wildcards.label]


def get_first_seed(wildcards):
    return STUDY_DATASETS[wildcards.dataset].seeds[0]


def get_stage_pattern(stage):
    return STAGE_DIRECTORY.replace("{stage}", stage)


def get_method_inputs(wildcards, seed):
    """Return the masked panels, and the `prepared` stages that the config lists for the method."""
    stages = ["masked", *FORECASTING.prepared.get(get_variant(wildcards).method, [])]
    fields = {"dataset": wildcards.dataset, "experiment": wildcards.experiment, "seed": seed}
    return {stage: STAGE_DIRECTORY.format(stage=stage, **fields) for stage in stages}


def get_tuning_input(dataset, experiment, variant):
    # In Table I, all the rows of a method share its tuning.
    label = variant.method if experiment == "sparsity" else variant.label
    path = TUNING_PATH.format(dataset=dataset, experiment=experiment, label=label)
    return {"tuning": path} if variant.grid else {}


def list_forecast_runs(wildcards):
    experiment = get_experiment(wildcards)
    return [(label, seed) for label in experiment.variants for seed in experiment.masks]


rule mask_panel:
    input:
        panel=lambda w: get_panel_path(w.dataset),
        code=list_code_inputs("mask_panel"),
    output:
        masked=directory(get_stage_pattern("masked")),
    log:
        "logs/mask_panel/{dataset}/{experiment}/seed{seed}.log",
    benchmark:
        "logs/mask_panel/{dataset}/{experiment}/seed{seed}.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        masks=lambda w: get_experiment(w).masks[int(w.seed)],
    script:
        "../scripts/mask_panel.py"


rule impute_panel:
    input:
        masked=get_stage_pattern("masked"),
        code=list_code_inputs(
            "impute_panel", registry.get_import_path(IMPUTERS, FORECASTING.imputer)
        ),
    output:
        fill=directory(get_stage_pattern("fill")),
    log:
        "logs/impute_panel/{dataset}/{experiment}/seed{seed}.log",
    benchmark:
        "logs/impute_panel/{dataset}/{experiment}/seed{seed}.tsv"
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        masks=lambda w: get_experiment(w).masks[int(w.seed)],
        test_start=lambda w: STUDY_DATASETS[w.dataset].test_start,
        imputer=FORECASTING.imputer,
        import_path=registry.get_import_path(IMPUTERS, FORECASTING.imputer),
    script:
        "../scripts/impute_panel.py"


rule infer_topics:
    input:
        fill=get_stage_pattern("fill"),
        code=list_code_inputs("infer_topics"),
    output:
        topics=directory(get_stage_pattern("topics")),
    log:
        "logs/infer_topics/{dataset}/{experiment}/seed{seed}.log",
    benchmark:
        "logs/infer_topics/{dataset}/{experiment}/seed{seed}.tsv"
    threads: 1
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        masks=lambda w: get_experiment(w).masks[int(w.seed)],
        test_start=lambda w: STUDY_DATASETS[w.dataset].test_start,
        topics=FORECASTING.model_dump()["topics"],
    script:
        "../scripts/infer_topics.py"


rule tune_forecaster:
    input:
        unpack(lambda w: get_method_inputs(w, get_first_seed(w))),
        code=lambda w: list_code_inputs(
            "tune_forecaster", registry.get_import_path(FORECASTERS, get_variant(w).method)
        ),
    output:
        tuning=TUNING_PATH,
    log:
        "logs/tune_forecaster/{dataset}/{experiment}/{label}.log",
    benchmark:
        "logs/tune_forecaster/{dataset}/{experiment}/{label}.tsv"
    threads: 1
    resources:
        mem_mb=1500,
        runtime=20,
    params:
        masks=lambda w: get_experiment(w).masks[get_first_seed(w)],
        seed=get_first_seed,
        test_start=lambda w: STUDY_DATASETS[w.dataset].test_start,
        horizon=lambda w: min(STUDY_DATASETS[w.dataset].horizons),
        method=lambda w: get_variant(w).method,
        import_path=lambda w: registry.get_import_path(FORECASTERS, get_variant(w).method),
        settings=lambda w: get_variant(w).settings,
        grid=lambda w: get_variant(w).grid,
        validation_fraction=FORECASTING.validation_share,
        min_improvement=FORECASTING.least_gain,
    script:
        "../scripts/tune_forecaster.py"


rule fit_forecast:
    input:
        unpack(lambda w: get_method_inputs(w, w.seed)),
        unpack(
            lambda w: get_tuning_input(
                w.dataset, get_experiment(w).tuning_experiment, get_variant(w)
            )
        ),
        code=lambda w: list_code_inputs(
            "fit_forecast", registry.get_import_path(FORECASTERS, get_variant(w).method)
        ),
    output:
        forecasts=directory(FORECASTS_DIRECTORY),
    log:
        "logs/fit_forecast/{dataset}/{experiment}/seed{seed}/{label}.log",
    benchmark:
        "logs/fit_forecast/{dataset}/{experiment}/seed{seed}/{label}.tsv"
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        masks=lambda w: get_experiment(w).masks[int(w.seed)],
        test_start=lambda w: STUDY_DATASETS[w.dataset].test_start,
        horizons=lambda w: STUDY_DATASETS[w.dataset].horizons,
        method=lambda w: get_variant(w).method,
        import_path=lambda w: registry.get_import_path(FORECASTERS, get_variant(w).method),
        settings=lambda w: get_variant(w).settings,
    script:
        "../scripts/fit_forecast.py"


rule score_forecasts:
    input:
        panel=lambda w: get_panel_path(w.dataset),
        forecasts=lambda w: [
            FORECASTS_DIRECTORY.format(label=label, seed=seed, **w)
            for label, seed in list_forecast_runs(w)
        ],
        code=list_code_inputs("score_forecasts"),
    output:
        errors=ERRORS_PATH,
    log:
        "logs/score_forecasts/{dataset}/{experiment}.log",
    benchmark:
        "logs/score_forecasts/{dataset}/{experiment}.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        runs=list_forecast_runs,
        masks=lambda w: get_experiment(w).masks,
        horizons=lambda w: STUDY_DATASETS[w.dataset].horizons,
        block_steps=lambda w: STUDY_DATASETS[w.dataset].block_steps,
    script:
        "../scripts/score_forecasts.py"


include: "forecasting_results.smk"
