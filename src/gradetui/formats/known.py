"""The formats that are known by their first row. To add one, write a module and list it here."""

from collections.abc import Container
from typing import Any, Protocol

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


def formats_for(wanted: Wanted, row: Container[str] = ()) -> tuple[RowFormat, ...]:
    """Those that may read a file with this first row.

    The items and cases that we write keep a trace's columns, and are not traces again.
    """
    if wanted.literal or ("id" in row and "case" in row and "repeat" in row):
        return _KNOWN_TO_FORMAT_1
    return tuple(one for one in FORMATS if "case" not in row or not hasattr(one, "PATHS"))
