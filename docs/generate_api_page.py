"""Write `docs/api.md` from the docstrings: `./run python docs/generate_api_page.py`."""

import inspect
import re
import textwrap
from collections.abc import Callable
from pathlib import Path

import sparsesense
from sparsesense.api.functions import READINGS_DOC

INTRODUCTION = """\
# Python API

This page is generated from the docstrings by `docs/generate_api_page.py`, and
`help(sparsesense.fill)` shows the same text with the types. [own-data.md](own-data.md#python) has
an example. Every function raises `sparsesense.InputError`, a `ValueError`, for input that the
caller can correct. Warnings and progress go to the `sparsesense` logger.
"""
FUNCTION_NAMES = [name for name in sparsesense.__all__ if name.islower()]
SECTION_TITLES = {"Args": "Parameters", "Returns": "Returns", "Raises": "Raises"}


def format_docstring(docstring: str) -> str:
    """Convert a Google-style docstring to Markdown."""
    description, *sections = re.split(r"^(Args|Returns|Raises|Readings):\n", docstring, flags=re.M)
    parts = [description.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in SECTION_TITLES:
            parts.append(f"**{SECTION_TITLES[title]}**")
        # Each `name: description` entry becomes a list item.
        parts.append(re.sub(r"^([*\w]+): ", r"- `\1`: ", textwrap.dedent(body).strip(), flags=re.M))
    markdown = "\n\n".join(filter(None, parts))
    return re.sub(r'"(<\w+>|temp_\*)"', r'`"\1"`', markdown)


def format_member(name: str, member: Callable[..., object] | property) -> str:
    """Return the heading, the untyped signature and the docstring of `member`."""
    docstring = format_docstring((inspect.getdoc(member) or "").replace(READINGS_DOC.strip(), ""))
    if isinstance(member, property):
        return f"### {name}\n\n{docstring}\n"
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    signature = textwrap.fill(
        f"{name}{inspect.Signature(parameters)}", 100, subsequent_indent="    "
    )
    return f"### {name}\n\n```python\n{signature}\n```\n\n{docstring}\n"


def render_page() -> str:
    parts = [INTRODUCTION, f"## Readings and options\n\n{format_docstring(READINGS_DOC)}\n"]
    parts.append("## Functions\n")
    for name in FUNCTION_NAMES:
        parts.append(format_member(f"sparsesense.{name}", getattr(sparsesense, name)))
    parts.append(f"## Model\n\n{inspect.getdoc(sparsesense.Model)}\n")
    for name, member in vars(sparsesense.Model).items():
        if not name.startswith("_"):
            parts.append(format_member(f"Model.{name}", member))
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render_page(), "utf-8")
