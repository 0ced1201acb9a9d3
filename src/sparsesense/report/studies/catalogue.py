"""Models of `config/claims_*.yaml` and `config/results_*.yaml`: the claims, and the targets."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, TypeAdapter, ValidationError, model_validator

from sparsesense.errors import InputError, format_validation_error
from sparsesense.section import Section


class ClaimInterpretation(Section):
    """One way to test a claim. The config and the results call it a `reading`."""

    label: str  # completes "the claim holds …"
    options: dict[str, Any] = Field(default={})  # keyword arguments of the claim's evaluator


class Claim(Section):
    id: str
    claim: str
    published: str
    test: str | None = None  # a description; the code is in `papers/`
    basis: Literal["formula", "real data", "our simulator"]
    study: str | None = None  # the stem of its file in results/findings/
    evidence: str
    readings: list[ClaimInterpretation] = Field(
        default=[ClaimInterpretation(label="as worded")], min_length=1
    )
    checkable: bool = True
    reason: str | None = None  # why it is not checkable

    @model_validator(mode="after")
    def _validate_test_or_reason(self) -> Self:
        if self.checkable and not (self.test and self.study):
            raise ValueError(f"{self.id} needs a test and a study")
        if not self.checkable and not self.reason:
            raise ValueError(f"{self.id} is not checkable, and needs a reason")
        return self


class Result(Section):
    target: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    title: str
    caption: str
    assumptions: list[str]
    dataset: str | None
    figure: bool
    part: str = ""  # the report's chapter; defaults to NAME in `results_NAME.yaml`


def read_claims(config_directory: Path) -> list[Claim]:
    entries = _read_entries(config_directory, "claims", TypeAdapter(list[Claim]), "id")
    return sorted((claim for _, claim in entries), key=lambda claim: claim.id[0])


def read_results(config_directory: Path) -> list[Result]:
    entries = _read_entries(config_directory, "results", TypeAdapter(list[Result]), "target")
    return [result.model_copy(update={"part": result.part or name}) for name, result in entries]


def _read_entries[Entry](
    directory: Path, prefix: str, adapter: TypeAdapter[list[Entry]], unique_field: str
) -> list[tuple[str, Entry]]:
    """Return (NAME, entry) for each entry of the files `PREFIX_NAME.yaml`."""
    entries = []
    for path in sorted(directory.glob(f"{prefix}_*.yaml")):
        try:
            file_entries = adapter.validate_python(yaml.safe_load(path.read_bytes()))
        except ValidationError as error:
            raise InputError(f"{path}: {format_validation_error(error)}") from None
        entries += [(path.stem.removeprefix(f"{prefix}_"), entry) for entry in file_entries]
    counts = Counter(getattr(entry, unique_field) for _, entry in entries)
    if duplicates := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"{directory}/{prefix}_*.yaml list {', '.join(duplicates)} more than once")
    return entries
