"""Finding the tool calls that an item records, wherever and however it keeps them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from gradetui.gate.checks.values import NAME_BREAKS, as_json, as_list, run_steps
from gradetui.model.chat.messages import read_call, read_chat
from gradetui.model.chat.replies import split_chat
from gradetui.model.chat.turns import ToolCall, Turn, as_messages
from gradetui.model.items import Item
from gradetui.model.tool_calls import CALL_FIELDS, tool_calls

_CALL_MARKUP = re.compile(r'<tool_call>|<function=|\[TOOL_CALLS\]|"executable_?[cC]ode":')


class RecordedCalls(NamedTuple):
    in_chat: list[ToolCall]  # earlier turns included
    in_answer: list[ToolCall] | None  # since the last user turn; None if there is no record


def recorded_calls(item: Item, answered: list[Turn], expected: object = None) -> RecordedCalls:
    """Calls in earlier turns are no record of what this answer called.

    `answered` is the output's turns. `expected` is a part of the step columns that lists calls to
    make, not calls made.
    """
    if cells := {
        name: as_list(value, NAME_BREAKS)
        for name in CALL_FIELDS
        if isinstance(value := item.metadata.get(name), str) and value.strip()
    }:
        item = replace(item, metadata=item.metadata | cells)
    asked = read_chat(item.input) or []
    in_chat = in_answer = tool_calls(item, answered)
    if any(turn.role == "user" for turn in answered):
        last = as_messages(split_chat(answered)[1])
        in_answer = tool_calls(replace(item, input=None, output=last))
    elif any(turn.calls for turn in asked):
        last_user = max((at for at, turn in enumerate(asked) if turn.role == "user"), default=-1)
        in_answer = tool_calls(replace(item, input=as_messages(asked[last_user + 1 :])))
    known, holders = in_chat or [], list(run_steps(item).values())
    buried = _calls_inside(holders if answered else [item.output, *holders], expected)
    seen = [(call.name, call.arguments) for call in known]
    more = [call for call in buried if (call.name, call.arguments) not in seen]
    if more := more + _unrecorded(answered, known + more):
        return RecordedCalls(known + more, (in_answer or []) + more)
    return RecordedCalls(known, in_answer)


def _unrecorded(turns: list[Turn], known: list[ToolCall]) -> list[ToolCall]:
    """Calls that left only a trace: a result with no call, or markup left in the text."""
    names = {call.name for call in known}
    calls = []
    for turn in turns:
        if turn.result and not (turn.result.name in names if turn.result.name else known):
            calls.append(ToolCall(turn.result.name))
        elif turn.role == "assistant" and not turn.calls and _CALL_MARKUP.search(turn.text):
            calls.append(ToolCall(""))
    return calls


def calls_in_field(value: Any) -> RecordedCalls:
    """The calls in a field that `of:` or `field:` names: a chat, or a list of calls or names."""
    if (turns := read_chat(value)) is not None:
        calls = [call for turn in turns for call in turn.calls]
    else:
        calls = [*_calls_inside([value])] or [*map(read_call, as_list(value, NAME_BREAKS))]
    return RecordedCalls(calls, None if value is None else calls)


def _calls_inside(holders: list[Any], skip: object = None) -> Iterator[ToolCall]:
    """Calls at any depth of JSON that is not simply a chat."""
    waiting = [as_json(holder) for holder in reversed(holders) if holder is not skip]
    while waiting:
        if (value := waiting.pop()) is skip or not isinstance(value, list | dict):
            continue
        if isinstance(value, list):
            waiting += reversed(value)
        elif turns := read_chat(value):
            yield from (call for turn in turns for call in turn.calls)
        elif value.keys() >= {"name", "arguments"} or value.keys() >= {"tool", "tool_input"}:
            yield read_call(value)
        else:
            for calls in filter(None, map(value.get, CALL_FIELDS)):
                yield from map(read_call, as_list(calls, NAME_BREAKS))
            waiting += [value[key] for key in reversed(value) if key not in CALL_FIELDS]
