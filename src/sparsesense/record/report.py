"""What the reader decided and excluded, for `inspect` and for warnings."""

from dataclasses import dataclass, field


@dataclass
class ReadReport:
    """Each stage of reading adds to this. Its text is for display, and is never parsed."""

    decisions: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)  # of every column of the input
    warnings: list[str] = field(default_factory=list)  # logged by every command
    dropped_counts: dict[str, int] = field(default_factory=dict)  # missing cells, by their text
    # The count and mean of the valid values, before any is merged or resampled.
    reading_count: int = 0
    mean: float = float("nan")
    duplicate_count: int = 0  # readings that repeat a station and time
