"""Writing rows as JSON Lines, CSV, TSV or xlsx."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import msgspec

from gradetui.atomic import atomic_path
from gradetui.errors import InputError
from gradetui.formats.tables.delimited import guard_formula
from gradetui.items import as_text
from gradetui.text import one_line

Rows = Callable[[], Iterable[dict[str, Any]]]  # a sheet needs its columns first, so reads twice
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
_MAX_CELL_CHARS = 32_767
_MAX_SHEET_ROWS = 2**20 - 1
# What XML cannot hold or would change, and text that looks like the escape for it.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=[xX][0-9A-Fa-f]{4}_)")
# JSON leaves these as they are, and a terminal would obey them.
_ACTS_ON_TERMINAL = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def write_json_lines(rows: Iterable[dict[str, Any]], stream: IO[bytes]) -> int:
    count = 0
    for row in rows:
        line = _ACTS_ON_TERMINAL.sub(lambda match: f"\\u{ord(match[0]):04x}", as_text(row))
        stream.write(f"{line}\n".encode())
        count += 1
    return count


def write_table(path: Path, columns: Sequence[str], rows: Rows) -> int:
    """Write by the path's extension, and count the rows. A sheet has at least `columns`."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES:
        remedy = "End its name with .csv, .tsv, .xlsx, .json or .jsonl."
        raise InputError("its name does not say which format to write.", remedy, file=path)
    with atomic_path(path) as draft, ExitStack() as stack:
        stream: Any = stack.enter_context(draft.open("wb"))
        if name.endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        if suffix in (".jsonl", ".ndjson"):
            return write_json_lines(rows(), stream)
        if suffix == ".json":
            stream.write(msgspec.json.format(msgspec.json.encode(every := list(rows()))) + b"\n")
            return len(every)
        header, count, is_ascii = _survey(columns, rows())
        cells = ([row.get(name) for name in header] for row in rows())
        if suffix == ".xlsx":
            _check_fits_workbook(rows(), count, path)
            _write_workbook(stream, header, cells)
        else:
            _write_delimited(stream, header, cells, "\t" if suffix == ".tsv" else ",", is_ascii)
        return count


def _survey(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> tuple[list[str], int, bool]:
    header, count, is_ascii = dict.fromkeys(columns), 0, True
    for row in rows:
        header |= dict.fromkeys(row)
        is_ascii = is_ascii and as_text(row).isascii()
        count += 1
    return list(header), count, is_ascii


def _write_delimited(
    stream: IO[bytes], header: list[str], rows: Iterable[list[Any]], separator: str, is_ascii: bool
) -> None:
    # Excel reads UTF-8 only after a byte-order mark, which plain ASCII can do without.
    text = io.TextIOWrapper(stream, "ascii" if is_ascii else "utf-8-sig", newline="")
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(map(guard_formula, header))
    writer.writerows(
        [guard_formula(value) if isinstance(value, str) else as_text(value) for value in row]
        for row in rows
    )
    text.detach()


def _escaped(value: Any) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", as_text(value))


def _check_fits_workbook(rows: Iterable[dict[str, Any]], count: int, path: Path) -> None:
    remedy = "Export to .csv or .jsonl, which have no such limit."
    if count > _MAX_SHEET_ROWS:
        raise InputError(f"a sheet holds at most {_MAX_SHEET_ROWS:,} rows.", remedy, file=path)
    for row in rows:
        for name, value in row.items():
            if len(_escaped(value)) > _MAX_CELL_CHARS:
                cause = (
                    f"the {one_line(name)} of '{one_line(row['id'])}' is over the "
                    f"{_MAX_CELL_CHARS:,} characters that a cell holds."
                )
                raise InputError(cause, remedy, file=path)


def _write_workbook(stream: IO[bytes], header: list[str], rows: Iterable[list[Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font

    book = Workbook(write_only=True)
    sheet = book.create_sheet("gradetui")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if value is None or (type(value) in (int, float) and len(repr(value)) < 16):
            return value
        made = WriteOnlyCell(sheet, _escaped(value))
        made.data_type = "s"  # never a formula, whatever it starts with
        return made

    names = [*map(cell, header)]
    for name in names:
        name.font = Font(bold=True)
    sheet.append(names)
    for row in rows:
        sheet.append([*map(cell, row)])
    book.save(stream)
