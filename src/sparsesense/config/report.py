"""Model of the `report` section of `config/config.yaml`."""

from pydantic import NonNegativeFloat

from sparsesense.section import DatasetName, Section


class Tolerance(Section):
    relative: NonNegativeFloat
    absolute: NonNegativeFloat
    loose_methods: list[str]
    loose_standard_errors: NonNegativeFloat
    loose_relative: NonNegativeFloat


class Report(Section):
    study_datasets: dict[str, DatasetName]
    note: str | None
    tolerance: Tolerance
