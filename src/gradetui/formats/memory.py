"""Rows that a program hands over: mappings, or a DataFrame."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeGuard

import msgspec

from gradetui.errors import InputError
from gradetui.formats.limits import check_row, too_deep
from gradetui.formats.opening import recognise_rows
from gradetui.formats.tables.table import Row, Table, Wanted

ROWS_IN_MEMORY = "the rows"


class DataFrame(Protocol):
    """A table of pandas, Polars or PyArrow."""

    @property
    def columns(self) -> Any: ...


Source = str | Path | Iterable[Mapping[str, Any]] | DataFrame


def is_path(source: Source) -> TypeGuard[str | Path]:
    return isinstance(source, str | os.PathLike)


def memory_table(source: Any, wanted: Wanted) -> Table:
    """The rows are read as the same rows in JSON Lines would be."""
    return recognise_rows(ROWS_IN_MEMORY, "Python", _rows(_records(source)), wanted)


def _records(source: Any) -> Iterable[Any]:
    if hasattr(source, "iter_rows"):  # Polars
        records: Iterable[Any] = source.iter_rows(named=True)
    elif hasattr(source, "to_pylist"):  # PyArrow
        records = source.to_pylist()
    elif hasattr(source, "itertuples"):  # pandas, where a named index is a column too
        unlisted = [name for name in source.index.names if name and name not in source.columns]
        frame = source.reset_index(unlisted) if unlisted else source
        if frame.columns.has_duplicates:
            remedy = "Give each column a name of its own."
            raise InputError("two columns have one name.", remedy, file=ROWS_IN_MEMORY)
        names = [*map(str, frame.columns)]
        records = (dict(zip(names, row, strict=True)) for row in frame.itertuples(False, None))
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        records = source
    else:
        cause = f"rows cannot be read from a {type(source).__name__}."
        raise InputError(cause, "Give a path, a list of dicts or a DataFrame.")
    return records


def _rows(records: Iterable[Any]) -> Iterator[Row]:
    encode = msgspec.json.Encoder(enc_hook=_plain).encode
    remedy = 'Give each row as a dict of plain values, as in {"id": "a1", "output": "Yes."}.'
    for number, record in enumerate(records, start=1):
        place = f"row {number}"
        try:
            values = msgspec.json.decode(encode(record))
        except RecursionError:
            raise too_deep(ROWS_IN_MEMORY, place) from None
        except (TypeError, ValueError) as error:
            raise InputError(f"{error}.", remedy, file=ROWS_IN_MEMORY, place=place) from None
        if not isinstance(values, dict):
            raise InputError("this row is not a dict.", remedy, file=ROWS_IN_MEMORY, place=place)
        check_row(values, ROWS_IN_MEMORY, place)
        yield Row(place, values)


def _plain(value: Any) -> Any:
    """The JSON value for one of NumPy, pandas or pydantic."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("tolist", "isoformat", "model_dump"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a {type(value).__name__}, which is not text, a number or JSON")
