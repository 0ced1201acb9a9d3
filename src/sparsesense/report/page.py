"""A self-contained HTML page, used by the workflow's report and by `benchmark`."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame
    caption: str = ""
    is_collapsed: bool = False  # expands on a click on the caption
    badge_column: str | None = None  # its cells are verdicts
    link_column: str | None = None  # a cell that equals an anchor links to it

    def format_header(self) -> list[tuple[str, str]]:
        """Return each column's name and CSS class."""
        return [(str(name), self._get_css_class(name, cells)) for name, cells in self.rows.items()]

    def format_body(self) -> list[list[str]]:
        return [list(map(_format_cell, row)) for row in self.rows.itertuples(index=False)]

    def _get_css_class(self, name: object, cells: pd.Series) -> str:
        if name == self.badge_column:
            return "badge"
        if name == self.link_column:
            return "link"
        if pd.api.types.is_numeric_dtype(cells):
            return "number"
        return "prose" if any(len(_format_cell(cell)) > 32 for cell in cells) else "short"


@dataclass(frozen=True)
class Picture:
    png: bytes
    alt_text: str
    caption: str = ""

    @classmethod
    def from_figure(cls, figure: Figure, alt_text: str, caption: str = "") -> Picture:
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=150)
        return cls(buffer.getvalue(), alt_text, caption)

    def to_data_url(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


@dataclass(frozen=True)
class Note:
    """A bulleted list in a box."""

    title: str
    items: Sequence[str]
    anchor: str = ""


@dataclass(frozen=True)
class Heading:
    """A heading among the blocks above the table of contents."""

    text: str


@dataclass(frozen=True)
class Command:
    """The shell command that rebuilds a page or section."""

    line: str


@dataclass(frozen=True)
class Grid:
    """Named rows of cells, each a label, the verdict that colours it, and a value."""

    caption: str
    rows: Mapping[str, Sequence[tuple[str, str, str]]]


type Block = str | Heading | Grid | Table | Picture | Note | Command  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    anchor: str = ""  # defaults to `section-N`
    chapter: str = ""  # a heading over the consecutive sections that share it


def render_page(title: str, header_blocks: Sequence[Block], sections: Sequence[Section]) -> str:
    """Return the HTML, with `header_blocks` above the table of contents. All text is escaped."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["type_name"] = lambda block: type(block).__name__
    template = files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    anchors = [section.anchor or f"section-{n}" for n, section in enumerate(sections, 1)]
    blocks = (block for section in sections for block in section.blocks)
    note_anchors = [block.anchor for block in blocks if isinstance(block, Note) and block.anchor]
    return environment.from_string(template).render(
        title=title,
        header_blocks=header_blocks,
        sections=list(zip(anchors, sections, strict=True)),
        anchors=anchors + note_anchors,
    )


def write_page(
    path: Path, title: str, header_blocks: Sequence[Block], sections: Sequence[Section]
) -> None:
    path.write_text(render_page(title, header_blocks, sections), encoding="utf-8")


def _format_cell(cell: object) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:,.0f}" if 1e4 <= abs(cell) < 1e12 else f"{cell:.4g}"
    return str(cell)
