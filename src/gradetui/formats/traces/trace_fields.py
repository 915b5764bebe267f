"""From the spans of one trace to an item's fields."""

from collections.abc import Sequence
from typing import Any

from gradetui.chat import (
    Turn,
    is_answer,
    read_chat,
    split_chat,
    split_steps,
    without_envelope,
)
from gradetui.chat.envelopes import as_question, model_in
from gradetui.chat.values import parsed, spaced_json
from gradetui.formats.tables.chat_items import as_output
from gradetui.formats.tools.shapes import filled
from gradetui.formats.traces.payloads import answer_of, passages_of, question_of
from gradetui.formats.traces.span import Span
from gradetui.formats.traces.steps import Steps

_STEP_KINDS = ("tool", "retriever", "embedding", "judge")


def root_of(spans: Sequence[Span]) -> Span:
    """The first span whose parent is not in the trace."""
    ids = {span.id for span in spans}
    return next((span for span in spans if not span.parent or span.parent not in ids), spans[0])


def trace_fields(spans: Sequence[Span], root: Span) -> dict[str, Any]:
    """The request, then the tool calls and the answer. `spans` are in the order they began."""
    tree = _SpanTree(spans)
    calls = [span for span in tree.own if span.kind == "llm"]
    outermost = tree.outermost()
    ended = [span for span in outermost if span.output is not None or span.error]
    main = (ended or outermost or [root])[-1]
    # A root that was not told its input or output leaves them to the last call of a model.
    last = next((span for span in reversed(calls) if span.id not in tree.inside_tools), main)
    inputs = (question_of(span.input) for span in (main, last, *calls))
    given = next(filter(None, inputs), None)
    returned, passages = answer_of(main.output, main.input)
    error = root.error or main.error
    if returned is None and not error and last is not main:
        returned, error = answer_of(last.output, last.input)[0], last.error
    steps = _steps(tree, main, last)
    asked, answered = read_chat(given), read_chat(returned)
    if answered is not None:
        before, answered = split_chat(answered)
        asked = before if given is None or (asked and len(before) > len(asked)) else asked
    if asked and len(outermost) > 1:
        asked = _before_handover(asked, read_chat(question_of(outermost[0].input)))
    asked, history = split_steps(asked) if asked else (None, [])
    done = answered or []
    steps.add_history(done if done[: len(history)] == history else history + done)
    for span in tree.own:
        if span.kind == "retriever" and span.output:
            passages += passages_of(span.output) or [spaced_json(span.output)]
    models = [span.model for span in (main, last, *calls, root) if span.model]
    seconds = root.seconds if root.seconds is not None else main.seconds
    fields = {
        "id": root.trace,
        "input": as_question(asked) if asked else without_envelope(given),
        "output": _output(steps, answered, returned, failed=bool(error)),
        "model": models[0] if models else model_in([given, last.output, parsed(returned)]),
        "latency_ms": None if seconds is None or error else round(seconds * 1000, 3),
    }
    if calls and not steps and all(span.output is not None for span in calls):
        fields["tool_calls"] = []  # model calls were traced, and asked for no tool
    unique = list({spaced_json(passage): passage for passage in passages}.values())
    return fields | filled(context=unique, error=error)


class _SpanTree:
    def __init__(self, spans: Sequence[Span]) -> None:
        self._children: dict[str, list[Span]] = {}
        for span in spans:
            if span.parent:
                self._children.setdefault(span.parent, []).append(span)
        judges = [span for span in spans if span.kind == "judge"]
        left_out = self.below(judges) | {span.id for span in judges}
        self.own = [span for span in spans if span.id not in left_out]
        self.inside_tools = self.below([span for span in spans if span.kind in _STEP_KINDS])

    def below(self, spans: list[Span]) -> set[str]:
        found: set[str] = set()
        waiting = list(spans)
        while waiting:
            for child in self._children.get(waiting.pop().id, ()):
                if child.id not in found:
                    found.add(child.id)
                    waiting.append(child)
        return found

    def outermost(self) -> list[Span]:
        """The spans that recorded text and are not inside another that did."""
        spoken = [
            span
            for span in self.own
            if span.kind not in _STEP_KINDS and (span.input is not None or span.output is not None)
        ]
        if len(spoken) > 1:
            inner = self.below(spoken)
            spoken = [span for span in spoken if span.id not in inner] or spoken
        return spoken


def _before_handover(last: list[Turn], first: list[Turn] | None) -> list[Turn]:
    """One agent may brief another in further user turns, which are not what the user asked."""
    early, late = ([turn for turn in chat or () if turn.role != "system"] for chat in (first, last))
    added = late[len(early) :]
    is_briefing = late[: len(early)] == early and added and added[0].role == "user"
    return first if first and is_briefing else last


def _steps(tree: _SpanTree, main: Span, last: Span) -> Steps:
    steps, spans = Steps(), tree.own
    tools = {span.id: span.name for span in spans if span.kind == "tool"}
    # A framework and the provider's SDK below it may each trace the same call.
    repeats = tree.below([span for span in spans if span.kind == "llm" and span.output is not None])
    for span in spans:
        if span.kind == "tool" and tools.get(span.parent) != span.name:  # not traced twice over
            steps.add_tool_span(span)
        elif span.kind == "llm" and span.id not in repeats:
            # Each call repeats the history so far, which would take quadratic time to read.
            if span is last or steps.lacks_a_result():
                steps.add_history(split_steps(read_chat(question_of(span.input)) or [])[1])
            if span is not main:  # its reply is the trace's output, and is added last
                steps.add_reply(split_chat(read_chat(answer_of(span.output, None)[0]) or [])[1])
    return steps


def _output(steps: Steps, answered: list[Turn] | None, returned: Any, *, failed: bool) -> Any:
    if answered is None:
        if not steps or (returned is None and failed):
            return without_envelope(returned) if is_answer(returned) else None
        text = spaced_json(without_envelope(returned))
        closing = [Turn("assistant", text)] if text else []
    else:
        last_step = max((at for at, t in enumerate(answered) if t.calls or t.result), default=-1)
        closing = answered[last_step + 1 :] if steps else answered
    return as_output(steps.turns() + closing)
