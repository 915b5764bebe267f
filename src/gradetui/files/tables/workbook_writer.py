"""Writing rows as an xlsx workbook."""

import re
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import xlsxwriter

from gradetui.errors import InputError
from gradetui.model.items import as_text
from gradetui.model.text import one_line

# Writing text to a cell of a workbook so that it reads back unchanged.
#
# A workbook holds `_x000D_` for a control character. XlsxWriter protects text that only looks like
# such an escape, but not where the next one starts at its last underscore: `_x0041_x0042_`.

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_OVERLAP = re.compile(rf"_x[0-9A-Fa-f]{{4}}(_x[0-9A-Fa-f]{{4}}_|{_CONTROL.pattern})")
_INSIDE_ESCAPE = re.compile(r"(?<=_)(?=x[0-9A-Fa-f]{4})")


def can_write(text: str) -> bool:
    """XlsxWriter garbles a control character in the runs that overlapping escapes need."""
    return not (_OVERLAP.search(text) and _CONTROL.search(text))


def write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> int:
    """Returns XlsxWriter's error code. No escape spans two runs of text, so runs break them up."""
    if not _OVERLAP.search(text):
        return int(sheet.write_string(row, column, text, style))
    runs = [part for run in _INSIDE_ESCAPE.split(text) for part in (style, run)]
    return int(sheet.write_rich_string(row, column, *runs, style))


_MAX_CELL_CHARS = 32_767
_MAX_ROWS = 2**20 - 1
_MAX_COLUMNS = 2**14
_EXACT_DIGITS = 15  # a spreadsheet rounds longer numbers
_TOO_LONG = f"is over the {_MAX_CELL_CHARS:,} characters that a cell holds"
_UNWRITABLE = "has text like _x0041_ and a control character, which a cell would garble"
_REMEDY = "Export to .csv or .jsonl, which have no such limit."


def write_workbook(
    stream: IO[bytes], header: list[str], rows: Iterable[dict[str, Any]], path: Path
) -> int:
    """Write one sheet and count its rows. Text is never cut, and never becomes a formula."""
    if len(header) > _MAX_COLUMNS:
        raise InputError(f"a sheet holds at most {_MAX_COLUMNS:,} columns.", _REMEDY, file=path)
    count = 0
    with (
        TemporaryDirectory() as scratch,
        xlsxwriter.Workbook(
            stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        ) as book,
    ):
        sheet, bold = book.add_worksheet("gradetui"), book.add_format({"bold": True})
        plain = book.add_format()
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(header):
            write_text(sheet, 0, column, name, bold)
        for count, row in enumerate(rows, start=1):
            if count > _MAX_ROWS:
                raise InputError(f"a sheet holds at most {_MAX_ROWS:,} rows.", _REMEDY, file=path)
            for column, value in enumerate(map(row.get, header)):
                if type(value) in (int, float) and len(repr(value)) <= _EXACT_DIGITS:
                    sheet.write_number(count, column, value)
                elif value is not None:
                    text = as_text(value)
                    if not can_write(text):
                        raise _unfit(header[column], row["id"], _UNWRITABLE, path)
                    if write_text(sheet, count, column, text, plain):
                        raise _unfit(header[column], row["id"], _TOO_LONG, path)
    return count


def _unfit(column: str, id: str, fault: str, path: Path) -> InputError:
    return InputError(f"the {one_line(column)} of '{one_line(id)}' {fault}.", _REMEDY, file=path)
