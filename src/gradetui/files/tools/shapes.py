"""What the readers of other tools' files have in common."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from gradetui.errors import InputError
from gradetui.files.spool import Spool
from gradetui.files.tables.table import Place, Row
from gradetui.model.limits import too_deep

T = TypeVar("T")


def shaped(value: Any, kind: type[T], tool: str, place: Place | None = None) -> T:
    """The value as this type, or an error that blames the file."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except RecursionError:
        raise too_deep(None, place) from None
    except msgspec.ValidationError as error:
        cause = f"this is not as {tool} writes it: {error}."
        remedy = f"Give the file as {tool} wrote it, or save its rows as CSV or JSON Lines."
        raise InputError(cause, remedy, place=place) from None


def records(document: dict[str, Any], key: str, tool: str) -> Iterable[Any]:
    """One of a document's lists, which may wait on disk."""
    listed = [] if document.get(key) is None else document[key]
    return listed if isinstance(listed, Spool) else shaped(listed, list[Any], tool, key)


def with_shared_judges(rows: Iterable[Row]) -> Iterator[Row]:
    """Every row's grades stay in memory, so those of one judge share one description of it."""
    judges: dict[bytes, Any] = {}
    for row in rows:
        for grade in row.grades or ():
            own = grade.name, grade.model, grade.parts
            grade.name, grade.model, grade.parts = judges.setdefault(msgspec.json.encode(own), own)
        yield row


def epoch_seconds(value: Any) -> float | None:
    """A time as ISO text, or as a count of seconds, or milli-, micro- or nanoseconds."""
    if isinstance(value, str) and "-" in value:
        try:
            time = datetime.fromisoformat(value)
        except ValueError:
            return None
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    seconds = number_or_none(value)
    while seconds and seconds > 1e11:  # the year 5138
        seconds /= 1000
    return seconds


def number_or_none(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None
