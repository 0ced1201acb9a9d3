"""Model of `config/replication.yaml`."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt

from sparsesense.config.own_data import OwnDataset
from sparsesense.config.poster import (
    Dataset,
    Experiment,
    Grid,
    Poster,
    Protocol,
    VariableName,
    Variant,
)
from sparsesense.section import (
    DatasetName,
    Distinct,
    ForecasterName,
    ImputerName,
    Proportion,
    Section,
    StrategyName,
)

DISTANCE_LABEL = "dsar distance"  # as in the weight ablation


class Network(Protocol):
    name: Annotated[str, Field(pattern=r"^\w+$")]
    title: str
    dataset: str
    variable: VariableName
    paper: Literal["poster", "hybrid"] | None
    steps: PositiveInt | None
    max_stations: PositiveInt | None

    @classmethod
    def from_own_dataset(cls, dataset: OwnDataset) -> Self:
        """Return the whole of `dataset`, with its own protocol."""
        fields = dataset.model_dump(include={"name", "title", "variable", *Protocol.model_fields})
        return cls(**fields, dataset=dataset.name, paper=None, steps=None, max_stations=None)

    @property
    def directory_name(self) -> str:
        """The value of the wildcard `dataset` in the jobs on this network."""
        return f"replication_{self.name}"


class RegisteredNetwork(Network):
    dataset: DatasetName


class OurMethods(Section):
    forecaster: ForecasterName
    strategy: StrategyName
    imputer: ImputerName


class Replication(Section):
    claims: Distinct[Literal["D1", "D2", "D5", "D6", "H4", "H5"]]
    networks: list[RegisteredNetwork]
    horizons: Distinct[PositiveInt]
    forecasters: Distinct[ForecasterName]
    strategies: Distinct[StrategyName]
    imputers: Distinct[ImputerName]
    grids: dict[ForecasterName, Grid]
    missing_rates: Distinct[Proportion]
    our_methods: OurMethods

    def list_methods(self, study: str) -> list[str]:
        """Return the methods of `study`, ours included."""
        methods = {
            "forecasting": [*self.forecasters, self.our_methods.forecaster],
            "allocation": [*self.strategies, self.our_methods.strategy],
            "intel": [*self.imputers, self.our_methods.imputer],
        }
        return list(dict.fromkeys(methods[study]))

    def build_dataset(self, network: Network) -> Dataset:
        """Return `network` as a data set of the poster's rules."""
        fields = network.model_dump(include={"title", "variable", *Protocol.model_fields})
        return Dataset(
            **fields, name=network.directory_name, horizons=self.horizons, unit="", step_unit=""
        )

    def build_variant(self, poster: Poster, method: str) -> Variant:
        """Return `method` with its settings for Table I, and the replication's tuning grid."""
        grid = self.grids.get(method, {}) if poster.forecasting.tune else {}
        return poster.build_variant(method).model_copy(update={"grid": grid})

    def build_experiment(self, poster: Poster, dataset: Dataset) -> Experiment:
        """Build the forecasting experiment: Table I's methods, and DSAR with W from distance."""
        methods = self.list_methods("forecasting")
        variants = {method: self.build_variant(poster, method) for method in methods}
        if dsar := variants.get("dsar"):
            settings = dsar.settings | {"weights": "distance"}
            update = {"label": DISTANCE_LABEL, "settings": settings}
            variants[DISTANCE_LABEL] = dsar.model_copy(update=update)
        mask_specs = [("points", sparsity) for sparsity in dataset.sparsities]
        return Experiment(variants, dict.fromkeys(dataset.seeds, mask_specs), "replication")
