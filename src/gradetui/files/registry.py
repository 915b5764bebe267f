"""The list of file formats, and opening any source of rows as a table."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeGuard, runtime_checkable

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.spool import Spool
from gradetui.files.tables import named_rows
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.delimited import read_delimited
from gradetui.files.tables.frames import parquet_records, python_rows
from gradetui.files.tables.item_rows import EXPORT_MARKS
from gradetui.files.tables.source import (
    InputFile,
    empty_file,
    errors_name,
    open_archive,
    open_source,
)
from gradetui.files.tables.table import Format, ReadHints, Row, Table, peek
from gradetui.files.tools import deepeval, inspect_log, label_studio, promptfoo, promptfoo_tests
from gradetui.files.tools.shapes import epoch_seconds
from gradetui.files.traces import braintrust, datasets, langfuse, langsmith, mlflow, phoenix
from gradetui.files.traces import opentelemetry as otel
from gradetui.files.traces.trace_table import trace_format
from gradetui.model.items import lookup


@runtime_checkable
class DataFrame(Protocol):
    """A table of pandas, Polars or PyArrow."""

    @property
    def columns(self) -> Any: ...


Source = str | Path | Iterable[Mapping[str, Any]] | DataFrame

_TOOLS = (
    Format(promptfoo.matches, promptfoo.read),
    Format(promptfoo_tests.matches, promptfoo_tests.read),
    Format(label_studio.matches, label_studio.read),
)
# The first that matches the first row reads the file.
FORMATS = (
    *_TOOLS,
    Format(langfuse.matches, langfuse.read, langfuse.PATHS),
    trace_format("LangSmith runs", langsmith.matches, langsmith.spans_of, langsmith.PATHS),
    trace_format("Braintrust spans", braintrust.matches, braintrust.spans_of, braintrust.PATHS),
    trace_format("MLflow traces", mlflow.matches, mlflow.spans_of, mlflow.PATHS),
    trace_format("Jaeger traces", otel.is_jaeger_span, otel.jaeger_spans, otel.JAEGER_PATHS),
    trace_format("Phoenix spans", phoenix.matches, phoenix.spans_of, phoenix.PATHS),
    trace_format("OpenTelemetry spans", otel.matches, otel.spans_of, otel.PATHS),
    Format(datasets.is_batch_result, datasets.read_batch_results),
    Format(datasets.is_ragas, datasets.read_ragas),
    Format(datasets.is_mlflow_table, datasets.read_mlflow_table),
    Format(datasets.is_request_log, datasets.read_request_log),
    Format(datasets.is_sharegpt, datasets.read_sharegpt),
    Format(datasets.is_alpaca, datasets.read_alpaca),
)
_SPAN_NAMES = "trace_id span_id span_kind run_type parent_observation_id start_time end_time"
_SPAN_COLUMNS = {name_key(name): name for name in _SPAN_NAMES.split()}
_ROWS_IN_MEMORY = "the rows"
_START_CHARS = 2**16
_RESULTS_MARK = re.compile(r'"(eval|results)":\s*\{|"(testCases|conversationalTestCases)":')
_RESULTS_LISTS = (*inspect_log.LISTS, *deepeval.LISTS, *promptfoo.LISTS)
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_SHEET_SUFFIXES = (".csv", ".tsv", ".tab")
_NOT_TABLES = {
    b"SQLite format 3": ("this is a database.", "Write its rows out with `gradetui export`."),
    b"\xd0\xcf\x11\xe0": ("this is an old or locked workbook.", "Save it as xlsx or CSV."),
}


@contextmanager
def open_table(source: Source, hints: ReadHints) -> Iterator[Table]:
    """A file, or rows in memory. The rows can be read once, inside the block."""
    if is_path(source):
        with open_source(source, hints.encoding) as file:
            yield _read(file, hints)
    else:
        with errors_name(_ROWS_IN_MEMORY):
            yield _recognise(Table(_ROWS_IN_MEMORY, "Python", python_rows(source)), hints)


def _read(source: InputFile, hints: ReadHints) -> Table:
    hints = replace(hints, known=hints.known | set(_SPAN_COLUMNS))  # they mark a header too
    magic = source.start(16)
    for mark, fault in _NOT_TABLES.items():
        if magic.startswith(mark):
            raise InputError(*fault)
    if magic.startswith(b"PAR1\x15"):
        rows = python_rows(parquet_records(source))
        return _recognise(Table(source.name, "Parquet", rows), hints)
    if magic.startswith(b"PK\x03\x04"):
        return _read_archive(source, hints)
    with source.text() as text:
        start = text.read(_START_CHARS)
    if "\0" in start[:4]:  # UTF-16 without a mark is valid UTF-8
        raise source.wrong_encoding()
    first = start.lstrip()
    if source.suffix in (".yaml", ".yml") or (not source.suffix and first[:2] in ("- ", "--")):
        return _recognise(Table(source.name, "YAML", named_rows.yaml_rows(source, hints)), hints)
    if source.suffix in _LINES_SUFFIXES:
        return _read_json(source, start, hints)
    if not first and source.suffix:
        raise empty_file()
    if not first:  # an export of no rows, through a pipe
        return Table(source.name, "JSON Lines", [])
    if source.suffix == ".json" or (source.suffix not in _SHEET_SUFFIXES and first[0] in "[{"):
        return _read_json(source, start, hints)
    return _recognise(read_delimited(source, start, hints), hints)


def _read_json(source: InputFile, start: str, hints: ReadHints) -> Table:
    file, first = source.name, start.lstrip()
    if table := _read_nested(source, start, hints):
        return table
    is_named_lines = source.suffix in _LINES_SUFFIXES and not first.startswith(("[", "{\n", "{\r"))
    if is_named_lines or named_rows.is_json_lines(source):
        return _recognise(Table(file, "JSON Lines", named_rows.json_lines(source)), hints)
    format = _format_of(named_rows.first_row_at(source, ()), hints)
    if format and format.paths:  # an SDK may print spans one after another
        return format.read(_streamed(source, ()), hints)
    if first.startswith("["):
        rows = named_rows.numbered_rows(named_rows.spooled_document(source, [()]))
        return _recognise(Table(file, "JSON", rows), hints)
    if _RESULTS_MARK.search(start):
        document = named_rows.spooled_document(source, _RESULTS_LISTS)
        if table := _read_results(file, document, hints):
            return table
    document = named_rows.json_document(source)
    if table := _read_results(file, document, hints):  # its keys are in another order
        return table
    return _recognise(Table(file, "JSON", named_rows.document_rows(document, hints)), hints)


def _read_results(file: str, document: Any, hints: ReadHints) -> Table | None:
    """An evaluation tool's run, whose rows depend on the rest of the document."""
    if inspect_log.is_log(document):
        return inspect_log.read_json_log(file, document, hints)
    if deepeval.is_test_run(document):
        return deepeval.read_test_run(file, document, hints)
    if not isinstance(results := lookup(document, "results.results"), list | Spool):  # promptfoo's
        return None
    rows, at = named_rows.numbered_rows(results), lookup(document, "results.timestamp")
    return _recognise(Table(file, "JSON", rows, judged_at=epoch_seconds(at)), hints)


def _read_nested(source: InputFile, start: str, hints: ReadHints) -> Table | None:
    """An export that keeps its rows under some keys, as OTLP keeps its spans."""
    first_rows: dict[tuple[str, ...], dict[str, Any]] = {}
    for format in FORMATS:
        for path in format.paths:
            if path not in first_rows and all(f'"{key}"' in start for key in path):
                first_rows[path] = named_rows.first_row_at(source, path)
            if first_rows.get(path) and format.matches(first_rows[path], hints):
                # Rows that have their own output may carry their spans too.
                outer = named_rows.first_row_at(source, ()) if len(path) == 1 else {}
                if hints.required.intersection(map(name_key, outer)):
                    return None
                return format.read(_streamed(source, *format.paths), hints)
    return None


def _streamed(source: InputFile, *paths: Sequence[str]) -> Table:
    return Table(source.name, "JSON", named_rows.streamed_rows(source, *paths))


def _read_archive(source: InputFile, hints: ReadHints) -> Table:
    archive = open_archive(source)
    names = set(archive.namelist())
    if names.intersection(inspect_log.HEADERS):
        return inspect_log.read_archived_log(source.name, archive, hints)
    if not any(name.startswith("xl/") for name in names):
        cause = "this zip is neither an xlsx workbook nor an Inspect log."
        raise InputError(cause, "Unpack it, or save it as xlsx or CSV.")
    from gradetui.files.tables.workbook import read_workbook  # loads an XML parser

    return _recognise(read_workbook(source, archive, hints), hints)


def _format_of(row: dict[str, Any], hints: ReadHints) -> Format | None:
    # The items and cases that we write keep a trace's columns, and are not traces again.
    for format in _TOOLS if row.keys() >= EXPORT_MARKS else FORMATS:
        if format.matches(row, hints) and not ("case" in row and format.paths):
            return format
    return None


def _recognise(table: Table, hints: ReadHints) -> Table:
    """The rows as they are, or in the format that their first one shows."""
    first, table.rows = peek(table.rows)
    if first is None:
        return table
    if format := _format_of(first.values, hints):
        return format.read(table, hints)
    # A spreadsheet's user may have made `Trace ID` or `TRACEID` of `trace_id`.
    names = {n: _SPAN_COLUMNS.get(name_key(n)) or "_".join(n.lower().split()) for n in first.values}
    if table.header and len(set(names.values())) == len(names):

        def respelled(row: Row) -> Row:
            return Row(row.place, {names[name]: cell for name, cell in row.values.items()})

        if format := _format_of(respelled(first).values, hints):
            rows, header = map(respelled, table.rows), respelled(table.header)
            return format.read(replace(table, rows=rows, header=header), hints)
    return table


def is_path(source: Source) -> TypeGuard[str | Path]:
    return isinstance(source, str | os.PathLike)
