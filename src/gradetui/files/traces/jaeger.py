"""Traces as Jaeger's page and its query API give them."""

from typing import Any

from gradetui.files.tables.table import Table, Wanted
from gradetui.files.tools.shapes import epoch_seconds, number_or_none
from gradetui.files.traces.attributes import Attributes, fill_span
from gradetui.files.traces.span import Span
from gradetui.files.traces.trace_table import trace_table
from gradetui.model.chat.values import objects_at, text_at

PATHS = [("data", "spans"), ("spans",)]


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    return {"traceID", "spanID", "operationName"} <= row.keys()


def read(table: Table, wanted: Wanted) -> Table:
    return trace_table(table, wanted, "Jaeger traces", _spans)


def _spans(row: dict[str, Any]) -> list[Span]:
    tags, name = _pairs(row, "tags"), text_at(row, "operationName")
    parents = [text_at(reference, "spanID") for reference in objects_at(row, "references")]
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    microseconds = number_or_none(row.get("duration"))
    span = Span(
        trace=text_at(row, "traceID"),
        id=text_at(row, "spanID"),
        parent=parents[0] if parents else text_at(row, "parentSpanID"),
        name=name,
        start=epoch_seconds(row.get("startTime")),
        seconds=None if microseconds is None else microseconds / 1e6,
        error=(text_at(tags, "otel.status_description") or "error") if failed else "",
        columns={"name": name},
        is_entry=tags.get("span.kind") in ("server", "consumer"),
    )
    logs = [_pairs(log, "fields") for log in objects_at(row, "logs")]
    return [fill_span(span, tags, [(text_at(log, "event"), log) for log in logs])]


def _pairs(holder: dict[str, Any], key: str) -> Attributes:
    return {text_at(pair, "key"): pair.get("value") for pair in objects_at(holder, key)}
