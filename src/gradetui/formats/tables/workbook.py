"""Reading an xlsx workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

from openpyxl import load_workbook

from gradetui.errors import InputError, suggest
from gradetui.formats.limits import MB
from gradetui.formats.tables.archive import ZipFile, unzipping
from gradetui.formats.tables.grid import (
    Cells,
    empty_file,
    find_header,
    grid_table,
    header_fit,
    top_rows,
)
from gradetui.formats.tables.source import InputFile, damaged
from gradetui.formats.tables.table import Table, Wanted

_MAX_ROWS = 2**20  # Excel's own limit
_ESCAPE = re.compile(r"_x((?!D[89A-F])[0-9A-F]{4})_", re.IGNORECASE)
# A formula with no stored result. One whose result is empty text has the type `str`.
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


@contextmanager
def _reading(file: str) -> Iterator[None]:
    """openpyxl has no error of its own for a damaged part, and warns of styles that it drops."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        raise damaged(file) from error


def read_workbook(source: InputFile, archive: ZipFile, wanted: Wanted) -> Table:
    file = source.name
    with _reading(file):
        book = load_workbook(source.content, read_only=True, data_only=True, keep_links=False)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted.sheet is None:
        sheets = {name: sheet for name, sheet in sheets.items() if sheet.sheet_state == "visible"}
    else:
        named = [name for name in sheets if name.casefold() == wanted.sheet.casefold()]
        if not named:
            remedy = suggest(wanted.sheet, sheets)
            raise InputError(f"it has no sheet '{wanted.sheet}'.", remedy, file=file)
        sheets = {named[0]: sheets[named[0]]}
    grids = {name: _cells(sheet, file) for name, sheet in sheets.items()}
    tops = {name: top for name, grid in grids.items() if (top := top_rows(grid))}
    name = _choose_sheet(tops, wanted, file)
    _refuse_uncalculated(archive, sheets[name], file)
    return grid_table(file, "xlsx", chain(tops[name], grids[name]), wanted)


def _choose_sheet(tops: dict[str, list[Cells]], wanted: Wanted, file: str) -> str:
    if not tops:
        raise empty_file(file)
    fits = {
        name: header_fit(top[find_header(top, wanted)][1], wanted) for name, top in tops.items()
    }
    fitting = [name for name, (has_required, *_) in fits.items() if has_required]
    if len(fitting) > 1:
        remedy = f"Add --sheet with one of: {', '.join(fitting)}."
        raise InputError(f"{len(fitting)} of its sheets could be the one.", remedy, file=file)
    return max(fits, key=lambda name: fits[name])


def _refuse_uncalculated(archive: ZipFile, sheet: Any, file: str) -> None:
    """Such a cell would otherwise be read as empty."""
    with unzipping(file), archive.open(sheet._worksheet_path) as part:
        overlap = b""
        while block := part.read(MB):
            if b"</f>" in overlap + block and (found := _UNCALCULATED.search(overlap + block)):
                raise InputError(
                    "this cell is a formula that has never been calculated.",
                    "Open and save the workbook in a spreadsheet, or store the cell as text.",
                    file=file,
                    place=f"cell {found[1].decode()}",
                )
            overlap = block[-(2**14) :]


def _cells(sheet: Any, file: str) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs declare a wrong size
    rows = enumerate(islice(sheet.iter_rows(), _MAX_ROWS), start=1)
    while True:
        with _reading(file):
            page = [(f"row {at}", [*map(_text, row)]) for at, row in islice(rows, 200)]
        if not page:
            return
        yield from page


def _text(cell: Any) -> str:
    """A cell as its owner sees it, without rounding."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        padded = re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return str(value)
