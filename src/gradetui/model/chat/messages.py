"""A chat's turns, read from the messages of any API."""

import re
from typing import Any

from gradetui.model.chat.turns import Attachment, ToolCall, ToolResult, Turn
from gradetui.model.chat.values import (
    EMPTY,
    as_object,
    first_of,
    list_of,
    object_at,
    objects_at,
    parsed,
    spaced_json,
    text_at,
)

_TEXT_TYPES = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_THINKING_TYPES = {"thinking", "reasoning", "redacted_thinking"}
_CALL_TYPE = re.compile(
    r"(\w+_)?tool[-_](use|call)|(function|mcp|web_search|file_search|code_interpreter|computer"
    r"|image_generation|(local_)?shell|apply_patch)_call"
)
_UI_TYPE = re.compile(r"tool-(?!(call|result|error)$).*|dynamic-tool")  # of Vercel's AI SDK
_RESULT_ENDINGS = ("tool_result", "_call_output", "_call_response", "tool-result")
# Gemini and Bedrock name a block by its only key.
_KEYS_OF_TYPE = {
    "tool_call": ("functionCall", "function_call", "toolUse"),
    "tool_result": ("functionResponse", "function_response", "toolResult"),
    "blob": ("inlineData", "inline_data"),
    "uri": ("fileData", "file_data"),
    "image": ("image",),
    "document": ("document",),
    "reasoning": ("reasoningContent",),
}
_ATTACHMENT_TYPE = re.compile(r"(?:input_|output_)?(image|audio|video|file|document|blob|uri)")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,")
_CALL_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_ARGUMENT_KEYS = ("arguments", "args", "input", "input_parameters", "inputParameters", "parameters")
_BLOCK_ENVELOPE = re.compile(r"(^|_)(id|signature|model|usage|index)$|^(encrypted_|cache_control)")
_TEXT_KEYS = {"type", "text", "content", "refusal", "citations", "annotations", "logprobs"}
_TEXT_KEYS |= {"cache_control", "index", "id", "extras", "parsed_output"}
_NO_CONTENT = {"step-start", "step-finish", "item_reference", "mcp_list_tools"}


def _block_type(block: dict[str, Any]) -> str:
    if "type" not in block and "toolName" in block and "toolCallId" in block:
        return "tool-call"  # as Vercel's AI SDK traces one
    return text_at(block, "type")


def _is_call(block: dict[str, Any]) -> bool:
    """Whether a block or Responses item is a tool call. A `phone_call` in some data is not."""
    kind = _block_type(block)
    if kind == "function":
        return "arguments" in object_at(block, "function")
    is_ui_call = _UI_TYPE.fullmatch(kind) and ("toolCallId" in block or "toolInvocation" in block)
    return bool(is_ui_call or _CALL_TYPE.fullmatch(kind))


def _is_result(block: dict[str, Any]) -> bool:
    return _block_type(block).endswith(_RESULT_ENDINGS)


def read_call(entry: Any) -> ToolCall:
    """A call in any API's form, or a bare name."""
    if type(entry) is not dict:
        return ToolCall(entry if type(entry) is str else "")
    inner = object_at(entry, "function", "custom", "tool_call", "toolInvocation") or entry
    inner = as_object(parsed(entry.get("value"))) or inner  # as LLaMA-Factory writes a call
    kind = _block_type(entry)
    name = text_at(inner, "name", "tool_name", "toolName", "tool", "function")
    if not name and kind.endswith("_call") and kind not in ("tool_call", "function_call"):
        name = kind.removesuffix("_call")  # a tool that the provider runs, such as web_search
    if not name and _UI_TYPE.fullmatch(kind):
        name = kind.removeprefix("tool-")
    arguments = first_of(inner, *_ARGUMENT_KEYS, "tool_input", "action", "queries", "code")
    return ToolCall(name, parsed(arguments))


class _TurnBuilder:
    """Collects a chat's turns, and pairs each tool result with its call."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._calls = 0
        self._calls_before = 0  # how many came before the current message
        self._by_id: dict[str, ToolCall] = {}
        self._unanswered: dict[int, ToolCall] = {}
        self._role = ""
        self._open_turn: Turn | None = None

    def add_message(self, message: dict[str, Any]) -> None:
        self._role, self._open_turn, self._calls_before = message["role"], None, self._calls
        content, before = first_of(message, *_CONTENT_KEYS), len(self.turns)
        if self._role == "tool" and not _holds_results(content):
            self._add_result(message, content)
        elif len(message) == 2 and type(content) is str:  # the usual message
            self._turn().text = content
        else:
            extra = object_at(message, "additional_kwargs")
            self._add_thinking(text_at(extra | message, *_THINKING_KEYS))
            self.add_content(content or message.get("refusal") or content)
            for key in filter(message.get, ("sources", "citations", "references")):
                sources = [_without_scores(source) for source in list_of(parsed(message[key]))]
                self._add_text(f"{key.capitalize()}: {spaced_json(sources)}")
            for call in _calls_in(message, "invalid_tool_calls") or _calls_in(extra):
                self._add_call(call)
        if len(self.turns) == before and message.get("type") != "reasoning":
            self._turn()  # an empty message is still a turn

    def _turn(self) -> Turn:
        """The turn that is being added to, which is begun when it is first needed."""
        if self._open_turn is None:
            self._open_turn = Turn(self._role)
            self.turns.append(self._open_turn)
        return self._open_turn

    def add_content(self, content: Any) -> None:
        for block in content if type(content) is list else [content]:
            if type(block) is dict:
                self._add_block(block)
            elif block is not None:
                self._add_text(spaced_json(block))

    def _add_text(self, text: str) -> None:
        if text:
            if self._turn().calls:  # keep the order in which things happened
                self._open_turn = None
            self._turn().text = _joined(self._turn().text, text)

    def _add_thinking(self, text: str) -> None:
        if text:
            self._turn().thinking = _joined(self._turn().thinking, text)

    def _add_call(self, entry: Any) -> None:
        call = read_call(entry)
        id = text_at(as_object(entry), *_CALL_ID_KEYS)
        # LangChain repeats a message's calls among its content blocks.
        earlier = self._by_id.get(id)
        if earlier and earlier.number > self._calls_before and earlier.name == call.name:
            earlier.arguments = earlier.arguments or call.arguments
            if earlier.arguments == call.arguments:
                return
        self._calls = call.number = self._calls + 1
        self._unanswered[call.number] = call
        if id:
            self._by_id[id] = call
        self._turn().calls.append(call)

    def _add_result(self, holder: dict[str, Any], content: Any) -> None:
        name = text_at(holder, "name", "tool_name", "toolName", "function")
        oldest = next(iter(self._unanswered.values()), ToolCall(name))
        likeliest = oldest if name in ("", oldest.name) else ToolCall(name)
        call = self._by_id.get(text_at(holder, *_CALL_ID_KEYS), likeliest)
        self._unanswered.pop(call.number, None)
        text, attached = _result_content(content)
        error = holder.get("error")
        text = text or (text_at(error, "message") if type(error) is dict else spaced_json(error))
        failed = bool(error or holder.get("is_error") or holder.get("status") == "error")
        result = ToolResult(call.name, text, failed, call.number)
        self.turns.append(Turn("tool", result=result, attachments=attached))
        self._open_turn = None

    def _add_block(self, block: dict[str, Any]) -> None:
        block = _with_type(block)
        kind = _block_type(block)
        if kind in _TEXT_TYPES:
            text = first_of(block, "text", "content", "refusal", "value")
            self._add_text(text_at(text, "value") if type(text) is dict else spaced_json(text))
        elif kind in _THINKING_TYPES:
            self._add_thinking(_thinking(block))
        elif _is_call(block):
            self._add_call(block)
            if (result := first_of(block, "output", "results", "outputs")) is not None:
                self._add_result(block, result)
        elif _is_result(block):
            self._add_result(block, first_of(block, "content", "output", "response", "result"))
        elif object_at(block, "source").get("type") == "text":  # a document given as plain text
            self._add_text(_joined(text_at(block, "title"), text_at(block["source"], "data")))
        elif match := _ATTACHMENT_TYPE.match(kind):
            self._turn().attachments.append(_attachment(block, match[1]))
        elif kind not in _NO_CONTENT:
            # An unknown block may be the answer itself, so only a typed one loses any keys.
            kept = {k: v for k, v in block.items() if not (kind and _BLOCK_ENVELOPE.search(k))}
            self._add_text(spaced_json(kept))


def _result_content(content: Any) -> tuple[str, list[Attachment]]:
    if not (type(content) is list and content and all(map(_is_block, content))):
        return spaced_json(content), []
    inner = _TurnBuilder()
    inner.add_content(content)
    attached = [attachment for turn in inner.turns for attachment in turn.attachments]
    return "\n".join(turn.text for turn in inner.turns), attached


def _is_block(block: Any) -> bool:
    """Whether a value is a content block, as opposed to some data with a `type`."""
    if type(block) is not dict:
        return False
    kind = _block_type(block)
    if kind in _TEXT_TYPES:
        return block.keys() <= _TEXT_KEYS and len(block) > 1
    if kind in _THINKING_TYPES:
        return not block.keys().isdisjoint(("thinking", "signature", "summary", "data"))
    if _ATTACHMENT_TYPE.match(kind):
        return type(first_of(block, "source", "image_url", "input_audio", "file")) is dict
    return _is_call(block) or _is_result(block) or kind == "web_search_result"


def _with_type(block: dict[str, Any]) -> dict[str, Any]:
    if "type" in block:
        return block
    for kind, keys in _KEYS_OF_TYPE.items():
        if type(inner := first_of(block, *keys)) is dict:
            return inner | {"type": kind}
    said = {key for key, value in block.items() if value is not None}
    if "text" in said and said <= {"text", "thought", "thoughtSignature", "thought_signature"}:
        return {"type": "thinking" if block.get("thought") else "text", "text": block["text"]}
    return block


def _thinking(block: dict[str, Any]) -> str:
    if block.get("redacted"):
        return text_at(block, "summary")
    if type(parts := block.get("summary") or block.get("content")) is list:
        return "\n".join(text_at(part, "text") for part in parts if type(part) is dict)
    inner = object_at(block, "reasoningText") or block
    return text_at(inner, "thinking", "reasoning", "text", "content")


def _attachment(block: dict[str, Any], kind: str) -> Attachment:
    inner = block | object_at(block, "source", _block_type(block))
    media_type = text_at(inner, "media_type", "mime_type", "mimeType", "mediaType")
    address = text_at(inner, "url", "uri", "fileUri", "file_uri", "image_url", "image", "audio")
    data = text_at(inner, "data", "file_data", "base64", "bytes", "content")
    if match := _DATA_URL.match(data or address):
        media_type, data, address = match[1], (data or address)[match.end() :], ""
    signs = (kind, text_at(block, "modality") or media_type.partition("/")[0])
    kind = next((sign for sign in signs if sign in ("image", "audio", "video")), "file")
    name = address or text_at(inner, "filename", "title", "name")
    return Attachment(kind, name, media_type, data)


def _joined(first: str, second: str) -> str:
    """Providers cut one sentence into blocks around a citation, and paragraphs likewise."""
    if not first or not second or first[-1].isspace() or second[0] in " \n.,;:!?)":
        return first + second
    return f"{first}\n{second}"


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
_THINKING_KEYS = ("reasoning_content", "reasoning", "thinking")
# `speaker`, `from` and `type` also occur in plain data, so they need a content key to match.
_ROLE_KEYS = {
    "role": (*_CONTENT_KEYS, *_CALL_KEYS),
    "from": ("value",),
    "type": ("content",),
    "speaker": ("content", "text", "message"),
    "sender": ("content", "text", "message"),
    "author": ("content",),
}
_CHAT_KEYS = ("messages", "conversations", "conversation", "contents", "all_messages")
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
    if (messages := messages_in(parsed(content))) is None:
        return None
    builder = _TurnBuilder()
    for message in messages:
        builder.add_message(message)
    return builder.turns


def messages_in(value: Any) -> list[dict[str, Any]] | None:
    """The messages that a value holds, each with a `role`."""
    if type(value) is list:
        return _messages_of_list(value)
    if type(value) is not dict:
        return None
    if (message := _message(value)) and message["role"] in _NAMES_OF_ROLE:
        # An answer may describe a person: {"role": "customer", "text": ..., "mood": ...}.
        return [message] if message["role"] == "assistant" or _is_just_message(message) else None
    return _request(value) if (replies := _response(value)) is None else replies


def _messages_of_list(entries: list[Any]) -> list[dict[str, Any]] | None:
    if len(entries) == 1 and type(entries[0]) is list and (batch := _messages_of_list(entries[0])):
        return batch  # LangChain sends a batch of one chat
    if not entries or type(entries[0]) not in (dict, list):
        return None
    if all(map(_is_block, entries)):
        return [{"role": "assistant", "content": entries}]
    if all(as_object(entry).get("kind") in ("request", "response") for entry in entries):
        return _from_parts(entries)
    messages = []
    for entry in entries:
        if (message := _message(entry)) is None:
            return None
        messages.append(message)
    return messages if any(message["role"] in _NAMES_OF_ROLE for message in messages) else None


def _from_parts(entries: list[dict[str, Any]]) -> list[dict[str, Any]] | None:
    """Pydantic AI's messages, in which each part says who speaks."""
    instructions = text_at(entries[0], "instructions")
    messages: list[Any] = [{"role": "system", "content": instructions}] if instructions else []
    for part in (part for entry in entries for part in objects_at(entry, "parts")):
        kind = text_at(part, "part_kind").removeprefix("builtin-")
        if kind in ("system-prompt", "user-prompt"):
            messages.append({"role": kind.removesuffix("-prompt"), "content": part.get("content")})
        elif kind in ("tool-return", "retry-prompt"):
            messages.append(part | {"role": "tool", "is_error": kind == "retry-prompt"})
        elif kind in ("text", "tool-call"):
            messages.append({"role": "assistant", "content": [part | {"type": kind}]})
    return messages or None


def _role(name: Any) -> str | None:
    if type(name) is not str:
        return None
    return _ROLES.get(name) or _ROLES.get(_CLASS_ENDING.sub("", name.strip().casefold()))


def _message(entry: Any) -> dict[str, Any] | None:
    """One message, with its role under `role` and in our words."""
    if type(entry) is list and len(entry) == 2 and (role := _role(entry[0])):
        return {"role": role, "content": entry[1]}
    if type(entry) is not dict:
        return None
    if "content" in entry and entry.get("role") in ("user", "assistant", "system", "tool"):
        return entry  # the usual message
    for key, content_keys in _ROLE_KEYS.items():
        if type(name := entry.get(key)) is str and not entry.keys().isdisjoint(content_keys):
            if name == "function_call" and key == "from":  # ShareGPT
                return {"role": "assistant", "tool_calls": entry["value"]}
            if (name and key in ("role", "from")) or (_role(name) and _is_just_message(entry)):
                return entry | {"role": _role(name) or name}
    if entry.get("role") == "assistant" and entry.keys() <= {"role", "finish_reason"}:
        return entry
    is_thinking = entry.get("type") == "reasoning" and _is_block(entry)
    if is_thinking or _is_call(entry) or _is_result(entry):
        return {"role": "assistant", "content": [entry], "type": _block_type(entry)}
    return _message(inner) if (inner := _unwrapped(entry)) else None


def _unwrapped(entry: dict[str, Any]) -> dict[str, Any]:
    """A message as LangChain serialises one, or Phoenix, or as one choice of a response."""
    if "lc" in entry and type(path := entry.get("id")) is list and path:
        return {"role": _role(path[-1])} | object_at(entry, "kwargs")
    if entry.keys() == {"type", "data"} and _role(entry["type"]):
        return {"role": entry["type"]} | object_at(entry, "data")
    if "message.role" in entry:
        return {key.removeprefix("message."): value for key, value in entry.items()}
    inner = object_at(entry, "message")
    return inner if inner and _only_envelope(entry, "message", "index", "type") else {}


def _is_just_message(entry: dict[str, Any]) -> bool:
    return _only_envelope(entry, *_ROLE_KEYS, *_CONTENT_KEYS, *_CALL_KEYS, *_OTHER_MESSAGE_KEYS)


def _only_envelope(holder: dict[str, Any], *but: str) -> bool:
    return all(
        key in but or value in EMPTY or ENVELOPE_KEY.search(key) for key, value in holder.items()
    )


def _response(body: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The assistant's side of an API response. Several choices are several turns."""
    choices = first_of(body, "choices", "candidates", "generations")
    if type(choices) is list:
        if len(choices) == 1 and type(choices[0]) is list:
            choices = choices[0]
        from_api = "generations" in body or not body.keys().isdisjoint(("model", "usage", "object"))
        replies = [reply for choice in choices if (reply := _choice(as_object(choice), from_api))]
        return replies if len(replies) == len(choices) and (replies or "model" in body) else None
    output = body.get("output")
    if type(output) is list and (body.get("object") == "response" or {"model", "id"} <= set(body)):
        return _messages_of_list(output) if output else []
    if type(output) is dict and "stopReason" in body:  # Bedrock
        return messages_in(output)
    content = object_at(body, "content")
    if "parts" in content and _only_envelope(body, "content", "partial", "author"):  # Google's ADK
        return messages_in({"role": "assistant"} | content)
    return _response(object_at(body, "body")) if "status_code" in body else None  # from a batch


def _choice(choice: dict[str, Any], from_api: bool) -> dict[str, Any] | None:
    if inner := object_at(choice, "message", "delta", "content"):
        return _message(inner) or _message(inner | {"role": "assistant"})
    if "finishReason" in choice or ("text" in choice and (from_api or "finish_reason" in choice)):
        return {"role": "assistant", "content": choice.get("text")}
    return None


def _request(body: dict[str, Any]) -> list[dict[str, Any]] | None:
    """A chat with its settings. An object that says more than that is not just a chat."""
    key = next((key for key in (*_CHAT_KEYS, "input") if key in body), None)
    is_from_api = "model" in body and "messages" in body
    if key is None or not (is_from_api or _only_envelope(body, key, *_SYSTEM_KEYS)):
        return None
    chat = parsed(body[key])
    if type(chat) is str and key in ("input", "contents") and "model" in body:
        chat = [{"role": "user", "content": chat}]
    messages = _messages_of_list(chat) if type(chat) is list else None
    if messages and (system := first_of(body, *_SYSTEM_KEYS)):
        content = system.get("parts", system) if type(system) is dict else system
        return [{"role": "system", "content": content}, *messages]
    return messages


def _holds_results(content: Any) -> bool:
    blocks = map(as_object, content if type(content) is list else ())
    return any(_is_result(block) or "functionResponse" in block for block in blocks)


def _calls_in(message: dict[str, Any], *more_keys: str) -> list[Any]:
    keys = filter(message.get, _CALL_KEYS + more_keys)
    return [call for key in keys for call in list_of(parsed(message[key]))]


def _without_scores(source: Any) -> Any:
    if type(source) is not dict:
        return source
    return {key: value for key, value in source.items() if "score" not in key}
