"""Any content as lines to read: chats as turns, lists as passages, JSON indented."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeGuard

import msgspec
from rich.style import Style

from gradetui.items import Content, as_text
from gradetui.text import plural
from gradetui.tui.rows import ACCENT, FAINT, HEADING, STRONG

Kind = Literal["prose", "json", "heading", "remark"]
Mark = tuple[int, int, Style]

_OPENS_JSON = re.compile(r"\s*[\[{]")
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_JSON_PARTS = re.compile(r'("(?:[^"\\]++|\\.)*+")(:)?|[^\s,\[\]{}]+')
_MARKDOWN = re.compile(r"^#{1,6} .*|\*\*[^*]+\*\*|`[^`]+`")
_LONGEST_MARKED_LINE = 5_000
_JSON_TEXT, _JSON_VALUE = Style(color="green"), Style(color="magenta")
_SHORT_ENTRY = 120


class Block(NamedTuple):
    """Lines of one kind. The lead stands before the first of them, and the rest hang under it."""

    text: str
    kind: Kind = "prose"
    lead: str = ""


class Document(NamedTuple):
    blocks: list[Block]
    shape: str = ""  # such as "3 turns"
    is_chat: bool = False


def document_of(content: Content) -> Document:
    entries = _list_in(content) if isinstance(content, str) else content
    if isinstance(entries, list) and entries:
        if all(isinstance(entry, str) for entry in entries):
            return _passages(entries)
        if all(map(_is_turn, entries)):
            return Document(list(_turns(entries))[1:], plural(len(entries), "turn"), is_chat=True)
    block = _block(content)
    return Document([block], "JSON" if block.kind == "json" else "")


def marks(line: str, kind: Kind) -> list[Mark]:
    """Styles for stretches of a line. Markdown is highlighted as source, so none of it hides."""
    if kind in ("heading", "remark"):
        return [(0, len(line), HEADING if kind == "heading" else FAINT)]
    if len(line) > _LONGEST_MARKED_LINE:
        return []
    if kind == "json":
        return [
            (*part.span(), ACCENT if part[2] else _JSON_TEXT if part[1] else _JSON_VALUE)
            for part in _JSON_PARTS.finditer(line)
        ]
    return [(*at.span(), ACCENT if at[0][0] == "`" else STRONG) for at in _MARKDOWN.finditer(line)]


def _block(value: Any, lead: str = "") -> Block:
    text = as_text(value)
    if not text or text.isspace():
        blank = f"only blank space, {plural(len(text), 'character')}" if text else "empty"
        return Block(f"({blank})", "remark", lead)
    if _OPENS_JSON.match(text):
        try:  # formatting, unlike parsing, keeps repeated keys and numbers as they were written
            indented = msgspec.json.format(text)
        except (ValueError, RecursionError):
            return Block(text, "prose", lead)
        return Block(_ESCAPES.sub(_letters, indented) if "\\u" in text else indented, "json", lead)
    return Block(text, "prose", lead)


def _letters(escapes: re.Match[str]) -> str:
    if escapes[0] == "\\\\":
        return escapes[0]
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "surrogatepass")


def _list_in(text: str) -> Any:
    """The chat or passages that some JSON text holds, unless parsing would lose a part of it."""
    if not re.match(r'\s*\[\s*(?:"|\{(?=[\s\S]*?"role"))', text):
        return None
    import json

    try:
        raw = msgspec.Raw
        found = json.loads(
            text, object_pairs_hook=_without_repeats, parse_float=raw, parse_constant=raw
        )
        as_text(found)  # fails on half of a surrogate pair
    except (ValueError, RecursionError):
        return None
    return found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return found


def _passages(entries: list[str]) -> Document:
    if all(len(entry) <= _SHORT_ENTRY and "\n" not in entry for entry in entries):
        return Document([_block(entry, "• ") for entry in entries])
    blocks = []
    for number, entry in enumerate(entries, start=1):
        blocks += [Block(""), Block(f"Passage {number}", "heading"), _block(entry.strip("\n"))]
    return Document(blocks[1:], plural(len(entries), "passage"))


def _is_turn(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("role"), str)


def _turns(turns: list[dict[str, Any]]) -> Iterator[Block]:
    for turn in turns:
        yield Block("")
        yield Block(turn["role"][:1].upper() + turn["role"][1:], "heading")
        said = turn.get("content")
        rest = {key: value for key, value in turn.items() if key not in ("role", "content")}
        for part in said if isinstance(said, list) and said else [said]:
            if part is not None or not rest:
                yield _block(part["text"] if _is_text_part(part) else part, "  ")
        if rest:
            yield _block(rest, "  ")


def _is_text_part(part: object) -> TypeGuard[dict[str, Any]]:
    return isinstance(part, dict) and part.keys() == {"type", "text"} and part["type"] == "text"
