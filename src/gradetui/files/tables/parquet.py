"""Parquet files, a batch of rows at a time."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from gradetui.files.tables.source import InputFile, damaged
from gradetui.files.tables.table import Row
from gradetui.model.limits import check_row

_BATCH_ROWS = 500


def parquet_rows(source: InputFile) -> Iterator[Row]:
    number = 0
    try:
        file = ParquetFile(source.content, buffer_size=2**20, pre_buffer=False)
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            batch = batch.cast(_in_microseconds(batch.schema), safe=False)
            for record in batch.to_pylist(maps_as_pydicts="lossy"):
                number += 1
                values = {name: _as_json(value) for name, value in record.items()}
                check_row(values, source.name, f"row {number}")
                yield Row(f"row {number}", values)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise damaged(source.name) from error


def _in_microseconds(schema: pa.Schema) -> pa.Schema:
    """pandas writes nanoseconds, which Python's times cannot hold."""
    return pa.schema(
        field.with_type(pa.timestamp("us", field.type.tz))
        if pa.types.is_timestamp(field.type)
        else field
        for field in schema
    )


def _as_json(value: Any) -> Any:
    """As the row would be in JSON Lines: times as ISO text, and NaN as nothing."""
    if type(value) is bytes:
        return value.decode(errors="replace")
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=str))
