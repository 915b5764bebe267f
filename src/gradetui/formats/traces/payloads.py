"""The question and the answer inside the arguments and result of a traced function."""

from typing import Any

from gradetui.chat import Passage, Turn, as_messages, read_chat, read_passages
from gradetui.chat.values import parsed
from gradetui.formats.json_text import embedded_value, quoted_text
from gradetui.formats.tools.shapes import filled

_QUESTION_KEYS = {"input", "inputs", "question", "query", "prompt", "message", "text", "content"}
_QUESTION_KEYS |= {"user_input", "user_query", "user_message", "query_str", "task", "request"}
_ANSWER_KEYS = (
    "answer",
    "output",
    "outputs",
    "response",
    "result",
    "generation",
    "completion",
    "final_answer",
    "final_output",
    "output_text",
    "reply",
    "text",
    "content",
)
_PASSAGE_KEYS = ("context", "contexts", "documents", "docs", "source_documents", "source_nodes")
_PLUMBING_KEYS = ("self", "config", "callbacks", "run_manager", "tags", "metadata")
_EMPTY: tuple[Any, ...] = (None, "", [], {})


def decoded(value: Any) -> Any:
    """A value that an export may have written as JSON, once or twice."""
    if type(value) is not str:
        return value
    text = quoted_text(value)
    return embedded_value(text) if text and value != "null" else None


def question_of(value: Any) -> Any:
    """`{"args": ["Why?"], "kwargs": {}}` and `{"question": "Why?"}` are both `Why?`."""
    inner = parsed(value)
    if type(inner) is not dict:
        return None if value in _EMPTY else value
    if read_chat(inner) is not None:
        return inner
    said = {k: v for k, v in inner.items() if v not in _EMPTY and k not in _PLUMBING_KEYS}
    if type(said.get("kwargs")) is dict:
        return question_of(said.pop("kwargs") | said)
    if said.keys() == {"args"} and type(said["args"]) is list and len(said["args"]) == 1:
        return question_of(said["args"][0])
    if said.keys() == {"prompts"} and type(said["prompts"]) is list and len(said["prompts"]) == 1:
        return said["prompts"][0]
    if len(said) == 1 and said.keys() <= _QUESTION_KEYS | {"messages"}:
        return question_of(*said.values())
    return said or None


def answer_of(value: Any, given: Any) -> tuple[Any, list[Any]]:
    """The answer without the arguments that a chain hands back, and any passages beside it."""
    inner = parsed(value)
    if type(inner) is not dict or read_chat(inner) is not None:
        return value, []
    arguments = given if type(given := parsed(given)) is dict else {}
    key = next((key for key in _ANSWER_KEYS if inner.get(key) not in _EMPTY), None)
    if key is None and not read_chat(inner.get("messages")):
        is_nothing = inner.keys() <= {*_ANSWER_KEYS} and all(v is None for v in inner.values())
        return None if is_nothing else value, []
    question = question_of(given)
    passages = [one for name in _PASSAGE_KEYS for one in passages_of(inner.get(name))]
    rest = {
        name: part
        for name, part in inner.items()
        if name == key
        or not (
            part in _EMPTY
            or name in ("messages", *_PLUMBING_KEYS)
            or part in (question, arguments.get(name))
            or (name in _PASSAGE_KEYS and passages)
        )
    }
    if key is None:  # the state of a graph, whose other keys are its working notes
        return inner["messages"], passages
    if len(rest) > 1:
        return (value if rest == inner else rest), passages
    answer, deeper = answer_of(inner[key], given)
    turns = read_chat(inner.get("messages")) or []
    if type(answer) is str and any(turn.calls for turn in turns):  # the steps that led to it
        closing = [] if turns[-1].text == answer else [Turn("assistant", answer)]
        answer = as_messages(turns + closing)
    return answer, passages + deeper


def passages_of(value: Any) -> list[Any]:
    """Retrieved documents as texts, or as objects where they have a title or source."""
    value = parsed(value)
    if type(value) is dict and len(value) == 1:
        [value] = value.values()
    return [_stored(passage) for passage in read_passages(value) or ()]


def _stored(passage: Passage) -> Any:
    about = filled(title=passage.title, source=passage.source) | passage.details
    return about | {"text": passage.text} if about else passage.text
