"""JSON as tools really write it."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

import msgspec

from gradetui.errors import InputError
from gradetui.formats.limits import check_row, too_deep

_decode = msgspec.json.Decoder().decode
_PYTHON_START = re.compile(r"[\[{]+'|\[\"")
_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_NUMPY_STRINGS = re.compile(rf"\[(?:{_STRING})(?:\s+(?:{_STRING}))+\]")
_LONGEST_LITERAL = 2**20  # characters; parsing takes a hundred times as many bytes


def parse_json(text: str | bytes, file: object, line: int | None = None) -> Any:
    """`line` is where the text stands, if it is one line of a longer file."""
    try:
        try:
            return _decode(text)
        except msgspec.DecodeError:
            return _parse_loosely(text)
    except RecursionError:
        raise too_deep(file, line) from None
    except ValueError as error:
        problem = getattr(error, "msg", "a number or character is out of range")
        raise InputError(
            f"this is not valid JSON: {problem.removesuffix(' at')}.",
            "Correct it, or write the file again. JSON Lines takes one whole object on each line.",
            file=file,
            place=line or getattr(error, "lineno", None),
        ) from None


def _parse_loosely(text: str | bytes) -> Any:
    """Python writes NaN for nothing, and a cut-off reply may end in half an emoji."""
    value = json.loads(text, parse_constant=lambda _: None)
    halves = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return _decode(halves.decode("utf-16", "replace"))


def embedded_json(value: Any) -> Any:
    """The list or object that some text spells out, or else the value as it came."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            parsed = _decode(value)
            check_row({"": parsed}, None, "")
            return parsed
        except (ValueError, RecursionError, InputError):
            return value
    return value


def embedded_value(value: Any) -> Any:
    """Like `embedded_json`, and also reads a list or dict as Python and pandas print one."""
    found = embedded_json(value)
    if type(found) is not str or not _PYTHON_START.match(found) or len(found) > _LONGEST_LITERAL:
        return found
    # NumPy prints no commas, and Python would read its strings as one.
    text = f"[{','.join(re.findall(_STRING, found))}]" if _NUMPY_STRINGS.fullmatch(found) else found
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
            literal = ast.literal_eval(text)
        return _decode(msgspec.json.encode(literal))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return found


def quoted_text(text: str) -> str:
    """The text that a JSON string spells out, or else the text as it came."""
    if text[:1] == '"':
        with suppress(ValueError):
            return str(_decode(text))
    return text
