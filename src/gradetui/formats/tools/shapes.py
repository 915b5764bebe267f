"""Checking that part of another tool's file has the shape that its reader expects."""

from typing import Any, TypeVar

import msgspec

from gradetui.errors import InputError
from gradetui.formats.limits import too_deep
from gradetui.formats.tables.table import Place

T = TypeVar("T")


def shaped(value: Any, kind: type[T], tool: str, file: str, place: Place | None = None) -> T:
    try:
        return msgspec.convert(value, kind)
    except RecursionError:
        raise too_deep(file, place) from None
    except msgspec.ValidationError as error:
        raise InputError(
            f"this is not as {tool} writes it: {error}.",
            f"Give the file as {tool} wrote it, or save its rows as CSV or JSON Lines.",
            file=file,
            place=place,
        ) from None


def filled(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, "", [], {})}
