"""Model of the merged config. `python -m sparsesense.config.root` prints its JSON schema."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from sparsesense.config.model import Model
from sparsesense.config.own_data import OwnDataset, apply_defaults
from sparsesense.config.places import SpatialStudies
from sparsesense.config.poster import Poster
from sparsesense.config.replication import Network, Replication
from sparsesense.config.report import Report
from sparsesense.config.verbs import CommandStudies
from sparsesense.errors import InputError, format_validation_error
from sparsesense.papers.hybrid.settings import Hybrid
from sparsesense.section import DatasetName, Section, validate_unique


class Download(Section):
    timeout_seconds: PositiveFloat
    retries: Annotated[int, Field(ge=0)]


class Skip(Section):
    datasets: list[DatasetName]
    results: list[str]


class Bootstrap(Section):
    resamples: PositiveInt
    level: Annotated[float, Field(gt=0, lt=1)]
    seed: Annotated[int, Field(ge=0)]


class Verdicts(Section):
    smallest_effect_percent: NonNegativeFloat


class Config(Section):
    mirror: str | None
    download: Download
    skip: Skip
    bootstrap: Bootstrap
    verdicts: Verdicts
    report: Report
    poster: Poster
    hybrid: Hybrid
    model: Model
    verbs: CommandStudies
    places: SpatialStudies
    replication: Replication
    own_defaults: dict[str, Any]  # validated as part of each entry of `own_datasets`
    own_datasets: Annotated[list[OwnDataset], AfterValidator(validate_unique)]

    @model_validator(mode="before")
    @classmethod
    def _apply_dataset_defaults(cls, config: Any) -> Any:
        if not isinstance(entries := config.get("own_datasets"), list):
            return config
        defaults = config.get("own_defaults")
        return {**config, "own_datasets": [apply_defaults(entry, defaults) for entry in entries]}

    @model_validator(mode="after")
    def _validate_networks(self) -> Self:
        networks = self.list_replication_networks()
        for key in ("name", "title"):
            try:
                validate_unique([getattr(network, key) for network in networks])
            except ValueError as error:
                raise ValueError(f"each replication network needs its own {key}: {error}") from None
        return self

    def list_replication_networks(self) -> list[Network]:
        """Return the built-in networks, followed by the `own_datasets` that join them."""
        joining = [dataset for dataset in self.own_datasets if dataset.replication]
        return [*self.replication.networks, *map(Network.from_own_dataset, joining)]


def parse_config(config: Mapping[str, Any]) -> Config:
    """Validate the merged config, raising `InputError` with the invalid keys."""
    try:
        return Config.model_validate(config)
    except ValidationError as error:
        raise InputError(f"config: {format_validation_error(error)}") from None


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(), indent=2))
