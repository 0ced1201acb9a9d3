# The hybrid paper's Figure 3: episodes of gaps, on the Intel Lab motes and on the replication's
# networks.

INTEL = SETTINGS.hybrid.intel
EPISODE_MASKS_PATH = "results/episodes/{dataset}/masks.npz"
EPISODE_ERRORS_PATH = "results/episodes/{dataset}/errors/{method}.parquet"
EPISODE_TUNING_PATH = "results/episodes/{dataset}/tuning/{method}.json"
INTEL_ERRORS = expand(EPISODE_ERRORS_PATH, dataset="intel", method=INTEL.imputers)


def list_episode_panels(wildcards):
    network = NETWORKS.get(wildcards.dataset)
    variables = [network.variable] if network else INTEL.variables
    return expand(PANEL_PATH, dataset=wildcards.dataset, variable=variables)


def get_episode_test_start(wildcards):
    network = NETWORKS.get(wildcards.dataset)
    return network.test_start if network else INTEL.episodes.history_steps


rule count_dropped:
    input:
        directory="data/raw/intel",
        code=list_code_inputs("count_dropped"),
    output:
        get_table_paths("intel_cleaning"),
    log:
        "logs/count_dropped/intel.log",
    benchmark:
        "logs/count_dropped/intel.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    script:
        "../scripts/count_dropped.py"


rule mask_episodes:
    input:
        panel=lambda w: list_episode_panels(w)[0],  # all variables share one grid, and so the masks
        code=list_code_inputs("mask_episodes"),
    output:
        masks=EPISODE_MASKS_PATH,
    log:
        "logs/mask_episodes/{dataset}.log",
    benchmark:
        "logs/mask_episodes/{dataset}.tsv"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        test_start=get_episode_test_start,
        rounds=INTEL.episodes.rounds,
        rates=lambda w: (REPLICATION if w.dataset in NETWORKS else INTEL).missing_rates,
        seeds=lambda w: NETWORKS[w.dataset].seeds if w.dataset in NETWORKS else INTEL.mask_seeds,
    script:
        "../scripts/mask_episodes.py"


rule fill_episodes:
    input:
        panels=list_episode_panels,
        masks=EPISODE_MASKS_PATH,
        code=lambda w: list_code_inputs(
            "fill_episodes", registry.get_import_path(IMPUTERS, w.method)
        ),
    output:
        errors=EPISODE_ERRORS_PATH,
        tuning=EPISODE_TUNING_PATH,
    log:
        "logs/fill_episodes/{dataset}/{method}.log",
    benchmark:
        "logs/fill_episodes/{dataset}/{method}.tsv"
    resources:
        mem_mb=1500,
        runtime=30,
    params:
        test_start=get_episode_test_start,
        rounds=INTEL.episodes.rounds,
        import_path=lambda w: registry.get_import_path(IMPUTERS, w.method),
        settings=lambda w: {"seed": INTEL.imputer_seed} | INTEL.imputer_settings.get(w.method, {}),
    script:
        "../scripts/fill_episodes.py"


rule score_episodes:
    input:
        errors=INTEL_ERRORS,
        code=list_code_inputs("score_episodes"),
    output:
        missing_rate_table=list(get_table_paths("hybrid_figure3")),
        missing_rate_figure=list(get_figure_paths("hybrid_figure3")),
        round_table=list(get_table_paths("hybrid_rounds")),
        round_figure=list(get_figure_paths("hybrid_rounds")),
        margins=list(get_table_paths("intel_margins")),
        findings="results/findings/intel.json",
    log:
        "logs/score_episodes/intel.log",
    benchmark:
        "logs/score_episodes/intel.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        readings=get_interpretations("intel"),
        smallest_effect=SMALLEST_EFFECT,
        baselines=INTEL.rivals,
        block_episodes=INTEL.block_episodes,
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/score_episodes.py"
