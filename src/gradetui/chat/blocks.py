"""The content blocks of a message: text, thinking, tool calls, tool results and attachments."""

import re
from typing import Any

from gradetui.chat.turns import Attachment, ToolCall, ToolResult, Turn
from gradetui.chat.values import first_of, object_at, parsed, spaced_json, text_at

TEXT_TYPES = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
THINKING_TYPES = {"thinking", "reasoning", "redacted_thinking"}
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


def block_type(block: dict[str, Any]) -> str:
    if "type" not in block and "toolName" in block and "toolCallId" in block:
        return "tool-call"  # as Vercel's AI SDK traces one
    return text_at(block, "type")


def is_call(block: dict[str, Any]) -> bool:
    """Whether a block or Responses item is a tool call. A `phone_call` in some data is not."""
    kind = block_type(block)
    if kind == "function":
        return "arguments" in object_at(block, "function")
    return _CALL_TYPE.fullmatch(kind) is not None or _is_ui_call(block)


def _is_ui_call(block: dict[str, Any]) -> bool:
    """A part of a message in Vercel's AI SDK UI, whose type is `tool-NAME` or `dynamic-tool`."""
    kind = block_type(block)
    is_tool = kind.startswith("tool-") or kind == "dynamic-tool"
    return (
        is_tool
        and kind not in ("tool-result", "tool-error")
        and not block.keys().isdisjoint(_UI_CALL_KEYS)
    )


def is_result(block: dict[str, Any]) -> bool:
    return block_type(block).endswith(_RESULT_ENDINGS)


def read_call(entry: Any) -> ToolCall:
    """A call in any API's form, or a bare name."""
    if type(entry) is not dict:
        return ToolCall(entry if type(entry) is str else "")
    inner = object_at(entry, "function", "custom", "tool_call", "toolInvocation") or entry
    if type(spelled := parsed(entry.get("value"))) is dict:  # as LLaMA-Factory writes a call
        inner = spelled
    kind = block_type(entry)
    name = text_at(inner, "name", "tool_name", "toolName", "tool", "function")
    if not name and kind.endswith("_call") and kind not in ("tool_call", "function_call"):
        name = kind.removesuffix("_call")  # a tool that the provider runs, such as web_search
    if not name and kind != "tool-call" and _is_ui_call(entry):
        name = kind.removeprefix("tool-")
    arguments = first_of(inner, *_ARGUMENT_KEYS, "tool_input", "action", "queries", "code")
    return ToolCall(name, parsed(arguments))


class TurnBuilder:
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
        kind = block_type(block)
        if kind in TEXT_TYPES:
            text = first_of(block, "text", "content", "refusal", "value")
            self.add_text(text_at(text, "value") if type(text) is dict else spaced_json(text))
        elif kind in THINKING_TYPES:
            self.add_thinking(_thinking(block))
        elif is_call(block):
            self.add_call(block)
            if (result := first_of(block, "output", "results", "outputs")) is not None:
                self.add_result(block, result)
        elif is_result(block):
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
    if not (type(content) is list and content and all(map(is_block, content))):
        return spaced_json(content), []
    inner = TurnBuilder()
    inner.add_content(content)
    attached = [one for turn in inner.turns for one in turn.attachments]
    return "\n".join(turn.text for turn in inner.turns), attached


def is_block(block: Any) -> bool:
    """Whether a value is a content block, as opposed to some data with a `type`."""
    if type(block) is not dict:
        return False
    kind = block_type(block)
    if kind in TEXT_TYPES:
        return block.keys() <= _TEXT_KEYS and len(block) > 1
    if kind in THINKING_TYPES:
        return not block.keys().isdisjoint(("thinking", "signature", "summary", "data"))
    if _ATTACHMENT_TYPE.match(kind):
        return type(first_of(block, "source", "image_url", "input_audio", "file")) is dict
    return is_call(block) or is_result(block) or kind == "web_search_result"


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
    inner = block | object_at(block, "source", block_type(block))
    media_type = text_at(inner, "media_type", "mime_type", "mimeType", "mediaType")
    address = text_at(inner, "url", "uri", "fileUri", "file_uri", "image_url", "image", "audio")
    data = text_at(inner, "data", "file_data", "base64", "bytes", "content")
    if match := _DATA_URL.match(data or address):
        media_type, data, address = match[1], (data or address)[match.end() :], ""
    if kind not in ("image", "audio", "video"):
        kind = text_at(block, "modality") or media_type.partition("/")[0]
    kind = kind if kind in ("image", "audio", "video") else "file"
    return Attachment(
        kind, address or text_at(inner, "filename", "title", "name"), media_type, data
    )


def _joined(first: str, second: str) -> str:
    """Providers cut one sentence into blocks around a citation, and paragraphs likewise."""
    if not first or not second or first[-1].isspace() or second[0] in " \n.,;:!?)":
        return first + second
    return f"{first}\n{second}"
