"""A chat's turns, read from the messages of any API."""

import re
from typing import Any

from msgspec import Struct

from gradetui.model.chat.values import first_of, object_at, objects_at, parsed, spaced_json, text_at


class ToolCall(Struct):
    name: str  # empty if the record gives none
    arguments: Any = None  # parsed JSON, or the text as written if it is not JSON
    number: int = 0  # counts a chat's calls from 1, in place of the provider's id


class ToolResult(Struct):
    name: str  # of the tool, or empty if the chat does not tell
    text: str
    is_error: bool = False
    number: int = 0  # of the call that it answers, or 0


class Attachment(Struct):
    kind: str  # image, audio, video or file
    name: str = ""  # a file name or an address
    media_type: str = ""
    data: str = ""  # base64


class Turn(Struct):
    """`role` is system, user, assistant or tool, or else another speaker as the chat names it.

    A tool's turn has a `result` and no `text`.
    """

    role: str
    text: str = ""
    thinking: str = ""
    calls: list[ToolCall] = []
    result: ToolResult | None = None
    attachments: list[Attachment] = []

    @property
    def is_empty(self) -> bool:
        """Whether it says and does nothing. Thinking alone is nothing."""
        return not (self.text.strip() or self.calls or self.result or self.attachments)


_TEXT_TYPES = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_THINKING_TYPES = {"thinking", "reasoning", "redacted_thinking"}
_CALL_TYPE = re.compile(
    r"(\w+_)?tool[-_](use|call)|(function|mcp|web_search|file_search|code_interpreter|computer"
    r"|image_generation|(local_)?shell|apply_patch)_call"
)
_RESULT_ENDINGS = ("tool_result", "_call_output", "_call_response", "tool-result")
# Gemini and Bedrock name a block by its only key.
_TYPE_OF_KEY = {
    "functionCall": "tool_call",
    "function_call": "tool_call",
    "toolUse": "tool_call",
    "functionResponse": "tool_result",
    "function_response": "tool_result",
    "toolResult": "tool_result",
    "inlineData": "blob",
    "inline_data": "blob",
    "fileData": "uri",
    "file_data": "uri",
    "image": "image",
    "document": "document",
    "reasoningContent": "reasoning",
}
_ATTACHMENT_TYPE = re.compile(r"(?:input_|output_)?(image|audio|video|file|document|blob|uri)")
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,")
_CALL_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_UI_CALL_KEYS = ("toolCallId", "toolInvocation")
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
    return _CALL_TYPE.fullmatch(kind) is not None or _is_ui_call(block)


def _is_ui_call(block: dict[str, Any]) -> bool:
    """A part of a message in Vercel's AI SDK UI, whose type is `tool-NAME` or `dynamic-tool`."""
    kind = _block_type(block)
    is_tool = kind.startswith("tool-") or kind == "dynamic-tool"
    has_call = not block.keys().isdisjoint(_UI_CALL_KEYS)
    return is_tool and has_call and kind not in ("tool-result", "tool-error")


def _is_result(block: dict[str, Any]) -> bool:
    return _block_type(block).endswith(_RESULT_ENDINGS)


def read_call(entry: Any) -> ToolCall:
    """A call in any API's form, or a bare name."""
    if type(entry) is not dict:
        return ToolCall(entry if type(entry) is str else "")
    inner = object_at(entry, "function", "custom", "tool_call", "toolInvocation") or entry
    if type(spelled := parsed(entry.get("value"))) is dict:  # as LLaMA-Factory writes a call
        inner = spelled
    kind = _block_type(entry)
    name = text_at(inner, "name", "tool_name", "toolName", "tool", "function")
    if not name and kind.endswith("_call") and kind not in ("tool_call", "function_call"):
        name = kind.removesuffix("_call")  # a tool that the provider runs, such as web_search
    if not name and kind != "tool-call" and _is_ui_call(entry):
        name = kind.removeprefix("tool-")
    arguments = first_of(inner, *_ARGUMENT_KEYS, "tool_input", "action", "queries", "code")
    return ToolCall(name, parsed(arguments))


class _TurnBuilder:
    """Collects a chat's turns, and pairs each tool result with its call."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._calls = 0
        self._calls_before = 0  # the current message
        self._by_id: dict[str, ToolCall] = {}
        self._unanswered: dict[int, ToolCall] = {}
        self._role = ""
        self._turn: Turn | None = None

    def start(self, role: str) -> None:
        """Begin a message. It has a turn only once something is added."""
        self._role, self._turn, self._calls_before = role, None, self._calls

    def turn(self) -> Turn:
        if self._turn is None:
            self._turn = Turn(self._role)
            self.turns.append(self._turn)
        return self._turn

    def add_content(self, content: Any) -> None:
        for block in content if type(content) is list else [content]:
            if type(block) is dict:
                self._add_block(block)
            elif block is not None:
                self.add_text(spaced_json(block))

    def add_text(self, text: str) -> None:
        if not text:
            return
        if self._turn and self._turn.calls:  # keep the order in which things happened
            self._turn = None
        turn = self.turn()
        turn.text = _joined(turn.text, text)

    def add_thinking(self, text: str) -> None:
        if text:
            turn = self.turn()
            turn.thinking = _joined(turn.thinking, text)

    def add_call(self, entry: Any) -> None:
        call = read_call(entry)
        id = text_at(entry, *_CALL_ID_KEYS) if type(entry) is dict else ""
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
        self.turn().calls.append(call)

    def add_result(self, holder: dict[str, Any], content: Any) -> None:
        name = text_at(holder, "name", "tool_name", "toolName", "function")
        call = self._by_id.get(text_at(holder, *_CALL_ID_KEYS))
        oldest = next(iter(self._unanswered.values()), None)
        if call is None and oldest and name in ("", oldest.name):
            call = oldest
        if call:
            self._unanswered.pop(call.number, None)
        text, attached = _result_content(content)
        error = holder.get("error")
        text = text or (text_at(error, "message") if type(error) is dict else spaced_json(error))
        failed = bool(error or holder.get("is_error") or holder.get("status") == "error")
        result = ToolResult(call.name if call else name, text, failed, call.number if call else 0)
        self.turns.append(Turn("tool", result=result, attachments=attached))
        self._turn = None

    def _add_block(self, block: dict[str, Any]) -> None:
        block = _typed(block)
        kind = _block_type(block)
        if kind in _TEXT_TYPES:
            text = first_of(block, "text", "content", "refusal", "value")
            self.add_text(text_at(text, "value") if type(text) is dict else spaced_json(text))
        elif kind in _THINKING_TYPES:
            self.add_thinking(_thinking(block))
        elif _is_call(block):
            self.add_call(block)
            if (result := first_of(block, "output", "results", "outputs")) is not None:
                self.add_result(block, result)
        elif _is_result(block):
            self.add_result(block, first_of(block, "content", "output", "response", "result"))
        elif object_at(block, "source").get("type") == "text":  # a document given as plain text
            self.add_text(_joined(text_at(block, "title"), text_at(block["source"], "data")))
        elif match := _ATTACHMENT_TYPE.match(kind):
            self.turn().attachments.append(_attachment(block, match[1]))
        elif kind not in _NO_CONTENT:
            # An unknown block may be the answer itself, so only a typed one loses any keys.
            kept = {k: v for k, v in block.items() if not (kind and _BLOCK_ENVELOPE.search(k))}
            self.add_text(spaced_json(kept))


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


def _typed(block: dict[str, Any]) -> dict[str, Any]:
    if "type" in block:
        return block
    for key, kind in _TYPE_OF_KEY.items():
        if type(inner := block.get(key)) is dict:
            return inner | {"type": kind}
    said = {key for key, value in block.items() if value is not None}
    if "text" in said and said <= {"text", "thought", "thoughtSignature", "thought_signature"}:
        return {"type": "thinking" if block.get("thought") else "text", "text": block["text"]}
    return block


def _thinking(block: dict[str, Any]) -> str:
    if block.get("redacted"):
        return text_at(block, "summary")
    parts = block.get("summary") or block.get("content")
    if type(parts) is list:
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
    if kind not in ("image", "audio", "video"):
        kind = text_at(block, "modality") or media_type.partition("/")[0]
    kind = kind if kind in ("image", "audio", "video") else "file"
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
    value = parsed(content)
    messages = messages_in(value) if type(value) in (list, dict) else None
    if messages is None:
        return None
    builder = _TurnBuilder()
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
    if all(map(_is_block, entries)):
        return [{"role": "assistant", "content": entries}]
    if all(type(e) is dict and e.get("kind") in ("request", "response") for e in entries):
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
    if (
        _is_call(entry)
        or _is_result(entry)
        or (entry.get("type") == "reasoning" and _is_block(entry))
    ):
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
    has_parts = "parts" in object_at(body, "content")
    if has_parts and _only_envelope(body, "content", "partial", "author"):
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
    key = next((key for key in (*_CHAT_KEYS, "input") if key in body), None)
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


def _add_message(builder: _TurnBuilder, message: dict[str, Any]) -> None:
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
        type(block) is dict and (_is_result(block) or "functionResponse" in block)
        for block in content
    )


def _calls(message: dict[str, Any]) -> list[Any]:
    return [call for key in _CALL_KEYS if key in message for call in _as_list(message[key])]


def _as_list(value: Any) -> list[Any]:
    value = parsed(value)
    return value if type(value) is list else [value] if value else []


def _unscored(sources: Any) -> list[Any]:
    return [
        {key: value for key, value in source.items() if "score" not in key}
        if type(source) is dict
        else source
        for source in _as_list(sources)
    ]
