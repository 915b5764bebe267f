"""Reading JSON for a check, and the values that `{from: FIELD}` takes from a case."""

import re
from ast import literal_eval
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, Final

import msgspec

from gradetui.gate.check import FromCase
from gradetui.items import Item, as_text
from gradetui.judges.checks.phrases import is_blank
from gradetui.text import one_line

ABSENT: Final[Any] = object()
# What separates the entries of a list that is typed into one cell.
PHRASE_BREAKS = ";|\n"
NAME_BREAKS = PHRASE_BREAKS + ","


class CannotCheck(Exception):
    """The item lacks something that the check needs, so its outcome is unknown."""


def as_json(value: Any) -> Any:
    """Parse text strictly, so that a code fence or a NaN gives ABSENT. Other values stay."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        return ABSENT


def at_path(value: Any, path: str) -> Any:
    """Follow a dotted path. Unlike `items.lookup`, it heeds case and tells null from ABSENT."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def nested(value: Any) -> Iterator[Any]:
    """A JSON value and every value inside it, in reading order."""
    waiting = [value]
    while waiting:
        yield (value := waiting.pop())
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)


def as_list(value: Any, separators: str) -> list[Any]:
    """The entries of a list, or of a cell that holds one as JSON or between separators."""
    parsed = as_json(value)
    if parsed is ABSENT and value.lstrip().startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # As pandas writes a list. Encoding it refuses what JSON cannot hold, such as `[...]`.
            parsed = as_json(as_text(literal_eval(value.strip())))
    if isinstance(parsed, dict):
        return [parsed]
    entries = parsed if isinstance(parsed, list) else re.split(f"[{separators}]", as_text(value))
    stripped = (entry.strip() if isinstance(entry, str) else entry for entry in entries)
    return [entry for entry in stripped if not is_blank(as_text(entry))]


_cell_as_list = lru_cache(1024)(as_list)


def case_value(source: FromCase, item: Item) -> Any:
    value = item.field(source.name)
    if value is None or (isinstance(value, str) and not value.strip()):
        raise CannotCheck(f"the case has no '{source.name}'")
    return value


def case_list(
    source: list[Any] | FromCase | None, item: Item, separators: str, may_be_empty: bool = False
) -> list[Any]:
    """A check's own list, or the one that it takes from the case."""
    if not isinstance(source, FromCase):
        return source or []
    value = case_value(source, item)
    entries = (_cell_as_list if isinstance(value, str) else as_list)(value, separators)
    if not entries and not may_be_empty:
        raise CannotCheck(f"the case has no '{source.name}'")
    return entries


def case_number(source: float | FromCase | None, item: Item) -> Any:
    """A check's own number, or the one that it takes from the case."""
    if not isinstance(source, FromCase):
        return source
    if type(number := as_json(case_value(source, item))) not in (int, float):
        raise CannotCheck(f"the case's '{source.name}' is not a plain number")
    return number


def quoted(texts: Iterable[str]) -> str:
    """The first few, for the detail of an outcome."""
    return ", ".join(f"'{one_line(text, 60)}'" for text in [*dict.fromkeys(texts)][:5])
