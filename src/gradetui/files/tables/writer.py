"""Writing rows as JSON, JSON Lines, CSV, TSV or xlsx."""

import codecs
import gzip
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

import msgspec

from gradetui.errors import InputError
from gradetui.files.tables.delimited import guard_formula
from gradetui.files.tables.source import errors_name
from gradetui.model.files import atomic_path
from gradetui.model.items import as_text
from gradetui.model.limits import MB
from gradetui.model.text import one_line

Rows = Iterable[dict[str, Any]]
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
# JSON leaves DEL, C1 controls, line separators and bidirectional marks as they are, and a terminal
# would obey them.
_ACTS_ON_TERMINAL = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# A workbook holds `_x000D_` for a control character. XlsxWriter protects text that only looks like
# such an escape, but not where the next one starts at its last underscore: `_x0041_x0042_`.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_OVERLAP = re.compile(rf"_x[0-9A-Fa-f]{{4}}(_x[0-9A-Fa-f]{{4}}_|{_CONTROL.pattern})")
_INSIDE_ESCAPE = re.compile(r"(?<=_)(?=x[0-9A-Fa-f]{4})")
_MAX_ROWS = 2**20 - 1
_MAX_COLUMNS = 2**14
_EXACT_DIGITS = 15  # a spreadsheet rounds longer numbers
_TOO_LONG = "is over the 32,767 characters that a cell holds"
_UNWRITABLE = "has text like _x0041_ and a control character, which a cell would garble"
_REMEDY = "Export to .csv or .jsonl, which have no such limit."


def write_table(path: Path, columns: Sequence[str], rows: Rows) -> int:
    """Write by the path's extension, and count the rows. A sheet has at least `columns`."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES:
        remedy = "End its name with .csv, .tsv, .xlsx, .json or .jsonl."
        raise InputError("its name does not say which format to write.", remedy, file=path)
    with errors_name(str(path)), atomic_path(path) as draft, ExitStack() as stack:
        stream: Any = stack.enter_context(draft.open("wb", MB))
        if name.endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        if suffix in (".jsonl", ".ndjson"):
            return write_json_lines(rows, stream)
        if suffix == ".json":
            return _write_json(rows, stream)
        # The rows wait on disk, since they decide the header and the byte-order mark.
        waiting = stack.enter_context(TemporaryFile(buffering=MB))
        header, count, is_ascii = dict.fromkeys(columns), 0, True
        for row in rows:
            waiting.write(line := msgspec.json.encode(row) + b"\n")
            header |= row
            count, is_ascii = count + 1, is_ascii and line.isascii()
        waiting.seek(0)
        rows = map(msgspec.json.decode, waiting)
        if suffix == ".xlsx":
            _write_workbook(stream, list(header), rows)
        else:
            stream.write(b"" if is_ascii else codecs.BOM_UTF8)  # Excel needs it to read UTF-8
            _write_delimited(stream, list(header), rows, "\t" if suffix == ".tsv" else ",")
        return count


def write_json_lines(rows: Rows, stream: IO[bytes]) -> int:
    count = 0
    for row in rows:
        line = msgspec.json.encode(row)
        if not line.isascii() or b"\x7f" in line:
            line = _ACTS_ON_TERMINAL.sub(lambda c: f"\\u{ord(c[0]):04x}", line.decode()).encode()
        stream.write(line + b"\n")
        count += 1
    return count


def _write_json(rows: Rows, stream: IO[bytes]) -> int:
    count = 0
    for count, row in enumerate(rows, start=1):
        indented = msgspec.json.format(msgspec.json.encode([row]))
        stream.write((b"," if count > 1 else b"[") + indented[1:].removesuffix(b"\n]"))
    stream.write(b"\n]\n" if count else b"[]\n")
    return count


def _write_delimited(stream: IO[bytes], header: list[str], rows: Rows, separator: str) -> None:
    """RFC 4180. The csv module writes the same, several times slower on long text."""

    def write(values: Iterable[Any]) -> None:
        cells = ["" if value is None else _cell(value, separator) for value in values]
        stream.write((separator.join(cells) + "\r\n").encode())

    write(header)
    for row in rows:
        write(map(row.get, header))


def _cell(value: Any, separator: str) -> str:
    text = guard_formula(value) if type(value) is str else as_text(value)
    if separator in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def _write_workbook(stream: IO[bytes], header: list[str], rows: Rows) -> None:
    """Write one sheet. Text is never cut, and never becomes a formula."""
    import xlsxwriter  # slow to load

    if len(header) > _MAX_COLUMNS:
        raise InputError(f"a sheet holds at most {_MAX_COLUMNS:,} columns.", _REMEDY)
    flags: dict[str, Any] = {"constant_memory": True, "use_zip64": True}
    with TemporaryDirectory() as tmp, xlsxwriter.Workbook(stream, flags | {"tmpdir": tmp}) as book:
        sheet, bold = book.add_worksheet("gradetui"), book.add_format({"bold": True})
        plain = book.add_format()
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(header):
            _write_text(sheet, 0, column, name, bold)
        for number, row in enumerate(rows, start=1):
            if number > _MAX_ROWS:
                raise InputError(f"a sheet holds at most {_MAX_ROWS:,} rows.", _REMEDY)
            for column, value in enumerate(map(row.get, header)):
                if type(value) in (int, float) and len(repr(value)) <= _EXACT_DIGITS:
                    sheet.write_number(number, column, value)
                elif value is None:
                    continue
                elif fault := _write_text(sheet, number, column, as_text(value), plain):
                    cause = f"the {one_line(header[column])} of '{one_line(row['id'])}' {fault}."
                    raise InputError(cause, _REMEDY)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> str | None:
    """Returns why it cannot be written. No escape spans two runs of text, so runs break them up."""
    if not _OVERLAP.search(text):
        return _TOO_LONG if sheet.write_string(row, column, text, style) else None
    if _CONTROL.search(text):  # XlsxWriter garbles one in a run
        return _UNWRITABLE
    runs = [part for run in _INSIDE_ESCAPE.split(text) for part in (style, run)]
    return _TOO_LONG if sheet.write_rich_string(row, column, *runs, style) else None
