"""Model of `config/model.yaml`."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from sparsesense.config.poster import Pattern
from sparsesense.section import Distinct, ImputerName, Label, Proportion, Section


class Variant(Section):
    label: Label
    method: ImputerName
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return self.label


class PublishedScore(Section):
    label: str
    mae: PositiveFloat
    note: str


class Aqi36(Section):
    test_months: Distinct[Annotated[int, Field(ge=1, le=12)]]
    block_steps: PositiveInt
    seed: NonNegativeInt
    variants: Distinct[Variant]
    published: list[PublishedScore]


class Filling(Section):
    steps: PositiveInt
    rate: Proportion
    seed: NonNegativeInt
    patterns: Distinct[Pattern]
    variants: Distinct[Variant]


class Model(Section):
    aqi36: Aqi36
    filling: Filling
    ablation: Filling
