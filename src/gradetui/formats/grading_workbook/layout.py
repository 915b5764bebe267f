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
TEXT_WIDTH = 145  # characters, shared among the text columns
_FEWEST_LINES, _MOST_LINES = 3, 18  # in a row. Excel's limit is 27, and a laptop shows about 25
_NARROWEST, _NARROWEST_OUTPUT = 20, 34
# Some programs turn text that looks like one of the format's escapes into that character.
_ESCAPE = re.compile(r"_x((?!D[89A-F])[0-9A-F]{4})_", re.IGNORECASE)
# XlsxWriter and LibreOffice garble two that share an underscore. A word joiner parts them unseen.
_BETWEEN_ESCAPES = re.compile(r"(?<=_x[0-9A-F]{4}_)(?=x[0-9A-F]{4}_)", re.IGNORECASE)


class SheetColumn(Struct):
    title: str
    width: int  # in characters


class TextGrid(Struct):
    """Items laid out in columns. A long item takes several rows.

    All rows have one height, because sorting moves their text and leaves their heights behind.
    """

    columns: list[SheetColumn]
    lines: int  # of text in a row
    items: list[list[list[str]]]  # by item, then row, then column


def lay_out(items: Sequence[Shown]) -> TextGrid:
    texts = [_texts(shown) for shown in items]
    names = [name for name in SHOWN_FIELDS if any(name in item for item in texts)]
    sizes = [sum(len(item.get(name, "")) for item in texts) for name in names]
    least = [_NARROWEST_OUTPUT if name == "output" else _NARROWEST for name in names]
    spare = TEXT_WIDTH - sum(least)
    widths = [width + spare * size // sum(sizes) for width, size in zip(least, sizes, strict=True)]
    fields = [[item.get(name, "") for name in names] for item in texts]
    heights = sorted(max(map(count_lines, row, widths)) for row in fields)
    lines = min(max(heights[len(heights) * 9 // 10], _FEWEST_LINES), _MOST_LINES)
    grid = TextGrid([*map(SheetColumn, map(str.capitalize, names), widths)], lines, [])
    for row in fields:
        cells = (split_to_fit(text, width, lines) for text, width in zip(row, widths, strict=True))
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


def split_to_fit(text: str, width: int, lines: int = _MOST_LINES) -> list[str]:
    """All of the text, with unseen characters shown, in pieces that each fit one row's height."""
    cells: list[list[str]] = [[]]
    for line in _wrapped_lines(_seen(text), width):
        if len(cells[-1]) == lines:
            cells.append([])
        cells[-1].append(line)
    return ["".join(cell).removesuffix("\n") for cell in cells]


def count_lines(text: str, width: int) -> int:
    return sum(1 for _ in _wrapped_lines(_seen(text), width))


def _seen(text: str) -> str:
    """A cell draws no tab, and XML cannot hold the last two code points."""
    shown = _BETWEEN_ESCAPES.sub("\u2060", visible(text.replace("\r\n", "\n").expandtabs(4)))
    return shown.replace("\ufffe", "<U+FFFE>").replace("\uffff", "<U+FFFF>")


def _wrapped_lines(text: str, width: int) -> Iterator[str]:
    """About where a spreadsheet will wrap the text. Joined, the lines are the text again."""
    for paragraph in text.splitlines(keepends=True):
        # Chinese and emoji take two columns a character, and capitals about one and a half.
        columns = max(cell_len(paragraph), len(paragraph)) + sum(map(str.isupper, paragraph)) // 2
        fit = max(1, width * len(paragraph) // columns)
        yield from re.findall(rf"(?s).{{1,{fit}}}(?:\s|\Z)|.{{1,{fit}}}", paragraph)


def text_hash(cells: Iterable[str]) -> str:
    """The same after a spreadsheet has saved the cells, which may change their white space."""
    plain = (_ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell) for cell in cells)
    return short_digest(*("".join(unicodedata.normalize("NFC", cell).split()) for cell in plain))
