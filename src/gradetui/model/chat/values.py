"""Reading JSON values whose shape is not known in advance."""

from collections.abc import Mapping
from typing import Any

import msgspec

from gradetui.errors import InputError
from gradetui.model.limits import MAX_DEPTH, check_row

EMPTY: tuple[Any, ...] = (None, "", [], {})
_decode = msgspec.json.Decoder().decode


def parsed(value: Any) -> Any:
    """The list or object that some text spells out, or else the value as it came."""
    if type(value) is not str or value.lstrip()[:1] not in ("[", "{"):
        return value
    try:
        decoded = _decode(value)
        if value.count("[") + value.count("{") >= MAX_DEPTH:
            check_row({"value": decoded}, None, "")
    except (ValueError, RecursionError, InputError):
        return value
    return decoded


def list_of(value: Any) -> list[Any]:
    """A list as it stands, one value as a list of one, and nothing as an empty list."""
    return value if type(value) is list else [value] if value else []


def as_object(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else {}


def filled(**values: Any) -> dict[str, Any]:
    """The values that are not empty."""
    return {name: value for name, value in values.items() if value not in EMPTY}


def without(holder: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in holder.items() if key not in keys}


def first_of(holder: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that is present and not null."""
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return None


def object_at(holder: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """The object under the first of these keys that is set, or an empty one."""
    return as_object(first_of(holder, *keys))


def objects_at(holder: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """The objects in the list under a key."""
    entries = holder.get(key)
    return [entry for entry in entries if type(entry) is dict] if type(entries) is list else []


def text_at(holder: Mapping[str, Any], *keys: str) -> str:
    """The first text under one of these keys, or empty text."""
    for key in keys:
        if type(value := holder.get(key)) is str and value:
            return value
    return ""


def spaced_json(value: Any) -> str:
    """Text as it stands, nothing as empty text, and anything else as one line of JSON."""
    if value is None or type(value) is str:
        return value or ""
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
