"""The question among a traced function's arguments, and the answer in its result."""

import re
from typing import Any, NamedTuple

from gradetui.model.chat.envelopes import read_passages
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.turns import Turn, as_messages
from gradetui.model.chat.values import EMPTY, as_object, filled, parsed

_QUESTION_KEYS = {"input", "inputs", "question", "query", "prompt", "message", "text", "content"}
_QUESTION_KEYS |= {"user_input", "user_query", "user_message", "query_str", "task", "request"}
_QUESTION_KEYS |= {"new_message"}
# Of several, the first is the answer.
_ANSWER_KEYS = ["answer", "output", "outputs", "response", "result", "generation", "completion"]
_ANSWER_KEYS += ["final_answer", "final_output", "output_text", "reply", "text", "content"]
_PASSAGE_KEYS = ("context", "contexts", "documents", "docs", "source_documents", "source_nodes")
_PLUMBING_KEYS = {"self", "config", "callbacks", "run_manager", "tags", "metadata"}
_RUN_KEYS = {"run_config", "session_id", "thread_id", "conversation_id", "run_id", "user_id"}
_OBJECT_REPR = re.compile(r"<\w+\(.*\)>|<[\w.]+ object at 0x\w+>|[A-Z]\w+\(\w+=.*\)", re.S)


def _is_object_repr(value: Any) -> bool:
    """Whether a tracer printed an object that it could not serialise, with all its settings."""
    return type(value) is str and _OBJECT_REPR.fullmatch(value) is not None


def question_of(value: Any) -> Any:
    """`{"args": ["Why?"], "kwargs": {}}` and `{"question": "Why?"}` are both `Why?`."""
    inner = parsed(value)
    if type(inner) is not dict:
        return None if value in EMPTY else value
    if read_chat(inner) is not None:
        return inner
    plumbing = _PLUMBING_KEYS | _RUN_KEYS
    said = {k: v for k, v in inner.items() if v not in EMPTY and k not in plumbing}
    if said.keys() & _QUESTION_KEYS:  # the other arguments may be a framework's objects
        said = {k: v for k, v in said.items() if k in _QUESTION_KEYS or not _is_object_repr(v)}
    if type(said.get("kwargs")) is dict:
        return question_of(said.pop("kwargs") | said)
    if len(said) == 1:
        [(key, only)] = said.items()
        if key in ("args", "prompts") and type(only) is list and len(only) == 1:
            return question_of(only[0]) if key == "args" else only[0]
        if key in _QUESTION_KEYS or key == "messages":
            return question_of(only)
    return said or None


class TracedAnswer(NamedTuple):
    value: Any
    passages: list[Any]


def answer_of(value: Any, given: Any) -> TracedAnswer:
    """The answer without the arguments that a chain hands back, and any passages beside it."""
    inner = parsed(value)
    if type(inner) is not dict or read_chat(inner) is not None:
        return TracedAnswer(value, [])
    key = next((key for key in _ANSWER_KEYS if inner.get(key) not in EMPTY), None)
    passages = [passage for name in _PASSAGE_KEYS for passage in passages_of(inner.get(name))]
    turns = read_chat(inner.get("messages")) or []
    if key is None and turns:  # the state of a graph, whose other keys are its working notes
        return TracedAnswer(inner["messages"], passages)
    if key is None:
        is_nothing = all(name in _ANSWER_KEYS and part is None for name, part in inner.items())
        return TracedAnswer(None if is_nothing else value, [])
    question, arguments = question_of(given), as_object(parsed(given))
    aside = {"messages", *_PLUMBING_KEYS, *(_PASSAGE_KEYS if passages else ())}
    rest = {
        name: part
        for name, part in inner.items()
        if name == key or not (name in aside or part in (*EMPTY, question, arguments.get(name)))
    }
    if len(rest) > 1:
        return TracedAnswer((value if rest == inner else rest), passages)
    answer, deeper = answer_of(inner[key], given)
    if type(answer) is str and any(turn.calls for turn in turns):  # the steps that led to it
        closing = [] if turns[-1].text == answer else [Turn("assistant", answer)]
        answer = as_messages(turns + closing)
    return TracedAnswer(answer, passages + deeper)


def passages_of(value: Any) -> list[Any]:
    """Retrieved documents as texts, or as objects where they have a title or source."""
    value = parsed(value)
    if type(value) is dict and len(value) == 1:
        [value] = value.values()
    passages = []
    for passage in read_passages(value) or ():
        about = filled(title=passage.title, source=passage.source) | passage.details
        if not _is_object_repr(passage.text):
            passages.append(about | {"text": passage.text} if about else passage.text)
    return passages
