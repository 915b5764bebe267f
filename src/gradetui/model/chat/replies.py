"""What the assistant said and did."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gradetui.model.chat.envelopes import without_envelope
from gradetui.model.chat.messages import read_call, read_chat
from gradetui.model.chat.turns import ToolCall, Turn, as_question
from gradetui.model.chat.values import as_object, parsed

if TYPE_CHECKING:
    from gradetui.model.items import Item

CALL_FIELDS = ("tool_calls", "toolCalls", "tools_called", "toolsCalled", "function_call")
_CALL_FIELDS = {name.casefold() for name in CALL_FIELDS}
_NOT_ASSISTANT = ("system", "user", "tool")


class SplitChat(NamedTuple):
    asked: list[Turn]
    answered: list[Turn]


def split_chat(turns: Sequence[Turn]) -> SplitChat:
    """The input, and all that the assistant did after the last user turn that it answered.

    User turns that follow the answer are in neither. With no answer, all is input.
    """
    answers = [at for at, turn in enumerate(turns) if turn.role == "assistant"]
    if not answers:
        return SplitChat(list(turns), [])
    start = end = answers[-1]
    while start and turns[start - 1].role != "user":
        start -= 1
    while turns[start].role != "assistant":
        start += 1
    while end < len(turns) and turns[end].role != "user":
        end += 1
    return SplitChat(list(turns[:start]), list(turns[start:end]))


def split_steps(turns: Sequence[Turn]) -> SplitChat:
    """A request up to its last user turn, and the tool calls and results that follow that turn."""
    asked, after = split_chat(turns)
    if after and len(asked) + len(after) == len(turns) and any(turn.calls for turn in after):
        return SplitChat(asked, after)
    return SplitChat(list(turns), [])


def _said(turns: Sequence[Turn]) -> list[str]:
    return [turn.text for turn in turns if turn.role not in _NOT_ASSISTANT and turn.text]


def assistant_text(output: Any) -> str | None:
    """All that the assistant said in a chat, without thinking, calls or results. Else None."""
    turns = read_chat(output)
    return None if turns is None else "\n\n".join(_said(turns))


def final_answer(output: Any) -> str | None:
    """The last thing that the assistant said in a chat, or empty text. None if it is no chat."""
    turns = read_chat(output)
    return None if turns is None else "".join(_said(turns)[-1:])


def is_answer(output: Any) -> bool:
    """False for None, for an empty list, and for a chat in which the assistant does nothing."""
    turns = read_chat(value := parsed(output))
    return value not in (None, []) if turns is None else has_answer(turns)


def has_answer(turns: Sequence[Turn]) -> bool:
    """Whether the assistant says or does anything."""
    return any(turn.role not in _NOT_ASSISTANT and not turn.is_empty for turn in turns)


def question_in(content: Any) -> Any:
    """An input in a form that is equal for equal requests, whatever API spelled them."""
    turns = read_chat(content)
    return without_envelope(content) if turns is None else as_question(split_steps(turns).asked)


def tool_calls(item: "Item") -> list[ToolCall] | None:
    """Every call of an item in order, whichever field holds it. None if it has no record.

    An output that is a chat is a record, even of no calls, and so is `tool_calls: []`. A call that
    both the chat and such a field hold counts once.
    """
    asked, given, answered = map(read_chat, (item.input, item.context, item.output))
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
