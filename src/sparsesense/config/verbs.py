"""Model of `config/verbs.yaml`."""

from pydantic import NonNegativeInt, PositiveInt

from sparsesense.section import DatasetName, Distinct, Proportion, Section


class Faults(Section):
    share: Proportion
    steps: PositiveInt
    seeds: Distinct[NonNegativeInt]
    variables: dict[DatasetName, Distinct[str]]


class Quantities(Section):
    rate: Proportion
    steps: PositiveInt
    seed: NonNegativeInt
    variables: dict[DatasetName, Distinct[str]]


class CommandStudies(Section):
    faults: Faults
    quantities: Quantities
