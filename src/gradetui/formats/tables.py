"""Opens any file of rows, whichever format or tool it comes from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from gradetui.errors import InputError
from gradetui.formats.delimited import read_delimited
from gradetui.formats.grid import empty_file
from gradetui.formats.records import (
    document_rows,
    is_json_lines,
    json_document,
    json_lines,
    yaml_rows,
)
from gradetui.formats.source import Source, open_source
from gradetui.formats.table import Row, Table, Wanted

_START_CHARS = 2**16
_SHEET_SUFFIXES = (".csv", ".tsv", ".tab")
_NOT_TABLES = {
    b"SQLite format 3": ("this is a database.", "Write its rows out with `gradetui export`."),
    b"\xd0\xcf\x11\xe0": ("this is an old or locked workbook.", "Save it as xlsx or CSV."),
    b"PAR1\x15": ("this is a Parquet file.", "Save it as JSON Lines or CSV."),
}


@contextmanager
def open_table(path: str | Path, wanted: Wanted) -> Iterator[Table]:
    """The rows can be read once, inside the block."""
    with open_source(path, wanted.encoding) as source:
        yield _read(source, wanted)


def _read(source: Source, wanted: Wanted) -> Table:
    magic = source.start(16)
    for mark, fault in _NOT_TABLES.items():
        if magic.startswith(mark):
            raise InputError(*fault, file=source.name)
    if magic.startswith(b"PK\x03\x04"):
        return _read_archive(source, wanted)
    with source.text() as text:
        start = text.read(_START_CHARS)
    if "\0" in start[:4]:  # UTF-16 without a mark is valid UTF-8
        raise source.wrong_encoding()
    first = start.lstrip()
    if source.suffix in (".yaml", ".yml") or (not source.suffix and first[:2] in ("- ", "--")):
        return _recognise(source.name, "YAML", yaml_rows(source, wanted), wanted)
    if source.suffix in (".jsonl", ".ndjson") and not first.startswith("["):
        if not first.startswith(("{\n", "{\r")):
            return _recognise(source.name, "JSON Lines", json_lines(source), wanted)
        return _read_json(source, wanted)
    if not first:
        return Table(file=source.name, format="text", rows=[])
    if source.suffix == ".json" or (source.suffix not in _SHEET_SUFFIXES and first[0] in "[{"):
        return _read_json(source, wanted)
    return _recognise_sheet(read_delimited(source, start, wanted))


def _read_json(source: Source, wanted: Wanted) -> Table:
    if is_json_lines(source):
        return _recognise(source.name, "JSON Lines", json_lines(source), wanted)
    document = json_document(source)
    return _recognise(source.name, "JSON", document_rows(document, source.name, wanted), wanted)


def _read_archive(source: Source, wanted: Wanted) -> Table:
    raise empty_file(source.name)


def _recognise(file: str, format: str, rows: Iterable[Row], wanted: Wanted) -> Table:
    return Table(file=file, format=format, rows=chain(rows))


def _recognise_sheet(table: Table) -> Table:
    return table
