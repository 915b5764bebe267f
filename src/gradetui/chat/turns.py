"""The parts of a conversation."""

from typing import Any

from msgspec import Struct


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
