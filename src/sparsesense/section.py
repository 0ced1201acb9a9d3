"""The base class and field types of all config sections."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from sparsesense import registry


class Section(BaseModel):
    """Rejects unknown keys and has no defaults, so that all values are in `config/`."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def build_choice_validator(names: Mapping[str, object]) -> AfterValidator:
    """Return a validator that accepts only the keys of `names`."""

    def validate_choice(name: str) -> str:
        if name not in names:
            raise ValueError(f"choose from {', '.join(names)}")
        return name

    return AfterValidator(validate_choice)


def _build_method_validator(table: Mapping[str, str]) -> AfterValidator:
    return AfterValidator(lambda name: registry.get_import_path(table, name) and name)


def validate_unique(entries: list[Any]) -> list[Any]:
    """Reject a list in which an entry, or an entry's `name`, occurs twice."""
    names = [getattr(entry, "name", entry) for entry in entries]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name} is listed twice")
    return entries


Entry = TypeVar("Entry", bound=Hashable)
Distinct = Annotated[list[Entry], Field(min_length=1), AfterValidator(validate_unique)]
Label = Annotated[str, Field(pattern=r"^\w[\w ,.:+-]*$")]  # it becomes a file name
Proportion = Annotated[float, Field(gt=0, lt=1)]
FractionBelowOne = Annotated[float, Field(ge=0, lt=1)]
DatasetName = Annotated[str, build_choice_validator(registry.DATASETS)]
ForecasterName = Annotated[str, _build_method_validator(registry.FORECASTERS)]
ImputerName = Annotated[str, _build_method_validator(registry.IMPUTERS)]
StrategyName = Annotated[str, _build_method_validator(registry.STRATEGIES)]

# Settings by method name. They are validated against the method's dataclass fields before the
# first job starts (`pipeline/checks.py`), since that needs slow imports.
ForecasterSettings = dict[ForecasterName, dict[str, Any]]
ImputerSettings = dict[ImputerName, dict[str, Any]]
StrategySettings = dict[StrategyName, dict[str, Any]]
