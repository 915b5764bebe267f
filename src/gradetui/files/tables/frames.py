"""Rows of Python values: a list of dicts, a DataFrame, or a Parquet file."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from gradetui.errors import InputError
from gradetui.files.tables.named_rows import named_row
from gradetui.files.tables.source import InputFile, unzipping
from gradetui.files.tables.table import Row
from gradetui.model.limits import too_deep

_BATCH_ROWS = 500


def python_rows(source: Any) -> Iterator[Row]:
    """Each as it would be in JSON Lines: times as ISO text, and NaN as nothing."""
    encode = msgspec.json.Encoder(enc_hook=_plain).encode
    for number, record in enumerate(_records(source), start=1):
        place = f"row {number}"
        try:
            yield named_row(msgspec.json.decode(encode(record)), place)
        except RecursionError:
            raise too_deep(None, place) from None
        except (TypeError, ValueError) as error:
            remedy = 'Give each row as a dict of plain values, as in {"output": "Yes."}.'
            raise InputError(f"{error}.", remedy, place=place) from None


def _records(source: Any) -> Any:
    if hasattr(source, "iter_rows"):  # Polars
        return source.iter_rows(named=True)
    if hasattr(source, "to_pylist"):  # PyArrow
        return source.to_pylist()
    if hasattr(source, "itertuples"):  # pandas, where a named index is a column too
        unlisted = [name for name in source.index.names if name and name not in source.columns]
        frame = source.reset_index(unlisted) if unlisted else source
        if frame.columns.has_duplicates:
            raise InputError("two columns have one name.", "Give each column a name of its own.")
        names = [*map(str, frame.columns)]
        return (dict(zip(names, row, strict=True)) for row in frame.itertuples(False, None))
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        cause = f"they cannot be read from a {type(source).__name__}."
        raise InputError(cause, "Give a path, a list of dicts or a DataFrame.")
    return source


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


def parquet_records(source: InputFile) -> Iterator[dict[str, Any]]:
    import pyarrow as pa  # slow to load
    from pyarrow.parquet import ParquetFile

    with unzipping(source.name, pa.ArrowException, OverflowError):
        file = ParquetFile(source.content, buffer_size=2**20, pre_buffer=False)
        in_microseconds = pa.schema(  # pandas writes nanoseconds, which Python's times cannot hold
            field.with_type(pa.timestamp("us", field.type.tz))
            if pa.types.is_timestamp(field.type)
            else field
            for field in file.schema_arrow
        )
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            batch = batch.cast(in_microseconds, safe=False)
            for record in batch.to_pylist(maps_as_pydicts="lossy"):
                yield {
                    name: value.decode(errors="replace") if type(value) is bytes else value
                    for name, value in record.items()
                }
