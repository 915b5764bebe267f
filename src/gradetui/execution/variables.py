"""An item as variables for a user's code, and that code's text made safe to store."""

from collections.abc import Mapping
from typing import Any

from gradetui.items import Item

_FIELDS = [name for name in Item.__struct_fields__ if name != "metadata"]


def variables(item: Item, mapping: Mapping[str, str]) -> dict[str, Any]:
    """An item's fields and metadata as one dict, with each field under its original column too."""
    fields = {name: value for name in _FIELDS if (value := getattr(item, name)) is not None}
    columns = {column: fields[name] for name, column in mapping.items() if name in fields}
    # Code written for the user's own file means its columns, where one shares a field's name.
    # A promptfoo variable that does is kept as `vars.NAME`.
    own = item.metadata | columns
    return fields | {name.removeprefix("vars."): value for name, value in own.items()}


def storable(text: str) -> str:
    """Half of a surrogate pair, which no file can hold, is spelled out."""
    return text.encode(errors="backslashreplace").decode()
