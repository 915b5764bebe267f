"""Lines for a terminal. Text is made harmless as it is rendered, so callers need not escape it."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from textwrap import wrap
from typing import Literal, NamedTuple

import click

from gradetui.text import visible

Tone = Literal["plain", "strong", "dim", "good", "bad", "unsure"]
_COLOURS = {"good": "green", "bad": "red", "unsure": "yellow"}


class Styled(NamedTuple):
    text: str
    tone: Tone


Cell = str | Styled
Line = Cell | list[Cell]


def spans(line: Line) -> list[Styled]:
    """The line's parts, each safe to print."""
    cells = line if isinstance(line, list) else [line]
    styled = [Styled(cell, "plain") if isinstance(cell, str) else cell for cell in cells]
    return [Styled(visible(text), tone) for text, tone in styled]


def render(line: Line) -> str:
    return "".join(_paint(*span) for span in spans(line))


def _paint(text: str, tone: Tone) -> str:
    if tone == "plain" or os.environ.get("NO_COLOR"):
        return text
    return click.style(
        text, fg=_COLOURS.get(tone), bold=tone != "dim" or None, dim=tone == "dim" or None
    )


def paragraph(text: str, indent: str = "") -> list[Line]:
    """Wrapped to fit 80 columns. The indent may hold a title, which only the first line shows."""
    hanging = " " * len(indent)
    return [
        *wrap(
            text,
            78,
            initial_indent=indent,
            subsequent_indent=hanging,
            break_long_words=False,
            break_on_hyphens=False,
        )
    ]


def _width(cell: Cell) -> int:
    text = spans(cell)[0].text
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(bool(unicodedata.combining(character)) for character in text)


def table(rows: Iterable[Sequence[Cell]], align: str = "", indent: int = 2) -> list[Line]:
    """Rows in columns. `align` has an `r` for each column that is set to the right."""
    grid = list(rows)
    columns = max(map(len, grid), default=0)
    widths = [max(_width(row[at]) for row in grid if at < len(row)) for at in range(columns)]
    lines: list[Line] = []
    for row in grid:
        line: list[Cell] = []
        gap = indent
        for at, cell in enumerate(row):
            slack = widths[at] - _width(cell)
            to_right = align[at : at + 1] == "r"
            line += [" " * (gap + slack * to_right), cell]
            gap = 2 + slack * (not to_right)
        lines.append(line)
    return lines
