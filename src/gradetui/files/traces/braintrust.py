"""Braintrust logs and experiments."""

from typing import Any

from gradetui.files.traces.span import Span, TraceScore, decoded, other_columns, span_kind, timing
from gradetui.model.chat.values import text_at
from gradetui.model.items import as_text

PATHS = [("events",), ("data",)]
_SPAN_MARKS = ("root_span_id", "span_attributes", "_xact_id")


def matches(row: dict[str, Any]) -> bool:
    return "input" in row and "span_id" in row and not row.keys().isdisjoint(_SPAN_MARKS)


def spans_of(row: dict[str, Any]) -> list[Span]:
    about, metrics, metadata, scores = (
        value if type(value := decoded(row.get(name))) is dict else {}
        for name in ("span_attributes", "metrics", "metadata", "scores")
    )
    parents = decoded(row.get("span_parents"))
    is_scorer = about.get("purpose") == "scorer"
    return [
        Span(
            trace=text_at(row, "root_span_id", "span_id"),
            id=text_at(row, "span_id"),
            parent=as_text(parents[0]) if type(parents) is list and parents else "",
            kind="judge" if is_scorer else span_kind(about.get("type")),
            name=text_at(about, "name"),
            input=decoded(row.get("input")),
            output=decoded(row.get("output")),
            model=text_at(metadata, "model"),
            error=as_text(row.get("error")),
            scores=[TraceScore(name, value) for name, value in scores.items()],
            # Its `context` is the line of code that logged the span.
            columns=other_columns(row, "input", "output", "context", "scores"),
            **timing(metrics.get("start"), metrics.get("end")),
        )
    ]
