"""The built-in exact checks, on one output at a time."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from gradetui.gate.check import BUILT_IN, Check, FromCase, pattern_of
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.items import Item, as_text
from gradetui.judges.checks.schemas import misfit, schema_field, validator
from gradetui.judges.checks.values import (
    ABSENT,
    NAME_BREAKS,
    PHRASE_BREAKS,
    Searchable,
    as_json,
    at_path,
    fold,
    holds_whole,
    listed,
    names_in,
    tool_names,
)
from gradetui.text import one_line

NOT_JSON = failed("it is not JSON")
_folded = lru_cache(1024)(fold)  # the same few phrases are sought in every output
_listed_text = lru_cache(1024)(listed)
_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


class _Unusable(Exception):
    """The case does not give a value that the check needs."""


class BuiltIn:
    """Call it with an item that has an output. Its first failing key gives the reason."""

    def __init__(self, check: Check, searchable: Searchable | None = None) -> None:
        """Without a `searchable` to share, as in a worker, no folded text is kept."""
        self.check = check
        self.searchable = searchable
        self.keys = [key for key in check.given(*BUILT_IN) if key != "field"]
        self.tests: list[Callable[[Any, Item], Outcome]] = [
            getattr(self, f"_{key}") for key in self.keys
        ]
        schema = check.json_schema
        self.validator = (
            validator(schema) if schema is not None and not schema_field(schema) else None
        )

    def __call__(self, item: Item) -> Outcome:
        value: Any = item.output
        if path := self.check.field:
            if (document := as_json(value)) is ABSENT:
                return NOT_JSON
            if (value := at_path(document, path)) is ABSENT:
                return failed(f"it has no field '{path}'")
        outcome = PASSED
        for test in self.tests:
            try:
                found = test(value, item)
            except _Unusable as lack:
                found = unknown(str(lack))
            if found.verdict == "fail":
                return found
            outcome = outcome if found is PASSED else found
        return outcome

    def _text(self, value: Any) -> str:
        return (Searchable() if self.searchable is None else self.searchable)[as_text(value)]

    def _json(self, value: Any) -> Any:
        return value if self.check.field else as_json(value)

    def _type(self, value: Any, item: Item) -> Outcome:
        if (value := self._json(value)) is ABSENT:
            return NOT_JSON
        wanted, found = self.check.type, _TYPES[type(value)]
        whole = found == "integer" or (found == "number" and value.is_integer())
        if found == wanted or (whole and wanted in ("number", "integer")):
            return PASSED
        return failed(f"it is not of type {wanted}", f"it is of type {found}")

    def _min(self, value: Any, item: Item) -> Outcome:
        return self._bounded(value, _bound(self.check.min, item), "under")

    def _max(self, value: Any, item: Item) -> Outcome:
        return self._bounded(value, _bound(self.check.max, item), "over")

    def _bounded(self, value: Any, bound: float, side: str) -> Outcome:
        if type(number := self._json(value)) not in (int, float):
            return failed("it is not a number", one_line(as_text(value), 60))
        within = number >= bound if side == "under" else number <= bound
        return (
            PASSED if within else failed("it is out of range", f"{number} is {side} {bound:.15g}")
        )

    def _json_schema(self, value: Any, item: Item) -> Outcome:
        if (value := self._json(value)) is ABSENT:
            return NOT_JSON
        if self.validator is not None:
            return misfit(self.validator, value)
        name = schema_field(self.check.json_schema) or ""
        try:
            return misfit(validator(as_json(_given(FromCase(name), item))), value)
        except ValueError:
            raise _Unusable(f"the case's '{name}' is not a JSON Schema") from None

    def _allowed_tools(self, value: Any, item: Item) -> Outcome:
        allowed = _entries(self.check.allowed_tools, item, NAME_BREAKS, may_be_empty=True)
        called = names_in(value) if self.check.field else tool_names(item) or []
        if others := [name for name in called if name is not None and name not in allowed]:
            return failed("it called a tool that is not allowed", _quoted(others))
        return unknown("a tool call has no name") if None in called else PASSED

    def _contains(self, value: Any, item: Item) -> Outcome:
        facts, text = _entries(self.check.contains, item, PHRASE_BREAKS), self._text(value)
        lacking = [fact for fact in facts if not holds_whole(text, _folded(fact))]
        return failed("it lacks an expected fact", _quoted(lacking)) if lacking else PASSED

    def _forbidden(self, value: Any, item: Item) -> Outcome:
        claims, text = _entries(self.check.forbidden, item, PHRASE_BREAKS), self._text(value)
        made = [claim for claim in claims if _folded(claim) in text]
        if made:
            return failed("it holds a forbidden claim", _quoted(made))
        source = self.check.forbidden
        if isinstance(source, FromCase) and not isinstance(as_json(item.field(source.name)), list):
            parts = (part for claim in claims for part in listed(claim, ","))
            if any(_folded(part) in text for part in parts):
                return unknown(
                    f"the commas in the case's '{source.name}' may or may not make a list"
                )
        return PASSED

    def _cites(self, value: Any, item: Item) -> Outcome:
        sources, text = _entries(self.check.cites, item, NAME_BREAKS), self._text(value)
        if any(holds_whole(text, _folded(source)) for source in sources):
            return PASSED
        return failed("it cites no expected source", f"expected {_quoted(sources)}")

    def _regex(self, value: Any, item: Item) -> Outcome:
        found = _search(self.check.regex, value, item)
        return PASSED if found else failed("it does not match the regex")

    def _not_regex(self, value: Any, item: Item) -> Outcome:
        found = _search(self.check.not_regex, value, item)
        return failed("it matches the forbidden regex", _quoted([found[0]])) if found else PASSED


def _given(source: FromCase, item: Item) -> Any:
    value = item.field(source.name)
    if value is None or (isinstance(value, str) and not value.strip()):
        raise _Unusable(f"the case has no '{source.name}'")
    return value


def _entries(
    source: list[str] | FromCase | None, item: Item, separators: str, may_be_empty: bool = False
) -> list[str]:
    if not isinstance(source, FromCase):
        return source or []
    value = _given(source, item)
    entries = (_listed_text if isinstance(value, str) else listed)(value, separators)
    if not entries and not may_be_empty:
        raise _Unusable(f"the case has no '{source.name}'")
    return entries


def _bound(source: float | FromCase | None, item: Item) -> Any:
    if not isinstance(source, FromCase):
        return source
    if type(bound := as_json(_given(source, item))) not in (int, float):
        raise _Unusable(f"the case's '{source.name}' is not a plain number")
    return bound


def _search(source: str | FromCase | None, value: Any, item: Item) -> re.Match[str] | None:
    if not isinstance(source, FromCase):
        return pattern_of(source or "").search(as_text(value))
    try:
        pattern = pattern_of(as_text(_given(source, item)))
    except ValueError:
        raise _Unusable(f"the case's '{source.name}' is not a regular expression") from None
    return pattern.search(as_text(value))


def _quoted(texts: list[str]) -> str:
    return ", ".join(f"'{one_line(text, 60)}'" for text in texts[:5])
