"""Taking off what an API wraps around a chat, an answer or retrieved passages."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from gradetui.model.chat.messages import ENVELOPE_KEY, messages_in, read_chat
from gradetui.model.chat.turns import as_messages
from gradetui.model.chat.values import as_object, filled, object_at, parsed, spaced_json, text_at

_PASSAGE_KEYS = ("text", "page_content", "pageContent", "content", "chunk", "passage", "snippet")
_TITLE_KEYS = ("title", "name", "heading", "file_name", "filename")
_SOURCE_KEYS = ("url", "source", "uri", "link", "doc_uri", "doc_id", "id")
_RANKING_KEY = re.compile(r"score|similarity|distance|embedding|^(rank|relevance|vector)$", re.I)
_TEXT_KEYS = ("answer", "response", "completion", "reply", "output", "prompt", "query", "question")
_MODEL_KEYS = ("model", "model_name", "modelVersion", "model_version", "modelId")
_WRAPPERS = ("body", "message", "messages", "kwargs", "data", "response_metadata", "llm_output")
MODEL_KEY = re.compile(
    r"(llm_?)?model[_ ]?(name|id|identifier|version|deployment|provider|slug|used)?|llm", re.I
)
_MODEL_FAMILY = re.compile(
    r"\b(gpt|claude|gemini|gemma|llama|mi[sx]tral|qwen|deepseek|grok|phi-|o[134]\b)", re.I
)
# A bare `score` or `label` may be the answer itself. These keys say whose grade they hold.
_GRADE_KEY = re.compile(
    r"(judge|grader|human|annotator|rater)[\w ]*(score|label|verdict|rating|grade|vote)s?"
    r"|output[\w ]*(score|verdict|rating)",
    re.I,
)
_VOTER_KEYS = {"user_id", "annotator", "annotator_id", "rater", "rater_id", "completed_by"}
_VOTE_KEYS = {"value", "vote", "label"}
# Beside an answer in an envelope, these may well be part of the answer.
_MAY_BE_CONTENT = {"reasoning", "thinking", "user", "options", "tools", "format", "cost"}


class Passage(Struct):
    text: str
    title: str = ""
    source: str = ""  # an address, or the id by which an answer would cite it
    details: dict[str, str] = {}  # whatever else it says, such as a date or page. No scores.


def read_passages(content: Any) -> list[Passage] | None:
    """The passages of a list of texts or documents, which may be JSON text. Else None."""
    if type(entries := parsed(content)) is not list:
        return None
    passages = list(filter(None, map(_passage, entries)))
    return passages if passages and len(passages) == len(entries) else None


def _passage(entry: Any) -> Passage | None:
    if type(entry) is not dict:
        return Passage(entry) if type(entry) is str else None
    entry = object_at(entry, "kwargs", "document", "node") or entry
    own = {key.removeprefix("document."): value for key, value in entry.items()}
    key = next((key for key in _PASSAGE_KEYS if type(own.get(key)) is str), None)
    if key is None or "role" in own:
        return None
    text = own.pop(key)
    if type(metadata := parsed(own.get("metadata"))) is dict:
        del own["metadata"]
        own = metadata | {name: value for name, value in own.items() if value is not None}
    if own.get("type") == "Document":
        del own["type"]
    details = {k: spaced_json(v) for k, v in filled(**own).items() if not _RANKING_KEY.search(k)}
    title, source = _pop_first(details, _TITLE_KEYS), _pop_first(details, _SOURCE_KEYS)
    return Passage(text, title, source, details)


def _pop_first(details: dict[str, str], keys: tuple[str, ...]) -> str:
    return next((details.pop(key) for key in keys if text_at(details, key)), "")


def without_envelope(content: Any, *, passages: bool = False) -> Any:
    """The content as a reviewer or judge may see it: the same object if it has nothing to hide.

    A chat becomes OpenAI-style messages. With `passages`, documents lose their retrieval scores.
    """
    value = parsed(content)
    if type(value) not in (list, dict):
        return content
    bare = without_secrets(_unwrapped(value))
    if passages and read_passages(bare):
        bare = _unranked(bare)
    return content if bare == value else bare


def without_secrets(
    value: Any, model: str | None = None, marks: Mapping[str, Any] | None = None
) -> Any:
    """The guard: a list or object without the models' names, grades and votes inside it.

    They are known by their keys, or by what the row holds elsewhere: its `model`, and its `marks`
    by key. Prose is never changed, and nor is a message, whose turn has no room for them.
    """
    if type(value) is list:
        return [without_secrets(entry, model, marks) for entry in value if not _is_vote(entry)]
    if type(value) is not dict or ("role" in value and messages_in(value)):
        return value
    return {
        key: without_secrets(inner, model, marks)
        for key, inner in value.items()
        if not (_is_secret(key, inner, model) or (marks and key in marks and marks[key] == inner))
    }


def _is_secret(key: str, value: Any, model: str | None) -> bool:
    if _GRADE_KEY.fullmatch(key) or _is_vote(value):
        return True
    if type(value) is not str:
        return False
    if MODEL_KEY.fullmatch(key):  # unless it names a language model, it may be a car's
        return value == model or bool(_MODEL_FAMILY.search(value))
    # A name such as `a` or `baseline` may equal an answer by chance.
    is_telling = model and not model.isalnum()
    return bool(is_telling) and (value == model or f"model='{model}'" in value)


def _is_vote(value: Any) -> bool:
    keys = as_object(value).keys()
    return bool(keys & _VOTER_KEYS and keys & _VOTE_KEYS) and all(
        key in (*_VOTER_KEYS, *_VOTE_KEYS, "status") or ENVELOPE_KEY.search(key) for key in keys
    )


def _unwrapped(value: Any) -> Any:
    if type(value) not in (list, dict):
        return value
    if (turns := read_chat(value)) is not None:
        messages = as_messages(turns)
        return messages[0] if messages == [value] else messages
    if type(value) is list:
        return [_unwrapped(entry) for entry in value]
    wraps = _is_envelope(value)
    return {
        key: _unwrapped(inner)
        for key, inner in value.items()
        if not wraps or key in _MAY_BE_CONTENT or not _is_envelope_key(key)
    }


def _is_envelope_key(key: str) -> bool:
    return bool(ENVELOPE_KEY.search(key) or MODEL_KEY.fullmatch(key))


def _is_envelope(holder: dict[str, Any]) -> bool:
    """A `model` alone does not make one: an answer may describe a car."""
    usage = object_at(holder, "usage", "token_usage", "usage_metadata", "usageMetadata")
    if any("token" in key.lower() for key in usage) or messages_in(holder.get("messages")):
        return True
    if not any(map(MODEL_KEY.fullmatch, holder)):
        return False
    said = {key for key in holder if not _is_envelope_key(key)}
    return said in ({"text"}, {"content"}) or not said.isdisjoint(_TEXT_KEYS)


def envelope_of(value: Any) -> dict[str, Any]:
    """The ids, usage and settings at the top of a request or response."""
    holder = object_at(as_object(value), "body") or as_object(value)
    return {
        key: inner
        for key, inner in holder.items()
        if inner is not None and key not in ("tools", "functions") and ENVELOPE_KEY.search(key)
    }


def model_in(value: Any) -> str | None:
    """The model that an envelope or the last of a chat's messages names."""
    if type(value) is list:
        return next(filter(None, map(model_in, reversed(value))), None)
    if type(value) is not dict or value.keys().isdisjoint(_MODEL_KEYS + _WRAPPERS):
        return None
    inner = (model_in(value[key]) for key in _WRAPPERS if key in value)
    return text_at(value, *_MODEL_KEYS) or next(filter(None, inner), None)


def _unranked(value: Any) -> Any:
    if type(value) is list:
        return [_unranked(entry) for entry in value]
    if type(value) is not dict:
        return value
    return {key: _unranked(inner) for key, inner in value.items() if not _RANKING_KEY.search(key)}
