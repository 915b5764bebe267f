"""The checks on an agent's tool calls: `allowed_tools`, `required_tools` and `max_steps`."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from gradetui.gate.checks.check import Check, FromCase, RequiredCall, run_steps
from gradetui.gate.checks.values import (
    ABSENT,
    NAME_BREAKS,
    CannotCheck,
    as_json,
    as_list,
    case_list,
    case_number,
    case_value,
    nested,
    quoted,
)
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.model.chat import (
    CALL_FIELDS,
    ToolCall,
    Turn,
    as_messages,
    read_call,
    read_chat,
    split_chat,
    tool_calls,
)
from gradetui.model.items import Item, as_text, lookup
from gradetui.model.text import one_line

_NO_RECORD = unknown("there is no record of its tool calls")
_NAMELESS = unknown("a tool call has no name")
_CALL_MARKUP = re.compile(r'<tool_call>|<function=|\[TOOL_CALLS\]|"executable_?[cC]ode":')


class RecordedCalls(NamedTuple):
    in_chat: list[ToolCall]  # earlier turns included
    in_answer: list[ToolCall] | None  # since the last user turn; None if there is no record


def recorded_calls(item: Item, expected: object = None) -> RecordedCalls:
    """Calls in earlier turns are no record of what this answer called.

    `expected` is a part of the step columns that lists calls to make, not calls made.
    """
    if cells := {
        name: as_list(value, NAME_BREAKS)
        for name in CALL_FIELDS
        if isinstance(value := item.metadata.get(name), str) and value.strip()
    }:
        item = replace(item, metadata=item.metadata | cells)
    asked, answered = read_chat(item.input) or [], read_chat(item.output) or []
    in_chat = in_answer = tool_calls(item)
    if any(turn.role == "user" for turn in answered):
        last = as_messages(split_chat(answered)[1])
        in_answer = tool_calls(replace(item, input=None, output=last))
    elif any(turn.calls for turn in asked):
        last_user = max((at for at, turn in enumerate(asked) if turn.role == "user"), default=-1)
        in_answer = tool_calls(replace(item, input=as_messages(asked[last_user + 1 :])))
    holders = [value for value in run_steps(item).values() if value is not expected]
    buried = [*_calls_inside(holders if answered else [item.output, *holders], expected)]
    more = [call for call in buried if not _is_among(call, in_chat or [])]
    if more := more + _unrecorded(answered, [*(in_chat or []), *more]):
        return RecordedCalls([*(in_chat or []), *more], [*(in_answer or []), *more])
    return RecordedCalls(in_chat or [], in_answer)


def _unrecorded(turns: list[Turn], known: list[ToolCall]) -> list[ToolCall]:
    """Calls that left only a trace: a result with no call, or markup left in the text."""
    names = {call.name for call in known}
    found = []
    for turn in turns:
        if turn.result and not (turn.result.name in names if turn.result.name else known):
            found.append(ToolCall(turn.result.name))
        elif turn.role == "assistant" and not turn.calls and _CALL_MARKUP.search(turn.text):
            found.append(ToolCall(""))
    return found


def calls_in_field(value: Any) -> RecordedCalls:
    """The calls in a field that `of:` or `field:` names: a chat, or a list of calls or names."""
    if (turns := read_chat(value)) is not None:
        calls = [call for turn in turns for call in turn.calls]
    else:
        calls = [*_calls_inside([value])] or [*map(read_call, as_list(value, NAME_BREAKS))]
    return RecordedCalls(calls, None if value is None else calls)


def _calls_inside(holders: list[Any], skip: object = None) -> Iterator[ToolCall]:
    """Calls at any depth of JSON that is not simply a chat."""
    for holder in holders:
        seen = set(map(id, nested(skip)))
        for value in nested(as_json(holder)):
            if not isinstance(value, dict) or id(value) in seen:
                continue
            if turns := read_chat(value):
                yield from (call for turn in turns for call in turn.calls)
                seen.update(map(id, nested(value)))
            elif value.keys() >= {"name", "arguments"} or value.keys() >= {"tool", "tool_input"}:
                yield read_call(value)
                seen.update(map(id, nested(value)))
            else:
                for calls in filter(None, map(value.get, CALL_FIELDS)):
                    yield from map(read_call, as_list(calls, NAME_BREAKS))
                    seen.update(map(id, nested(calls)))


def _is_among(call: ToolCall, calls: list[ToolCall]) -> bool:
    return any((one.name, one.arguments) == (call.name, call.arguments) for one in calls)


def allowed_tools(check: Check, calls: RecordedCalls, item: Item) -> Outcome:
    entries = case_list(check.allowed_tools, item, NAME_BREAKS, may_be_empty=True)
    allowed = {read_call(entry).name for entry in entries}
    if others := [call.name for call in calls.in_chat if call.name and call.name not in allowed]:
        return failed("it called a tool that is not allowed", quoted(others))
    if calls.in_answer is None:
        return _NO_RECORD
    return PASSED if all(call.name for call in calls.in_chat) else _NAMELESS


def max_steps(check: Check, calls: RecordedCalls, item: Item) -> Outcome:
    most = case_number(check.max_steps, item)
    if calls.in_answer is None:
        return _NO_RECORD
    if len(calls.in_answer) > most:
        return failed("it made too many tool calls", f"{len(calls.in_answer):,} is over {most:,}")
    return PASSED


def required_tools(check: Check, calls: RecordedCalls, item: Item) -> Outcome:
    """With `in_order`, other calls may come between, and one that is listed twice is made twice."""
    wanted = [_wanted(entry, item) for entry in case_list(check.required_tools, item, NAME_BREAKS)]
    if isinstance(check.required_tools, FromCase) and not (check.of or check.field):
        listed = lookup(run_steps(item), check.required_tools.name)
        calls = recorded_calls(item, expected=listed) if listed else calls
    if (made := calls.in_answer) is None:
        return _NO_RECORD
    places = [[at for at, call in enumerate(made) if _matches(one, call)] for one in wanted]
    for one, found in zip(wanted, places, strict=True):
        if len(found) < wanted.count(one):
            return _not_called(one, made)
    if check.in_order:
        last = -1
        for one, found in zip(wanted, places, strict=True):
            # A refund before the lookup is out of order, even if another refund follows.
            first = next((at for at in found if at > last), None)
            if first is None or (wanted.count(one) == 1 and _too_early(one, found, last, wanted)):
                order = " then ".join(call.name for call in made)
                return failed("it called the required tools out of order", one_line(order, 200))
            last = first
    return PASSED


def _too_early(one: ToolCall, found: list[int], last: int, wanted: list[ToolCall]) -> bool:
    return found[0] < last and sum(other.name == one.name for other in wanted) == 1


def _not_called(wanted: ToolCall, made: list[ToolCall]) -> Outcome:
    others = [call for call in made if call.name == wanted.name and not _matches(wanted, call)]
    if any(call.arguments is None for call in others):
        return unknown("the record of a required call lacks its arguments", quoted([wanted.name]))
    if others:
        detail = f"{quoted([wanted.name])} got {_difference(others[0].arguments, wanted.arguments)}"
        return failed("it called a required tool with other arguments", detail)
    if not all(call.name for call in made):
        return _NAMELESS
    return failed("it did not call a required tool", quoted([wanted.name]))


def _difference(given: Any, wanted: Any) -> str:
    """The first argument that is wrong, as in `amount 40, not 125`."""
    name = ""
    if isinstance(given, dict) and isinstance(wanted, dict):
        name = next(key for key, value in wanted.items() if not _includes(given, {key: value}))
        given, wanted = given.get(name, "nothing"), wanted[name]
    return f"{name} {one_line(as_text(given), 60)}, not {one_line(as_text(wanted), 60)}".strip()


def _wanted(entry: Any, item: Item) -> ToolCall:
    if not isinstance(entry, RequiredCall):
        if not (call := read_call(entry)).name:
            raise CannotCheck("a required tool in the case has no name")
        return call
    arguments = {
        name: case_value(FromCase(str(value["from"])), item)
        if isinstance(value, dict) and list(value) == ["from"]
        else value
        for name, value in entry.arguments.items()
    }
    return ToolCall(entry.name, arguments)


def _matches(wanted: ToolCall, call: ToolCall) -> bool:
    return call.name == wanted.name and (
        not wanted.arguments or _includes(call.arguments, wanted.arguments)
    )


def _includes(given: Any, wanted: Any) -> bool:
    """Objects may have more keys than are wanted. `40` equals `"40"`, as a cell holds only text."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            key in given and _includes(given[key], value) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        same_length = isinstance(given, list) and len(given) == len(wanted)
        return same_length and all(map(_includes, given, wanted))
    if isinstance(given, str) != isinstance(wanted, str):
        given, wanted = as_json(given), as_json(wanted)
    same_kind = isinstance(given, bool) == isinstance(wanted, bool)
    return same_kind and given is not ABSENT and bool(given == wanted)
