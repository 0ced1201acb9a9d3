"""Validation before the first job, of what would otherwise fail only in a later job."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sparsesense import registry
from sparsesense.config.poster import POSTER_DATASET, Variant
from sparsesense.config.root import Config
from sparsesense.datasets import beijing, download
from sparsesense.errors import InputError
from sparsesense.registry import FORECASTERS, IMPUTERS, STRATEGIES

# The config key, the registry table, the method's name and its settings.
type MethodConfig = tuple[str, Mapping[str, str], str, Mapping[str, Any]]
DATASET_SETTINGS = {"seed", "horizons"}


def check_paths(config: Config, mirror: str | None) -> None:
    """Check that the input paths exist. Planning the jobs needs them, so this runs every time."""
    if mirror and not Path(mirror).is_dir():
        raise InputError(
            f"the mirror {Path(mirror).absolute()} is not a directory; "
            "correct SPARSESENSE_MIRROR, or `mirror` in the config"
        )
    for dataset in config.own_datasets:
        for path in map(Path, dataset.input_paths):
            if not path.exists():
                raise InputError(f"config: {dataset.name}: {path.absolute()} does not exist")


def check_settings(config: Config) -> None:
    """Create each configured method with each of its settings. This imports all of them."""
    panels = [(entry.name, entry.name, entry.variable) for entry in config.poster.datasets]
    panels += [(entry.name, entry.dataset, entry.variable) for entry in config.replication.networks]
    for entry_name, dataset, variable in panels:
        if variable not in (variables := registry.dataset(dataset).VARIABLES):
            raise InputError(f"config: {entry_name}: variable: choose from {', '.join(variables)}")
    if config.poster.forecasting.weights_figure.station not in beijing.LOCATIONS:
        raise InputError(
            "config: poster.forecasting.weights_figure.station: choose from "
            f"{POSTER_DATASET}'s {', '.join(beijing.LOCATIONS)}"
        )
    for key, table, name, settings in (
        *_list_forecasting_methods(config),
        *_list_allocation_methods(config),
        *_list_filling_methods(config),
        *_list_replication_methods(config),
    ):
        if table is not IMPUTERS and (reserved := DATASET_SETTINGS & set(settings)):
            raise InputError(
                f"config: {key}: {name}'s {min(reserved)} is set by the data set; remove it"
            )
        try:
            registry.create_method(table, name, **settings)
        except InputError as error:
            raise InputError(f"config: {key}: {error}") from None


def check_data(config: Config, mirror: str | None) -> None:
    for dataset in registry.DATASETS:
        if dataset not in config.skip.datasets:
            download.verify_local_copies(dataset, mirror)


def _list_forecasting_methods(config: Config) -> Iterator[MethodConfig]:
    study = config.poster.forecasting
    yield "poster.forecasting.imputer", IMPUTERS, study.imputer, {"looks_ahead": False}
    for method in study.methods:
        yield from _expand_variant(
            config.poster.build_variant(method),
            "poster.forecasting.forecaster_settings",
            "poster.forecasting.grids",
        )
        files: dict[str, Path] = dict.fromkeys(study.prepared.get(method, []), Path())
        yield "poster.forecasting.prepared", FORECASTERS, method, files
    for variant in config.poster.build_equal_terms_variants().values():
        yield "poster.forecasting.equal_terms", FORECASTERS, variant.method, variant.settings
    for name in ("weight_ablation", "ablation"):
        for variant in getattr(study, name).variants:
            key = f"poster.forecasting.{name}, variant {variant.label!r}"
            yield from _expand_variant(variant, key, f"{key}, grid")


def _expand_variant(variant: Variant, settings_key: str, grid_key: str) -> Iterator[MethodConfig]:
    yield settings_key, FORECASTERS, variant.method, variant.settings
    for name, candidates in variant.grid.items():
        for candidate in candidates:
            settings = variant.settings | {name: candidate}
            yield grid_key, FORECASTERS, variant.method, settings


def _list_allocation_methods(config: Config) -> Iterator[MethodConfig]:
    study = config.poster.allocation
    for pair in study.pairs:
        settings = study.forecaster_settings.get(pair.forecaster, {})
        yield "poster.allocation.forecaster_settings", FORECASTERS, pair.forecaster, settings
        defaults = study.strategy_settings.get(pair.strategy, {})
        yield "poster.allocation.strategy_settings", STRATEGIES, pair.strategy, defaults
        for dataset in (*config.poster.datasets, *config.own_datasets):
            settings = defaults | dataset.strategy_settings.get(pair.strategy, {})
            yield f"{dataset.name}: strategy_settings", STRATEGIES, pair.strategy, settings


def _list_filling_methods(config: Config) -> Iterator[MethodConfig]:
    intel = config.hybrid.intel
    for name in intel.imputers:
        settings = intel.imputer_settings.get(name, {}) | {"looks_ahead": False}
        yield "hybrid.intel", IMPUTERS, name, settings
    for name, study in config.model:
        for variant in study.variants:
            key = f"model.{name}, variant {variant.label!r}"
            yield key, IMPUTERS, variant.method, variant.settings


def _list_replication_methods(config: Config) -> Iterator[MethodConfig]:
    study = config.replication
    for method in study.list_methods("forecasting"):
        variant = study.build_variant(config.poster, method)
        yield from _expand_variant(variant, "replication.forecasters", "replication.grids")
    for strategy in study.list_methods("allocation"):
        defaults = config.poster.allocation.strategy_settings.get(strategy, {})
        for network in config.list_replication_networks():
            settings = defaults | network.strategy_settings.get(strategy, {})
            yield f"{network.name}: strategy_settings", STRATEGIES, strategy, settings
    for imputer in study.list_methods("intel"):
        settings = config.hybrid.intel.imputer_settings.get(imputer, {}) | {"looks_ahead": False}
        yield "replication.imputers", IMPUTERS, imputer, settings
