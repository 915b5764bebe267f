"""Logs of API calls, with the request and the response in each row."""

from typing import Any

from msgspec.structs import replace

from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.table import Table, Wanted, peek
from gradetui.model.chat import read_chat

_NAMES = {
    "input": ("request", "requestbody", "requestpayload", "req"),
    "output": ("response", "responsebody", "responsepayload", "resp", "res"),
}


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    columns = _columns(row)
    return len(columns) == 2 and read_chat(row[columns["input"]]) is not None


def _columns(row: dict[str, Any]) -> dict[str, str]:
    return {
        field: name for name in row for field, names in _NAMES.items() if name_key(name) in names
    }


def read(table: Table, wanted: Wanted) -> Table:
    first, rows = peek(table.rows)
    return replace(table, rows=rows, preferred=_columns(first.values if first else {}))
