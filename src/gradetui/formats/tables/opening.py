"""Opens any file of rows, whichever format or tool it comes from."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.formats.tables.delimited import read_delimited
from gradetui.formats.tables.grid import empty_file
from gradetui.formats.tables.named_rows import (
    document_rows,
    is_json_lines,
    json_document,
    json_lines,
    yaml_rows,
)
from gradetui.formats.tables.source import InputFile, open_source
from gradetui.formats.tables.table import Row, Table, Wanted, peek
from gradetui.formats.tools import label_studio
from gradetui.items import lookup

_START_CHARS = 2**16
_SHEET_SUFFIXES = (".csv", ".tsv", ".tab")
_NOT_TABLES = {
    b"SQLite format 3": ("this is a database.", "Write its rows out with `gradetui export`."),
    b"\xd0\xcf\x11\xe0": ("this is an old or locked workbook.", "Save it as xlsx or CSV."),
    b"PAR1\x15": ("this is a Parquet file.", "Save it as JSON Lines or CSV."),
}


@contextmanager
def open_table(
    path: str | Path, wanted: Wanted, is_stored: Callable[[Table], bool] | None = None
) -> Iterator[Table]:
    """The rows can be read once, inside the block.

    `is_stored` is given the file as format 1 read it. If it says yes, the file is read that way.
    """
    with open_source(path, wanted.encoding) as source:
        literally = replace(wanted, literal=True)
        with suppress(InputError):  # what format 1 could not read, it did not store
            if is_stored and is_stored(_marked(_read(source, literally), literally)):
                wanted = literally
        yield _marked(_read(source, wanted), wanted)


def _marked(table: Table, wanted: Wanted) -> Table:
    table.literal = wanted.literal
    return table


def _read(source: InputFile, wanted: Wanted) -> Table:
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
        return recognise_rows(source.name, "YAML", yaml_rows(source, wanted), wanted)
    if source.suffix in (".jsonl", ".ndjson") and not first.startswith("["):
        if not first.startswith(("{\n", "{\r")):
            return recognise_rows(source.name, "JSON Lines", json_lines(source), wanted)
        return _read_json(source, wanted)
    if not first and source.suffix:
        raise empty_file(source.name)
    if not first:  # an export of no rows, through a pipe
        return Table(file=source.name, format="JSON Lines", rows=[])
    if source.suffix == ".json" or (source.suffix not in _SHEET_SUFFIXES and first[0] in "[{"):
        return _read_json(source, wanted)
    return _recognise_sheet(read_delimited(source, start, wanted))


def _read_json(source: InputFile, wanted: Wanted) -> Table:
    if is_json_lines(source):
        return recognise_rows(source.name, "JSON Lines", json_lines(source), wanted)
    from gradetui.formats.tools import deepeval, inspect_log

    file, document = source.name, json_document(source)
    if inspect_log.is_log(document):
        return inspect_log.read_json_log(file, document)
    if deepeval.is_test_run(document):
        return deepeval.read_test_run(file, document)
    if isinstance(results := lookup(document, "results.results"), list):  # promptfoo
        document = results
    return recognise_rows(file, "JSON", document_rows(document, file, wanted), wanted)


def _read_archive(source: InputFile, wanted: Wanted) -> Table:
    from gradetui.formats.tables.archive import open_archive
    from gradetui.formats.tools import inspect_log

    archive = open_archive(source)
    names = set(archive.namelist())
    if names.intersection(inspect_log.HEADERS):
        return inspect_log.read_archived_log(source.name, archive)
    if not any(name.startswith("xl/") for name in names):
        cause = "this zip is neither an xlsx workbook nor an Inspect log."
        raise InputError(cause, "Unpack it, or save it as xlsx or CSV.", file=source.name)
    from gradetui.formats.tables.workbook import read_workbook

    return _recognise_sheet(read_workbook(source, archive, wanted))


def recognise_rows(file: str, format: str, rows: Iterable[Row], wanted: Wanted) -> Table:
    """Some tools write a plain list of rows, and are known by the first."""
    top, rows = peek(rows)
    first = top.values if top else {}
    if "testCase" in first or "vars" in first:
        from gradetui.formats.tools import promptfoo

        if promptfoo.is_result(first):
            return promptfoo.read_results(file, rows, wanted)
        if promptfoo.is_test(first) and "output" not in wanted.chosen:
            return promptfoo.read_tests(file, rows, wanted)
    if label_studio.is_task(first):
        return label_studio.read_tasks(file, rows)
    if label_studio.is_flat_annotation(first):
        return label_studio.read_flat_annotations(file, rows)
    return Table(file=file, format=format, rows=rows)


def _recognise_sheet(table: Table) -> Table:
    if table.header and label_studio.is_flat_annotation(table.header.values):
        return label_studio.read_flat_annotations(table.file, table.rows)
    return table
