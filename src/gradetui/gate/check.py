"""An exact check, as a criteria file gives it."""

import re
from functools import lru_cache
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from gradetui.items import Item
from gradetui.rubric import Example

JsonType = Literal["string", "number", "integer", "boolean", "array", "object", "null"]
# Keys of a check that judge the output's text or JSON, and need nothing run or looked up.
BUILT_IN = (
    *("field", "type", "min", "max", "json_schema", "allowed_tools"),
    *("contains", "forbidden", "cites", "regex", "not_regex"),
)
CALL_KEYS = ("tool_calls", "toolCalls", "tools_called", "toolsCalled", "function_call")
# Metadata that describes an output, so that a pinned case never supplies it.
RUN_KEYS = (*CALL_KEYS, "cited_sources", "case_context")
_QUOTED_FROM = re.compile(r"\s*\{\s*from:.*\}\s*")
_SLASHED = re.compile(r"/.+/[gimsu]*\n?")


class FromCase(Struct, frozen=True, forbid_unknown_fields=True):
    """A value that each case gives in a field of its own."""

    name: str = field(name="from")


class CheckExample(Example, kw_only=True):
    """An output that the check must pass, or must fail."""

    metadata: dict[str, Any] = field(default_factory=dict)

    def as_item(self, id: str) -> Item:
        shown = {name: getattr(self, name) for name in ("input", "context", "expected", "output")}
        return Item(id=id, case=id, metadata=self.metadata, **shown)


class Check(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An exact check. An output must meet every key that is given."""

    field: str | None = None
    type: JsonType | None = None
    min: float | FromCase | None = None
    max: float | FromCase | None = None
    json_schema: str | dict[str, Any] | None = None
    allowed_tools: list[str] | FromCase | None = None
    contains: list[str] | FromCase | None = None
    forbidden: list[str] | FromCase | None = None
    cites: list[str] | FromCase | None = None
    regex: str | FromCase | None = None
    not_regex: str | FromCase | None = None
    python: str | None = None
    config: dict[str, Any] | None = None
    files: list[str] | None = None
    latency_p95_ms: Annotated[float, Meta(gt=0)] | None = None
    metric: str | None = None
    heuristic: bool = False
    examples: list[CheckExample] = []

    def __post_init__(self) -> None:
        keys = self.given(*BUILT_IN, "python", "latency_p95_ms", "metric")
        if not keys:
            raise ValueError("a check needs something to check, such as contains, regex or python")
        for key in self.given("python", "latency_p95_ms", "metric"):
            if len(keys) > 1:
                raise ValueError(f"'{key}' is a whole check: give the rest a criterion each")
        for key in self.given("latency_p95_ms", "metric"):
            if self.examples:
                raise ValueError(f"'examples' cannot be put to {key}")
        if self.heuristic and self.latency_p95_ms:
            raise ValueError("'heuristic' does not apply to latency")
        for key in self.given("config", "files"):
            if not self.python:
                raise ValueError(f"'{key}' belongs to a check that has `python:`")
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError("'min' is over max")
        for key in keys:
            _refuse_unusable(key, getattr(self, key))

    def given(self, *keys: str) -> list[str]:
        return [key for key in keys if getattr(self, key) is not None]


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
    """Raises ValueError too for the slips that give a valid pattern which nothing matches."""
    if "\b" in text:
        raise ValueError("holds a backspace: put a pattern with \\b in single quotes")
    if _SLASHED.fullmatch(text):
        raise ValueError("is written as /pattern/: leave the slashes out, or write [/] for one")
    try:
        return re.compile(text.removesuffix("\n"))  # which ends any YAML block
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
