"""Model of `config/poster.yaml`."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from sparsesense import masks
from sparsesense.papers.dsar.labels import EQUAL_TERMS_SUFFIX
from sparsesense.papers.dsar.topics import TopicSettings
from sparsesense.section import (
    DatasetName,
    Distinct,
    ForecasterName,
    ForecasterSettings,
    FractionBelowOne,
    ImputerName,
    Label,
    Proportion,
    Section,
    StrategyName,
    StrategySettings,
    build_choice_validator,
)

# The data set whose results are compared with the poster's, in the targets named `dsar_*`.
POSTER_DATASET = "beijing"

Pattern = Annotated[str, build_choice_validator(masks.PATTERNS)]
VariableName = Annotated[str, Field(pattern=r"^\w[\w .-]*$")]  # it becomes a file name
Grid = dict[str, Annotated[list[Any], Field(min_length=1)]]  # the candidates of each setting


class Protocol(Section):
    """How a record is split, masked and resampled."""

    test_start: Proportion | date | datetime
    block_steps: PositiveInt | None
    sparsities: Distinct[FractionBelowOne]
    seeds: Distinct[NonNegativeInt]
    sensors: Distinct[PositiveInt]
    strategy_settings: StrategySettings


class Dataset(Protocol):
    name: Annotated[str, Field(pattern=r"^\w+$")]
    variable: VariableName
    title: str
    unit: str
    step_unit: str
    horizons: Distinct[PositiveInt]


class RegisteredDataset(Dataset):
    name: DatasetName


class Variant(Section):
    label: Label
    method: ForecasterName
    settings: dict[str, Any]
    grid: Grid

    @property
    def name(self) -> str:
        return self.label


class Ablation(Section):
    sparsities: Distinct[FractionBelowOne]
    variants: Distinct[Variant]


class MethodOverride(Section):
    method: ForecasterName
    settings: dict[str, Any]


class Outages(Section):
    patterns: Distinct[Pattern]
    sparsity: FractionBelowOne


class Episode(Section):
    sparsity: FractionBelowOne
    methods: Distinct[ForecasterName]
    horizons: Distinct[PositiveInt]
    steps: PositiveInt


class WeightsFigure(Section):
    sparsity: FractionBelowOne
    station: str


class Experiment(NamedTuple):
    """The variants to run under each mask. `Poster.build_experiment` derives it from the config."""

    variants: dict[str, Variant]
    masks: dict[int, list[tuple[str, float]]]  # the (pattern, sparsity) pairs of each seed
    tuning_experiment: str  # the experiment whose tuned settings it uses


class Forecasting(Section):
    methods: Distinct[ForecasterName]
    imputer: ImputerName
    topics: TopicSettings
    prepared: dict[ForecasterName, list[Literal["fill", "topics"]]]
    forecaster_settings: ForecasterSettings
    equal_terms: list[MethodOverride]
    validation_share: Proportion
    least_gain: FractionBelowOne
    tune: bool
    grids: dict[ForecasterName, Grid]
    weight_ablation: Ablation
    ablation: Ablation
    outages: Outages
    episode: Episode
    weights_figure: WeightsFigure


class Pair(Section):
    forecaster: ForecasterName
    strategy: StrategyName
    every_seed: bool

    @property
    def name(self) -> str:
        return f"{self.forecaster}+{self.strategy}"


class Allocation(Section):
    pairs: Distinct[Pair]
    forecaster_settings: ForecasterSettings
    strategy_settings: StrategySettings
    experts_sensors: Distinct[PositiveInt]
    matched_sensors: Distinct[PositiveInt]


class PublishedTable(Section):
    sparsities: list[FractionBelowOne]
    rmse: dict[ForecasterName, list[float]]
    caveat: str

    @model_validator(mode="after")
    def _validate_row_lengths(self) -> Self:
        if any(len(row) != len(self.sparsities) for row in self.rmse.values()):
            raise ValueError(
                f"each method needs one rmse for each of the {len(self.sparsities)} sparsities"
            )
        return self


class Poster(Section):
    datasets: Distinct[RegisteredDataset]
    forecasting: Forecasting
    allocation: Allocation
    published_table: PublishedTable

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        """Check that figures and comparisons refer only to runs that the config includes."""
        forecasting = self.forecasting
        dataset = next((entry for entry in self.datasets if entry.name == POSTER_DATASET), None)
        if dataset is None:
            raise ValueError(f"datasets must include {POSTER_DATASET}")
        references: dict[str, tuple[list[Any], list[Any]]] = {
            "forecasting.outages.sparsity": ([forecasting.outages.sparsity], dataset.sparsities),
            "forecasting.weights_figure.sparsity": (
                [forecasting.weights_figure.sparsity],
                dataset.sparsities,
            ),
            "forecasting.episode.sparsity": ([forecasting.episode.sparsity], dataset.sparsities),
            "forecasting.episode.horizons": (forecasting.episode.horizons, dataset.horizons),
            "forecasting.episode.methods": (forecasting.episode.methods, forecasting.methods),
            "allocation.experts_sensors": (self.allocation.experts_sensors, dataset.sensors),
            "allocation.matched_sensors": (self.allocation.matched_sensors, dataset.sensors),
        }
        for key, (requested, available) in references.items():
            if not set(requested) <= set(available):
                raise ValueError(
                    f"{key} must be among the values that are run, {available}, but is {requested}"
                )
        if "dsar" not in forecasting.methods:
            raise ValueError("forecasting.methods needs dsar, the reference of all comparisons")
        if "dsar+ewiem" not in (pair.name for pair in self.allocation.pairs):
            raise ValueError(
                "allocation.pairs needs dsar with ewiem, the reference of all comparisons"
            )
        return self

    def build_variant(self, method: str) -> Variant:
        """Return `method` with its settings and tuning grid for Table I."""
        settings = self.forecasting.forecaster_settings.get(method, {})
        grid = self.forecasting.grids.get(method, {}) if self.forecasting.tune else {}
        return Variant(label=method, method=method, settings=settings, grid=grid)

    def build_equal_terms_variants(self) -> dict[str, Variant]:
        """Return the equal-terms variants of Table I by label. Each has its method's grid."""
        variants = {}
        for override in self.forecasting.equal_terms:
            if override.method in self.forecasting.methods:
                base = self.build_variant(override.method)
                label = override.method + EQUAL_TERMS_SUFFIX
                settings = base.settings | override.settings
                variants[label] = base.model_copy(update={"label": label, "settings": settings})
        return variants

    def build_experiment(self, name: str, dataset: Dataset) -> Experiment:
        """Build the experiment `name`: sparsity, outages, weight_ablation or ablation."""
        variants = {method: self.build_variant(method) for method in self.forecasting.methods}
        if name == "sparsity":
            mask_specs = [("points", sparsity) for sparsity in dataset.sparsities]
            if dataset.name == POSTER_DATASET:
                variants |= self.build_equal_terms_variants()
            return Experiment(variants, dict.fromkeys(dataset.seeds, mask_specs), name)
        if name == "outages":
            outages = self.forecasting.outages
            mask_specs = [(pattern, outages.sparsity) for pattern in outages.patterns]
            return Experiment(variants, {dataset.seeds[0]: mask_specs}, "sparsity")
        ablation: Ablation = getattr(self.forecasting, name)
        mask_specs = [("points", sparsity) for sparsity in ablation.sparsities]
        # The weight ablation uses every seed, because the verdict on D6 depends on it.
        seeds = dataset.seeds if name == "weight_ablation" else dataset.seeds[:1]
        variants = {entry.label: entry for entry in ablation.variants}
        return Experiment(variants, dict.fromkeys(seeds, mask_specs), name)
