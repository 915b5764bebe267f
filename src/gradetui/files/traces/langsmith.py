"""LangSmith runs, nested or one to a row."""

from collections.abc import Iterator
from typing import Any

from gradetui.files.tools.shapes import epoch_seconds
from gradetui.files.traces.span import Span, TraceScore, decoded, other_columns, span_kind, timing
from gradetui.model.chat.values import object_at, objects_at, text_at
from gradetui.model.items import as_text, lookup

PATHS = [("runs",)]
_BULKY = ("inputs", "outputs", "child_runs", "events", "serialized", "feedback", "feedback_stats")


def matches(row: dict[str, Any]) -> bool:
    return {"run_type", "inputs"} <= row.keys() and ("id" in row or "run_id" in row)


def spans_of(run: dict[str, Any], trace: str = "", parent: str = "") -> Iterator[Span]:
    id, extra = as_text(run.get("id") or run.get("run_id")), decoded(run.get("extra"))
    ancestors = decoded(run.get("parent_run_ids"))  # the root first
    ancestors = [*map(as_text, ancestors)] if type(ancestors) is list else []
    parent = text_at(run, "parent_run_id") or "".join(ancestors[-1:]) or parent
    trace = trace or text_at(run, "trace_id") or "".join(ancestors[:1]) or parent or id
    # A run's own `session_id` is its project.
    metadata = object_at(run, "metadata") or (
        object_at(extra, "metadata") if type(extra) is dict else {}
    )
    paths = ("metadata.ls_model_name", "invocation_params.model", "invocation_params.model_name")
    kind = span_kind(run.get("run_type"))
    yield Span(
        trace=trace,
        id=id,
        parent=parent,
        kind=kind,
        name=text_at(run, "name"),
        input=decoded(run.get("inputs")),
        output=decoded(run.get("outputs")),
        model=as_text(next(filter(None, (lookup(extra, path) for path in paths)), None)),
        error=text_at(run, "error"),
        chat=text_at(run, "thread_id")
        or text_at(metadata, "thread_id", "session_id", "conversation_id"),
        scores=[
            *_averages(decoded(run.get("feedback_stats"))),
            *map(_score, objects_at(run, "feedback")),
        ],
        columns=other_columns(run, *_BULKY),
        **timing(run.get("start_time"), run.get("end_time")),
    )
    for child in objects_at(run, "child_runs"):
        yield from spans_of(child, trace, id)


def _averages(stats: Any) -> Iterator[TraceScore]:
    """A run keeps only a summary of its feedback, which does not say who gave it."""
    for name in stats if type(stats) is dict else ():
        summary = object_at(stats, name)
        words = list(object_at(summary, "values"))
        yield TraceScore(
            name, words[0] if len(words) == 1 and summary.get("avg") is None else summary.get("avg")
        )


def _score(feedback: dict[str, Any]) -> TraceScore:
    source = object_at(feedback, "feedback_source")
    return TraceScore(
        text_at(feedback, "key"),
        feedback.get("value") if feedback.get("score") is None else feedback["score"],
        by_person=source.get("type") == "app",
        reviewer=text_at(source, "user_name", "user_id"),
        comment=text_at(feedback, "comment"),
        by_machine=source.get("type") == "model",
        at=epoch_seconds(feedback.get("created_at")),
    )
