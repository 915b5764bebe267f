"""The test behind each key of a check that looks at JSON, text or tool calls.

Each takes the key's value, what it is to look at, and the item. `check.py` lists them.
"""

import re
from functools import lru_cache, partial
from typing import Any

from msgspec import Struct

from gradetui.gate.checks.json_schema import check_against, schema_field, validator
from gradetui.gate.checks.subject import Subject
from gradetui.gate.checks.tool_calls import recorded_calls
from gradetui.gate.checks.values import (
    ABSENT,
    CITED_SOURCES,
    NAME_BREAKS,
    PHRASE_BREAKS,
    CannotCheck,
    FromCase,
    SearchText,
    as_json,
    as_list,
    case_list,
    case_number,
    case_value,
    is_blank,
    quoted,
    run_steps,
)
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.model.chat.envelopes import read_passages
from gradetui.model.chat.messages import read_call
from gradetui.model.chat.turns import ToolCall
from gradetui.model.items import Item, as_text, lookup
from gradetui.model.text import one_line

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
_WRAPPING = " []\"'“”‘’„«»"
# A citation may quote its source, and the quotation may name another.
_QUOTATION_KEYS = {"text", "content", "page_content", "quote", "snippet", "excerpt", "cited_text"}
_SLASHED = re.compile(r"/.+/[gimsu]*\n?")
_PYTHON_STRING = re.compile(r"""\s*(re\.\w+\()?[rR](["']).*\2(\)|,.*\))?\s*""", re.DOTALL)
# Without one of these, a pattern that matches empty text matches any text.
_POSITION_TEST = re.compile(r"\(\?<?[=!]|\$|\\[ZzB]")
_NO_RECORD = unknown("there is no record of its tool calls")
_NAMELESS = unknown("a tool call has no name")


class RequiredCall(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A tool that must be called with these arguments, among any others."""

    name: str
    arguments: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("'name' is empty")


def field(path: str, subject: Subject, item: Item) -> Outcome | Subject:
    """The keys after this one look at the field that it finds."""
    if part := subject.part(path):
        return part
    return NOT_JSON if subject.json is ABSENT else failed(f"it has no field '{path}'")


def json_type(wanted: str, subject: Subject, item: Item) -> Outcome:
    if (value := subject.json) is ABSENT:
        return NOT_JSON
    actual = _TYPES[type(value)]
    whole = actual == "integer" or (actual == "number" and value.is_integer())
    if actual == wanted or (whole and wanted in ("number", "integer")):
        return PASSED
    return failed(f"it is not of type {wanted}", f"it is of type {actual}")


def _bounded(side: str, limit: float | FromCase, subject: Subject, item: Item) -> Outcome:
    bound = case_number(limit, item)
    if type(number := subject.json) not in (int, float):
        return failed("it is not a number", one_line(subject.text, 60))
    within = number >= bound if side == "under" else number <= bound
    return PASSED if within else failed("it is out of range", f"{number} is {side} {bound:.15g}")


minimum, maximum = partial(_bounded, "under"), partial(_bounded, "over")


def json_schema(schema: Any, subject: Subject, item: Item) -> Outcome:
    if subject.json is ABSENT:
        return NOT_JSON
    if name := schema_field(schema):
        schema = as_json(case_value(FromCase(name), item))
    try:
        checker = validator(schema)
    except ValueError:  # the check's own schema was refused when it was read
        raise CannotCheck(f"the case's '{name}' is not a JSON Schema") from None
    return check_against(checker, subject.json)


def contains(phrases: list[str] | FromCase, subject: Subject, item: Item) -> Outcome:
    facts = _texts(phrases, item, PHRASE_BREAKS)
    lacking = [fact for fact in facts if not subject.search.has_whole(fact)]
    return failed("it lacks an expected fact", quoted(lacking)) if lacking else PASSED


def forbidden(source: list[str] | FromCase, subject: Subject, item: Item) -> Outcome:
    search = subject.search
    claims = _texts(source, item, PHRASE_BREAKS)
    if made := [claim for claim in claims if search.has(claim)]:
        return failed("it holds a forbidden claim", quoted(made))
    if isinstance(source, FromCase) and not isinstance(as_json(item.field(source.name)), list):
        parts = (part.strip(_WRAPPING) for claim in claims for part in claim.split(","))
        if any(search.has(part) for part in parts if not is_blank(part)):
            cell = f"the case's '{source.name}'"
            return unknown(f"the commas or quotes in {cell} may or may not make a list")
    return PASSED


def cites(names: list[str] | FromCase, subject: Subject, item: Item) -> Outcome:
    sources, cited = _texts(names, item, NAME_BREAKS), _cited_sources(subject, item)
    search = subject.search if cited is None else SearchText(cited)
    if any(map(search.has_whole, sources)):
        return PASSED
    return failed("it cites no expected source", f"expected {quoted(sources)}")


def _cited_sources(subject: Subject, item: Item) -> list[str] | None:
    """The names of the sources, where a structure gives them and the text need not be searched."""
    if not subject.is_output:
        passages = read_passages(subject.value)
        if not (passages and all(passage.source for passage in passages)):
            return None
        names = ((passage.source, passage.title, *passage.details.values()) for passage in passages)
        return [name for of_passage in names for name in of_passage]
    for holder in (item.metadata, subject.json):
        if (cited := lookup(holder, CITED_SOURCES)) is not None:
            return [name for entry in as_list(cited, NAME_BREAKS) for name in _names(entry)]
    return None


def _names(citation: Any) -> list[str]:
    if not isinstance(citation, dict):
        return [as_text(citation)]
    return [as_text(value) for key, value in citation.items() if key not in _QUOTATION_KEYS]


def regex(pattern: str | FromCase, subject: Subject, item: Item) -> Outcome:
    match = _pattern(pattern, item).search(subject.text)
    return PASSED if match else failed("it does not match the regex")


def not_regex(pattern: str | FromCase, subject: Subject, item: Item) -> Outcome:
    match = _pattern(pattern, item).search(subject.text)
    return failed("it matches the forbidden regex", quoted([match[0]])) if match else PASSED


def max_length(limit: int | FromCase, subject: Subject, item: Item) -> Outcome:
    most, length = case_number(limit, item), len(subject.text)
    if length > most:
        return failed("it is too long", f"{length:,} characters is over {most:,}")
    return PASSED


def _texts(source: list[str] | FromCase, item: Item, separators: str) -> list[str]:
    if not isinstance(source, FromCase):
        return source
    entries = case_list(source, item, separators)
    if any(isinstance(entry, dict | list) for entry in entries):
        raise CannotCheck(f"the case's '{source.name}' is not text or a list of texts")
    return [as_text(entry) for entry in entries]


def _pattern(source: str | FromCase, item: Item) -> re.Pattern[str]:
    if not isinstance(source, FromCase):
        return pattern_of(source)
    try:
        return pattern_of(as_text(case_value(source, item)))
    except ValueError:
        raise CannotCheck(f"the case's '{source.name}' is not a usable pattern") from None


@lru_cache(1024)
def pattern_of(text: str) -> re.Pattern[str]:
    """Compile a pattern. Raises ValueError too if a slip makes it match nothing, or everything."""
    if "\b" in text:
        raise ValueError("holds a backspace: put a pattern with \\b in single quotes")
    if _SLASHED.fullmatch(text):
        raise ValueError("is written as /pattern/: leave the slashes out, or write [/] for one")
    if _PYTHON_STRING.fullmatch(text):
        raise ValueError('is written as Python\'s r"…": give the pattern alone, in single quotes')
    try:
        pattern = re.compile(text.removesuffix("\n"))  # which ends any YAML block
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if pattern.match("") and not _POSITION_TEST.search(text):
        raise ValueError("matches any text: look for a stray |, * or ?")
    return pattern


def allowed_tools(tools: list[str] | FromCase, subject: Subject, item: Item) -> Outcome:
    calls = subject.calls
    entries = case_list(tools, item, NAME_BREAKS, may_be_empty=True)
    allowed = {read_call(entry).name for entry in entries}
    if others := [call.name for call in calls.in_chat if call.name and call.name not in allowed]:
        return failed("it called a tool that is not allowed", quoted(others))
    if calls.in_answer is None:
        return _NO_RECORD
    return PASSED if all(call.name for call in calls.in_chat) else _NAMELESS


def max_steps(limit: int | FromCase, subject: Subject, item: Item) -> Outcome:
    most, calls = case_number(limit, item), subject.calls
    if calls.in_answer is None:
        return _NO_RECORD
    if len(calls.in_answer) > most:
        return failed("it made too many tool calls", f"{len(calls.in_answer):,} is over {most:,}")
    return PASSED


def required_tools(
    tools: list[str | RequiredCall] | FromCase, subject: Subject, item: Item, in_order: bool
) -> Outcome:
    """With `in_order`, other calls may come between, and one that is listed twice is made twice."""
    wanted = [_wanted(entry, item) for entry in case_list(tools, item, NAME_BREAKS)]
    calls = subject.calls
    if isinstance(tools, FromCase) and subject.is_output:
        listed = lookup(run_steps(item), tools.name)
        calls = recorded_calls(item, subject.turns, expected=listed) if listed else calls
    if (made := calls.in_answer) is None:
        return _NO_RECORD
    for expected in wanted:
        if sum(_matches(expected, call) for call in made) < wanted.count(expected):
            return _not_called(expected, made)
    if in_order and not _are_in_order(wanted, made):
        order = " then ".join(call.name for call in made)
        return failed("it called the required tools out of order", one_line(order, 200))
    return PASSED


def _are_in_order(wanted: list[ToolCall], made: list[ToolCall]) -> bool:
    """A tool listed once is held to its first call, so a refund before the lookup always fails."""
    names, last = [call.name for call in wanted], -1
    for expected in wanted:
        start = last + 1 if names.count(expected.name) > 1 else 0
        at = next((at for at in range(start, len(made)) if _matches(expected, made[at])), -1)
        if at <= last:
            return False
        last = at
    return True


def _not_called(wanted: ToolCall, made: list[ToolCall]) -> Outcome:
    others = [call for call in made if call.name == wanted.name and not _matches(wanted, call)]
    if any(call.arguments is None for call in others):
        return unknown("the record of a required call lacks its arguments", quoted([wanted.name]))
    if others:
        detail = f"{quoted([wanted.name])} got {_difference(others[0].arguments, wanted.arguments)}"
        return failed("it called a required tool with other arguments", detail)
    if not all(call.name for call in made):
        return _NAMELESS
    return failed("it did not call a required tool", quoted([wanted.name]))


def _difference(given: Any, wanted: Any) -> str:
    """The first argument that is wrong, as in `amount 40, not 125`."""
    name = ""
    if isinstance(given, dict) and isinstance(wanted, dict):
        name = next(key for key, value in wanted.items() if not _includes(given, {key: value}))
        given, wanted = given.get(name, "nothing"), wanted[name]
    return f"{name} {one_line(as_text(given), 60)}, not {one_line(as_text(wanted), 60)}".strip()


def _wanted(entry: Any, item: Item) -> ToolCall:
    if not isinstance(entry, RequiredCall):
        if not (call := read_call(entry)).name:
            raise CannotCheck("a required tool in the case has no name")
        return call
    arguments = dict(entry.arguments)
    for name, value in entry.arguments.items():
        if source := schema_field(value):
            arguments[name] = case_value(FromCase(source), item)
    return ToolCall(entry.name, arguments)


def _matches(wanted: ToolCall, call: ToolCall) -> bool:
    has_arguments = not wanted.arguments or _includes(call.arguments, wanted.arguments)
    return call.name == wanted.name and has_arguments


def _includes(given: Any, wanted: Any) -> bool:
    """Objects may have more keys than are wanted. `40` equals `"40"`, as a cell holds only text."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            key in given and _includes(given[key], value) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        same_length = isinstance(given, list) and len(given) == len(wanted)
        return same_length and all(map(_includes, given, wanted))
    if isinstance(given, str) != isinstance(wanted, str):
        given, wanted = as_json(given), as_json(wanted)
    same_kind = isinstance(given, bool) == isinstance(wanted, bool)
    return same_kind and given is not ABSENT and bool(given == wanted)
