"""An agent's tool calls in order. A trace records most of them two or three times."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from gradetui.chat import ToolCall, ToolResult, Turn, read_chat
from gradetui.chat.values import parsed, spaced_json
from gradetui.formats.traces.span import Span


class _Step(Struct, eq=False):
    call: ToolCall
    said: str = ""  # by the assistant, as it made the call
    result: ToolResult | None = None
    has_span: bool = False


class Steps:
    """Merges what model calls asked for, what tool spans did, and what chat histories repeat."""

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._by_name: dict[str, list[_Step]] = {}

    def __bool__(self) -> bool:
        return bool(self._steps)

    def lacks_a_result(self) -> bool:
        """Whether the latest call has none."""
        return bool(self._steps) and self._steps[-1].result is None

    def add_reply(self, turns: Iterable[Turn]) -> None:
        """What a model has just returned. Its calls are new, even if they repeat earlier ones."""
        self._add_turns(turns, {})

    def add_history(self, turns: Iterable[Turn]) -> None:
        """Turns that may already be known."""
        self._add_turns(turns, {name: list(steps) for name, steps in self._by_name.items()})

    def add_tool_span(self, span: Span) -> None:
        call = ToolCall(span.name, _arguments(span.input))
        waiting = [step for step in self._by_name.get(span.name, ()) if not step.has_span]
        step = _same(call, waiting) or next((s for s in waiting if not s.result), None)
        step = step or self._add(call)
        step.has_span = True
        if span.error or span.output is not None:
            step.result = ToolResult(
                span.name, _result(span.output) or span.error, bool(span.error)
            )

    def turns(self) -> list[Turn]:
        turns = []
        for number, step in enumerate(self._steps, start=1):
            step.call.number = number
            turns.append(Turn("assistant", step.said, calls=[step.call]))
            if step.result:
                step.result.number = number
                turns.append(Turn("tool", result=step.result))
        return turns

    def _add(self, call: ToolCall) -> _Step:
        step = _Step(ToolCall(call.name, call.arguments))
        self._steps.append(step)
        self._by_name.setdefault(call.name, []).append(step)
        return step

    def _add_turns(self, turns: Iterable[Turn], unmatched: dict[str, list[_Step]]) -> None:
        by_number: dict[int, _Step] = {}
        said = ""
        for turn in turns:
            said = "\n\n".join(filter(None, [said, turn.text]))
            for call in turn.calls:
                known = unmatched.get(call.name, [])
                # A tool's span may spell the arguments its own way.
                step = _same(call, known) or next((s for s in known if s.has_span), None)
                if step:
                    known.remove(step)
                    step.call.arguments = step.call.arguments or call.arguments
                step = by_number[call.number] = step or self._add(call)
                step.said, said = step.said or said, ""
            if turn.result and (step := by_number.get(turn.result.number)):
                step.result = step.result or turn.result


def _same(call: ToolCall, steps: list[_Step]) -> _Step | None:
    return next((step for step in steps if step.call.arguments == call.arguments), None)


def _arguments(value: Any) -> Any:
    """Without the wrapping that a tracing decorator adds."""
    value = parsed(value)
    if type(value) is not dict:
        return value
    if "kwargs" in value and value.keys() <= {"args", "kwargs"}:
        return (
            value if value.get("args") and value["kwargs"] else value["kwargs"] or value.get("args")
        )
    if value.get("type") == "tool_call" or "input_str" in value:
        return parsed(value.get("args") or value.get("inputs") or value.get("input_str"))
    inner = parsed(value.get("input")) if len(value) == 1 else None
    return inner if type(inner) is dict else value


def _result(value: Any) -> str:
    inner = parsed(value)
    if type(inner) is dict and "output" in inner and inner.keys() <= {"output", "kwargs"}:
        value = inner = inner["output"]
    turns = read_chat(inner)
    if turns and len(turns) == 1:  # LangChain returns a tool's message, and MCP its text blocks
        return turns[0].result.text if turns[0].result else turns[0].text
    return spaced_json(value)
