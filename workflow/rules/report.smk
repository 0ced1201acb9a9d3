# The verdicts, the report, the default target, and `verify`.

import atexit
from functools import cache

from sparsesense.report.studies.catalogue import Result, read_results
from sparsesense.pipeline.sources import PACKAGE_DIRECTORY

# The title and the caption of each study, for a data set that the catalogue does not describe.
STUDY_DESCRIPTIONS = {
    "forecasting": (
        "forecast error against sparsity",
        "RMSE in the test period, with a fraction of the readings held out from every method.",
    ),
    "filling": (
        "filling gaps",
        "Error on readings that were held out from every method, by gap pattern.",
    ),
    "allocation": (
        "forecast error against the number of sensors",
        "RMSE one step ahead over all stations, when a strategy selects the k that are measured.",
    ),
}


def list_added_results():
    """Return the results of the studies on every data set other than the poster's."""
    return [
        Result(
            target=f"{name}_{study}",
            title=f"{dataset.title}: {title}",
            caption=caption,
            assumptions=[],
            dataset=name,
            figure=True,
            part="added",
        )
        for name, dataset in POSTER_DATASETS.items()
        for study, (title, caption) in STUDY_DESCRIPTIONS.items()
        if name != POSTER_DATASET
    ]


def select_results(results):
    skip = SETTINGS.skip
    if unknown := set(skip.results) - {result.target for result in results}:
        raise InputError(f"config: skip.results: there is no result {min(unknown)}")
    note = [SETTINGS.report.note] if SETTINGS.report.note else []
    return [
        result.model_copy(update={"assumptions": note + result.assumptions})
        for result in results
        if result.target not in skip.results and result.dataset not in skip.datasets
    ]


with exit_on_input_error():
    CATALOGUE = read_results(ROOT / "config")  # what `verify` checks
    CATALOGUE_TARGETS = {result.target for result in CATALOGUE}
    ADDED_RESULTS = [
        result for result in list_added_results() if result.target not in CATALOGUE_TARGETS
    ]
    RESULTS = select_results([*ADDED_RESULTS, *CATALOGUE])  # what `all` builds and the report shows


def filter_buildable(results):
    return [result for result in results if result.dataset is None or is_available(result.dataset)]


def list_result_paths(results):
    return [
        path
        for result in filter_buildable(results)
        for path in (
            *get_table_paths(result.target),
            *(get_figure_paths(result.target) if result.figure else ()),
        )
    ]


def mark_for_report(file):
    """Return `file`, flagged for `snakemake --report` if it is a table or a figure."""
    path = Path(file)
    category = {".csv": "Tables", ".png": "Figures"}.get(path.suffix)
    return report(str(path), category=category, labels={"name": path.stem}) if category else file


def get_tolerance():
    """Return the config's tolerance, with the variants of its `loose_methods` added to them."""
    tolerance = SETTINGS.report.tolerance
    variants = [variant for _, study in MODEL for variant in study.variants]
    variants += POSTER.build_equal_terms_variants().values()
    labels = [variant.label for variant in variants if variant.method in tolerance.loose_methods]
    return tolerance.model_dump() | {"loose_methods": [*tolerance.loose_methods, *labels]}


def find_missing_datasets(wildcards):
    """Return the unavailable data set of each study that cannot run."""
    required = SETTINGS.report.study_datasets
    return {study: dataset for study, dataset in required.items() if not is_available(dataset)}


def list_finding_paths(wildcards):
    studies = {claim.study for claim in CLAIMS if claim.checkable} - set(
        find_missing_datasets(wildcards)
    )
    return expand("results/findings/{study}.json", study=sorted(studies))


def list_download_instructions():
    """Return the steps to supply the unavailable data sets; empty if there are none."""
    datasets = [result.dataset for result in RESULTS if result.dataset]
    if any(result.part == "replication" for result in RESULTS):
        datasets += [network.dataset for network in REPLICATION.networks]
    steps = [
        downloading.format_download_instructions(name, MIRROR)
        for name in dict.fromkeys(datasets)
        if name not in SETTINGS.skip.datasets and not is_available(name)
    ]
    if not steps:
        return []
    return [*steps, f"Then run again with SPARSESENSE_MIRROR={MIRROR or 'DIRECTORY'}"]


@cache
def register_missing_data_notice():
    # At exit, since `onsuccess` is skipped when nothing is left to do, and runs for any target.
    if steps := list_download_instructions():
        heading = "\nSome results need unavailable data; their claims are `not run`."
        atexit.register(print, heading, *steps, sep="\n", file=sys.stderr)


def list_default_targets(wildcards):
    register_missing_data_notice()
    summaries = ["results/claims.csv", "results/claims.md", "results/report.html"]
    return [mark_for_report(file) for file in (*list_result_paths(RESULTS), *summaries)]


for result in [*ADDED_RESULTS, *CATALOGUE]:

    rule:
        name:
            result.target
        input:
            get_table_paths(result.target),
            get_figure_paths(result.target) if result.figure else [],


rule claims:
    input:
        "results/claims.csv",
        "results/claims.md",


rule report:
    input:
        "results/report.html",


rule collect_claims:
    input:
        findings=list_finding_paths,
        code=list_code_inputs("collect_claims"),
    output:
        csv="results/claims.csv",
        markdown="results/claims.md",
        readings_csv="results/readings.csv",
        readings_markdown="results/readings.md",
        comparisons="results/comparisons.csv",
    log:
        "logs/collect_claims/claims.log",
    benchmark:
        "logs/collect_claims/claims.tsv"
    localrule: True  # only the login node can check which data sets are available
    resources:
        mem_mb=500,
        runtime=5,
    params:
        claims=[claim.model_dump() for claim in CLAIMS],
        missing_datasets=find_missing_datasets,
        smallest_effect=SMALLEST_EFFECT,
    script:
        "../scripts/collect_claims.py"


rule write_report:
    input:
        lambda w: list_result_paths(RESULTS),
        claims="results/claims.csv",
        readings="results/readings.csv",
        comparisons="results/comparisons.csv",
        code=[
            *list_code_inputs("write_report"),
            os.path.relpath(PACKAGE_DIRECTORY / "report/page.html.jinja"),
        ],
    output:
        page="results/report.html",
    log:
        "logs/write_report/report.log",
    benchmark:
        "logs/write_report/report.tsv"
    localrule: True
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        results=lambda w: [result.model_dump() for result in RESULTS],
        built_targets=lambda w: [result.target for result in filter_buildable(RESULTS)],
        download_instructions=lambda w: list_download_instructions(),
        smallest_effect=SMALLEST_EFFECT,
        config_paths=[str(path) for path in workflow.config_settings.configfiles],
    script:
        "../scripts/write_report.py"


# It has no output and no benchmark, so Snakemake runs it every time.
rule verify:
    input:
        lambda w: list_result_paths(CATALOGUE),
        claims="results/claims.csv",
        readings="results/readings.csv",
    log:
        "logs/verify/verify.log",
    localrule: True
    resources:
        mem_mb=500,
        runtime=5,
    params:
        reference=str(ROOT / "results/reference"),
        built_targets=lambda w: [result.target for result in filter_buildable(CATALOGUE)],
        tolerance=get_tolerance(),
        own_networks=[dataset.title for dataset in OWN_DATASETS.values() if dataset.replication],
    script:
        "../scripts/verify.py"
