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

# A workbook holds `_x000D_` for a control character. XlsxWriter protects text that only looks like
# such an escape, but not where the next one starts at its last underscore: `_x0041_x0042_`.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_OVERLAP = re.compile(rf"_x[0-9A-Fa-f]{{4}}(_x[0-9A-Fa-f]{{4}}_|{_CONTROL.pattern})")
_INSIDE_ESCAPE = re.compile(r"(?<=_)(?=x[0-9A-Fa-f]{4})")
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
    flags: dict[str, Any] = {"constant_memory": True, "use_zip64": True}
    with TemporaryDirectory() as tmp, xlsxwriter.Workbook(stream, flags | {"tmpdir": tmp}) as book:
        sheet, bold = book.add_worksheet("gradetui"), book.add_format({"bold": True})
        plain = book.add_format()
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(header):
            _write_text(sheet, 0, column, name, bold)
        for count, row in enumerate(rows, start=1):
            if count > _MAX_ROWS:
                raise InputError(f"a sheet holds at most {_MAX_ROWS:,} rows.", _REMEDY, file=path)
            for column, value in enumerate(map(row.get, header)):
                if type(value) in (int, float) and len(repr(value)) <= _EXACT_DIGITS:
                    sheet.write_number(count, column, value)
                elif value is None:
                    continue
                elif fault := _write_text(sheet, count, column, as_text(value), plain):
                    cause = f"the {one_line(header[column])} of '{one_line(row['id'])}' {fault}."
                    raise InputError(cause, _REMEDY, file=path)
    return count


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> str | None:
    """Returns why it cannot be written. No escape spans two runs of text, so runs break them up."""
    if not _OVERLAP.search(text):
        return _TOO_LONG if sheet.write_string(row, column, text, style) else None
    if _CONTROL.search(text):  # XlsxWriter garbles one in a run
        return _UNWRITABLE
    runs = [part for run in _INSIDE_ESCAPE.split(text) for part in (style, run)]
    return _TOO_LONG if sheet.write_rich_string(row, column, *runs, style) else None
