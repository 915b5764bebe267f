"""Reading JSON as tools really write it, whole or as a stream."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import msgspec

from gradetui.errors import InputError
from gradetui.files.spool import Spool
from gradetui.model.chat.values import parsed
from gradetui.model.limits import MAX_ITEM_JSON_CHARS, MB, too_deep

_decode = msgspec.json.Decoder().decode
_PYTHON_START = re.compile(r"[\[{]+'|\[\"")
_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_NUMPY_STRINGS = re.compile(rf"\[(?:{_STRING})(?:\s+(?:{_STRING}))+\]")
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LONGEST_TOKEN = 16  # characters, as in `-Infinity` or the escapes of an emoji
_LONGEST_LITERAL = 2**20  # characters; parsing takes a hundred times as many bytes


def parse_json(text: str | bytes, file: object, line: int | None = None) -> Any:
    """`line` is where the text stands, if it is one line of a longer file."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        with json_errors(file, line):
            return _parse_loosely(text)


@contextmanager
def json_errors(file: object, line: int | None = None) -> Iterator[None]:
    """Turn what a JSON parser raises in the block into an InputError."""
    try:
        yield
    except RecursionError:
        raise too_deep(file, line) from None
    except ValueError as error:
        problem = getattr(error, "msg", "a number or character is out of range")
        raise InputError(
            f"this is not valid JSON, or it is cut short: {problem.removesuffix(' at')}.",
            "Correct it, or write the file again. JSON Lines takes one whole object on each line.",
            file=file,
            place=line or getattr(error, "lineno", None),
        ) from None


def _parse_loosely(text: str | bytes) -> Any:
    """Python writes NaN for nothing, and a cut-off reply may end in half an emoji."""
    value = json.loads(text, parse_constant=lambda _: None)
    halves = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return _decode(halves.decode("utf-16", "replace"))


def embedded_value(value: Any) -> Any:
    """Like `parsed`, and also reads a list or dict as Python and pandas print one."""
    decoded = parsed(value)
    is_short_text = type(decoded) is str and len(decoded) <= _LONGEST_LITERAL
    if not (is_short_text and _PYTHON_START.match(decoded)):
        return decoded
    text = decoded
    if _NUMPY_STRINGS.fullmatch(text):  # it prints no commas, and Python would join its strings
        text = f"[{','.join(re.findall(_STRING, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
            literal = ast.literal_eval(text)
        return _decode(msgspec.json.encode(literal))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return decoded


def quoted_text(text: str) -> str:
    """The text that a JSON string spells out, or else the text as it came."""
    if text[:1] == '"':
        with suppress(ValueError):
            return str(_decode(text))
    return text


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError("out of range")
    return number


_decode_next = json.JSONDecoder(parse_float=_finite, parse_constant=lambda _: None).raw_decode


class JsonStream:
    """Reads a JSON text one value at a time, as `parse_json` would. Unlike ijson, it takes NaN.

    Raises ValueError or RecursionError for what is not JSON, for a value of over `longest`
    characters, and past `most` in all.
    """

    def __init__(
        self, text: TextIO, longest: int = MAX_ITEM_JSON_CHARS, most: float = math.inf
    ) -> None:
        self._text = text
        self._longest, self._left = longest, most
        self._buffer = ""
        self._at = 0
        self._lines_before = 0  # how many have left the buffer

    def values_at(self, *paths: Sequence[str]) -> Iterator[Any]:
        """A path is keys alone: every list on the way, or at its end, is gone through.

        The text may be several documents, one after another.
        """
        while self._next():
            yield from self._walk(paths)

    def document(self, paths: Sequence[Sequence[str]]) -> Any:
        """The whole text, with a Spool in place of each list at one of these paths."""
        document = self._spooled(paths)
        if self._next():
            raise self._error("Extra data", self._at)
        return document

    def _spooled(self, paths: Sequence[Sequence[str]]) -> Any:
        opening = self._next() if paths else ""
        if opening == "{":
            return {key: self._spooled(inner) for key, inner in self._keys(paths)}
        if opening != "[":
            return self._value()
        if all(paths):
            return [self._spooled(paths) for _ in self._entries("]")]
        spool = Spool(object)
        for _ in self._entries("]"):
            spool.add(self._value())
        return spool

    def _walk(self, paths: Sequence[Sequence[str]]) -> Iterator[Any]:
        is_end = not all(paths)
        for _ in self._entries("]") if self._next() == "[" else [None]:
            if paths and not is_end and self._next() == "{":
                for _, inner in self._keys(paths):
                    yield from self._walk(inner)
            elif (value := self._value()) is not None and is_end:
                yield value

    def _keys(self, paths: Sequence[Sequence[str]]) -> Iterator[tuple[str, list[Sequence[str]]]]:
        """Stops at each value of the object that opens here, with the paths that go on from it."""
        for _ in self._entries("}"):
            if type(key := self._value()) is not str:
                raise self._error("Expecting a name in double quotes", self._at)
            self._expect(":")
            yield key, [path[1:] for path in paths if path and path[0] == key]

    def _entries(self, closing: str) -> Iterator[None]:
        """Stops at the start of each entry of the list or object that opens here."""
        self._at += 1
        if self._next() != closing:
            yield
            while self._next() == ",":
                self._at += 1
                yield
        self._expect(closing)

    def _expect(self, mark: str) -> None:
        if self._next() != mark:
            raise self._error(f"Expecting '{mark}'", self._at)
        self._at += 1

    def _error(self, problem: str, at: int) -> json.JSONDecodeError:
        error = json.JSONDecodeError(problem, self._buffer, at)
        error.lineno += self._lines_before
        return error

    def _next(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while not (match := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = match.start()
        return match[0]

    def _value(self) -> Any:
        self._next()
        while True:
            try:
                value, end = _decode_next(self._buffer, self._at)
            except json.JSONDecodeError as error:
                is_near_end = error.pos + _LONGEST_TOKEN > len(self._buffer)
                may_go_on = is_near_end or error.msg.startswith("Unterminated string")
                if not (may_go_on and self._read_more()):
                    raise self._error(error.msg, error.pos) from None
                continue
            # A number that is cut after `1` or `1e` parses too.
            if end + 3 <= len(self._buffer) or not self._read_more():
                break
        if _SURROGATE.search(self._buffer, self._at, end):  # half a pair could not be stored
            value = _parse_loosely(self._buffer[self._at : end])
        self._at = end
        return value

    def _read_more(self) -> bool:
        unread = len(self._buffer) - self._at
        if unread > self._longest or self._left <= 0:
            raise self._error(f"A value is over {self._longest // MB:,} MB", self._at)
        if more := self._text.read(max(MB // 4, unread)):
            self._lines_before += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
            self._left -= len(more)
        return bool(more)
