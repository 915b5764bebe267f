"""Any content as a document: chats as turns, lists as passages, JSON indented, text as Markdown."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from gradetui.model.chat.envelopes import Passage, read_passages
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import attachment_text
from gradetui.model.chat.turns import ToolCall, ToolResult, Turn
from gradetui.model.chat.values import parsed
from gradetui.model.items import Content, as_text
from gradetui.model.text import one_line, plural, visible
from gradetui.ui.reading.document import Document, Line
from gradetui.ui.reading.markdown import markdown_lines, source_lines, without_base64

_OPENS_JSON = re.compile(r"\s*[\[{]")
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_JSON_PARTS = re.compile(r'("(?:[^"\\]++|\\.)*+"?)(:)?|[^\s,\[\]{}"]+')
_PLAIN_WORDS = re.compile(r"[^\s,:(){}\[\]\"]+( [^\s,:(){}\[\]\"]+)*")
_LOOKS_TYPED = re.compile(r"[-\d.e]+|true|false|null")
_ERROR_TEXT = re.compile(
    r"\s*(?:\w{0,40}(?:error|exception)(?:[:(]| \d{3}\b| (?:executing|calling|invoking|in)\b|$)"
    r"|traceback \(most|failed(?::| to\b|$)|(?:http )?[45]\d\d (?:bad|not|int|unau|forb|serv|too))",
    re.IGNORECASE,
)
_FOLD_FROM = 200  # characters
_SHORT_RESULT = 100


def document_of(content: Content, field: str = "") -> Document:
    """The formatted view of one of an item's fields."""
    if isinstance(content, str) and _repeats_a_key(content):
        return Document(text_lines(content))
    if turns := read_chat(content):
        shape = plural(len(turns), "turn") if len(turns) > 1 else ""
        return Document(_chat(turns, field), shape, is_chat=len(turns) > 1)
    if field == "context" and (passages := read_passages(content)):
        return Document(_passages(passages), plural(len(passages), "passage"))
    if field == "expected" and _is_list_of_text(answers := parsed(content)):
        lines = (line for answer in answers for line in led_by(text_lines(answer), "• "))
        return Document(lines, plural(len(answers), "answer") if len(answers) > 1 else "")
    return Document(text_lines(as_text(content)))


def _is_list_of_text(value: Any) -> bool:
    return type(value) is list and set(map(type, value)) == {str}


def source_of(content: Content) -> Document:
    """The text as it was written. Content that was stored as JSON is indented."""
    text = content if isinstance(content, str) else msgspec.json.format(as_text(content))
    return Document(map(Line, source_lines(without_base64(text))), "source")


def text_lines(text: str) -> Iterable[Line]:
    if not text.strip():
        blank = f"only blank space, {plural(len(text), 'character')}" if text else "empty"
        return [Line(f"({blank})", "faint")]
    if _OPENS_JSON.match(text):
        try:  # formatting, unlike parsing, keeps repeated keys and numbers as they were written
            indented = _ESCAPES.sub(_letters, msgspec.json.format(text))
        except (ValueError, RecursionError):
            return markdown_lines(text)
        return map(_json_line, source_lines(without_base64(indented)))
    return markdown_lines(text)


def led_by(lines: Iterable[Line], lead: str, fold: str = "") -> Iterator[Line]:
    """The lines with a lead before the first, and the rest hanging under it."""
    hang = " " * len(lead)
    for line in lines:
        line.lead, line.hang, line.fold = lead + line.lead, hang + line.hang, fold or line.fold
        lead = hang
        yield line


def _repeats_a_key(text: str) -> bool:
    """Whether it is JSON of which parsing would drop a part."""
    sizes: list[int] = []
    if parsed(text) is not text:
        json.loads(
            text,
            object_pairs_hook=lambda pairs: sizes.append(len(pairs) - len(dict(pairs))),
            parse_int=str,
        )
    return any(sizes)


def _letters(escapes: re.Match[str]) -> str:
    if escapes[0] == "\\\\":
        return escapes[0]
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "surrogatepass")


def _json_line(source: str) -> Line:
    text = source.lstrip(" ")
    indent = source[: len(source) - len(text)]
    marks = [
        (*part.span(), "key" if part[2] else "value")
        for part in _JSON_PARTS.finditer(text)
        if part[2] or not part[1]
    ]
    return Line(text, "", marks, indent, f"{indent}  ")


def _passages(passages: list[Passage]) -> Iterator[Line]:
    digits = len(str(len(passages)))
    is_spaced = any(len(passage.text) > _FOLD_FROM or passage.title for passage in passages)
    for number, passage in enumerate(passages, start=1):
        title = _flat(passage.title)
        details = [f"{name}: {value}" for name, value in passage.details.items()]
        about = _flat(" · ".join(filter(None, [passage.title, passage.source, *details])))
        marks = [(0, len(title), "strong"), (len(title), len(about), "faint")]
        lines = [Line(about, "", marks)] if about else []
        if is_spaced and number > 1:
            yield Line()
        for line in led_by([*lines, *text_lines(passage.text)], f"[{number}] ".rjust(digits + 3)):
            line.passage = number
            yield line


def _chat(turns: list[Turn], field: str) -> Iterator[Line]:
    """In an input, the system prompt and what came before the last exchange fold away."""
    asked = [at for at, turn in enumerate(turns) if turn.role == "user"]
    last_exchange = asked[-2] if len(asked) > 1 and field == "input" else 0
    earlier = [turn for turn in turns[:last_exchange] if turn.role != "system"]
    is_long = len(earlier) > 2 or sum(len(turn.text) for turn in earlier) > _FOLD_FROM
    earlier_fold = plural(len(earlier), "earlier turn")
    results = {turn.result.number: turn for turn in reversed(turns) if turn.result}
    called = {call.number for turn in turns for call in turn.calls}
    speaker = {"input": "user", "output": "assistant"}.get(field)
    indent = "" if all(turn.role in (speaker, "tool") for turn in turns) else "  "
    heading = None
    for at, turn in enumerate(turns):
        if turn.result and turn.result.number in called and results[turn.result.number] is turn:
            continue  # it is shown with its call
        fold = ""
        if turn.role == "system" and field == "input" and len(turn.text) > _FOLD_FROM:
            fold = f"System prompt, {plural(len(turn.text.split()), 'word')}"
        elif at < last_exchange and is_long and turn.role != "system":
            fold = earlier_fold
        if indent and (turn.role, fold) != heading:
            heading = (turn.role, fold)
            title = _flat(turn.role[:1].upper() + turn.role[1:])
            yield Line(title, "lead", fold=fold, role=turn.role)
        for line in led_by(_turn(turn, results), indent, fold):
            line.role = turn.role
            yield line


def _turn(turn: Turn, results: dict[int, Turn]) -> Iterator[Line]:
    if turn.thinking:
        words = plural(len(turn.thinking.split()), "word")
        fold = f"Thinking, {words}" if len(turn.thinking) > _FOLD_FROM else ""
        yield from led_by(text_lines(turn.thinking), "Thinks: ", fold)
    if turn.result:
        yield from _call(ToolCall(turn.result.name), turn.result)
    elif turn.text or not (turn.calls or turn.attachments or turn.thinking):
        yield from text_lines(turn.text)
    attachments = list(turn.attachments)
    for call in turn.calls:
        answer = results.get(call.number) if call.number else None
        yield from _call(call, answer.result if answer else None)
        attachments += answer.attachments if answer else []
    for attachment in attachments:
        is_embedded = attachment.kind == "image" and attachment.data
        images = [f"data:{attachment.media_type};base64,{attachment.data}"] if is_embedded else []
        yield Line(_flat(attachment_text(attachment)), "call", images=images)


def _call(call: ToolCall, result: ToolResult | None) -> Iterator[Line]:
    """For example `refund(id: t2, amount: 421.0) → ok`."""
    has_failed = result is not None and _has_failed(result)
    name = ("✗ " if has_failed else "") + (_flat(call.name) or "tool")
    text = f"{name}({_flat(_compact(call.arguments, outermost=True))})"
    marks = [(0, len(name), "fail" if has_failed else "call")]
    if result is None:
        yield Line(text, "", marks, hang="  ")
        return
    text += " → "
    if has_failed:
        marks.append((len(text), len(text := f"{text}failed: "), "fail"))
    value = parsed(result.text)
    short = "ok" if value == {"ok": True} else _compact(value, outermost=True) or "(empty)"
    if len(short) <= _SHORT_RESULT:
        marks.append((len(text), len(text + _flat(short)), "fail" if has_failed else "value"))
        yield Line(text + _flat(short), "", marks, hang="  ", result_from=len(text))
        return
    why = one_line(short, _SHORT_RESULT // 2) if has_failed else ""
    yield Line((text + why).rstrip(), "", marks, hang="  ", result_from=len(text) if why else None)
    lines = list(text_lines(result.text))
    for line in led_by(lines, "  ", f"Result, {plural(len(lines), 'line')}"):
        line.result_from = 0
        yield line


def _has_failed(result: ToolResult) -> bool:
    """Many APIs have no flag for it, so that the result itself is the only sign."""
    value = parsed(result.text)
    if result.is_error or not isinstance(value, dict):
        return result.is_error or bool(_ERROR_TEXT.match(result.text))
    code = value.get("status_code", value.get("status"))
    return (
        any(value.get(key) for key in ("error", "errors", "exception", "isError", "is_error"))
        or any(value.get(key) is False for key in ("ok", "success"))
        or code == "error"
        or (type(code) is int and 400 <= code < 600)
    )


def _compact(value: Any, *, outermost: bool = False) -> str:
    """JSON with only the quotes and brackets that it takes to stay unambiguous."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{_compact(key)}: {_compact(inner)}" for key, inner in value.items())
        return pairs if outermost else f"{{{pairs}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_compact, value))}]"
    if outermost and (value is None or isinstance(value, str)):
        return value or ""
    if isinstance(value, str) and _PLAIN_WORDS.fullmatch(value):
        return f'"{value}"' if _LOOKS_TYPED.fullmatch(value) else value
    return msgspec.json.encode(value).decode()


def _flat(text: str) -> str:
    return visible(without_base64(text)).replace("\n", " ↵ ").replace("\t", " ")
