"""Which text goes in which cell, and how a returned cell is recognised."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from msgspec import Struct
from rich.cells import cell_len

from gradetui.chat import plain_text
from gradetui.hashing import short_digest
from gradetui.items import SHOWN_FIELDS, Shown
from gradetui.rubric import Rubric
from gradetui.text import visible

NUMBER, ANSWER, NOTE = "No.", "Answer", "Note"
CONTINUES = "more below"  # in the answer cell of each row of an item but its last
CODE = re.compile(r"Pack code ([0-9A-F]{4}(?:-[0-9A-F]{4}){2})")
TEXT_WIDTH = 130  # characters, shared among the text columns
# A row grows to 409 points, or 27 lines, and hides the rest. This leaves room for wide letters.
_LINES_IN_A_ROW = 18
_NARROWEST = 18
# Some programs turn text that looks like one of the format's escapes into that character.
_ESCAPE = re.compile(r"_x((?!D[89A-F])[0-9A-F]{4})_", re.IGNORECASE)


class Column(Struct):
    title: str
    width: int  # in characters


class TextGrid(Struct):
    """Items laid out in columns. A long item takes several rows."""

    columns: list[Column]
    items: list[list[list[str]]]  # by item, then row, then column


def lay_out(items: Sequence[Shown]) -> TextGrid:
    texts = [_texts(shown) for shown in items]
    names = [name for name in SHOWN_FIELDS if any(name in item for item in texts)]
    # Widths follow the square root of the text, so that a long field does not crush the others.
    weights = [sum(len(item.get(name, "")) for item in texts) ** 0.5 for name in names]
    spare = TEXT_WIDTH - _NARROWEST * len(names)
    widths = [_NARROWEST + int(spare * weight / sum(weights)) for weight in weights]
    grid = TextGrid([*map(Column, map(str.capitalize, names), widths)], [])
    for item in texts:
        cells = map(split_to_fit, [item.get(name, "") for name in names], widths)
        grid.items.append([list(row) for row in zip_longest(*cells, fillvalue="")])
    return grid


def _texts(shown: Shown) -> dict[str, str]:
    texts = {
        name: plain_text(value, passages=name == "context") for name, value in shown.sections()
    }
    return {name: text if text.strip() else "(empty)" for name, text in texts.items()}


def guidance(rubric: Rubric) -> list[str]:
    """The question and guidance, as the cells that stand above the table."""
    titled = {"": rubric.question, "Pass: ": rubric.pass_when, "Fail: ": rubric.fail_when}
    texts = [title + text.strip() for title, text in titled.items() if text.strip()]
    return [cell for text in texts for cell in split_to_fit(text, TEXT_WIDTH)]


def split_to_fit(text: str, width: int) -> list[str]:
    """All of the text, with unseen characters shown, in pieces that each fit one row's height."""
    cells: list[list[str]] = [[]]
    for line in wrapped_lines(_seen(text), width):
        if len(cells[-1]) == _LINES_IN_A_ROW:
            cells.append([])
        cells[-1].append(line)
    return ["".join(lines).removesuffix("\n") for lines in cells]


def _seen(text: str) -> str:
    """A cell draws no tab, and XML cannot hold the last two code points."""
    shown = visible(text.replace("\r\n", "\n").expandtabs(4))
    return shown.replace("\ufffe", "<U+FFFE>").replace("\uffff", "<U+FFFF>")


def wrapped_lines(text: str, width: int) -> Iterator[str]:
    """About where a spreadsheet will wrap the text. Joined, the lines are the text again."""
    for paragraph in text.splitlines(keepends=True):
        # Chinese and emoji take two columns a character.
        fit = min(width, width * len(paragraph) // max(1, cell_len(paragraph)))
        yield from re.findall(rf"(?s).{{1,{fit}}}(?:\s|\Z)|.{{1,{fit}}}", paragraph)


def text_hash(cells: Iterable[str]) -> str:
    """The same after a spreadsheet has saved the cells, which may change their white space."""
    plain = (_ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell) for cell in cells)
    return short_digest(*("".join(unicodedata.normalize("NFC", cell).split()) for cell in plain))
