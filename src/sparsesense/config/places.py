"""Model of `config/places.yaml`."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from sparsesense.section import DatasetName, Distinct, Proportion, Section


class SpatialStudies(Section):
    variables: dict[DatasetName, Distinct[str]]
    seed: NonNegativeInt
    map_steps: PositiveInt
    plan_steps: PositiveInt
    closed_share: Proportion
    random_choices: PositiveInt
    phone_cell_metres: PositiveFloat
    phone_seeds: PositiveInt
