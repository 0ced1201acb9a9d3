"""Model of `config/hybrid.yaml`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from sparsesense.section import (
    Distinct,
    FractionBelowOne,
    ImputerName,
    ImputerSettings,
    Proportion,
    Section,
    build_choice_validator,
    validate_unique,
)

type Sweep[T] = Annotated[list[T], Field(min_length=2), AfterValidator(validate_unique)]
Probability = Annotated[float, Field(ge=0, le=1)]


class SuccessParameters(Section):
    accept_query: Probability
    have_sensor: Probability
    participatory_match: Probability
    user_adapt: Probability
    opportunistic_match: Probability


class Plateau(Section):
    level: Probability
    tolerance: Probability
    phones: PositiveInt


class Success(Section):
    parameters: SuccessParameters
    most_phones: PositiveInt
    opportunistic_matches: Distinct[Probability]
    plateau: Plateau
    ceiling: Probability


class Episodes(Section):
    history_steps: PositiveInt
    rounds: Annotated[int, Field(ge=2)]


class Intel(Section):
    variables: Distinct[Literal["temperature", "humidity", "light"]]
    imputers: Distinct[ImputerName]
    imputer_settings: ImputerSettings
    imputer_seed: NonNegativeInt
    rivals: Distinct[ImputerName]
    episodes: Episodes
    missing_rates: Distinct[Proportion]
    mask_seeds: Distinct[NonNegativeInt]
    block_episodes: PositiveInt


class Phenomenon(Section):
    level: PositiveFloat
    variation: NonNegativeFloat
    length_metres: PositiveFloat
    hot_spots: NonNegativeInt
    hot_spot_height: NonNegativeFloat
    hot_spot_metres: PositiveFloat
    drift_metres_per_minute: NonNegativeFloat


class Scenario(Section):
    field_size: PositiveFloat
    phones: PositiveInt
    participatory_share: FractionBelowOne
    interval_minutes: PositiveFloat
    alpha: Probability
    missing_rate: Proportion
    rounds: Annotated[int, Field(ge=2)]
    missing_areas: PositiveInt
    neighbours: PositiveInt
    pairs: PositiveInt
    sensor_error: NonNegativeFloat
    exposure_error: NonNegativeFloat
    wander_metres: NonNegativeFloat
    wander_minutes: PositiveFloat
    phenomenon: Phenomenon

    @property
    def participatory_count(self) -> int:
        return round(self.participatory_share * self.phones)

    @property
    def missing_count(self) -> int:
        """The number of phones without a reading in each round."""
        return round(self.missing_rate * self.phones)

    def with_overrides(self, **overrides: float) -> Scenario:
        """Return a validated copy with the given fields replaced."""
        return Scenario.model_validate(self.model_dump() | overrides)

    @model_validator(mode="after")
    def _validate_missing_count(self) -> Self:
        opportunistic_count = self.phones - self.participatory_count
        if not 0 < self.missing_count <= opportunistic_count:
            raise ValueError(
                f"missing_rate {self.missing_rate} gives {self.missing_count} phones without a "
                f"reading; that count must be between 1 and {opportunistic_count}, the number of "
                "opportunistic phones"
            )
        return self


class Study(NamedTuple):
    """A set of simulation runs, used by a figure or by an interpretation of a claim."""

    varied_parameter: str  # a field of `Scenario`, or "round"
    # Whether the missing rate is a fraction of the opportunistic phones rather than of all phones.
    # The missing area is then the same for every participatory share.
    by_area: bool = False
    has_exposure_error: bool = True

    @property
    def x_column(self) -> str:
        """The name of the varied parameter's column in the results."""
        if self.by_area and self.varied_parameter == "missing_rate":
            return "missing_area"
        return self.varied_parameter

    def build_scenario(
        self, base: Scenario, participatory_share: float, overrides: Mapping[str, float]
    ) -> Scenario:
        """Apply `participatory_share`, `overrides` and this study's options to `base`."""
        fields = {**overrides, "participatory_share": participatory_share}
        if self.by_area:
            missing_area = overrides.get("missing_rate", base.missing_rate)
            fields["missing_rate"] = missing_area * (1 - participatory_share)
        if not self.has_exposure_error:
            fields["exposure_error"] = 0
        return base.with_overrides(**fields)


STUDIES = {
    "round": Study("round"),
    "round_by_area": Study("round", by_area=True),
    "round_unexposed": Study("round", has_exposure_error=False),
    "missing_rate": Study("missing_rate"),
    "missing_area": Study("missing_rate", by_area=True),
    "phones": Study("phones"),
    "phones_unexposed": Study("phones", has_exposure_error=False),
    "alpha": Study("alpha"),
    "exposure_error": Study("exposure_error"),
}


class Sweeps(Section):
    missing_rate: Sweep[Proportion]
    phones: Sweep[PositiveInt]
    alpha: Sweep[Probability]
    exposure_error: Sweep[NonNegativeFloat]


class Phones(Section):
    seeds: Annotated[int, Field(ge=2)]
    seed_multiples: dict[Annotated[str, build_choice_validator(STUDIES)], PositiveInt]
    participatory_shares: Distinct[Proportion]
    scenario: Scenario
    sweeps: Sweeps

    @property
    def simulated_shares(self) -> list[float]:
        """All simulated participatory shares, including 0 for the opportunistic approach."""
        return sorted({0.0, self.scenario.participatory_share, *self.participatory_shares})

    def get_batch_parameters(
        self, study: str, batch: Literal["drawn", "first", "fresh"]
    ) -> dict[str, Any]:
        """Return the `participatory_shares` and `seeds` arguments of `simulate_study`.

        The batch `drawn` is for figures, `first` is for verdicts, and `fresh` repeats `first` with
        seeds that no study has used.
        """
        if batch == "drawn":
            return {"participatory_shares": self.simulated_shares, "seeds": range(self.seeds)}
        max_seed_count = self.seeds * max(self.seed_multiples.values(), default=1)
        first_seed = max_seed_count if batch == "fresh" else 0
        seed_count = self.seeds * self.seed_multiples.get(study, 1)
        return {
            "participatory_shares": (
                self.simulated_shares
                if STUDIES[study].varied_parameter == "round"
                else [0.0, self.scenario.participatory_share]
            ),
            "seeds": range(first_seed, first_seed + seed_count),
        }

    @model_validator(mode="after")
    def _validate_sweeps(self) -> Self:
        if not self.scenario.participatory_count:
            raise ValueError(
                f"scenario.participatory_share {self.scenario.participatory_share} gives no "
                f"participatory phone among {self.scenario.phones} phones; at least 1 is required"
            )
        # The largest participatory share leaves the fewest phones that can be missing.
        scenario = self.scenario.with_overrides(participatory_share=self.simulated_shares[-1])
        for name, values in self.sweeps:
            for value in values:
                scenario.with_overrides(**{name: value})
        return self


class Hybrid(Section):
    success: Success
    intel: Intel
    phones: Phones
