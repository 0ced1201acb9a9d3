"""A result table as CSV, Markdown and LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"α": r"$\alpha$", "φ": r"$\phi$", "µ": r"$\mu$", "³": "$^3$", "±": r"$\pm$", "−": "$-$"}
    | {"×": r"$\times$", "≤": r"$\le$", "≥": r"$\ge$", "°": r"$^\circ$", "\n": " "}
)


def write_table(
    table: pd.DataFrame, paths: Sequence[str], caption: str, display: pd.DataFrame | None = None
) -> None:
    """Write `table` to the CSV path, and `display` (or `table`) to the Markdown and LaTeX paths."""
    csv_path, markdown_path, latex_path = map(Path, paths)
    table.to_csv(csv_path, index=False, float_format="%.6g")
    display = table if display is None else display
    markdown_path.write_text(to_markdown(display, caption), encoding="utf-8")
    latex_path.write_text(to_latex(display, caption), encoding="utf-8")


def read_table(path: Path) -> pd.DataFrame:
    """Read a CSV file in which only an empty cell is missing."""
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def to_markdown(table: pd.DataFrame, caption: str) -> str:
    header, *rows = ([escape_markdown(cell) for cell in row] for row in _format_rows(table))
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([escape_markdown(caption), "", *lines, ""])


def escape_markdown(text: str) -> str:
    # An underscore inside a word is not markup.
    return re.sub(r"[\\`*\[\]<>|&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def to_latex(table: pd.DataFrame, caption: str) -> str:
    header, *rows = (
        " & ".join(cell.translate(LATEX_ESCAPES) for cell in row) + r" \\"
        for row in _format_rows(table)
    )
    opening = [r"\begin{table}", rf"\caption{{{caption.translate(LATEX_ESCAPES)}}}"]
    body = [r"\hline", header, r"\hline", *rows, r"\hline"]
    tabular = [rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}", *body, r"\end{tabular}"]
    return "\n".join([*opening, *tabular, r"\end{table}", ""])


def format_intervals(
    table: pd.DataFrame, column: str, decimals: int = 2, separator: str = "–"
) -> pd.Series:
    """Format `column`, `ci_low` and `ci_high` as cells such as `19.78 (18.10–21.52)`."""
    value, low, high = (
        table[name].map(f"{{:.{decimals}f}}".format) for name in (column, "ci_low", "ci_high")
    )
    return value + " (" + low + separator + high + ")"


def pivot_cells(cells: pd.DataFrame, index: list[str], column: str) -> pd.DataFrame:
    """Pivot the column `cell`, keeping rows and columns in order of appearance."""
    wide = cells.pivot(index=index, columns=column, values="cell")
    rows = cells[index].drop_duplicates()
    return rows.join(wide[cells[column].unique()], on=index)


def _format_rows(table: pd.DataFrame) -> list[list[str]]:
    """Return the header and the rows as text."""
    return [list(map(_format_cell, row)) for row in (table.columns, *table.itertuples(index=False))]


def _format_cell(cell: object) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)
