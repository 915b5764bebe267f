"""The tool calls that an item records."""

from typing import Any

from gradetui.model.chat.messages import read_call, read_chat
from gradetui.model.chat.turns import ToolCall, Turn
from gradetui.model.chat.values import as_object, parsed
from gradetui.model.items import Item

CALL_FIELDS = ("tool_calls", "toolCalls", "tools_called", "toolsCalled", "function_call")
_CALL_FIELDS = {name.casefold() for name in CALL_FIELDS}


def tool_calls(item: Item, answered: list[Turn] | None = None) -> list[ToolCall] | None:
    """Every call of an item in order, whichever field holds it. None if it has no record.

    An output that is a chat is a record, even of no calls, and so is `tool_calls: []`. A call that
    both the chat and such a field hold counts once. `answered` is the output's turns, if known.
    """
    asked, given = read_chat(item.input), read_chat(item.context)
    answered = answered or read_chat(item.output)
    if asked and answered and answered[: len(asked)] == asked:
        asked = None  # the output repeats the chat so far
    turns = [turn for chat in (asked, given, answered) if chat for turn in chat]
    calls = [call for turn in turns for call in turn.calls]
    recorded = bool(calls or answered)
    structured = as_object(parsed(item.output)) if answered is None else {}
    for holder in (item.metadata, structured):
        for name, value in holder.items():
            if name.casefold() in _CALL_FIELDS and value not in (None, ""):
                recorded = True
                calls += _not_among(_listed_calls(value), calls)
    return calls if recorded else None


def _listed_calls(value: Any) -> list[ToolCall]:
    value = parsed(value)
    if type(value) is str:
        value = [name.strip() for name in value.split(",")]
    return [read_call(entry) for entry in (value if type(value) is list else [value])]


def _not_among(listed: list[ToolCall], known: list[ToolCall]) -> list[ToolCall]:
    unmatched: dict[str, list[Any]] = {}
    for call in known:
        unmatched.setdefault(call.name, []).append(call.arguments)
    new = []
    for call in listed:
        arguments = unmatched.get(call.name, [])
        if call.arguments in arguments:
            arguments.remove(call.arguments)
        elif call.arguments is None and arguments:
            arguments.pop(0)
        else:
            new.append(call)
    return new
