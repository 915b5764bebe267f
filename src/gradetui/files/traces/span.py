"""One step of a trace, and its scores."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.files.json_text import embedded_value, quoted_text
from gradetui.files.tables.table import ReadHints, Row
from gradetui.files.tools.shapes import epoch_seconds
from gradetui.model.chat.values import filled, first_of, object_at, text_at
from gradetui.model.items import as_text

# A `judge` span is an evaluator's or a guardrail's. It and the spans below it are not the answer.
SpanKind = Literal["llm", "tool", "retriever", "reranker", "embedding", "judge", "other"]
TRACE_AS_SPAN = "trace "  # before the id of a trace that is its own root, as a span may share it
_NAMES_OF_KIND: dict[SpanKind, str] = {
    "llm": "llm generation chat chat_model text_completion completion generate_content call_llm",
    "tool": "tool execute_tool",
    "retriever": "retriever retrieval",
    "reranker": "reranker",
    "embedding": "embedding embeddings",
    "judge": "evaluator score scorer guardrail classifier review",
}
_KINDS = {name: kind for kind, names in _NAMES_OF_KIND.items() for name in names.split()}
_SCORE_TIME_KEYS = ("timestamp", "created_at", "create_time", "create_time_ms")
_PEOPLE = ("ANNOTATION", "HUMAN", "app")
MACHINES = ("EVAL", "LLM", "CODE", "LLM_JUDGE", "AI_JUDGE", "model")


class TraceScore(Struct, array_like=True, gc=False):
    name: str
    value: Any
    source: str = ""  # one of _PEOPLE or MACHINES, if the tool says who gave it
    reviewer: str = ""
    comment: str = ""
    at: float | None = None  # seconds since 1970


class Span(Struct, kw_only=True, eq=False, omit_defaults=True, gc=False):
    trace: str
    id: str
    parent: str = ""
    kind: SpanKind = "other"
    name: str = ""
    start: float | None = None  # seconds since 1970
    seconds: float | None = None
    input: Any = None
    output: Any = None
    model: str = ""
    error: str = ""
    chat: str = ""  # the id of the chat session that its trace belongs to
    is_entry: bool = False  # another service called it, so its parent is recorded elsewhere
    is_event: bool = False  # a log record, which adds messages to the span of this id
    scores: list[TraceScore] = []
    columns: dict[str, Any] = {}  # hidden metadata, kept if this is the trace's root


def span_kind(name: Any) -> SpanKind:
    return _KINDS.get(name.lower(), "other") if isinstance(name, str) else "other"


def timing(start: Any, end: Any) -> dict[str, Any]:
    """A span's `start` and `seconds`."""
    began, ended = epoch_seconds(start), epoch_seconds(end)
    lasted = ended - began if began and ended and ended >= began else None
    return {"start": began, "seconds": lasted}


def read_score(entry: dict[str, Any]) -> TraceScore:
    """Langfuse's score, Phoenix's annotation, MLflow's assessment or LangSmith's feedback."""
    result = object_at(entry, "result", "feedback") or entry
    giver = object_at(entry, "source", "feedback_source") or entry
    word = text_at(result, "stringValue", "string_value")
    user = text_at(giver, "authorUserId", "author_user_id", "user_name", "user_id")
    return TraceScore(
        name=text_at(entry, "assessment_name", "name", "key"),
        value=word or decoded(first_of(result, "label", "score", "value")),
        source=text_at(giver, "annotator_kind", "source_type", "source", "type"),
        reviewer=user or as_text(giver.get("source_id")),
        comment=text_at(entry | result, "comment", "explanation", "rationale"),
        at=epoch_seconds(first_of(entry, *_SCORE_TIME_KEYS)),
    )


def scored_rows(row: Row, scores: Sequence[TraceScore], hints: ReadHints) -> Iterator[Row]:
    """The row, and one more for each further person who gave the score that is mapped as the label.

    Of a judge's or a person's several scores of one name, the latest counts.
    """
    mapped = {field: name.casefold() for field, name in hints.mapping.items()}
    labels: dict[str, tuple[str, TraceScore]] = {}
    for score in sorted(scores, key=lambda score: score.at or 0):
        column = f"{'human' if score.source in _PEOPLE else 'scores'}.{score.name}"
        row.values[column] = score.value
        if column.casefold() == mapped.get("label"):
            if score.source in MACHINES:
                remedy = "Map label to people's scores, which are named human.NAME."
                raise InputError(f"'{column}' holds a judge's scores.", remedy)
            labels[score.reviewer] = column, score
        elif column.casefold() == mapped.get("verdict"):
            if score.source in _PEOPLE:
                remedy = "Map verdict to a judge's scores, which are named scores.NAME."
                raise InputError(f"'{column}' holds people's scores.", remedy)
            row.values |= filled(judged_at=score.at and f"{score.at:.0f}")
            row.values["reason"] = score.comment  # even if empty, in place of an earlier score's
        elif score.comment:
            row.values[f"{column}.comment"] = score.comment
    if not labels:
        yield row
    for number, (column, score) in enumerate(labels.values()):
        answer = {column: score.value} | filled(reviewer=score.reviewer, note=score.comment)
        yield Row(row.place, row.values | answer, original=row.original, same_item=number > 0)


def decoded(value: Any) -> Any:
    """A value that an export may have written as JSON, once or twice."""
    if type(value) is not str:
        return value
    text = quoted_text(value)
    return embedded_value(text) if text and value != "null" else None
