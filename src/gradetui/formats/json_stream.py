"""Reads the objects at some paths of a JSON text, holding only one at a time.

Python's own decoder parses each. Unlike ijson's, it takes NaN and refuses deep nesting quickly.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from gradetui.formats.json_text import parse_json
from gradetui.formats.limits import MAX_ITEM_JSON_CHARS, MB

_decode = json.JSONDecoder(parse_constant=lambda _: None).raw_decode
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonStream:
    """Raises ValueError or RecursionError for what is not JSON, or past `most` characters."""

    def __init__(self, text: TextIO, most: int | None = None) -> None:
        self._text = text
        self._left = most
        self._buffer = ""
        self._at = 0

    def values_at(self, *paths: Sequence[str]) -> Iterator[Any]:
        """A path is keys alone: every list on the way, or at its end, is gone through.

        The text may be several documents, one after another.
        """
        while self._next():
            yield from self._walk(paths)

    def _walk(self, paths: Sequence[Sequence[str]]) -> Iterator[Any]:
        is_end = not all(paths)
        for _ in self._entries("]") if self._next() == "[" else [None]:
            if not is_end and self._next() == "{":
                yield from self._walk_object(paths)
            elif (value := self._value()) is not None and is_end:
                yield value

    def _walk_object(self, paths: Sequence[Sequence[str]]) -> Iterator[Any]:
        for _ in self._entries("}"):
            key = self._value()
            self._expect(":")
            if inner := [path[1:] for path in paths if path[0] == key]:
                yield from self._walk(inner)
            else:
                self._value()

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
            raise ValueError(f"expected {mark}")
        self._at += 1

    def _next(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _value(self) -> Any:
        self._next()
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except ValueError:
                if not self._read_more():
                    raise
                continue
            # A number that is cut after `1` or `1e` parses too.
            if end + 3 <= len(self._buffer) or not self._read_more():
                break
        if _SURROGATE.search(self._buffer, self._at, end):  # half a pair could not be stored
            value = parse_json(self._buffer[self._at : end], None)
        self._at = end
        return value

    def _read_more(self) -> bool:
        unread = len(self._buffer) - self._at
        if unread > MAX_ITEM_JSON_CHARS or (self._left is not None and self._left <= 0):
            raise ValueError("too long")
        more = self._text.read(max(MB // 4, unread))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        if self._left is not None:
            self._left -= len(more)
        return bool(more)
