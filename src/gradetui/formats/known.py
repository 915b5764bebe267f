"""The formats that are known by their first row. To add one, write a module and list it here."""

from typing import Any, Protocol

from gradetui.formats.tables.columns import name_key
from gradetui.formats.tables.table import Table, Wanted
from gradetui.formats.tools import label_studio, promptfoo, promptfoo_tests
from gradetui.formats.traces import (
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


class RowFormat(Protocol):
    """A module. Its optional `PATHS` say under which keys a JSON document may keep the rows."""

    def matches(self, row: dict[str, Any], wanted: Wanted) -> bool: ...

    def read(self, table: Table, wanted: Wanted) -> Table: ...


# The first that matches reads the file.
FORMATS: tuple[RowFormat, ...] = (
    promptfoo,
    promptfoo_tests,
    label_studio,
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
_KNOWN_TO_FORMAT_1 = FORMATS[:3]
_SPAN_COLUMNS = "trace_id span_id span_kind run_type parent_observation_id start_time end_time"
_SPELLINGS = {name_key(name): name for name in _SPAN_COLUMNS.split()}
SPAN_COLUMNS = set(_SPELLINGS)  # they mark a sheet's header too


def formats_for(wanted: Wanted) -> tuple[RowFormat, ...]:
    return _KNOWN_TO_FORMAT_1 if wanted.literal else FORMATS


def format_of(row: dict[str, Any], wanted: Wanted) -> RowFormat | None:
    """The format of a file with this first row."""
    # The items and cases that we write keep a trace's columns, and are not traces again.
    is_export = {"id", "case", "repeat"} <= row.keys()
    for format in _KNOWN_TO_FORMAT_1 if is_export else formats_for(wanted):
        if format.matches(row, wanted) and not ("case" in row and hasattr(format, "PATHS")):
            return format
    return None


def usual_spelling(column: str) -> str:
    """`Trace ID` and `TRACEID` are `trace_id`."""
    return _SPELLINGS.get(name_key(column)) or "_".join(column.lower().split())
