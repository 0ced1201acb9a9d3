# The hybrid paper's success model, and its simulation of mobile phone sensing.

from itertools import chain

from sparsesense.papers.hybrid.settings import STUDIES as PHONE_STUDIES

PHONES = SETTINGS.hybrid.phones
PHONE_RUNS_PATH = "results/phones/{batch}/{study}.parquet"
# The study and the batch of seeds of each error-rate figure.
PHONE_FIGURES = {
    "hybrid_figure5": ("round", "first"),
    "hybrid_figure6": ("missing_rate", "drawn"),
    "hybrid_figure7": ("phones", "drawn"),
    "hybrid_figure8": ("alpha", "drawn"),
    "hybrid_exposure": ("exposure_error", "drawn"),
    "hybrid_missing_area": ("missing_area", "drawn"),
}
# The batch of seeds behind each file in results/findings/.
FINDING_BATCHES = {"phones": "first", "phones_again": "fresh"}


def list_claim_run_paths(wildcards):
    interpretations = chain.from_iterable(get_interpretations("phones").values())
    studies = {interpretation["options"]["study"] for interpretation in interpretations}
    return expand(PHONE_RUNS_PATH, batch=FINDING_BATCHES[wildcards.name], study=sorted(studies))


rule compute_success:
    input:
        code=list_code_inputs("compute_success"),
    output:
        parameters=list(get_table_paths("hybrid_table1")),
        table=list(get_table_paths("hybrid_figure2")),
        figure=list(get_figure_paths("hybrid_figure2")),
        findings="results/findings/success.json",
    log:
        "logs/compute_success/success.log",
    benchmark:
        "logs/compute_success/success.tsv"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        readings=get_interpretations("success"),
        smallest_effect=SMALLEST_EFFECT,
        success=SETTINGS.hybrid.success.model_dump(),
    script:
        "../scripts/compute_success.py"


rule map_phones:
    input:
        code=list_code_inputs("map_phones"),
    output:
        missing_table=list(get_table_paths("hybrid_figure1")),
        missing_figure=list(get_figure_paths("hybrid_figure1")),
        snapshot_table=list(get_table_paths("hybrid_figure4")),
        snapshot_figure=list(get_figure_paths("hybrid_figure4")),
    log:
        "logs/map_phones/phones.log",
    benchmark:
        "logs/map_phones/phones.tsv"
    resources:
        mem_mb=700,
        runtime=5,
    params:
        scenario=PHONES.scenario.model_dump(),
    script:
        "../scripts/map_phones.py"


rule simulate_phones:
    input:
        code=list_code_inputs("simulate_phones"),
    output:
        runs=PHONE_RUNS_PATH,
    log:
        "logs/simulate_phones/{batch}/{study}.log",
    benchmark:
        "logs/simulate_phones/{batch}/{study}.tsv"
    wildcard_constraints:
        batch="drawn|first|fresh",
        study="|".join(PHONE_STUDIES),
    resources:
        mem_mb=700,
        runtime=10,
    params:
        scenario=PHONES.scenario.model_dump(),
        sweep=lambda w: getattr(PHONES.sweeps, PHONE_STUDIES[w.study].varied_parameter, []),
        batch=lambda w: PHONES.get_batch_parameters(w.study, w.batch),
    script:
        "../scripts/simulate_phones.py"


rule tabulate_phones:
    input:
        runs=PHONE_RUNS_PATH.format(batch="first", study="round"),
        code=list_code_inputs("tabulate_phones"),
    output:
        scenario=list(get_table_paths("hybrid_table3")),
        approaches=list(get_table_paths("hybrid_table4")),
    log:
        "logs/tabulate_phones/phones.log",
    benchmark:
        "logs/tabulate_phones/phones.tsv"
    resources:
        mem_mb=500,
        runtime=5,
    params:
        scenario=PHONES.scenario.model_dump(),
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/tabulate_phones.py"


rule plot_phones:
    input:
        runs=lambda w: PHONE_RUNS_PATH.format(
            study=PHONE_FIGURES[w.result][0], batch=PHONE_FIGURES[w.result][1]
        ),
        code=list_code_inputs("plot_phones"),
    output:
        table=list(get_table_paths("{result}")),
        figure=list(get_figure_paths("{result}")),
    log:
        "logs/plot_phones/{result}.log",
    benchmark:
        "logs/plot_phones/{result}.tsv"
    wildcard_constraints:
        result="|".join(PHONE_FIGURES),
    resources:
        mem_mb=500,
        runtime=5,
    params:
        x_column=lambda w: PHONE_STUDIES[PHONE_FIGURES[w.result][0]].x_column,
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/plot_phones.py"


rule simulate_baselines:
    input:
        code=list_code_inputs("simulate_baselines"),
    output:
        runs="results/phones/trivial.parquet",
        table=list(get_table_paths("hybrid_baselines")),
    log:
        "logs/simulate_baselines/phones.log",
    benchmark:
        "logs/simulate_baselines/phones.tsv"
    resources:
        mem_mb=700,
        runtime=5,
    params:
        scenario=PHONES.scenario.model_dump(),
        seeds=range(PHONES.seeds),
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/simulate_baselines.py"


rule evaluate_phone_claims:
    input:
        runs=list_claim_run_paths,
        baselines="results/phones/trivial.parquet",
        code=list_code_inputs("evaluate_phone_claims"),
    output:
        findings="results/findings/{name}.json",
    log:
        "logs/evaluate_phone_claims/{name}.log",
    benchmark:
        "logs/evaluate_phone_claims/{name}.tsv"
    wildcard_constraints:
        name="|".join(FINDING_BATCHES),
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        readings=get_interpretations("phones"),
        smallest_effect=SMALLEST_EFFECT,
        participatory_fraction=PHONES.scenario.participatory_share,
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/evaluate_phone_claims.py"


rule compare_batches:
    input:
        **{batch: f"results/findings/{name}.json" for name, batch in FINDING_BATCHES.items()},
        code=list_code_inputs("compare_batches"),
    output:
        table=get_table_paths("hybrid_replication"),
    log:
        "logs/compare_batches/phones.log",
    benchmark:
        "logs/compare_batches/phones.tsv"
    resources:
        mem_mb=500,
        runtime=5,
    script:
        "../scripts/compare_batches.py"
