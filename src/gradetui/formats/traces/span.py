"""One step of a trace, and what people or judges said of it."""

from typing import Any, Literal

from msgspec import Struct

from gradetui.formats.tools.shapes import epoch_seconds

# A `judge` span is an evaluator's or a guardrail's. It and the spans below it are not the answer.
SpanKind = Literal["llm", "tool", "retriever", "embedding", "judge", "other"]
TRACE_AS_SPAN = "trace "  # before the id of a trace that is its own root, as a span may share it
_NAMES_OF_KIND: dict[SpanKind, str] = {
    "llm": "llm generation chat chat_model text_completion completion generate_content call_llm",
    "tool": "tool execute_tool",
    "retriever": "retriever retrieval",
    "embedding": "embedding embeddings reranker",
    "judge": "evaluator score scorer guardrail classifier review",
}
_KINDS = {name: kind for kind, names in _NAMES_OF_KIND.items() for name in names.split()}


class TraceScore(Struct, array_like=True, gc=False):
    name: str
    value: Any
    by_person: bool = False
    reviewer: str = ""
    comment: str = ""
    by_machine: bool = False  # with `by_person`, false where the tool does not say
    at: float | None = None  # seconds since 1970


class Span(Struct, kw_only=True, omit_defaults=True, gc=False):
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


def other_columns(row: dict[str, Any], *used: str) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in used}
