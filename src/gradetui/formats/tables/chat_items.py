"""Items that come as chats or API responses: finding the output, and hiding the envelope."""

from typing import Any

from gradetui.chat import (
    CALL_FIELDS,
    Turn,
    as_messages,
    has_answer,
    is_answer,
    read_chat,
    split_chat,
    split_steps,
    without_envelope,
)
from gradetui.chat.envelopes import envelope_of, model_in
from gradetui.chat.values import parsed
from gradetui.items import Content, Item


def split_input(fields: dict[str, Any], metadata: dict[str, Any]) -> bool:
    """For a row with a chat and no output: make what the assistant did last the output."""
    chat = parsed(fields.get("input"))
    turns = read_chat(chat) or []
    asked, answered = split_chat(turns)
    if not answered:
        return False
    fields.update(input=as_messages(asked), output=as_output(answered))
    _note_no_calls(fields["output"], metadata)
    if later := turns[len(asked) + len(answered) :]:
        metadata["later_turns"] = as_messages(later)
    if not fields.get("model") and (model := model_in(chat)):
        fields["model"] = model
    if envelope := envelope_of(chat):
        metadata.setdefault("envelope", envelope)
    return True


def split_input_literally(fields: dict[str, Any]) -> bool:
    """As format 1 did it: only a closing message with the role `assistant` is an output."""
    chat = parsed(fields.get("input"))
    if not (is_message_list(chat) and chat[-1]["role"] == "assistant"):
        return False
    fields.update(input=chat[:-1], output=chat[-1].get("content"))
    return True


def is_message_list(value: Any) -> bool:
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and "role" in turn for turn in turns)


def unwrap(item: Item) -> None:
    """Leave the request in the input and the assistant's work in the output, without envelopes."""
    given, returned = parsed(item.input), parsed(item.output)
    if type(given) not in (list, dict) and type(returned) not in (list, dict):
        return
    asked, answered = read_chat(given), read_chat(returned)
    if asked is not None:
        item.input = as_messages(asked)
    if answered is not None:
        asked, answered = _without_repeated_input(item, asked, answered)
    earlier, steps = split_steps(asked or [])
    if steps and item.output is not None and (answered is not None or type(item.output) is str):
        item.input = as_messages(earlier)
        said = [Turn("assistant", str(item.output))] if answered is None else answered
        answered = steps + said if any(not turn.is_empty for turn in said) else []
    if answered is None:
        item.output = without_envelope(item.output)
    else:
        item.output = as_output(answered)
        _note_no_calls(item.output, item.metadata)
    if asked is None:
        item.input = without_envelope(item.input)
    for raw, bare in ((returned, item.output), (given, item.input)):
        if raw != parsed(bare):
            item.model = item.model or model_in(raw)
            if envelope := envelope_of(raw):
                item.metadata.setdefault("envelope", envelope)


def _without_repeated_input(
    item: Item, asked: list[Turn] | None, answered: list[Turn]
) -> tuple[list[Turn] | None, list[Turn]]:
    """Many APIs return the whole chat. A dialogue that does not repeat the input stays whole."""
    before, after = split_chat(answered)
    questions = [turn.text for turn in before if turn.role == "user"]
    if asked is None:
        repeats = questions == [item.input] or (not item.input and len(questions) == 1)
    else:
        last = [turn.text for turn in asked if turn.role == "user"][-1:]
        repeats = bool(questions) and questions[-1:] == last
    if not repeats:
        return asked, answered
    if not item.input or (asked and len(before) >= len(split_steps(asked)[0])):
        item.input = as_messages(before)
    elif asked:
        item.input = as_messages(split_steps(asked)[0])
    return [], after


def _note_no_calls(output: Content | None, metadata: dict[str, Any]) -> None:
    """A chat shows that no tool was called, and the text of its one reply would not."""
    if type(output) is str and metadata.keys().isdisjoint(CALL_FIELDS):
        metadata["tool_calls"] = []


def as_output(turns: list[Turn]) -> Content | None:
    """A lone reply is stored as its text, and turns in which the assistant does nothing as None."""
    if not has_answer(turns):
        return None
    if len(turns) == 1 and turns[0] == Turn("assistant", turns[0].text):
        return turns[0].text
    return as_messages(turns)


def drop_empty_output(item: Item) -> None:
    """An empty list, or a chat in which the assistant does nothing, is a missing output."""
    if not is_answer(item.output):
        item.output = None
