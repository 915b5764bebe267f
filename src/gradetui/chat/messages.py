"""Reads a chat in the shape of OpenAI, Anthropic, Gemini, LangChain, ShareGPT or OpenTelemetry."""

import re
from typing import Any

from gradetui.chat.blocks import TurnBuilder, is_block, is_call, is_result
from gradetui.chat.turns import Turn
from gradetui.chat.values import first_of, object_at, parsed, spaced_json, text_at

_NAMES_OF_ROLE = {
    "system": "system developer",
    "user": "user human customer prompter client",
    "assistant": "assistant ai agent bot chatbot model gpt chatgpt bard bing claude function_call",
    "tool": "tool function observation ipython tool_response function_response tool_result",
}
_ROLES = {name: role for role, names in _NAMES_OF_ROLE.items() for name in names.split()}
_CLASS_ENDING = re.compile(r"(message)?(chunk)?$")
_CONTENT_KEYS = ("content", "parts", "contents", "value", "text", "message", "refusal")
_CALL_KEYS = ("tool_calls", "toolCalls", "toolInvocations", "function_call")
_OTHER_MESSAGE_KEYS = ("name", "status", "example", "artifact", "invalid_tool_calls", "is_error")
_SOURCE_KEYS = ("sources", "citations", "references")
# `speaker`, `from` and `type` also occur in plain data, so they need a content key to match.
_ROLE_KEYS = {
    "role": (*_CONTENT_KEYS, *_CALL_KEYS),
    "from": ("value",),
    "type": ("content",),
    "speaker": ("content", "text", "message"),
    "sender": ("content", "text", "message"),
    "author": ("content",),
}
CHAT_KEYS = ("messages", "conversations", "conversation", "contents", "all_messages")
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
# What an API puts around a chat or an answer, and settings that would tell the provider.
ENVELOPE_KEY = re.compile(
    r"(^|_)(ids?|model|model_(name|version)|usage|tokens|metadata|kwargs|signature|scores?|latency(_ms)?"
    r"|cost|penalty|config|options|logprobs|duration|(finish|stop|done)_reason|at)$"
    r"|^(object|created|timestamp|temperature|top_[pk]|n|seed|stop|stop_sequences?|stream|user"
    r"|tools|functions|tool_choice|parallel_tool_calls|(response_)?format|reasoning(_effort)?"
    r"|thinking|store|service_tier|system_fingerprint|provider|anthropic_version|done|keep_alive"
    r"|logit_bias|extra_\w+|timeout|include|remaining_steps|is_last_step|\w+_count"
    r"|modelId|modelVersion|\w+Config|safetySettings|usageMetadata)$"
)


def read_chat(content: Any) -> list[Turn] | None:
    """The turns of a chat, message, API request or API response, which may be JSON text.

    None for anything else, such as prose, passages or a structured answer.
    """
    value = parsed(content)
    messages = messages_in(value) if type(value) in (list, dict) else None
    if messages is None:
        return None
    builder = TurnBuilder()
    for message in messages:
        _add_message(builder, message)
    return builder.turns


def messages_in(value: Any) -> list[dict[str, Any]] | None:
    """The messages that a value holds, each with a `role`."""
    if type(value) is list:
        return _listed(value)
    if type(value) is not dict:
        return None
    if (message := _message(value)) and message["role"] in _NAMES_OF_ROLE:
        # An answer may describe a person: {"role": "customer", "text": ..., "mood": ...}.
        return [message] if message["role"] == "assistant" or _is_just_message(message) else None
    if (replies := _response(value)) is not None:
        return replies
    return _request(value)


def _listed(entries: list[Any]) -> list[dict[str, Any]] | None:
    if len(entries) == 1 and type(entries[0]) is list and (batch := _listed(entries[0])):
        return batch  # LangChain sends a batch of one chat
    if not entries or type(entries[0]) not in (dict, list):
        return None
    if all(map(is_block, entries)):
        return [{"role": "assistant", "content": entries}]
    messages = []
    for entry in entries:
        if (message := _message(entry)) is None:
            return None
        messages.append(message)
    return messages if any(one["role"] in _NAMES_OF_ROLE for one in messages) else None


def _role(name: Any) -> str | None:
    if type(name) is not str:
        return None
    return _ROLES.get(name) or _ROLES.get(_CLASS_ENDING.sub("", name.strip().casefold()))


def _message(entry: Any) -> dict[str, Any] | None:
    """One message, with its role under `role` and in our words."""
    if type(entry) is list:
        role = _role(entry[0]) if len(entry) == 2 else None
        return {"role": role, "content": entry[1]} if role else None
    if type(entry) is not dict:
        return None
    if "content" in entry and entry.get("role") in ("user", "assistant", "system", "tool"):
        return entry  # the usual message
    for key, content_keys in _ROLE_KEYS.items():
        if type(name := entry.get(key)) is str and not entry.keys().isdisjoint(content_keys):
            if name == "function_call" and key == "from":  # ShareGPT
                calls = parsed(entry["value"])
                return {"role": "assistant", "tool_calls": calls}
            role = _role(name) or (name if key in ("role", "from") else None)
            if role and (key in ("role", "from") or _is_just_message(entry)):
                return entry if entry.get("role") == role else entry | {"role": role}
    if entry.get("role") == "assistant" and entry.keys() <= {"role", "finish_reason"}:
        return entry
    if is_call(entry) or is_result(entry) or (entry.get("type") == "reasoning" and is_block(entry)):
        return {"role": "assistant", "content": [entry], "type": entry["type"]}
    return _wrapped_message(entry)


def _wrapped_message(entry: dict[str, Any]) -> dict[str, Any] | None:
    """As LangChain serialises one, or Phoenix, or as one choice of a response."""
    if "lc" in entry and type(path := entry.get("id")) is list and path:
        return _message({"role": _role(path[-1])} | object_at(entry, "kwargs"))
    if entry.keys() == {"type", "data"} and _role(entry["type"]):
        return _message({"role": entry["type"]} | object_at(entry, "data"))
    if "message.role" in entry:
        return _message({key.removeprefix("message."): value for key, value in entry.items()})
    if type(entry.get("message")) is dict and _only_envelope(entry, "message", "index", "type"):
        return _message(entry["message"])
    return None


def _is_just_message(entry: dict[str, Any]) -> bool:
    return _only_envelope(entry, *_ROLE_KEYS, *_CONTENT_KEYS, *_CALL_KEYS, *_OTHER_MESSAGE_KEYS)


def _only_envelope(holder: dict[str, Any], *but: str) -> bool:
    return all(
        key in but or value in (None, "", [], {}) or ENVELOPE_KEY.search(key)
        for key, value in holder.items()
    )


def _response(body: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The assistant's side of an API response. Several choices are several turns."""
    choices = first_of(body, "choices", "candidates", "generations")
    if type(choices) is list:
        if len(choices) == 1 and type(choices[0]) is list:
            choices = choices[0]
        from_api = "generations" in body or not body.keys().isdisjoint(("model", "usage", "object"))
        replies = [reply for choice in choices if (reply := _choice(choice, from_api))]
        return replies if len(replies) == len(choices) and (replies or "model" in body) else None
    output = body.get("output")
    if type(output) is list and (body.get("object") == "response" or {"model", "id"} <= set(body)):
        return _listed(output) if output else []
    if type(output) is dict and "stopReason" in body:  # Bedrock
        return messages_in(output)
    if "parts" in object_at(body, "content") and _only_envelope(body, "content", "partial"):
        return messages_in({"role": "assistant"} | body["content"])  # Google's ADK
    if "status_code" in body and type(body.get("body")) is dict:  # a line of a batch
        return _response(body["body"])
    return None


def _choice(choice: Any, from_api: bool) -> dict[str, Any] | None:
    if type(choice) is not dict:
        return None
    if inner := object_at(choice, "message", "delta", "content"):
        return _message(inner) or _message(inner | {"role": "assistant"})
    if "finishReason" in choice or ("text" in choice and (from_api or "finish_reason" in choice)):
        return {"role": "assistant", "content": choice.get("text")}
    return None


def _request(body: dict[str, Any]) -> list[dict[str, Any]] | None:
    """A chat with its settings. An object that says more than that is not just a chat."""
    key = next((key for key in (*CHAT_KEYS, "input") if key in body), None)
    if key is None or not (
        _only_envelope(body, key, *_SYSTEM_KEYS) or {"model", "messages"} <= body.keys()
    ):
        return None
    chat = parsed(body[key])
    if type(chat) is str and key in ("input", "contents") and "model" in body:
        chat = [{"role": "user", "content": chat}]
    messages = _listed(chat) if type(chat) is list else None
    if messages and (system := first_of(body, *_SYSTEM_KEYS)):
        content = system.get("parts", system) if type(system) is dict else system
        return [{"role": "system", "content": content}, *messages]
    return messages


def _add_message(builder: TurnBuilder, message: dict[str, Any]) -> None:
    role, content = message["role"], first_of(message, *_CONTENT_KEYS)
    before = len(builder.turns)
    builder.start(role)
    if role == "tool" and not _holds_results(content):
        builder.add_result(message, content)
        return
    if len(message) == 2 and type(content) is str:  # the usual message
        builder.turn().text = content
        return
    extra = object_at(message, "additional_kwargs")
    builder.add_thinking(text_at(extra | message, "reasoning_content", "reasoning", "thinking"))
    builder.add_content(content or message.get("refusal") or (None if content == [] else content))
    for key in _SOURCE_KEYS:
        if message.get(key):
            builder.add_text(f"{key.capitalize()}: {spaced_json(_unscored(message[key]))}")
    calls = _calls(message) + _as_list(message.get("invalid_tool_calls"))
    for call in calls or _calls(extra):
        builder.add_call(call)
    if len(builder.turns) == before and message.get("type") != "reasoning":
        builder.turn()  # an empty message is still a turn


def _holds_results(content: Any) -> bool:
    return type(content) is list and any(
        type(block) is dict and (is_result(block) or "functionResponse" in block)
        for block in content
    )


def _calls(message: dict[str, Any]) -> list[Any]:
    return [call for key in _CALL_KEYS if key in message for call in _as_list(message[key])]


def _as_list(value: Any) -> list[Any]:
    value = parsed(value)
    return value if type(value) is list else [value] if value else []


def _unscored(sources: Any) -> list[Any]:
    return [
        {key: value for key, value in one.items() if "score" not in key}
        if type(one) is dict
        else one
        for one in _as_list(sources)
    ]
