"""A pack as a workbook: which text goes in which cell, and writing it."""

import base64
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest
from math import ceil
from pathlib import Path
from typing import Any, get_args

import msgspec
import xlsxwriter
from msgspec import Struct
from rich.cells import cell_len

from gradetui.errors import InputError
from gradetui.labelling.packs.model import Manifest, Pack
from gradetui.labelling.queue import grouped
from gradetui.model.chat.plain import field_text
from gradetui.model.hashing import short_digest
from gradetui.model.items import SHOWN_FIELDS, Shown
from gradetui.model.labels import Label
from gradetui.model.rubric import Rubric
from gradetui.model.text import visible
from gradetui.ui.reading.wording import answer_names

NUMBER, ANSWER, NOTE = "No.", "Answer", "Note"
CONTINUES = "more below"  # in the answer cell of each row of an item but its last
KEY_SHEET = "gradetui"
MOST_ROWS = 100_000
_KEY_CELL_LENGTH = 30_000  # Excel allows 32,767 characters
TEXT_WIDTH = 145  # characters, shared among the text columns
_FEWEST_LINES, _MOST_LINES = 3, 18  # in a row. Excel's limit is 27, and a laptop shows about 25
_SHORT_LINES = 6  # rows grow to this before any text is split
_NARROWEST, _NARROWEST_OUTPUT = 20, 34
# Some programs turn text that looks like one of the format's escapes into that character.
_ESCAPE = re.compile(r"_x((?!D[89A-F])[0-9A-F]{4})_", re.IGNORECASE)
# XlsxWriter and LibreOffice garble two that share an underscore. A word joiner parts them unseen.
_BETWEEN_ESCAPES = re.compile(r"(?<=_x[0-9A-F]{4}_)(?=x[0-9A-F]{4}_)", re.IGNORECASE)


class TextGrid(Struct):
    """Items laid out in columns. A long item takes several rows.

    All rows have one height, because sorting moves their text and leaves their heights behind.
    """

    widths: dict[str, int]  # in characters, by the column's title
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
    usual, short = heights[len(heights) * 9 // 10], min(heights[-1], _SHORT_LINES)
    lines = min(max(usual, short, _FEWEST_LINES), _MOST_LINES)
    grid = TextGrid(dict(zip(map(str.capitalize, names), widths, strict=True)), lines, [])
    for row in fields:
        cells = [split_to_fit(text, width, lines) for text, width in zip(row, widths, strict=True)]
        # The output is the last column, and ends in the last row, beside the answer.
        cells[-1][:0] = [""] * (max(map(len, cells)) - len(cells[-1]))
        grid.items.append([list(row) for row in zip_longest(*cells, fillvalue="")])
    return grid


def _texts(shown: Shown) -> dict[str, str]:
    texts = {name: field_text(name, value) for name, value in shown.sections()}
    return {name: text if text.strip() else "(empty)" for name, text in texts.items()}


def guidance(rubric: Rubric) -> list[str]:
    """The question and guidance, as the cells that stand above the table."""
    titled = {"": rubric.question, "Pass: ": rubric.pass_when, "Fail: ": rubric.fail_when}
    texts = [title + text.strip() for title, text in titled.items() if text.strip()]
    return [cell for text in texts for cell in split_to_fit(text, TEXT_WIDTH)]


def answer_words(rubric: Rubric) -> dict[str, Label]:
    """What an answer's cell may hold. Yes and No count where the screens offer them too."""
    words: dict[str, Label] = {label: label for label in get_args(Label)}
    if answer_names(rubric)["pass"].startswith("Yes"):
        words |= {"Yes": "pass", "No": "fail"}
    return words


def split_to_fit(text: str, width: int, lines: int = _MOST_LINES) -> list[str]:
    """All of the text, with unseen characters shown, in pieces that each fit one row's height."""
    wrapped = [*_wrapped_lines(_seen(text), width)] or [""]
    pieces = ceil(len(wrapped) / lines)  # of about one size, so that no word is left alone
    cuts = [len(wrapped) * at // pieces for at in range(pieces + 1)]
    return ["".join(wrapped[start:end]).removesuffix("\n") for start, end in pairwise(cuts)]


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
    plain = (_ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell) for cell in cells)
    return short_digest(*("".join(unicodedata.normalize("NFC", cell).split()) for cell in plain))


_NUMBER_WIDTH, _ANSWER_WIDTH, _NOTE_WIDTH = 6, 12, 24
_LINE_POINTS = 15
_ROW_STEP = 1e-6  # added to an item's number, so that sorting by it puts its rows back in order
_MOST_FROZEN_POINTS = 170  # more would leave little of a laptop's screen for the items
_LINE = "#B8C2CC"
_RULE = {"bottom": 1, "bottom_color": _LINE}  # under an item's last row
_CELL = {"text_wrap": True, "valign": "top", "quote_prefix": True}
_STYLES: dict[str, dict[str, Any]] = {
    "question": _CELL | {"bold": True, "font_size": 14, "valign": "vcenter"},
    "guidance": _CELL,
    "help": _CELL | {"font_color": "#5F6B76", "italic": True},
    "title": {"bold": True, "font_color": "#FFFFFF", "bg_color": "#2F4A63"},
    "number": {"valign": "top", "align": "left", "num_format": "0", "font_color": "#5F6B76"},
    "text": _CELL | {"left": 1, "left_color": _LINE},
    "output": _CELL | {"left": 1, "left_color": _LINE, "bg_color": "#F1F6FB"},
    "continues": _CELL | {"font_color": "#8A949E", "italic": True, "valign": "top"},
    # The text format keeps a note such as "-5% is wrong" from being taken for a formula.
    "entry": _CELL | {"border": 1, "border_color": _LINE, "bg_color": "#FFFBE6", "num_format": "@"},
}
_ANSWER_COLOURS = {"pass": "#D5F0D9", "fail": "#F9D7D5", "unsure": "#FCE8B2"}


class SheetKey(Struct):
    """How to recognise one grading sheet when it comes back."""

    titles: list[str]  # of its text columns
    guidance_hashes: list[str]
    questions: list[int]  # each item's place among the manifest's questions
    row_hashes: list[list[str]]  # for each item


class WorkbookKey(Struct):
    """What `merge` needs, which travels in a hidden sheet."""

    manifest: Manifest
    sheets: dict[str, SheetKey]  # by the pack code above the items

    def __post_init__(self) -> None:
        known = range(len(self.manifest.questions))
        asked = [sheet.questions for sheet in self.sheets.values()]
        if not all(asked) or any(at not in known for places in asked for at in places):
            raise ValueError("a sheet has no question, or one that the pack lacks")


def write_workbook(pack: Pack, path: Path) -> int:
    """A sheet for each rubric, and one for its examples. Returns how many items take several rows.

    Text is only ever written as a string, so none of it is a formula.
    """
    questions, key, content = pack.manifest.questions, WorkbookKey(pack.manifest, {}), io.BytesIO()
    by_rubric = grouped(range(len(questions)), lambda at: questions[at].rubric)
    grids = {
        index: lay_out([pack.shown[questions[at].content_hash] for at in places])
        for index, places in by_rubric.items()
    }
    heights = [len(rows) for grid in grids.values() for rows in grid.items]
    if sum(heights) > MOST_ROWS:
        cause = f"these items would take {sum(heights):,} rows, and the limit is {MOST_ROWS:,}."
        raise InputError(cause, "Give a smaller --count, or pack them as a page (.html).")
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        for index, rubric in enumerate(pack.rubrics):
            grid, code = grids[index], os.urandom(6).hex("-", 2).upper()
            key.sheets[code] = SheetKey(
                titles=list(grid.widths),
                guidance_hashes=[text_hash([text]) for text in guidance(rubric)],
                questions=by_rubric[index],
                row_hashes=[[*map(text_hash, rows)] for rows in grid.items],
            )
            suffix = f" {index + 1}" if len(grids) > 1 else ""
            _SheetWriter(book, f"Grade{suffix}", grid).write_items(code, rubric, key.manifest)
            if rubric.examples:
                grid = lay_out([example.shown(rubric.show) for example in rubric.examples])
                _SheetWriter(book, f"Examples{suffix}", grid).write_examples(rubric)
        key_sheet = book.add_worksheet(KEY_SHEET)
        key_sheet.hide()
        # As base64, which no spreadsheet changes when it saves.
        text = base64.b64encode(msgspec.json.encode(key)).decode()
        for row, at in enumerate(range(0, len(text), _KEY_CELL_LENGTH)):
            key_sheet.write_string(row, 0, text[at : at + _KEY_CELL_LENGTH])
    path.write_bytes(content.getvalue())
    return sum(height > 1 for height in heights)


class _SheetWriter:
    def __init__(self, book: xlsxwriter.Workbook, name: str, grid: TextGrid) -> None:
        self._book, self._sheet, self._grid = book, book.add_worksheet(name), grid
        self._styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        self._ruled = {name: book.add_format(style | _RULE) for name, style in _STYLES.items()}
        self._row = 0
        self._sheet.hide_gridlines(2)
        self._sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)

    def write_items(self, code: str, rubric: Rubric, manifest: Manifest) -> None:
        for_whom = f"For {manifest.reviewer}. " if manifest.reviewer else ""
        examples = " Graded examples are on the next sheet." if rubric.examples else ""
        how = (
            f"{for_whom}Choose pass, fail or unsure for each item, and add a note if you "
            f"like. You may sort or stop early, but leave the text as it is.{examples} "
            f"Send it back as .xlsx. Pack code {code}"
        )
        self._write_top([*guidance(rubric), how], NOTE)
        first, answers = self._row, len(self._grid.widths) + 1
        for number, (*upper_rows, last_row) in enumerate(self._grid.items, start=1):
            for at, cells in enumerate(upper_rows):
                self._write_row(number + at * _ROW_STEP, [*cells, CONTINUES, ""], "continues")
            place = number + len(upper_rows) * _ROW_STEP
            self._write_row(place, [*last_row, "", ""], "entry", is_last=True)
        self._sheet.autofilter(first - 1, 0, self._row - 1, answers + 1)
        self._offer_answers((first, answers, self._row - 1, answers), answer_words(rubric))
        self._sheet.set_selection(first, answers, first, answers)

    def write_examples(self, rubric: Rubric) -> None:
        self._write_top([*guidance(rubric), "These are graded already, to show how."], "Why")
        for at, example in enumerate(rubric.examples):
            reasons = split_to_fit(example.why.strip(), _NOTE_WIDTH, self._grid.lines)
            above = [""] * (len(self._grid.items[at]) - 1)
            texts = zip(*self._grid.items[at], strict=True)
            columns = [*texts, [*above, example.label], above + reasons]
            rows = list(zip_longest(*columns, fillvalue=""))
            for cells in rows:
                self._write_row(at + 1, cells, "text", is_last=cells is rows[-1])

    def _write_top(self, texts: list[str], note_title: str) -> None:
        own = {ANSWER: _ANSWER_WIDTH, note_title: _NOTE_WIDTH}
        columns = {NUMBER: _NUMBER_WIDTH} | self._grid.widths | own
        points = 0.0
        for row, text in enumerate(texts):
            name = "question" if row == 0 else "help" if row == len(texts) - 1 else "guidance"
            scale = 1.4 if name == "question" else 1
            lines = count_lines(text, int((TEXT_WIDTH + _NOTE_WIDTH) / scale))
            points += (height := lines * _LINE_POINTS * scale + 4)
            self._sheet.set_row(row, height)
            self._sheet.merge_range(row, 0, row, len(columns) - 1, "", self._styles[name])
            self._sheet.write_string(row, 0, text, self._styles[name])
        for at, (title, width) in enumerate(columns.items()):
            self._sheet.set_column(at, at, width)
            self._sheet.write_string(len(texts), at, title, self._styles["title"])
        self._row = len(texts) + 1
        self._sheet.freeze_panes(self._row if points <= _MOST_FROZEN_POINTS else 1, 0)

    def _write_row(
        self, number: float, cells: Sequence[str], style: str, is_last: bool = False
    ) -> None:
        """The last two cells, the answer and the note, get this style."""
        # LibreOffice would not fit the height. One line is spare, as fonts differ.
        self._sheet.set_row(self._row, (self._grid.lines + 1) * _LINE_POINTS)
        styles = self._ruled if is_last else self._styles
        self._sheet.write_number(self._row, 0, number, styles["number"])
        names = [*["text"] * (len(cells) - 3), "output", style, style]
        for at, (text, name) in enumerate(zip(cells, names, strict=True), start=1):
            if text:
                self._sheet.write_string(self._row, at, text, styles[name])
            else:
                self._sheet.write_blank(self._row, at, None, styles[name])
        self._row += 1

    def _offer_answers(self, cells: tuple[int, int, int, int], words: dict[str, Label]) -> None:
        choices = {"validate": "list", "source": list(words)}
        self._sheet.data_validation(*cells, choices | {"error_message": "Choose from the list."})
        for word, label in words.items():
            style = self._book.add_format({"bg_color": _ANSWER_COLOURS[label]})
            rule = {"type": "cell", "criteria": "==", "value": f'"{word}"', "format": style}
            self._sheet.conditional_format(*cells, rule)
