"""The parts of an Inspect log that are read."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from gradetui.items import as_text


class InspectScorer(Struct):
    name: str
    options: dict[str, Any] | None = None


class _Dataset(Struct):
    sample_ids: list[str | int] | None = None


class _Config(Struct):
    epochs: int | None = None


class InspectEval(Struct):
    task: str
    model: str
    created: str | None = None
    dataset: _Dataset | None = None
    config: _Config | None = None
    scorers: list[InspectScorer] | None = None
    model_roles: dict[str, Any] | None = None


class InspectHeader(Struct):
    eval: InspectEval
    status: str = "started"
    results: dict[str, Any] | None = None


class InspectMessage(Struct):
    role: str
    content: str | list[dict[str, Any]] = ""
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: Any = None
    function: Any = None
    error: Any = None


class _Choice(Struct):
    message: InspectMessage


class InspectOutput(Struct):
    completion: str | None = None
    choices: list[_Choice] = []
    time: float | None = None
    error: Any = None


class InspectScore(Struct):
    value: Any = None
    explanation: str | None = None
    reason: str | None = None
    metadata: Any = None
    history: list["InspectScore"] = []  # once it is edited: the first score, then each edit
    provenance: Any = None  # who made an edit


class InspectEvent(Struct):
    event: str = ""
    type: Any = None
    id: Any = None
    name: Any = None
    span_id: Any = None
    parent_id: Any = None
    model: Any = None
    output: Any = None


class InspectSample(Struct):
    id: str | int
    input: str | list[InspectMessage]
    epoch: int = 1
    target: Any = None
    choices: list[str] | None = None
    messages: list[InspectMessage] = []
    output: InspectOutput | None = None
    scores: dict[str, InspectScore] | None = None
    metadata: dict[str, Any] | None = None
    attachments: dict[str, str] = {}
    events: list[InspectEvent] = []
    error: dict[str, Any] | None = None


def model_calls(events: list[InspectEvent]) -> Iterator[tuple[str, InspectEvent]]:
    """Each call, with the scorer that made it, or no name if it was part of the answer."""
    scorer_of: dict[str, str] = {}
    for event in events:
        if event.event == "span_begin":
            inherited = scorer_of.get(as_text(event.parent_id), "")
            scorer_of[as_text(event.id)] = (
                as_text(event.name) if event.type == "scorer" else inherited
            )
        elif event.event == "model":
            yield scorer_of.get(as_text(event.span_id), ""), event
