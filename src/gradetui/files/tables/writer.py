"""Writing rows as JSON, JSON Lines, CSV, TSV or xlsx."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import msgspec

from gradetui.errors import InputError
from gradetui.files.tables.delimited import guard_formula
from gradetui.model.files import atomic_path
from gradetui.model.items import as_text

Rows = Callable[[], Iterable[dict[str, Any]]]  # a sheet reads them twice, first for its header
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
# JSON leaves DEL, C1 controls, line separators and bidirectional marks as they are, and a terminal
# would obey them.
_ACTS_ON_TERMINAL = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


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
            return _write_json(rows(), stream)
        header, is_ascii = dict.fromkeys(columns), True
        for row in rows():
            header |= dict.fromkeys(row)
            is_ascii = is_ascii and all(as_text(cell).isascii() for cell in (*row, *row.values()))
        if suffix == ".xlsx":
            from gradetui.files.tables.workbook_writer import write_workbook  # loads XlsxWriter

            return write_workbook(stream, list(header), rows(), path)
        encoding = "utf-8" if is_ascii else "utf-8-sig"  # Excel reads UTF-8 only after its mark
        text = stack.enter_context(io.TextIOWrapper(stream, encoding, newline=""))
        return _write_delimited(text, list(header), rows(), "\t" if suffix == ".tsv" else ",")


def write_json_lines(rows: Iterable[dict[str, Any]], stream: IO[bytes]) -> int:
    count = 0
    for row in rows:
        line = msgspec.json.encode(row).decode()
        if not line.isascii() or "\x7f" in line:
            line = _ACTS_ON_TERMINAL.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
        stream.write(f"{line}\n".encode())
        count += 1
    return count


def _write_json(rows: Iterable[dict[str, Any]], stream: IO[bytes]) -> int:
    count = 0
    for count, row in enumerate(rows, start=1):
        indented = msgspec.json.format(msgspec.json.encode([row]))
        stream.write((b"," if count > 1 else b"[") + indented[1:].removesuffix(b"\n]"))
    stream.write(b"\n]\n" if count else b"[]\n")
    return count


def _write_delimited(
    text: IO[str], header: list[str], rows: Iterable[dict[str, Any]], separator: str
) -> int:
    writer, count = csv.writer(text, delimiter=separator), 0
    writer.writerow(map(guard_formula, header))
    for row in rows:
        cells = map(row.get, header)
        writer.writerow(guard_formula(c) if type(c) is str else as_text(c) for c in cells)
        count += 1
    return count
