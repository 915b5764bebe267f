"""LangSmith runs, nested or one to a row."""

from collections.abc import Iterator
from typing import Any

from gradetui.files.traces.span import Span, TraceScore, decoded, read_score, span_kind, timing
from gradetui.model.chat.values import as_object, list_of, object_at, objects_at, text_at, without
from gradetui.model.items import as_text

PATHS = [("runs",)]
_BULKY = ("inputs", "outputs", "child_runs", "events", "serialized", "feedback", "feedback_stats")


def matches(row: dict[str, Any]) -> bool:
    return {"run_type", "inputs"} <= row.keys() and ("id" in row or "run_id" in row)


def spans_of(run: dict[str, Any], trace: str = "", parent: str = "") -> Iterator[Span]:
    id, extra = as_text(run.get("id") or run.get("run_id")), as_object(decoded(run.get("extra")))
    ancestors = [*map(as_text, list_of(decoded(run.get("parent_run_ids"))))] or [""]  # root first
    parent = text_at(run, "parent_run_id") or ancestors[-1] or parent
    trace = trace or text_at(run, "trace_id") or ancestors[0] or parent or id
    # A run's own `session_id` is its project.
    metadata = object_at(run, "metadata") or object_at(extra, "metadata")
    thread = text_at(metadata, "thread_id", "session_id", "conversation_id")
    yield Span(
        trace=trace,
        id=id,
        parent=parent,
        kind=span_kind(run.get("run_type")),
        name=text_at(run, "name"),
        input=decoded(run.get("inputs")),
        output=decoded(run.get("outputs")),
        model=text_at(object_at(extra, "metadata"), "ls_model_name")
        or text_at(object_at(extra, "invocation_params"), "model", "model_name"),
        error=text_at(run, "error"),
        chat=text_at(run, "thread_id") or thread,
        scores=[*_averages(run), *map(read_score, objects_at(run, "feedback"))],
        columns=without(run, *_BULKY),
        **timing(run.get("start_time"), run.get("end_time")),
    )
    for child in objects_at(run, "child_runs"):
        yield from spans_of(child, trace, id)


def _averages(run: dict[str, Any]) -> Iterator[TraceScore]:
    """A run keeps only a summary of its feedback, which does not say who gave it."""
    for name, summary in as_object(decoded(run.get("feedback_stats"))).items():
        average, words = as_object(summary).get("avg"), [*object_at(as_object(summary), "values")]
        yield TraceScore(name, words[0] if average is None and len(words) == 1 else average)
