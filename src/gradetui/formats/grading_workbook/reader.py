"""Reading a workbook that has come back, with its rows and columns in any order."""

import re
from pathlib import Path

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.formats.grading_workbook.layout import ANSWER, CONTINUES, NOTE, NUMBER
from gradetui.formats.tables.archive import open_archive
from gradetui.formats.tables.source import open_source
from gradetui.formats.tables.workbook import PACK_CODE, Workbook

_ITEM_NUMBER = re.compile(r"(\d{1,9})(?:\.\d+)?")


class ReturnedRow(Struct):
    place: int  # as the spreadsheet numbers its rows
    number: int | None  # of its item
    answer: str
    note: str
    cells: dict[str, str]  # by the column's title


class ReturnedSheet(Struct):
    name: str
    code: str
    rows: list[ReturnedRow]
    other_cells: list[str]  # of rows that are no item's, such as the question's


class ReturnedWorkbook(Struct):
    path: Path
    saved_at: float | None  # Google Sheets does not say
    sheets: list[ReturnedSheet]


def read_returned(path: Path) -> ReturnedWorkbook:
    with open_source(path) as source:
        book = Workbook(source, open_archive(source))
        sheets = [_sheet(path, name, list(book.rows(name))) for name in book.sheets]
        saved = book.saved_at
    if not any(sheets):
        raise InputError(
            "no sheet has the pack code that `gradetui pack` writes above the items.",
            "If that row was deleted, copy it back from the workbook that you sent. "
            "For labels in a sheet of your own, use `gradetui import labels`.",
            file=path,
        )
    by_code: dict[str, ReturnedSheet] = {}
    for sheet in filter(None, sheets):
        if (first := by_code.setdefault(sheet.code, sheet)) is not sheet:
            cause = f"sheets {first.name} and {sheet.name} are copies of one sheet."
            raise InputError(cause, "Delete the one that should not count.", file=path)
    saved_at = saved.timestamp() if saved else None
    return ReturnedWorkbook(path, saved_at, [*by_code.values()])


def _sheet(path: Path, name: str, grid: list[list[str]]) -> ReturnedSheet | None:
    """None for a sheet that is not for grading, such as the examples."""
    titles = next((row for row in grid if {NUMBER, ANSWER, NOTE} <= set(row)), None)
    rows = []
    others: list[str] = []
    for place, texts in enumerate(grid, start=1):
        if texts == titles:
            continue
        row = _row(place, dict(zip(titles or (), texts, strict=False)))
        if row.number is None:
            others += filter(None, texts)
        if row.number is not None or row.answer:
            rows.append(row)
    code = next((found[1] for text in others if (found := PACK_CODE.search(text))), None)
    if code is None:
        if any(row.answer for row in rows):  # its answers would be lost in silence
            cause = "it has answers, and the row with its pack code is gone."
            remedy = "Copy that row back from the workbook that you sent."
            raise InputError(cause, remedy, file=path, place=f"sheet {name}")
        return None
    if titles is None:
        cause = f"the column titles {NUMBER}, {ANSWER} and {NOTE} are not all there."
        raise InputError(cause, "Type them in again.", file=path, place=f"sheet {name}")
    return ReturnedSheet(name, code, rows, others)


def _row(place: int, cells: dict[str, str]) -> ReturnedRow:
    number, answer, note = (cells.pop(title, "").strip() for title in (NUMBER, ANSWER, NOTE))
    whole = _ITEM_NUMBER.fullmatch(number)
    answer = "" if answer == CONTINUES else answer
    return ReturnedRow(place, int(whole[1]) if whole else None, answer, note, cells)
