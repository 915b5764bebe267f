"""MLflow traces, from `Trace.to_json` or `search_traces`."""

from typing import Any

from gradetui.files.tools.shapes import epoch_seconds
from gradetui.files.traces.opentelemetry import otel_span
from gradetui.files.traces.span import Span, TraceScore, decoded
from gradetui.model.chat.values import first_of, object_at, objects_at, text_at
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
        texts = {"input": decoded(data.get("request")), "output": decoded(data.get("response"))}
        spans = [Span(trace="", id=_id(info), **texts)]
    assessments = objects_at(lists, "assessments")
    # A judge's verdict stands, though a person's override marks it as no longer valid.
    scores = [(_score(entry), entry) for entry in assessments if object_at(entry, "feedback")]
    spans[0].scores = [
        score for score, entry in scores if entry.get("valid") is not False or score.by_machine
    ]
    spans[0].chat = as_text(lookup(decoded(info.get("trace_metadata")), "mlflow.trace.session"))
    expected = {
        text_at(entry, "assessment_name", "name"): object_at(entry, "expectation").get("value")
        for entry in assessments
        if object_at(entry, "expectation") and entry.get("valid") is not False
    }
    for span in spans:
        span.trace = _id(info)
        if expected:
            span.columns["expected"] = expected.get("expected_response", expected)
    return spans


def _score(assessment: dict[str, Any]) -> TraceScore:
    source = object_at(assessment, "source")
    return TraceScore(
        text_at(assessment, "assessment_name", "name"),
        decoded(object_at(assessment, "feedback").get("value")),
        by_person=source.get("source_type") == "HUMAN",
        reviewer=as_text(source.get("source_id")),
        comment=text_at(assessment, "rationale"),
        by_machine=source.get("source_type") in ("LLM_JUDGE", "AI_JUDGE", "CODE"),
        at=epoch_seconds(first_of(assessment, "create_time", "create_time_ms")),
    )
