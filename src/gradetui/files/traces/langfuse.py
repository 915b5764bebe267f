"""Langfuse traces and observations, from its page, its API or its scheduled exports."""

from typing import Any

from gradetui.files.json_text import quoted_text
from gradetui.files.tables.table import ReadHints, Row, Table
from gradetui.files.tools.shapes import number_or_none
from gradetui.files.traces.span import TRACE_AS_SPAN, Span, decoded, read_score, span_kind, timing
from gradetui.files.traces.trace_table import trace_table
from gradetui.model.chat.values import first_of, objects_at, text_at, without
from gradetui.model.items import as_text

PATHS = [("data",), ("traces",)]
_TRACE_MARKS = ("sessionId", "session_id", "userId", "projectId", "htmlPath", "bookmarked", "tags")
_BULKY = ("input", "output", "observations", "scores", "tool_calls", "toolCalls")
_TYPES = {"SPAN", "GENERATION", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR"}
_TYPES |= {"EMBEDDING", "GUARDRAIL"}


def matches(row: dict[str, Any], hints: ReadHints) -> bool:
    if "observations" in row and ("trace" in row or {"id", "input", "output"} <= row.keys()):
        return all("type" in observation for observation in objects_at(row, "observations"))
    is_trace = {"id", "timestamp", "name", "input", "output"} <= row.keys()
    return _is_observation(row) or (is_trace and not row.keys().isdisjoint(_TRACE_MARKS))


def _is_observation(row: dict[str, Any]) -> bool:
    has_trace = "traceId" in row or "trace_id" in row
    return has_trace and "id" in row and quoted_text(text_at(row, "type")) in _TYPES


def read(table: Table, hints: ReadHints) -> Table:
    if table.header:  # so that --map can reach into the cells
        table.rows = (
            Row(row.place, {k: _cell(v) for k, v in row.values.items()}) for row in table.rows
        )
    return trace_table(table, hints, "Langfuse traces", _spans)


def _cell(cell: Any) -> Any:
    """A CSV export writes every value as JSON, and each score as a list."""
    value = decoded(cell)
    is_score = type(value) is list and len(value) == 1 and type(value[0]) in (int, float)
    return value[0] if is_score else value


def _spans(row: dict[str, Any]) -> list[Span]:
    if _is_observation(row):
        return [_span(row, text_at(row, "traceId", "trace_id"))]
    trace = row["trace"] if type(row.get("trace")) is dict else row
    root = _span(trace, as_text(trace.get("id")))
    root.id = TRACE_AS_SPAN + root.id
    root.seconds = number_or_none(trace.get("latency"))
    observations = objects_at(row, "observations") or objects_at(trace, "observations")
    spans = [_span(observation, root.trace) for observation in observations]
    ids = {span.id for span in spans}
    for span in spans:
        span.parent = span.parent if span.parent in ids else root.id
    return [root, *spans]


def _span(row: dict[str, Any], trace: str) -> Span:
    failed = row.get("level") == "ERROR"
    start = first_of(row, "startTime", "start_time", "timestamp")
    span = Span(
        trace=trace,
        id=as_text(row.get("id")),
        parent=text_at(row, "parentObservationId", "parent_observation_id"),
        kind=span_kind(row.get("type")),
        name=text_at(row, "name"),
        input=decoded(row.get("input")),
        output=decoded(row.get("output")),
        model=text_at(row, "model", "providedModelName", "provided_model_name"),
        error=(text_at(row, "statusMessage", "status_message") or "error") if failed else "",
        chat=text_at(row, "sessionId", "session_id"),
        scores=[read_score(score) for score in objects_at(row, "scores")],
        columns=without(row, *_BULKY),
        **timing(start, first_of(row, "endTime", "end_time")),
    )
    if span.seconds is None and "trace_name" in row:  # only that export gives it in seconds
        span.seconds = number_or_none(row.get("latency"))
    return span
