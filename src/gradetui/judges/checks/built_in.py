"""The built-in exact checks, on one output at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gradetui.gate.check import BUILT_IN, TOOL_KEYS, Check, FromCase
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.items import Item
from gradetui.judges.checks import text_checks, tool_calls
from gradetui.judges.checks.page import PreparedItem, Subject
from gradetui.judges.checks.schemas import check_against, schema_field, validator
from gradetui.judges.checks.values import ABSENT, CannotCheck, as_json, case_number, case_value
from gradetui.text import one_line

NOT_JSON = failed("it is not JSON")
_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


class BuiltIn:
    """Call it with an item that has what the check looks at. The first key to fail says why."""

    def __init__(self, check: Check) -> None:
        self._check = check
        tests: dict[str, Callable[[Check, Any, Item], Outcome]] = {
            "type": _type,
            "min": _min,
            "max": _max,
            "json_schema": _case_schema,
            "allowed_tools": tool_calls.allowed_tools,
            "required_tools": tool_calls.required_tools,
            "max_steps": tool_calls.max_steps,
            "contains": text_checks.contains,
            "forbidden": text_checks.forbidden,
            "cites": text_checks.cites,
            "regex": text_checks.regex,
            "not_regex": text_checks.not_regex,
            "max_length": text_checks.max_length,
        }
        if check.json_schema is not None and not schema_field(check.json_schema):
            tests["json_schema"] = partial(_own_schema, validator(check.json_schema))
        self._tests = [(key, tests[key]) for key in check.given(*BUILT_IN) if key in tests]

    def __call__(self, prepared: PreparedItem) -> Outcome:
        check = self._check
        subject = whole = prepared.subject(check.of)
        assert whole is not None
        if check.field:
            subject = whole.part(check.field)
        if subject is None:
            return NOT_JSON if whole.json is ABSENT else failed(f"it has no field '{check.field}'")
        outcome = PASSED
        for key, test in self._tests:
            try:
                looked_at = _calls(subject, prepared) if key in TOOL_KEYS else subject
                found = test(check, looked_at, prepared.item)
            except CannotCheck as lack:
                found = unknown(str(lack))
            if found is not PASSED:
                outcome = found
                if found.verdict == "fail":
                    break
        return outcome


def _calls(subject: Subject, prepared: PreparedItem) -> tool_calls.RecordedCalls:
    return prepared.calls if subject.is_output else tool_calls.calls_in_field(subject.value)


def _type(check: Check, subject: Subject, item: Item) -> Outcome:
    if (value := subject.json) is ABSENT:
        return NOT_JSON
    found = _TYPES[type(value)]
    whole = found == "integer" or (found == "number" and value.is_integer())
    if found == check.type or (whole and check.type in ("number", "integer")):
        return PASSED
    return failed(f"it is not of type {check.type}", f"it is of type {found}")


def _min(check: Check, subject: Subject, item: Item) -> Outcome:
    return _bounded(subject, case_number(check.min, item), "under")


def _max(check: Check, subject: Subject, item: Item) -> Outcome:
    return _bounded(subject, case_number(check.max, item), "over")


def _bounded(subject: Subject, bound: float, side: str) -> Outcome:
    if type(number := subject.json) not in (int, float):
        return failed("it is not a number", one_line(subject.text, 60))
    within = number >= bound if side == "under" else number <= bound
    return PASSED if within else failed("it is out of range", f"{number} is {side} {bound:.15g}")


def _own_schema(checker: Any, check: Check, subject: Subject, item: Item) -> Outcome:
    return NOT_JSON if subject.json is ABSENT else check_against(checker, subject.json)


def _case_schema(check: Check, subject: Subject, item: Item) -> Outcome:
    if subject.json is ABSENT:
        return NOT_JSON
    name = schema_field(check.json_schema) or ""
    try:
        checker = validator(as_json(case_value(FromCase(name), item)))
    except ValueError:
        raise CannotCheck(f"the case's '{name}' is not a JSON Schema") from None
    return check_against(checker, subject.json)
