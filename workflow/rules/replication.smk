# The claims on other networks. The experiments use the rules of the main studies, in which a
# network is the data set `replication_NAME`.

REPLICATED_CLAIMS = [claim for claim in CLAIMS if claim.id in REPLICATION.claims]
REPLICATED_STUDIES = list(dict.fromkeys(claim.study for claim in REPLICATED_CLAIMS))


def list_error_paths(network, study):
    """Return the error files of `study` on `network`; on a paper's own data, the main study's."""
    if study == "intel":
        if network.paper == "hybrid":
            return INTEL_ERRORS
        methods = REPLICATION.list_methods(study)
        return expand(EPISODE_ERRORS_PATH, dataset=network.directory_name, method=methods)
    if study == "allocation":
        if network.paper == "poster":
            return list_loop_error_paths(BEIJING)
        return expand(
            LOOP_DIRECTORY + "/errors.parquet",
            dataset=network.directory_name,
            forecaster="dsar",
            strategy=REPLICATION.list_methods(study),
        )
    if network.paper == "poster":
        return [get_beijing_errors_path("sparsity")]
    return [ERRORS_PATH.format(dataset=network.directory_name, experiment="replication")]


def describe_network_study(network, study):
    """Return the fields of a `NetworkStudy`."""
    error_paths = list_error_paths(network, study) if is_available(network.dataset) else []
    has_ablation = error_paths and study == "forecasting" and network.paper == "poster"
    block_episodes = INTEL.block_episodes
    if network.block_steps and network.paper != "hybrid":
        block_episodes = max(round(network.block_steps / (INTEL.episodes.rounds + 1)), 1)
    return {
        "network": network.title,
        "dataset": network.dataset,
        "study": study,
        "error_paths": error_paths,
        "ablation_path": get_beijing_errors_path("weight_ablation") if has_ablation else None,
        "block_episodes": block_episodes,
    }


def list_network_studies(wildcards):
    return [
        describe_network_study(network, study)
        for network in NETWORKS.values()
        for study in REPLICATED_STUDIES
    ]


def list_replication_inputs(wildcards):
    return [
        path
        for study in list_network_studies(wildcards)
        for path in (*study["error_paths"], study["ablation_path"])
        if path
    ]


rule select_subnetwork:
    input:
        panel=lambda w: PANEL_PATH.format(dataset=NETWORKS[w.dataset].dataset, variable=w.variable),
        code=list_code_inputs("select_subnetwork"),
    output:
        panel=PANEL_PATH,
    log:
        "logs/select_subnetwork/{dataset}/{variable}.log",
    benchmark:
        "logs/select_subnetwork/{dataset}/{variable}.tsv"
    wildcard_constraints:
        dataset="|".join(NETWORKS) or "(?!)",
    priority: 100
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        steps=lambda w: NETWORKS[w.dataset].steps,
        max_stations=lambda w: NETWORKS[w.dataset].max_stations,
    script:
        "../scripts/select_subnetwork.py"


rule evaluate_replication:
    input:
        errors=list_replication_inputs,
        code=list_code_inputs("evaluate_replication"),
    output:
        table=list(get_table_paths("replication")),
        figure=list(get_figure_paths("replication")),
        our_table=list(get_table_paths("replication_model")),
        error_table=list(get_table_paths("replication_errors")),
    log:
        "logs/evaluate_replication/replication.log",
    benchmark:
        "logs/evaluate_replication/replication.tsv"
    localrule: True  # only the login node can check which data sets are available
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        studies=list_network_studies,
        claims=[claim.model_dump() for claim in REPLICATED_CLAIMS],
        replication=REPLICATION.model_dump(),
        baselines=INTEL.rivals,
        bootstrap=SETTINGS.bootstrap.model_dump(),
        smallest_effect=SMALLEST_EFFECT,
    script:
        "../scripts/evaluate_replication.py"
