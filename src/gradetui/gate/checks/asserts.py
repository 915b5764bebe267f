"""`asserts: true`: the code assertions of a promptfoo test, as promptfoo defines them.

They run users' Python and patterns, so only in a worker process. Unlike gradetui's own phrases,
they are literal: `contains` heeds case, spacing and Markdown.
"""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

import yaml
from msgspec import Struct

from gradetui.errors import InputError
from gradetui.gate.checks.json_schema import check_against, validator
from gradetui.gate.checks.subject import Subject
from gradetui.gate.checks.values import ABSENT, CannotCheck, as_json
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown, worse
from gradetui.judging.grader_source import find_file, find_grader
from gradetui.judging.python_grader import assert_context, read_result
from gradetui.judging.user_code import function_in, load_file, variables
from gradetui.model.items import Item, as_text, lookup, scalar_text
from gradetui.model.text import one_line
from gradetui.model.verdicts import Reply

_DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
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


def _found(text: str, value: Any, fold: Callable[[str], str] = str) -> list[bool]:
    """Whether the text holds each of several entries."""
    text = fold(text)
    return [fold(entry) in text for entry in _several(value)]


def _equals(text: str, value: Any) -> bool:
    if value is None:
        raise CannotCheck("needs a value")
    if isinstance(value, list | dict):
        return _same(as_json(text), value)
    return text == scalar_text(value)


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


def _fits(document: Any, value: Any) -> bool:
    """promptfoo reads a schema as draft 7, and as YAML if it is text."""
    if value in (None, ""):
        return True
    schema = _load_yaml(value) if isinstance(value, str) else value
    try:
        outcome = check_against(validator(_DRAFT_7 | schema), document)
    except (TypeError, ValueError):
        raise CannotCheck("has a value that is not a JSON Schema") from None
    if outcome.verdict == "unknown":
        raise CannotCheck("has a schema with a $ref to something outside it")
    return outcome.verdict == "pass"


@lru_cache(256)
def _load_yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text) if (value := as_json(text)) is ABSENT else value
    except (yaml.YAMLError, RecursionError):
        raise CannotCheck("has a value that is not valid YAML") from None


def _is_json(text: str, schema: Any) -> bool:
    return (document := as_json(text)) is not ABSENT and _fits(document, schema)


def _contains_json(text: str, schema: Any) -> bool:
    """promptfoo also takes YAML or unclosed braces for JSON, which is not guessed at here."""
    end = 0
    while (start := text.find("{", end)) >= 0:
        try:
            document, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            raise CannotCheck("found braces around something other than strict JSON") from None
        if _fits(document, schema):
            return True
    return False


def _word_count(text: str, value: Any) -> bool:
    bounds = value if isinstance(value, dict) else dict.fromkeys(("min", "max"), as_json(value))
    least, most = bounds.get("min", 0), bounds.get("max", len(text))
    if bounds.keys().isdisjoint(("min", "max")) or {type(least), type(most)} - {int, float}:
        raise CannotCheck("needs a number, or a min or max, as its value")
    return bool(least <= len(text.split()) <= most)


# Each takes the output as text, and the assertion's value. It raises CannotCheck with the cause.
COMPARISONS: dict[str, Callable[[str, Any], bool]] = {
    "contains": lambda text, value: _scalar(value) in text,
    "icontains": lambda text, value: _scalar(value).lower() in text.lower(),
    "contains-any": lambda text, value: any(_found(text, value)),
    "icontains-any": lambda text, value: any(_found(text, value, str.lower)),
    "contains-all": lambda text, value: all(_found(text, value)),
    "icontains-all": lambda text, value: all(_found(text, value, str.lower)),
    "equals": _equals,
    "starts-with": lambda text, value: text.startswith(_scalar(value)),
    "regex": lambda text, value: bool(_js_pattern(_scalar(value)).search(text)),
    "is-json": _is_json,
    "contains-json": _contains_json,
    "word-count": _word_count,
}
RUNNABLE_TYPES = {*COMPARISONS, "latency", "python"}
JUDGED_TYPE = "llm-rubric"  # its text is the case's `expected`, for a judge
_VARIABLE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_TEMPLATE_SYNTAX = re.compile(r"\{[{%#]")
_FILE = "file://"
_BOOLEANS = {"True": "true", "False": "false"}


class _Scored(NamedTuple):
    """An outcome, and the range of its score. An assertion that did not run may score 0 to 1."""

    outcome: Outcome
    least: float = 0
    most: float = 1


def _assertions_of(item: Item) -> list[Any]:
    assertions = as_json(item.metadata.get("assert") or [])
    return assertions if isinstance(assertions, list) else [assertions]


def _flattened(assertions: list[Any]) -> Iterator[Any]:
    """With those of a set in the set's place."""
    for assertion in assertions:
        if _type_of(assertion) == "assert-set" and isinstance(assertion.get("assert"), list):
            yield from _flattened(assertion["assert"])
        else:
            yield assertion


def assertion_types(item: Item) -> list[str]:
    return list(map(_type_of, _flattened(_assertions_of(item))))


def assertion_files(item: Item) -> Iterator[str]:
    """Each `file://` value of its code assertions."""
    for assertion in _flattened(_assertions_of(item)):
        if _type_of(assertion).removeprefix("not-") in RUNNABLE_TYPES:
            value = assertion.get("value")
            for entry in value if isinstance(value, list) else [value]:
                if isinstance(entry, str) and entry.startswith(_FILE):
                    yield entry


def file_contents(value: str, folders: Sequence[Path]) -> object:
    """What a `file://` value stands for, to be hashed. None if it cannot be read."""
    try:
        grader = find_grader(value, folders)
        if grader.path.suffix == ".py":
            return grader.parts()
        return grader.path.read_text("utf-8-sig").strip()
    except (InputError, OSError, UnicodeDecodeError):
        return None


def is_code_only(item: Item) -> bool:
    """Whether it is a promptfoo test with assertions, but nothing for a judge to expect."""
    types = assertion_types(item) if item.expected is None else []
    return bool(types) and JUDGED_TYPE not in types


def _type_of(assertion: Any) -> str:
    """Safe for an outcome's cause, which must never quote a case."""
    name = assertion.get("type") if isinstance(assertion, dict) else None
    return name if isinstance(name, str) and re.fullmatch(r"[\w:-]{1,60}", name) else "untyped"


class Asserts(Struct):
    """One item's assertions, put to its subject. A `file://` value is looked for in `folders`."""

    item: Item
    subject: Subject
    mapping: Mapping[str, str]
    folders: tuple[Path, ...]

    def outcome(self) -> Outcome:
        for name in ("transform", "assertScoringFunction"):
            if self._option(name):
                return unknown(f"gradetui cannot run the test's '{name}'")
        if all(name == JUDGED_TYPE for name in assertion_types(self.item)):
            return unknown("the case has no code assertions")
        return self._combined(_assertions_of(self.item), self._option("threshold")).outcome

    def _option(self, name: str) -> Any:
        return lookup(as_json(self.item.metadata.get("assert_options")), name)

    def _variables(self) -> dict[str, Any]:
        return {**variables(self.item, self.mapping), **(self._option("vars") or {})}

    def _combined(self, assertions: list[Any], threshold: Any) -> _Scored:
        """All must pass or, with a threshold, their weighted mean score must reach it."""
        outcome, least, most, weights = PASSED, 0.0, 0.0, 0.0
        unscored = None
        for assertion in assertions:
            name = _type_of(assertion)
            try:
                weight = _number(assertion, "weight", 1) if name != "untyped" else 1
                scored = self._scored(name, assertion)
            except CannotCheck as cause:
                weight, scored = 1, _Scored(unknown(f"the assertion '{name}' {cause}"))
            if name != JUDGED_TYPE:
                outcome = worse(outcome, scored.outcome)
            if scored.least < scored.most:
                unscored = unscored or scored.outcome
            least, most = least + weight * scored.least, most + weight * scored.most
            weights += weight
        least, most = (least / weights, most / weights) if weights else (0, 0)
        if threshold is None:
            return _Scored(outcome, least, most)
        if type(threshold := as_json(threshold)) not in (int, float):
            return _Scored(unknown("the test's threshold is not a number"))
        if most < threshold:
            detail = f"{most:.2f} is under {threshold:g}; {outcome.reason}".removesuffix("; ")
            return _Scored(failed("its assertions score too low", detail), least, most)
        return _Scored(PASSED if least >= threshold else unscored or outcome, least, most)

    def _scored(self, name: str, assertion: Any) -> _Scored:
        kind = name.removeprefix("not-")
        if name == "assert-set" and isinstance(inner := assertion.get("assert"), list) and inner:
            return self._combined(inner, assertion.get("threshold"))
        if name == JUDGED_TYPE:
            return _Scored(unknown(f"the threshold depends on the score of '{name}'"))
        if kind not in RUNNABLE_TYPES:
            return _Scored(unknown(f"gradetui cannot run the assertion '{name}'"))
        if assertion.get("transform"):
            raise CannotCheck("has a 'transform', which gradetui cannot run")
        score = None
        if kind == "python":
            reply = self._python(assertion)
            matched, score = reply.verdict == "pass", reply.score
            detail = reply.reason or one_line(assertion["value"])
        elif kind == "latency":
            limit, latency = _number(assertion, "threshold", None), self.item.latency_ms
            if limit is None or latency is None:
                raise CannotCheck("needs a threshold, and the item's latency_ms")
            matched, detail = latency <= limit, f"{latency:g} ms against {limit:g}"
        else:
            value = self._rendered(assertion.get("value"))
            matched, detail = COMPARISONS[kind](self.subject.text, value), as_text(value)
        passed = matched != name.startswith("not-")
        score = float(passed) if score is None else score
        outcome = PASSED if passed else failed(f"it failed '{name}'", one_line(detail, 200))
        return _Scored(outcome, score, score)

    def _rendered(self, value: Any) -> Any:
        """A value with its `file://` read in, or its `{{variables}}` filled in."""
        if isinstance(value, list):
            return list(map(self._rendered, value))
        if not isinstance(value, str):
            return value
        if value.startswith(_FILE):
            return _file_value(value.removeprefix(_FILE), self.folders)
        if _TEMPLATE_SYNTAX.search(_VARIABLE.sub("", value)):
            raise CannotCheck("has a template that is more than {{variable}}")
        return _VARIABLE.sub(self._variable, value)

    def _variable(self, match: re.Match[str]) -> str:
        value = lookup(self._variables(), match[1])
        if value is None or isinstance(value, dict):
            raise CannotCheck("names a variable that the case lacks, or that is an object")
        return ",".join(map(scalar_text, value)) if isinstance(value, list) else scalar_text(value)

    def _python(self, assertion: Any) -> Reply:
        if not isinstance(code := assertion.get("value"), str):
            raise CannotCheck("needs code or a file:// as its value")
        source = code if code.startswith(_FILE) else self._rendered(code)
        threshold, subject = _number(assertion, "threshold", None), self.subject
        output = subject.value if as_text(subject.value) == subject.text else subject.text
        context = assert_context(self.item, self.mapping, assertion.get("config"))
        context["vars"].update(self._variables())
        try:
            result = _function(source, self.folders)(output, context)
        except InputError:
            raise CannotCheck("names a file or function that cannot be found") from None
        except Exception as error:
            raise CannotCheck(f"raised {type(error).__name__}") from None
        if isinstance(result, str):
            result = as_json(_BOOLEANS.get(result, result))
        if threshold is None and type(result) in (int, float):
            return Reply(verdict="pass" if result > 0 else "fail", score=result)
        if (reply := read_result(result, threshold)).verdict == "unknown":
            raise CannotCheck("returned neither a boolean, a score nor a result")
        return reply


def _number(assertion: dict[str, Any], key: str, default: float | None) -> Any:
    if (value := as_json(assertion.get(key))) is None:
        return default
    if type(value) not in (int, float):
        raise CannotCheck(f"has a {key} that is not a number")
    return value


@cache
def _file_value(name: str, folders: tuple[Path, ...]) -> Any:
    if not name.endswith((".txt", ".json", ".yaml", ".yml")):
        raise CannotCheck("takes its value from a script, which gradetui cannot run")
    try:
        text = find_file(name, folders).read_text("utf-8-sig")
    except (InputError, OSError, UnicodeDecodeError):
        raise CannotCheck("names a file that cannot be read") from None
    return text.strip() if name.endswith(".txt") else _load_yaml(text)


@lru_cache(1024)
def _function(source: str, folders: tuple[Path, ...]) -> Callable[..., Any]:
    """A file's function, or inline code: an expression on one line, or else a function's body."""
    if source.startswith(_FILE):
        grader = find_grader(source, folders)
        return function_in(load_file(grader.path), grader.function)
    body = source if "\n" in source else f"return {source}"
    names: dict[str, Any] = {}
    exec(f"import json, math\ndef main(output, context):\n{indent(body, '    ')}", names)
    function: Callable[..., Any] = names["main"]
    return function
