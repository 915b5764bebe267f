"""The list of file formats, and opening any source of rows as a table."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeGuard, runtime_checkable

import msgspec
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.delimited import empty_file, read_delimited
from gradetui.files.tables.named_rows import (
    document_rows,
    first_row_at,
    is_json_lines,
    json_document,
    json_lines,
    streamed_rows,
    yaml_rows,
)
from gradetui.files.tables.source import InputFile, open_archive, open_source
from gradetui.files.tables.table import Row, Table, Wanted, peek
from gradetui.files.tools import deepeval, inspect_log, label_studio, promptfoo, promptfoo_tests
from gradetui.files.tools.shapes import epoch_seconds
from gradetui.files.traces import (
    alpaca,
    batches,
    braintrust,
    jaeger,
    langfuse,
    langsmith,
    mlflow_tables,
    mlflow_traces,
    opentelemetry,
    phoenix,
    ragas,
    request_logs,
    sharegpt,
)
from gradetui.model.items import lookup
from gradetui.model.limits import MB, check_row, too_deep


@runtime_checkable
class DataFrame(Protocol):
    """A table of pandas, Polars or PyArrow."""

    @property
    def columns(self) -> Any: ...


Source = str | Path | Iterable[Mapping[str, Any]] | DataFrame


class RowFormat(Protocol):
    """A module. Its optional `PATHS` say under which keys a JSON document may keep the rows."""

    def matches(self, row: dict[str, Any], wanted: Wanted) -> bool: ...

    def read(self, table: Table, wanted: Wanted) -> Table: ...


TOOLS: tuple[RowFormat, ...] = (promptfoo, promptfoo_tests, label_studio)
# The first that matches the first row reads the file. To add one, write a module and list it here.
FORMATS: tuple[RowFormat, ...] = (
    *TOOLS,
    langfuse,
    langsmith,
    braintrust,
    mlflow_traces,
    jaeger,
    phoenix,
    opentelemetry,
    batches,
    ragas,
    mlflow_tables,
    request_logs,
    sharegpt,
    alpaca,
)
_SPAN_COLUMNS = "trace_id span_id span_kind run_type parent_observation_id start_time end_time"
_SPELLINGS = {name_key(name): name for name in _SPAN_COLUMNS.split()}
SPAN_COLUMNS = set(_SPELLINGS)  # they mark a sheet's header too


def format_of(row: dict[str, Any], wanted: Wanted) -> RowFormat | None:
    """The format of a file with this first row."""
    # The items and cases that we write keep a trace's columns, and are not traces again.
    is_export = {"id", "case", "repeat"} <= row.keys()
    for format in TOOLS if is_export else FORMATS:
        if format.matches(row, wanted) and not ("case" in row and hasattr(format, "PATHS")):
            return format
    return None


def usual_spelling(column: str) -> str:
    """`Trace ID` and `TRACEID` are `trace_id`."""
    return _SPELLINGS.get(name_key(column)) or "_".join(column.lower().split())


_START_CHARS = 2**16
_LIST_HELD_WHOLE = 64 * MB  # parsing it whole is quicker, and takes twice its size
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_SHEET_SUFFIXES = (".csv", ".tsv", ".tab")
_NOT_TABLES = {
    b"SQLite format 3": ("this is a database.", "Write its rows out with `gradetui export`."),
    b"\xd0\xcf\x11\xe0": ("this is an old or locked workbook.", "Save it as xlsx or CSV."),
}


@contextmanager
def open_table(source: Source, wanted: Wanted) -> Iterator[Table]:
    """A file, or rows in memory. The rows can be read once, inside the block."""
    if is_path(source):
        with open_source(source, wanted.encoding) as file:
            yield _read(file, wanted)
    else:
        yield recognise_rows(ROWS_IN_MEMORY, "Python", _rows(_records(source)), wanted)


def _read(source: InputFile, wanted: Wanted) -> Table:
    wanted = replace(wanted, known=wanted.known | SPAN_COLUMNS)
    magic = source.start(16)
    for mark, fault in _NOT_TABLES.items():
        if magic.startswith(mark):
            raise InputError(*fault, file=source.name)
    if magic.startswith(b"PAR1\x15"):
        from gradetui.files.tables.parquet import parquet_rows  # loads pyarrow

        return recognise_rows(source.name, "Parquet", parquet_rows(source), wanted)
    if magic.startswith(b"PK\x03\x04"):
        return _read_archive(source, wanted)
    with source.text() as text:
        start = text.read(_START_CHARS)
    if "\0" in start[:4]:  # UTF-16 without a mark is valid UTF-8
        raise source.wrong_encoding()
    first = start.lstrip()
    if source.suffix in (".yaml", ".yml") or (not source.suffix and first[:2] in ("- ", "--")):
        return recognise_rows(source.name, "YAML", yaml_rows(source, wanted), wanted)
    if source.suffix in _LINES_SUFFIXES:
        return _read_json(source, start, wanted)
    if not first and source.suffix:
        raise empty_file(source.name)
    if not first:  # an export of no rows, through a pipe
        return Table(file=source.name, format="JSON Lines", rows=[])
    if source.suffix == ".json" or (source.suffix not in _SHEET_SUFFIXES and first[0] in "[{"):
        return _read_json(source, start, wanted)
    return _recognise(read_delimited(source, start, wanted), wanted)


def _read_json(source: InputFile, start: str, wanted: Wanted) -> Table:
    file, first = source.name, start.lstrip()
    if table := _read_nested(source, start, wanted):
        return table
    is_named_lines = source.suffix in _LINES_SUFFIXES and not first.startswith(("[", "{\n", "{\r"))
    if is_named_lines or is_json_lines(source):
        return recognise_rows(file, "JSON Lines", json_lines(source), wanted)
    if first.startswith("[") and source.size > _LIST_HELD_WHOLE:
        return _recognise(_streamed(source, ()), wanted)
    format = format_of(first_row_at(source, ()), wanted)
    if format and hasattr(format, "PATHS"):  # an SDK may print spans one after another
        return format.read(_streamed(source, ()), wanted)
    document = json_document(source)
    if inspect_log.is_log(document):
        return inspect_log.read_json_log(file, document, wanted)
    if deepeval.is_test_run(document):
        return deepeval.read_test_run(file, document, wanted)
    judged_at = None
    if isinstance(results := lookup(document, "results.results"), list):  # promptfoo
        document, judged_at = results, epoch_seconds(lookup(document, "results.timestamp"))
    rows = document_rows(document, file, wanted)
    return _recognise(Table(file=file, format="JSON", rows=rows, judged_at=judged_at), wanted)


def _read_nested(source: InputFile, start: str, wanted: Wanted) -> Table | None:
    """An export that keeps its rows under some keys, as OTLP keeps its spans."""
    first_rows: dict[tuple[str, ...], dict[str, Any]] = {}
    for format in FORMATS:
        paths = getattr(format, "PATHS", ())
        for path in paths:
            if path not in first_rows and all(f'"{key}"' in start for key in path):
                first_rows[path] = first_row_at(source, path)
            if first_rows.get(path) and format.matches(first_rows[path], wanted):
                # Rows that have their own output may carry their spans too.
                if len(path) == 1 and wanted.required & {*map(name_key, first_row_at(source, ()))}:
                    return None
                return format.read(_streamed(source, *paths), wanted)
    return None


def _streamed(source: InputFile, *paths: Sequence[str]) -> Table:
    return Table(file=source.name, format="JSON", rows=streamed_rows(source, *paths))


def _read_archive(source: InputFile, wanted: Wanted) -> Table:
    archive = open_archive(source)
    names = set(archive.namelist())
    if names.intersection(inspect_log.HEADERS):
        return inspect_log.read_archived_log(source.name, archive, wanted)
    if not any(name.startswith("xl/") for name in names):
        cause = "this zip is neither an xlsx workbook nor an Inspect log."
        raise InputError(cause, "Unpack it, or save it as xlsx or CSV.", file=source.name)
    from gradetui.files.tables.workbook import read_workbook  # loads calamine

    return _recognise(read_workbook(source, archive, wanted), wanted)


def recognise_rows(file: str, format: str, rows: Iterable[Row], wanted: Wanted) -> Table:
    """Rows as they are, or as the format that their first one shows."""
    return _recognise(Table(file=file, format=format, rows=rows), wanted)


def _recognise(table: Table, wanted: Wanted) -> Table:
    first, table.rows = peek(table.rows)
    if first is None:
        return table
    if format := format_of(first.values, wanted):
        return format.read(table, wanted)
    # A spreadsheet's user may have changed the headers' case.
    names = {name: usual_spelling(name) for name in first.values}
    if table.header and len(set(names.values())) == len(names):

        def respelled(row: Row) -> Row:
            return Row(row.place, {names[name]: cell for name, cell in row.values.items()})

        if format := format_of(respelled(first).values, wanted):
            rows, header = map(respelled, table.rows), respelled(table.header)
            return format.read(replace(table, rows=rows, header=header), wanted)
    return table


ROWS_IN_MEMORY = "the rows"


def is_path(source: Source) -> TypeGuard[str | Path]:
    return isinstance(source, str | os.PathLike)


def _records(source: Any) -> Iterable[Any]:
    if hasattr(source, "iter_rows"):  # Polars
        records: Iterable[Any] = source.iter_rows(named=True)
    elif hasattr(source, "to_pylist"):  # PyArrow
        records = source.to_pylist()
    elif hasattr(source, "itertuples"):  # pandas, where a named index is a column too
        unlisted = [name for name in source.index.names if name and name not in source.columns]
        frame = source.reset_index(unlisted) if unlisted else source
        if frame.columns.has_duplicates:
            remedy = "Give each column a name of its own."
            raise InputError("two columns have one name.", remedy, file=ROWS_IN_MEMORY)
        names = [*map(str, frame.columns)]
        records = (dict(zip(names, row, strict=True)) for row in frame.itertuples(False, None))
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        records = source
    else:
        cause = f"rows cannot be read from a {type(source).__name__}."
        raise InputError(cause, "Give a path, a list of dicts or a DataFrame.")
    return records


def _rows(records: Iterable[Any]) -> Iterator[Row]:
    encode = msgspec.json.Encoder(enc_hook=_plain).encode
    remedy = 'Give each row as a dict of plain values, as in {"id": "a1", "output": "Yes."}.'
    for number, record in enumerate(records, start=1):
        place = f"row {number}"
        try:
            values = msgspec.json.decode(encode(record))
        except RecursionError:
            raise too_deep(ROWS_IN_MEMORY, place) from None
        except (TypeError, ValueError) as error:
            raise InputError(f"{error}.", remedy, file=ROWS_IN_MEMORY, place=place) from None
        if not isinstance(values, dict):
            raise InputError("this row is not a dict.", remedy, file=ROWS_IN_MEMORY, place=place)
        check_row(values, ROWS_IN_MEMORY, place)
        yield Row(place, values)


def _plain(value: Any) -> Any:
    """The JSON value for one of NumPy, pandas or pydantic."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("tolist", "isoformat", "model_dump"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a {type(value).__name__}, which is not text, a number or JSON")
