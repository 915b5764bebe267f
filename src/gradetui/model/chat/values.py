"""Reading JSON values whose shape is not known in advance."""

from collections.abc import Mapping
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode
_MAX_DEPTH = 100


def parsed(value: Any) -> Any:
    """The list or object that some text spells out, or else the value as it came."""
    if type(value) is not str or value.lstrip()[:1] not in ("[", "{"):
        return value
    try:
        decoded = _decode(value)
    except (ValueError, RecursionError):
        return value
    could_be_deep = value.count("[") + value.count("{") > _MAX_DEPTH
    return value if could_be_deep and _is_too_deep(decoded) else decoded


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_DEPTH):
        holders = (entry.values() if type(entry) is dict else entry for entry in level)
        level = [inner for holder in holders for inner in holder if type(inner) in (dict, list)]
        if not level:
            return False
    return True


def first_of(holder: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that is present and not null."""
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return None


def object_at(holder: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """The object under the first of these keys that is set, or an empty one."""
    value = first_of(holder, *keys)
    return value if type(value) is dict else {}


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
