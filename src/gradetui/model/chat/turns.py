"""A chat's turns, and how they are stored: as OpenAI's messages."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from gradetui.model.chat.values import filled, spaced_json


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
        """Whether it says and does nothing, apart from thinking."""
        return not (self.text.strip() or self.calls or self.result or self.attachments)


def as_messages(turns: Iterable[Turn]) -> list[dict[str, Any]]:
    """Turns as OpenAI chat messages, which `read_chat` reads back. Calls are numbered."""
    return [_message(turn) for turn in turns]


def as_question(turns: Sequence[Turn]) -> Any:
    """A lone user turn as its text, and any other request as messages."""
    is_lone = len(turns) == 1 and turns[0] == Turn("user", turns[0].text)
    return turns[0].text if is_lone else as_messages(turns)


def _message(turn: Turn) -> dict[str, Any]:
    result = turn.result
    text = result.text if result else turn.text
    message: dict[str, Any] = {"role": turn.role, "content": text or (None if turn.calls else "")}
    if turn.attachments:
        said = [{"type": "text", "text": text}] if text else []
        message["content"] = [*said, *map(_part, turn.attachments)]
    details = filled(reasoning_content=turn.thinking, tool_calls=[*map(_call, turn.calls)])
    if result:
        call_id = f"call_{result.number}" if result.number else ""
        details |= filled(tool_call_id=call_id, name=result.name, is_error=result.is_error or None)
    return message | details


def _call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": spaced_json(call.arguments) or None}
    return {"id": f"call_{call.number}", "type": "function", "function": function}


def _part(attachment: Attachment) -> dict[str, Any]:
    if attachment.data:
        url = f"data:{attachment.media_type};base64,{attachment.data}"
        source = filled(url=url, filename=attachment.name)
    else:
        source = {"url": attachment.name} | filled(media_type=attachment.media_type)
    kind = "file" if attachment.kind == "file" else f"{attachment.kind}_url"
    return {"type": kind, kind: source}
