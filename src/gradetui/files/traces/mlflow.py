"""MLflow traces, from `Trace.to_json` or `search_traces`."""

from typing import Any

from gradetui.files.traces.opentelemetry import otel_span
from gradetui.files.traces.span import MACHINES, Span, decoded, read_score
from gradetui.model.chat.values import object_at, objects_at, text_at
from gradetui.model.items import as_text, lookup

PATHS = [("traces",)]


def matches(row: dict[str, Any]) -> bool:
    if "spans" in object_at(row, "data") and "info" in row:
        return True
    return {"spans", "request", "response"} <= row.keys() and bool(_id(row))


def _id(info: dict[str, Any]) -> str:
    return text_at(info, "trace_id", "request_id")


def spans_of(row: dict[str, Any]) -> list[Span]:
    info, data = object_at(row, "info") or row, object_at(row, "data") or row
    lists = {"spans": decoded(data.get("spans")), "assessments": decoded(info.get("assessments"))}
    spans = [otel_span(span) for span in objects_at(lists, "spans")]
    if not spans:
        request, response = decoded(data.get("request")), decoded(data.get("response"))
        spans = [Span(trace="", id=_id(info), input=request, output=response)]
    spans[0].chat = as_text(lookup(decoded(info.get("trace_metadata")), "mlflow.trace.session"))
    expected = {}
    for entry in objects_at(lists, "assessments"):
        score, is_valid = read_score(entry), entry.get("valid") is not False
        # A judge's verdict stands, though a person's override marks it as no longer valid.
        if object_at(entry, "feedback") and (is_valid or score.source in MACHINES):
            spans[0].scores.append(score)
        if is_valid and (expectation := object_at(entry, "expectation")):
            expected[score.name] = expectation.get("value")
    for span in spans:
        span.trace = _id(info)
        if expected:
            span.columns["expected"] = expected.get("expected_response", expected)
    return spans
