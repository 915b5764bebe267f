"""OpenTelemetry spans: OTLP JSON from a collector or Tempo, the SDK's own JSON, and Jaeger's."""

from typing import Any

from gradetui.files.tools.shapes import epoch_seconds, number_or_none
from gradetui.files.traces.attributes import Attributes, fill_span
from gradetui.files.traces.span import Span, timing
from gradetui.model.chat.values import as_object, first_of, object_at, objects_at, text_at
from gradetui.model.items import as_text

_OTLP = [
    (resources, scopes, "spans")
    for resources in ("resourceSpans", "batches")
    for scopes in ("scopeSpans", "instrumentationLibrarySpans")
]
_OTLP.append(("resource_spans", "scope_spans", "spans"))
PATHS = [*_OTLP, *((outer, *path) for outer in ("trace", "result") for path in _OTLP), ("spans",)]
PATHS.append(("resourceLogs", "scopeLogs", "logRecords"))  # where some SDKs put the messages
JAEGER_PATHS = [("data", "spans"), ("spans",)]
_ENTRY_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER", "SpanKind.SERVER")
_REMOTE_PARENT = 0x200
_FAILED = (2, "STATUS_CODE_ERROR", "ERROR", "error")


def matches(row: dict[str, Any]) -> bool:
    ids = object_at(row, "context") or row
    is_span = first_of(ids, "traceId", "trace_id") and first_of(ids, "spanId", "span_id")
    has_times = "startTimeUnixNano" in row or "start_time_unix_nano" in row
    return bool(is_span) and (has_times or type(row.get("attributes")) in (list, dict))


def spans_of(row: dict[str, Any]) -> list[Span]:
    if "name" in row or row.keys().isdisjoint(("body", "eventName", "timeUnixNano")):
        return [otel_span(row)]
    attributes, body = _pairs(row.get("attributes")), _value(row.get("body"))
    name = text_at(row, "eventName") or text_at(attributes, "event.name", "otel.event.name")
    if not (name.startswith("gen_ai.") and row.get("traceId")):
        return []
    span = Span(trace=text_at(row, "traceId"), id=text_at(row, "spanId"), is_event=True)
    return [fill_span(span, {}, [(name, attributes | as_object(body))])]


def otel_span(row: dict[str, Any]) -> Span:
    ids, status = object_at(row, "context") or row, object_at(row, "status") or row
    parent = text_at(row, "parentSpanId", "parent_span_id", "parent_id")
    error = text_at(status, "message", "description", "status_message") or "error"
    flags = int(number_or_none(row.get("flags")) or 0)
    start = first_of(row, "startTimeUnixNano", "start_time_unix_nano", "start_time")
    span = Span(
        trace=as_text(first_of(ids, "traceId", "trace_id")),
        id=as_text(first_of(ids, "spanId", "span_id")),
        parent=parent or as_text(object_at(row, "parent").get("span_id")),
        name=text_at(row, "name"),
        error=error if first_of(status, "code", "status_code") in _FAILED else "",
        columns={"name": text_at(row, "name")},
        is_entry=row.get("kind") in _ENTRY_KINDS or bool(flags & _REMOTE_PARENT),
        **timing(start, first_of(row, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
    )
    events = [(text_at(e, "name"), _pairs(e.get("attributes"))) for e in objects_at(row, "events")]
    return fill_span(span, _pairs(row.get("attributes")), events)


def is_jaeger_span(row: dict[str, Any]) -> bool:
    return {"traceID", "spanID", "operationName"} <= row.keys()


def jaeger_spans(row: dict[str, Any]) -> list[Span]:
    """As Jaeger's page and its query API give a span."""
    tags, name = _pairs(row.get("tags")), text_at(row, "operationName")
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
    logs = [_pairs(log.get("fields")) for log in objects_at(row, "logs")]
    return [fill_span(span, tags, [(text_at(log, "event"), log) for log in logs])]


def _pairs(attributes: Any) -> Attributes:
    if type(attributes) is not list:
        return as_object(attributes)
    pairs = filter(None, map(as_object, attributes))
    return {str(pair.get("key")): _value(pair.get("value")) for pair in pairs}


def _value(typed: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if type(typed) is not dict:
        return typed
    kind, value = next(iter(typed.items()), ("", None))
    if kind in ("arrayValue", "array_value"):
        return [_value(entry) for entry in objects_at(as_object(value), "values")]
    is_object = kind in ("kvlistValue", "kvlist_value")
    return _pairs(as_object(value).get("values")) if is_object else value
