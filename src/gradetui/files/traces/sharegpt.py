"""ShareGPT conversations."""

from typing import Any

from msgspec.structs import replace

from gradetui.files.tables.table import Row, Table, Wanted
from gradetui.model.chat import read_chat
from gradetui.model.chat.values import parsed


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    return read_chat(row.get("conversations")) is not None


def read(table: Table, wanted: Wanted) -> Table:
    rows = map(_with_system, table.rows)
    return replace(table, format="ShareGPT", rows=rows, preferred={"input": "conversations"})


def _with_system(row: Row) -> Row:
    chat, system = parsed(row.values.get("conversations")), row.values.get("system")
    if system and type(system) is str and type(chat) is list:
        row.values["conversations"] = [{"from": "system", "value": system}, *chat]
    return row
