# The gap-filling studies: mask, fill, score. A case is a directory of a method's inputs.

MODEL = SETTINGS.model
# The data set and config section of each target.
FILLING_TARGETS = {
    f"{name}_filling": (dataset, MODEL.filling) for name, dataset in POSTER_DATASETS.items()
} | {"filling_ablation": (BEIJING, MODEL.ablation)}
CASES_DIRECTORY = "data/filling/{target}"
FILLS_PATH = "results/filling/{target}/{label}.npz"


def get_filling_study(target):
    return MODEL.aqi36 if target == "aqi36" else FILLING_TARGETS[target][1]


def get_filling_variant(wildcards):
    variants = get_filling_study(wildcards.target).variants
    return next(variant for variant in variants if variant.label == wildcards.label)


def get_filling_methods(target):
    return {variant.label: variant.method for variant in get_filling_study(target).variants}


def count_filling_threads(wildcards):
    is_slow = wildcards.target == "aqi36" and get_filling_variant(wildcards).method == "boosted"
    return 2 if is_slow else 1


def list_fill_paths(target):
    return expand(FILLS_PATH, target=target, label=get_filling_methods(target))


rule mask_gaps:
    input:
        panel=lambda w: get_panel_path(FILLING_TARGETS[w.target][0].name),
        code=list_code_inputs("mask_gaps"),
    output:
        cases=directory(CASES_DIRECTORY),
    log:
        "logs/mask_gaps/{target}.log",
    benchmark:
        "logs/mask_gaps/{target}.tsv"
    wildcard_constraints:
        target="|".join(FILLING_TARGETS),
    resources:
        mem_mb=500,
        runtime=5,
    params:
        study=lambda w: get_filling_study(w.target).model_dump(exclude={"variants"}),
    script:
        "../scripts/mask_gaps.py"


rule split_aqi36:
    input:
        ground="data/panels/aqi36/ground.npz",
        missing="data/panels/aqi36/missing.npz",
        code=list_code_inputs("split_aqi36"),
    output:
        cases=directory(CASES_DIRECTORY.format(target="aqi36")),
    log:
        "logs/split_aqi36/aqi36.log",
    benchmark:
        "logs/split_aqi36/aqi36.tsv"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        test_months=MODEL.aqi36.test_months,
    script:
        "../scripts/split_aqi36.py"


rule fill_gaps:
    input:
        cases=CASES_DIRECTORY,
        code=lambda w: list_code_inputs(
            "fill_gaps", registry.get_import_path(IMPUTERS, get_filling_variant(w).method)
        ),
    output:
        fills=FILLS_PATH,
    log:
        "logs/fill_gaps/{target}/{label}.log",
    benchmark:
        "logs/fill_gaps/{target}/{label}.tsv"
    threads: count_filling_threads
    resources:
        mem_mb=3000,
        runtime=20,
    params:
        method=lambda w: get_filling_variant(w).method,
        import_path=lambda w: registry.get_import_path(IMPUTERS, get_filling_variant(w).method),
        settings=lambda w: {"seed": get_filling_study(w.target).seed}
        | get_filling_variant(w).settings,
    script:
        "../scripts/fill_gaps.py"


rule score_fills:
    input:
        panel=lambda w: get_panel_path(FILLING_TARGETS[w.target][0].name),
        cases=CASES_DIRECTORY,
        fills=lambda w: list_fill_paths(w.target),
        code=list_code_inputs("score_fills"),
    output:
        table=get_table_paths("{target}"),
        figure=get_figure_paths("{target}"),
    log:
        "logs/score_fills/{target}.log",
    benchmark:
        "logs/score_fills/{target}.tsv"
    wildcard_constraints:
        target="|".join(FILLING_TARGETS),
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        methods=lambda w: get_filling_methods(w.target),
        patterns=lambda w: get_filling_study(w.target).patterns,
        dataset=lambda w: get_dataset_labels(FILLING_TARGETS[w.target][0]),
        block_steps=lambda w: FILLING_TARGETS[w.target][0].block_steps,
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/score_fills.py"


rule score_aqi36:
    input:
        ground="data/panels/aqi36/ground.npz",
        cases=CASES_DIRECTORY.format(target="aqi36"),
        fills=list_fill_paths("aqi36"),
        code=list_code_inputs("score_aqi36"),
    output:
        table=list(get_table_paths("aqi36")),
        figure=list(get_figure_paths("aqi36")),
    log:
        "logs/score_aqi36/aqi36.log",
    benchmark:
        "logs/score_aqi36/aqi36.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        methods=get_filling_methods("aqi36"),
        published=[score.model_dump() for score in MODEL.aqi36.published],
        block_steps=MODEL.aqi36.block_steps,
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/score_aqi36.py"
