"""What an exact check reads: JSON, phrases, tool calls, and the values that a case gives."""

import re
import unicodedata
from ast import literal_eval
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final

import msgspec

from gradetui.gate.check import CALL_KEYS
from gradetui.items import Item, as_text, lookup

ABSENT: Final[Any] = object()
# What parts the entries of a list that is typed into one cell.
PHRASE_BREAKS = ";|\n"
NAME_BREAKS = PHRASE_BREAKS + ","
_HIDDEN = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_VISIBLE = re.compile(f"[^\\s{_HIDDEN.pattern[1:-1]}]")
_PUNCTUATION = dict(zip("‘’“”‐–−", "''\"\"---", strict=True))
_CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use", "function", "function_call")
_CALL_FIELDS = (*CALL_KEYS, *(f"metadata.{key}" for key in CALL_KEYS))
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # Thai; Chinese and Japanese come later


def as_json(value: Any) -> Any:
    """Text is read strictly, so a code fence or a NaN makes it ABSENT."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        return ABSENT


def at_path(value: Any, path: str) -> Any:
    """Unlike `items.lookup`, this heeds letter case and tells null from ABSENT."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def is_blank(output: object) -> bool:
    return isinstance(output, str) and not _VISIBLE.search(output)


def fold(text: str) -> str:
    """Without the letter case, spacing and typography that do not change what is said."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _HIDDEN.sub("", text))
        for typeset, plain in _PUNCTUATION.items():  # many times quicker than str.translate
            text = text.replace(typeset, plain)
    elif text.isprintable() and "  " not in text:  # the usual case, without cutting it into words
        return text.lower().strip()
    return " ".join(text.casefold().split())


class Searchable(dict[str, str]):
    """Text, folded once for all the checks that search it.

    JSON is followed by its strings, where escapes could hide a phrase.
    """

    def __missing__(self, text: str) -> str:
        inner = _strings(as_json(text)) if "\\" in text else ()
        folded = self[text] = "\n".join(map(fold, [text, *inner]))
        return folded


def _nested(value: Any) -> Iterator[Any]:
    waiting = [value]
    while waiting:
        yield (value := waiting.pop())
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value


def _strings(value: Any) -> Iterator[str]:
    return (inner for inner in _nested(value) if isinstance(inner, str))


def holds_whole(text: str, phrase: str) -> bool:
    """Whether folded text holds the phrase other than inside a longer word, number or code."""
    at = text.find(phrase)
    while at >= 0:
        before, after = text[max(0, at - 2) : at], text[at + len(phrase) : at + len(phrase) + 2]
        if not _runs_on(phrase[0], before[::-1]) and not _runs_on(phrase[-1], after):
            return True
        at = text.find(phrase, at + 1)
    return False


def _runs_on(edge: str, beyond: str) -> bool:
    """`PROC-7` runs on into `PROC-70` and `PROC-7.1`, though not into `PROC-7.`."""
    if beyond[:1] == " ":
        return False
    if _in_word(beyond[:1]) and _in_word(edge):
        return True
    return edge.isdigit() and beyond[:1] in ".,-/" and beyond[1:].isdigit()


def _in_word(character: str) -> bool:
    return character == "_" or (character.isalnum() and character < _FIRST_UNSPACED_SCRIPT)


def listed(value: Any, separators: str) -> list[str]:
    """The entries of a list, or of a cell that holds one as JSON or between separators."""
    parsed = as_json(value)
    if parsed is ABSENT and value.lstrip().startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # As pandas writes a list. Encoding it refuses what JSON cannot hold, such as `[...]`.
            parsed = as_json(as_text(literal_eval(value.strip())))
    entries = parsed if isinstance(parsed, list) else re.split(f"[{separators}]", as_text(value))
    return [text for entry in entries if fold(text := as_text(entry).strip())]


def tool_names(item: Item) -> list[str | None] | None:
    """The tools that were called, or None without any record. A call with no name is None."""
    records = [lookup(item.metadata, path) for path in _CALL_FIELDS] if item.metadata else []
    for inner in _nested(as_json(item.output)):
        if isinstance(inner, dict):
            records += [inner.get(key) for key in CALL_KEYS]
            if inner.get("type") in _CALL_TYPES or inner.keys() >= {"name", "arguments"}:
                records.append(inner)
    found = [record for record in records if record is not None]
    return [name for record in found for name in names_in(record)] if found else None


def names_in(calls: Any) -> list[str | None]:
    parsed = as_json(calls)
    if parsed is ABSENT:
        return [*listed(calls, NAME_BREAKS)]
    return [_name(call) for call in (parsed if isinstance(parsed, list) else [parsed]) if call]


def _name(call: Any) -> str | None:
    if isinstance(call, dict):
        return _name(call.get("function") or call.get("name") or call.get("tool"))
    return call if isinstance(call, str) else None
