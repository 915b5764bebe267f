"""promptfoo's assertion types that compare an output with a value, as promptfoo defines them.

Unlike gradetui's own phrases, these are literal: `contains` heeds case, spacing and Markdown.
"""

import csv
import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from gradetui.items import scalar_text
from gradetui.judges.checks.schemas import check_against, validator
from gradetui.judges.checks.values import ABSENT, CannotCheck, as_json

_JS_SPACE = r"\s\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_JS_TOKEN = re.compile(r"\\k<\w+>|\\.|\(\?<?[=!:]|\(\?.|\[\^?|\{,|[*+?}]\+|.", re.DOTALL)
_JS_OUTSIDE_CLASS = {
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    r"\s": f"[{_JS_SPACE}]",
    r"\S": f"[^{_JS_SPACE}]",
    "(?<": "(?P<",
    "{,": r"\{,",
}
# Python reads these, but JavaScript refuses them or means something else.
_PYTHON_ONLY = re.compile(r"\\[AZzaNU]|\(\?[^<=!:]|[*+?}]\+")


def _scalar(value: Any) -> str:
    if value in (None, "") or isinstance(value, bool | list | dict):
        raise CannotCheck("needs text or a number as its value")
    return scalar_text(value)


def _several(value: Any) -> list[str]:
    """A list, or text with commas between its entries and double quotes around any."""
    if isinstance(value, str):
        cells = next(csv.reader([value.replace('\\"', '""')], skipinitialspace=True), [])
        value = [cell.strip() for cell in cells if cell.strip()]
    if not (isinstance(value, list) and value):
        raise CannotCheck("needs a list as its value")
    return [_scalar(entry) for entry in value]


def _contains(
    combine: Callable[[Iterator[bool]], bool] | None, ignore_case: bool, text: str, value: Any
) -> bool:
    wanted = _several(value) if combine else [_scalar(value)]
    if ignore_case:
        text, wanted = text.lower(), [entry.lower() for entry in wanted]
    return (combine or all)(entry in text for entry in wanted)


def _equals(text: str, value: Any) -> bool:
    if value is None:
        raise CannotCheck("needs a value")
    return (
        _same(as_json(text), value)
        if isinstance(value, list | dict)
        else text == scalar_text(value)
    )


def _same(first: Any, second: Any) -> bool:
    """Equality as JavaScript has it, in which `true` is not 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and bool(first == second)


@lru_cache(1024)
def _js_pattern(source: str) -> re.Pattern[str]:
    """Compile a JavaScript pattern, whose `$`, `.`, `\\d` and `\\w` differ from Python's."""
    parts, in_class = [], False
    for token in _JS_TOKEN.findall(source):
        if in_class:
            in_class = token != "]"
            parts.append({r"\s": _JS_SPACE, "[": r"\[", "[^": r"\[^"}.get(token, token))
        elif _PYTHON_ONLY.fullmatch(token):
            raise CannotCheck("has a pattern that is Python's, not JavaScript's")
        elif token.startswith(r"\k<"):
            parts.append(f"(?P={token[3:-1]})")
        else:
            in_class = token.startswith("[")
            parts.append(_JS_OUTSIDE_CLASS.get(token, token))
    try:
        return re.compile("".join(parts), re.ASCII)
    except (re.error, RecursionError, OverflowError):
        raise CannotCheck("has a pattern that cannot be compiled") from None


def _fits(document: Any, schema: Any) -> bool:
    if schema in (None, ""):
        return True
    try:
        outcome = check_against(validator(_schema(schema)), document)
    except ValueError:
        raise CannotCheck("has a value that is not a JSON Schema") from None
    if outcome.verdict == "unknown":
        raise CannotCheck("has a schema with a $ref to something outside it")
    return outcome.verdict == "pass"


def _schema(value: Any) -> Any:
    """promptfoo reads a schema as draft 7, and as YAML if it is text."""
    schema = load_yaml(value) if isinstance(value, str) else value
    if not isinstance(schema, dict):
        return schema
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema


@lru_cache(256)
def load_yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text) if (value := as_json(text)) is ABSENT else value
    except (yaml.YAMLError, RecursionError):
        raise CannotCheck("has a value that is not valid YAML") from None


def _is_json(text: str, schema: Any) -> bool:
    return (document := as_json(text)) is not ABSENT and _fits(document, schema)


def _contains_json(text: str, schema: Any) -> bool:
    """promptfoo also takes YAML or unclosed braces for JSON, which is not guessed at here."""
    at, doubtful = text.find("{"), False
    while at >= 0:
        try:
            document, end = json.JSONDecoder().raw_decode(text, at)
        except (ValueError, RecursionError):
            doubtful = True
            break
        if _fits(document, schema):
            return True
        at = text.find("{", end)
    if doubtful:
        raise CannotCheck("found braces around something other than strict JSON")
    return False


def _word_count(text: str, value: Any) -> bool:
    bounds = value if isinstance(value, dict) else dict.fromkeys(("min", "max"), as_json(value))
    least, most = bounds.get("min", 0), bounds.get("max", len(text))
    if bounds.keys().isdisjoint(("min", "max")) or {type(least), type(most)} - {int, float}:
        raise CannotCheck("needs a number, or a min or max, as its value")
    return bool(least <= len(text.split()) <= most)


# Each takes the output as text, and the assertion's value. It raises CannotCheck with the cause.
COMPARISONS: dict[str, Callable[[str, Any], bool]] = {
    "contains": partial(_contains, None, False),
    "icontains": partial(_contains, None, True),
    "contains-any": partial(_contains, any, False),
    "icontains-any": partial(_contains, any, True),
    "contains-all": partial(_contains, all, False),
    "icontains-all": partial(_contains, all, True),
    "equals": _equals,
    "starts-with": lambda text, value: text.startswith(_scalar(value)),
    "regex": lambda text, value: bool(_js_pattern(_scalar(value)).search(text)),
    "is-json": _is_json,
    "contains-json": _contains_json,
    "word-count": _word_count,
}
