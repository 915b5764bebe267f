"""Braintrust logs and experiments."""

from collections.abc import Iterator
from typing import Any

from gradetui.files.traces.span import Span, TraceScore, decoded, span_kind, timing
from gradetui.model.chat.values import as_object, list_of, text_at, without
from gradetui.model.items import as_text

PATHS = [("events",), ("data",)]
_SPAN_MARKS = ("root_span_id", "span_attributes", "_xact_id")


def matches(row: dict[str, Any]) -> bool:
    return "input" in row and "span_id" in row and not row.keys().isdisjoint(_SPAN_MARKS)


def spans_of(row: dict[str, Any]) -> Iterator[Span]:
    names = ("span_attributes", "metrics", "metadata", "scores")
    about, metrics, metadata, scores = (as_object(decoded(row.get(name))) for name in names)
    parents = list_of(decoded(row.get("span_parents")))
    yield Span(
        trace=text_at(row, "root_span_id", "span_id"),
        id=text_at(row, "span_id"),
        parent=as_text(parents[0]) if parents else "",
        kind="judge" if about.get("purpose") == "scorer" else span_kind(about.get("type")),
        name=text_at(about, "name"),
        input=decoded(row.get("input")),
        output=decoded(row.get("output")),
        model=text_at(metadata, "model"),
        error=as_text(row.get("error")),
        scores=[TraceScore(name, value) for name, value in scores.items()],
        # Its `context` is the line of code that logged the span.
        columns=without(row, "input", "output", "context", "scores"),
        **timing(metrics.get("start"), metrics.get("end")),
    )
