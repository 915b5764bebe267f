"""Alpaca rows: an instruction, an optional input to it, and the output."""

from typing import Any

from msgspec.structs import replace

from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.table import Row, Table, Wanted
from gradetui.model.chat.values import parsed
from gradetui.model.items import as_text

_COLUMN = "instruction with input"
_OTHER_INPUTS = names_of(ITEM_FIELDS, "input") - {"input", "instruction"}


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    has_own_input = "input" in wanted.chosen or any(name_key(name) in _OTHER_INPUTS for name in row)
    return type(row.get("instruction")) is str and not has_own_input


def read(table: Table, wanted: Wanted) -> Table:
    header = table.header and Row(table.header.place, table.header.values | {_COLUMN: None})
    rows = map(_joined, table.rows)
    return replace(table, format="Alpaca", rows=rows, header=header, preferred={"input": _COLUMN})


def _joined(row: Row) -> Row:
    """Add a column of all that the model was given, with any `system` and `history`."""
    values = row.values
    parts = [as_text(values.get(name)) for name in ("instruction", "input")]
    question = "\n\n".join(part for part in parts if part.strip() not in ("", "<noinput>"))
    earlier = [{"role": "system", "content": values["system"]}] if values.get("system") else []
    history = parsed(values.get("history"))
    for pair in history if type(history) is list else ():
        turns = zip(("user", "assistant"), pair if type(pair) is list else (), strict=False)
        earlier += [{"role": role, "content": text} for role, text in turns]
    values[_COLUMN] = [*earlier, {"role": "user", "content": question}] if earlier else question
    return row
