"""Chats and passages as plain text, for prompts, reports and workbooks."""

from itertools import starmap
from typing import Any

import msgspec

from gradetui.model.chat.envelopes import Passage, read_passages, without_envelope
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.turns import Attachment, Turn
from gradetui.model.chat.values import parsed, spaced_json


def plain_text(content: Any, *, passages: bool = False) -> str:
    """Any field as readable text, without its envelope. Give `passages` for a context."""
    if (turns := read_chat(content)) is not None:
        return "\n\n".join(map(_turn_text, turns))
    if passages and (documents := read_passages(content)):
        return "\n\n".join(starmap(_passage_text, enumerate(documents, start=1)))
    content = without_envelope(content)
    if content is None or type(content) is str:
        return content or ""
    return msgspec.json.format(msgspec.json.encode(content), indent=1).decode()


def field_text(name: str, content: Any) -> str:
    """For people. A judge's prompt keeps a list of answers as JSON, since it may not change."""
    is_list = name == "expected" and type(content) is list and content
    if is_list and all(type(entry) is str for entry in content):
        return "\n".join(f"• {entry}" for entry in content)
    return plain_text(content, passages=name == "context")


def attachment_text(attachment: Attachment) -> str:
    """For example `[image: image/png, 12 KB]`."""
    size = f"{max(1, len(attachment.data) * 3 // 4096):,} KB" if attachment.data else ""
    facts = ", ".join(filter(None, [attachment.name, attachment.media_type, size]))
    return f"[{attachment.kind}: {facts}]" if facts else f"[{attachment.kind}]"


def _turn_text(turn: Turn) -> str:
    speaker = turn.role[:1].upper() + turn.role[1:]
    attached = [attachment_text(attachment) for attachment in turn.attachments]
    if result := turn.result:
        heading = "Error from" if result.is_error else "Result of"
        return _headed(f"{heading} {result.name or 'the tool'}", _readable(result.text), *attached)
    parts = [_headed(f"{speaker} thinks", turn.thinking)] if turn.thinking else []
    if turn.text or attached or not (turn.calls or parts):
        parts.append(_headed(speaker, turn.text, *attached))
    for call in turn.calls:
        parts.append(_headed(f"{speaker} calls", f"{call.name}({spaced_json(call.arguments)})"))
    return "\n\n".join(parts)


def _readable(text: str) -> str:
    """JSON with its letters in place of escapes."""
    return spaced_json(parsed(text)) if "\\u" in text else text


def _headed(heading: str, *texts: str) -> str:
    """A heading starts a line and what was said is indented, so no text can pose as a turn."""
    lines = [f"  {line}" if line else "" for text in texts for line in text.splitlines()]
    return "\n".join([" ".join(heading.split()) + ":", *lines])


def _passage_text(number: int, passage: Passage) -> str:
    details = (f"{name}: {value}" for name, value in passage.details.items())
    about = " · ".join(filter(None, [passage.title, passage.source, *details]))
    return f"[{number}] {about}\n{passage.text}" if about else f"[{number}] {passage.text}"
