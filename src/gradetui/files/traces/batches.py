"""The results of OpenAI's and Anthropic's batch APIs."""

from typing import Any

from gradetui.files.tables.table import Row, Table, Wanted
from gradetui.files.tools.shapes import filled
from gradetui.files.traces.span import other_columns
from gradetui.model.chat.values import first_of, object_at, text_at
from gradetui.model.items import as_text

_REQUEST_KEYS = ("body", "params", "request")


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    return "custom_id" in row and (
        "body" in object_at(row, "response")
        or (row.get("response") is None and "error" in row)
        or "type" in object_at(row, "result")
        or (wanted.cases and bool(object_at(row, *_REQUEST_KEYS)))
    )


def read(table: Table, wanted: Wanted) -> Table:
    return Table(
        file=table.file, format="batch results", rows=map(_row, table.rows), guess_names=False
    )


def _row(row: Row) -> Row:
    """A request that failed, expired or was cancelled has no output."""
    line = row.values
    response, result = object_at(line, "response"), object_at(line, "result")
    body = object_at(response, "body")
    error = line.get("error") or body.get("error") or result.get("error")
    if not error and (
        as_text(response.get("status_code", 200)) != "200"
        or result.get("type", "succeeded") != "succeeded"
    ):
        error = response.get("status_code") or result.get("type")
    request = first_of(line, *_REQUEST_KEYS)  # there only if the user has joined the two files
    values = other_columns(line, "id", "custom_id", "response", "result", "error", *_REQUEST_KEYS)
    values |= {
        "id": line.get("custom_id"),
        "output": None if error else body or result.get("message"),
    }
    message = text_at(error, "message") if type(error) is dict else ""
    return Row(
        row.place, values | filled(input=request, error=message or as_text(error)), original=line
    )
