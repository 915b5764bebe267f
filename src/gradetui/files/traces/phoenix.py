"""Phoenix spans, from its data frames, its page or its API."""

import re
from typing import Any

from gradetui.files.traces.attributes import Attributes, fill_span, flatten
from gradetui.files.traces.span import Span, decoded, read_score, span_kind, timing
from gradetui.model.chat.values import as_object, first_of, object_at, objects_at, text_at, without
from gradetui.model.items import as_text

PATHS = [("data",), ("spans",)]
_HOLDS_OBJECTS = re.compile(
    r"attributes(\.llm(\.\w+_messages)?|\.(retrieval|reranker)(\.\w*documents)?|\.input|\.output|\.tool)?"
)


def matches(row: dict[str, Any]) -> bool:
    is_span = "span_kind" in row or "context.trace_id" in row or "context.span_id" in row
    return is_span and any(name.startswith("attributes") for name in row)


def spans_of(row: dict[str, Any]) -> list[Span]:
    attributes: Attributes = {}
    used = [name for name in row if name.startswith("attributes")]
    for name in used:
        value = decoded(row[name]) if _HOLDS_OBJECTS.fullmatch(name) else row[name]
        key = name.removeprefix("attributes").removeprefix(".")
        flatten({key: value} if key else value, "", attributes)
    ids = row | as_object(decoded(row.get("context")))
    id = as_text(first_of(ids, "context.span_id", "span_id", "id"))
    failed = "ERROR" in text_at(object_at(row, "status") or row, "status_code")
    span = Span(
        trace=text_at(ids, "context.trace_id", "trace_id") or id,
        id=id,
        parent=text_at(row, "parent_id"),
        kind=span_kind(row.get("span_kind")),
        name=text_at(row, "name"),
        error=(text_at(row, "status_message") or "error") if failed else "",
        scores=[read_score(annotation) for annotation in objects_at(row, "annotations")],
        columns=without(row, *used, "context", "events", "annotations"),
        **timing(row.get("start_time"), row.get("end_time")),
    )
    return [fill_span(span, attributes)]
