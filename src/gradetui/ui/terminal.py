"""Lines for a terminal, as Rich text. Users' text is made harmless here, so callers need not."""

import sys
from collections.abc import Iterable, Sequence
from textwrap import TextWrapper
from typing import Literal

from rich.text import Text
from rich.theme import Theme

from gradetui.model.text import visible

Tone = Literal["plain", "strong", "dim", "good", "bad", "unsure"]
THEME = Theme(
    {
        "plain": "none",
        "strong": "bold",
        "good": "bold green",
        "bad": "bold red",
        "unsure": "bold yellow",
    }
)

Cell = str | Text
Line = Cell | list[Cell]  # a list is printed as one line


def styled(text: str, tone: Tone = "plain") -> Text:
    """The tone is a style of THEME in a terminal, and a CSS class on a page."""
    return Text(visible(text), tone)


def as_rich(line: Line) -> Text:
    cells = line if isinstance(line, list) else [line]
    return Text.assemble(*(visible(cell) if isinstance(cell, str) else cell for cell in cells))


def paragraph(text: str, indent: str = "") -> list[Line]:
    """Wrapped to fit 80 columns. The indent may hold a title, which only the first line shows."""
    wrapper = TextWrapper(78, indent, " " * len(indent))
    wrapper.break_long_words = wrapper.break_on_hyphens = False
    return [*wrapper.wrap(text)]


def table(rows: Iterable[Sequence[Cell]], align: str = "", indent: int = 2) -> list[Line]:
    """Rows in columns, never wrapped. `align` has an `r` for each column set to the right."""
    from rich.console import Console  # with Table, a tenth of the time that `verify` takes
    from rich.table import Table

    cells = [[as_rich(cell) for cell in row] for row in rows]
    if not cells:
        return []
    grid = Table.grid(padding=(0, 2, 0, 0))
    for at in range(max(map(len, cells))):
        grid.add_column(justify="right" if align[at : at + 1] == "r" else "left", no_wrap=True)
    for row in cells:
        grid.add_row(*row)
    lines: list[Line] = []
    for segments in Console(width=sys.maxsize, theme=THEME).render_lines(grid, pad=False):
        line = Text.assemble(" " * indent, *((part.text, part.style or "") for part in segments))
        line.rstrip()
        lines.append(line)
    return lines
