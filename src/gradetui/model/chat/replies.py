"""What the assistant said and did."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gradetui.model.chat.envelopes import without_envelope
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.turns import Turn, as_question
from gradetui.model.chat.values import parsed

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


def assistant_said(turns: Sequence[Turn]) -> list[str]:
    return [turn.text for turn in turns if turn.role not in _NOT_ASSISTANT and turn.text]


def assistant_text(output: Any) -> str | None:
    """All that the assistant said in a chat, without thinking, calls or results. Else None."""
    turns = read_chat(output)
    return None if turns is None else "\n\n".join(assistant_said(turns))


def final_answer(output: Any) -> str | None:
    """The last thing that the assistant said in a chat, or empty text. None if it is no chat."""
    turns = read_chat(output)
    return None if turns is None else "".join(assistant_said(turns)[-1:])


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
