"""An exact check, as a criteria file gives it."""

import re
from functools import lru_cache
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from gradetui.model.chat import CALL_FIELDS
from gradetui.model.items import Item
from gradetui.model.rubric import Example

JsonType = Literal["string", "number", "integer", "boolean", "array", "object", "null"]
TOOL_KEYS = ("allowed_tools", "required_tools", "max_steps")
# The keys that gradetui itself tests, in the order in which it tests them.
BUILT_IN = (
    *("field", "type", "min", "max", "json_schema", *TOOL_KEYS),
    *("contains", "forbidden", "cites", "regex", "not_regex", "max_length", "asserts"),
)
_WHOLE_CHECKS = ("python", "latency_p95_ms", "metric", "asserts")
CITED_SOURCES = "cited_sources"
CASE_CONTEXT = "case_context"  # a case's own context, where the target reported another
REPORTED = "reported"  # whatever else a target returned beside its output
RUN_STEPS = "run_steps"  # the run's own step columns, where its case has such columns too
# Case-folded metadata keys that describe an output, so that a case never supplies them.
RUN_KEYS = {
    key.casefold() for key in (*CALL_FIELDS, CITED_SOURCES, CASE_CONTEXT, REPORTED, RUN_STEPS)
}
# Columns in which an agent's steps may be kept.
STEP_COLUMNS = {"metadata", "messages", "steps", "intermediate_steps", "trajectory", "trace"}

_QUOTED_FROM = re.compile(r"\s*\{\s*from:.*\}\s*")
_SLASHED = re.compile(r"/.+/[gimsu]*\n?")
_PYTHON_STRING = re.compile(r"""\s*(re\.\w+\()?[rR](["']).*\2(\)|,.*\))?\s*""", re.DOTALL)
# Without one of these, a pattern that matches empty text matches any text.
_POSITION_TEST = re.compile(r"\(\?<?[=!]|\$|\\[ZzB]")


class FromCase(Struct, frozen=True, forbid_unknown_fields=True):
    """A value that each case gives in a field of its own."""

    name: str = field(name="from")


class RequiredCall(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A tool that must be called with these arguments, among any others."""

    name: str
    arguments: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("'name' is empty")


class CheckExample(Example, kw_only=True):
    """An output that the check must pass, or must fail."""

    metadata: dict[str, Any] = field(default_factory=dict)

    def as_item(self, id: str) -> Item:
        shown = {name: getattr(self, name) for name in ("input", "context", "expected", "output")}
        return Item(id=id, case=id, metadata=self.metadata, **shown)


# `omit_defaults` keeps a check's fingerprint the same when a key is added here.
class Check(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An exact check. An output must meet every key that is given."""

    of: str | None = None
    field: str | None = None
    type: JsonType | None = None
    min: float | FromCase | None = None
    max: float | FromCase | None = None
    json_schema: str | dict[str, Any] | None = None
    allowed_tools: list[str] | FromCase | None = None
    required_tools: list[str | RequiredCall] | FromCase | None = None
    in_order: bool = False
    max_steps: Annotated[int, Meta(ge=0)] | FromCase | None = None
    contains: list[str] | FromCase | None = None
    forbidden: list[str] | FromCase | None = None
    cites: list[str] | FromCase | None = None
    regex: str | FromCase | None = None
    not_regex: str | FromCase | None = None
    max_length: Annotated[int, Meta(gt=0)] | FromCase | None = None
    asserts: bool | None = None
    python: str | None = None
    config: dict[str, Any] | None = None
    files: list[str] | None = None
    latency_p95_ms: Annotated[float, Meta(gt=0)] | None = None
    metric: str | None = None
    heuristic: bool = False
    examples: list[CheckExample] = []

    def __post_init__(self) -> None:
        self.asserts = self.asserts or None
        if self.of and self.of.casefold() == "output":
            self.of = None
        keys = self.given(*BUILT_IN, "python", "latency_p95_ms", "metric")
        if not keys:
            raise ValueError("a check needs something to check, such as contains, regex or python")
        self._refuse_mismatched(keys)
        for key in (*keys, *self.given("of")):
            _refuse_unusable(key, value := getattr(self, key))
            if isinstance(value, FromCase) and value.name.casefold() in self._looked_at(key):
                raise ValueError(f"'{key}' compares '{value.name}' with itself: name another field")

    def given(self, *keys: str) -> list[str]:
        """Those of the keys that the check sets."""
        return [key for key in keys if getattr(self, key) is not None]

    def _looked_at(self, key: str) -> list[str]:
        """The fields that a key examines, in lower case."""
        if self.of or self.field:
            return [".".join(filter(None, [self.of or "output", self.field])).casefold()]
        if key in TOOL_KEYS:
            return [name.casefold() for name in CALL_FIELDS]
        return ["output", CITED_SOURCES] if key == "cites" else ["output"]

    def _refuse_mismatched(self, keys: list[str]) -> None:
        for key in self.given(*_WHOLE_CHECKS):
            if len(keys) > 1:
                raise ValueError(f"'{key}' is a whole check: give the rest a criterion each")
        for key in self.given("latency_p95_ms", "metric"):
            if self.examples or self.of:
                raise ValueError(f"'{'of' if self.of else 'examples'}' cannot be put to {key}")
        if self.heuristic and self.latency_p95_ms:
            raise ValueError("'heuristic' does not apply to latency")
        for key in self.given("config", "files"):
            if not self.python:
                raise ValueError(f"'{key}' belongs to a check that has `python:`")
        if self.in_order and self.required_tools is None:
            raise ValueError("'in_order' belongs to a check that has `required_tools:`")
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError("'min' is over max")


def _refuse_unusable(key: str, value: object) -> None:
    entries = value if isinstance(value, list) else [value]
    blank = any(isinstance(entry, str) and not entry.strip() for entry in entries)
    if blank or (not entries and key != "allowed_tools"):
        raise ValueError(f"'{key}' is empty, or has an empty entry")
    if any(isinstance(entry, str) and _QUOTED_FROM.fullmatch(entry) for entry in entries):
        raise ValueError(f"'{key}' is taken as text here: write {{from: FIELD}} without quotes")
    if key.endswith("regex") and isinstance(value, str):
        try:
            pattern_of(value)
        except ValueError as error:
            raise ValueError(f"'{key}' {error}") from None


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


def case_metadata(item: Item) -> dict[str, Any]:
    """The metadata that is not part of the answer."""
    return {key: value for key, value in item.metadata.items() if key.casefold() not in RUN_KEYS}


def run_steps(item: Item) -> dict[str, Any]:
    """The step columns that came with the output, and not with its case."""
    if isinstance(own := item.metadata.get(RUN_STEPS), dict):
        return own
    return {key: value for key, value in item.metadata.items() if key.casefold() in STEP_COLUMNS}
