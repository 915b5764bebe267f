"""Writing the workbook. Text is only ever written as a string, so none of it is a formula."""

import io
from collections.abc import Sequence
from typing import Any, get_args

from msgspec import Struct
from xlsxwriter import Workbook

from gradetui.formats.grading_workbook.layout import (
    ANSWER,
    CONTINUES,
    NOTE,
    NUMBER,
    TEXT_WIDTH,
    SheetColumn,
    TextGrid,
    count_lines,
    guidance,
    lay_out,
    split_to_fit,
)
from gradetui.labels import Label
from gradetui.rubric import Rubric

_NUMBER_WIDTH, _ANSWER_WIDTH, _NOTE_WIDTH = 6, 12, 24
_LINE_POINTS = 15
_MOST_FROZEN_POINTS = 170  # more would leave little of a laptop's screen for the items
_LINE = "#B8C2CC"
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


class GradingSheet(Struct):
    code: str
    rubric: Rubric
    grid: TextGrid


def workbook_bytes(reviewer: str, sheets: Sequence[GradingSheet]) -> bytes:
    """A sheet for each rubric, followed by one for its examples if it has any."""
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        for number, sheet in enumerate(sheets, start=1):
            suffix = f" {number}" if len(sheets) > 1 else ""
            _SheetWriter(book, f"Grade{suffix}").write_items(sheet, reviewer)
            if sheet.rubric.examples:
                _SheetWriter(book, f"Examples{suffix}").write_examples(sheet.rubric)
    return content.getvalue()


class _SheetWriter:
    def __init__(self, book: Workbook, name: str) -> None:
        self._book, self._sheet = book, book.add_worksheet(name)
        self._styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        self._last_row_styles = {
            name: book.add_format(style | {"bottom": 1, "bottom_color": _LINE})
            for name, style in _STYLES.items()
        }
        self._row = self._row_points = 0
        self._sheet.hide_gridlines(2)
        self._sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)

    def write_items(self, sheet: GradingSheet, reviewer: str) -> None:
        examples = " Graded examples are on the next sheet." if sheet.rubric.examples else ""
        how = (
            f"For {reviewer}. Choose pass, fail or unsure for each item, and add a note if you "
            f"like. You may sort or stop early, but leave the text as it is.{examples} "
            f"Send it back as .xlsx. Pack code {sheet.code}"
        )
        self._write_top(sheet.grid, [*guidance(sheet.rubric), how], NOTE)
        first, answers = self._row, len(sheet.grid.columns) + 1
        for number, rows in enumerate(sheet.grid.items, start=1):
            for at, cells in enumerate(rows):
                place = number + at / 1_000_000  # sorting by it puts an item's rows back in order
                if at < len(rows) - 1:
                    self._write_row(place, cells, (CONTINUES, ""), "continues", is_last=False)
                else:
                    self._write_row(place, cells, ("", ""), "entry", is_last=True)
        self._sheet.autofilter(first - 1, 0, self._row - 1, answers + 1)
        self._offer_answers((first, answers, self._row - 1, answers))
        self._sheet.set_selection(first, answers, first, answers)

    def write_examples(self, rubric: Rubric) -> None:
        grid = lay_out([example.shown(rubric.show) for example in rubric.examples])
        self._write_top(grid, [*guidance(rubric), "These are graded already, to show how."], "Why")
        for number, (example, rows) in enumerate(zip(rubric.examples, grid.items, strict=True), 1):
            reasons = split_to_fit(example.why.strip(), _NOTE_WIDTH, grid.lines)
            count = max(len(rows), len(reasons))
            for at in range(count):
                cells = rows[at] if at < len(rows) else [""] * len(grid.columns)
                answer = ("" if at else example.label, reasons[at] if at < len(reasons) else "")
                self._write_row(number, cells, answer, "text", is_last=at == count - 1)

    def _write_top(self, grid: TextGrid, texts: list[str], note_title: str) -> None:
        columns = [
            SheetColumn(NUMBER, _NUMBER_WIDTH),
            *grid.columns,
            SheetColumn(ANSWER, _ANSWER_WIDTH),
            SheetColumn(note_title, _NOTE_WIDTH),
        ]
        points = 0.0
        for row, text in enumerate(texts):
            name = "question" if row == 0 else "help" if row == len(texts) - 1 else "guidance"
            scale = 1.4 if name == "question" else 1
            lines = count_lines(text, int((TEXT_WIDTH + _NOTE_WIDTH) / scale))
            points += (height := lines * _LINE_POINTS * scale + 4)
            self._sheet.set_row(row, height)
            self._sheet.merge_range(row, 0, row, len(columns) - 1, "", self._styles[name])
            self._sheet.write_string(row, 0, text, self._styles[name])
        for at, column in enumerate(columns):
            self._sheet.set_column(at, at, column.width)
            self._sheet.write_string(len(texts), at, column.title, self._styles["title"])
        self._row = len(texts) + 1
        self._row_points = (grid.lines + 1) * _LINE_POINTS  # one spare, as fonts differ
        self._sheet.freeze_panes(self._row if points <= _MOST_FROZEN_POINTS else 1, 0)

    def _write_row(
        self, number: float, cells: list[str], answer: tuple[str, str], style: str, *, is_last: bool
    ) -> None:
        self._sheet.set_row(self._row, self._row_points)  # LibreOffice would not fit it
        styles = self._last_row_styles if is_last else self._styles
        self._sheet.write_number(self._row, 0, number, styles["number"])
        names = [*["text"] * (len(cells) - 1), "output", style, style]
        for at, (text, name) in enumerate(zip([*cells, *answer], names, strict=True), start=1):
            if text:
                self._sheet.write_string(self._row, at, text, styles[name])
            else:
                self._sheet.write_blank(self._row, at, None, styles[name])
        self._row += 1

    def _offer_answers(self, cells: tuple[int, int, int, int]) -> None:
        choices = {"validate": "list", "source": list(get_args(Label))}
        self._sheet.data_validation(*cells, choices | {"error_message": "Choose from the list."})
        for label, colour in _ANSWER_COLOURS.items():
            style = self._book.add_format({"bg_color": colour})
            rule = {"type": "cell", "criteria": "==", "value": f'"{label}"', "format": style}
            self._sheet.conditional_format(*cells, rule)
