"""The table of exact checks: each key, the type that it is read as, and what runs it.

To add one, write its test in `built_in.py` and give it a line in `Check`. A line that does not say
what runs it stops this module from loading, so no key can be read and then pass every output.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

from msgspec import Meta, Struct, field, to_builtins

from gradetui.gate.checks import built_in, whole_checks
from gradetui.gate.checks.built_in import RequiredCall, pattern_of
from gradetui.gate.checks.subject import PreparedItem, Subject
from gradetui.gate.checks.values import CITED_SOURCES, CannotCheck, FromCase
from gradetui.gate.checks.whole_checks import CheckSetting, InWorkers, ItemTest
from gradetui.gate.outcomes import PASSED, Outcome, unknown
from gradetui.model.items import Item
from gradetui.model.rubric import Example
from gradetui.model.tool_calls import CALL_FIELDS

PATTERN_TIMEOUT = 5.0
JsonType = Literal["string", "number", "integer", "boolean", "array", "object", "null"]
Texts = list[str] | FromCase | None
Bound = float | FromCase | None
Pattern = str | FromCase | None
Count = Annotated[int, Meta(ge=0)] | FromCase | None
Length = Annotated[int, Meta(gt=0)] | FromCase | None
Duration = Annotated[float, Meta(gt=0)] | None
Calls = list[str | RequiredCall] | FromCase | None
Schema = str | dict[str, Any] | None
_QUOTED_FROM = re.compile(r"\s*\{\s*from:.*\}\s*")


class Test(NamedTuple):
    """A key that may stand beside others. An output must pass them all."""

    run: Callable[..., Outcome | Subject]
    typed_as: Literal["phrases", "tools", "pattern", None] = None  # for the slips in `mistakes.py`
    may_hang: bool = False
    reads: tuple[str, ...] = ("output",)  # which `{from: FIELD}` must not name


class Whole(NamedTuple):
    """A key that is a whole check by itself."""

    start: Callable[[Any, CheckSetting], ItemTest | InWorkers]
    reads_text: bool = True  # so it can take `of` and `examples`


class Option(NamedTuple):
    """A key that tests nothing. A `Test` is given its own options as keyword arguments."""

    belongs_to: str | None = None


Role = Test | Whole | Option
_ToolTest = partial(Test, typed_as="tools", reads=tuple(CALL_FIELDS))


class CheckExample(Example, kw_only=True):
    """An output that the check must pass, or must fail."""

    metadata: dict[str, Any] = field(default_factory=dict)

    def as_item(self, id: str) -> Item:
        shown = {name: getattr(self, name) for name in ("input", "context", "expected", "output")}
        return Item(id=id, case=id, metadata=self.metadata, **shown)


# `omit_defaults` keeps a check's fingerprint the same when a key is added here.
class Check(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An exact check. An output must meet every key that is given, and is tested in this order."""

    of: Annotated[str | None, Option()] = None
    field: Annotated[str | None, Test(built_in.field)] = None
    type: Annotated[JsonType | None, Test(built_in.json_type)] = None
    min: Annotated[Bound, Test(built_in.minimum)] = None
    max: Annotated[Bound, Test(built_in.maximum)] = None
    json_schema: Annotated[Schema, Test(built_in.json_schema, may_hang=True)] = None
    allowed_tools: Annotated[Texts, _ToolTest(built_in.allowed_tools)] = None
    required_tools: Annotated[Calls, _ToolTest(built_in.required_tools)] = None
    in_order: Annotated[bool, Option("required_tools")] = False
    max_steps: Annotated[Count, _ToolTest(built_in.max_steps, typed_as=None)] = None
    contains: Annotated[Texts, Test(built_in.contains, "phrases")] = None
    forbidden: Annotated[Texts, Test(built_in.forbidden, "phrases")] = None
    cites: Annotated[Texts, Test(built_in.cites, "phrases", reads=("output", CITED_SOURCES))] = None
    regex: Annotated[Pattern, Test(built_in.regex, "pattern", may_hang=True)] = None
    not_regex: Annotated[Pattern, Test(built_in.not_regex, "pattern", may_hang=True)] = None
    max_length: Annotated[Length, Test(built_in.max_length)] = None
    asserts: Annotated[bool | None, Whole(whole_checks.asserts)] = None
    python: Annotated[str | None, Whole(whole_checks.python)] = None
    config: Annotated[dict[str, Any] | None, Option("python")] = None
    files: Annotated[list[str] | None, Option("python")] = None
    latency_p95_ms: Annotated[Duration, Whole(whole_checks.latency, reads_text=False)] = None
    metric: Annotated[str | None, Whole(whole_checks.metric, reads_text=False)] = None
    heuristic: Annotated[bool, Option()] = False
    examples: Annotated[list[CheckExample], Option()] = []

    def __post_init__(self) -> None:
        self.asserts = self.asserts or None
        if self.of and self.of.casefold() == "output":
            self.of = None
        if not self.tested_keys():
            raise ValueError("a check needs something to check, such as contains, regex or python")
        for key, role in self.given().items():
            self._refuse_misplaced(key, role)
            if key == "of" or not isinstance(role, Option):
                _refuse_unusable(key, getattr(self, key), role)
        if self.heuristic and self.latency_p95_ms:
            raise ValueError("'heuristic' does not apply to latency")
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError("'min' is over max")

    def given(self) -> dict[str, Role]:
        """The keys that are set."""
        return {key: KEYS[key] for key in to_builtins(self) if key in KEYS}

    def tested_keys(self) -> list[str]:
        return [key for key, role in self.given().items() if not isinstance(role, Option)]

    def start(self, setting: CheckSetting) -> ItemTest | InWorkers:
        """What tests an item."""
        roles = self.given()
        for key, role in roles.items():
            if isinstance(role, Whole):
                return role.start(getattr(self, key), setting)
        if any(isinstance(role, Test) and role.may_hang for role in roles.values()):
            return InWorkers(partial(KeyTests, self), "the check", PATTERN_TIMEOUT)
        return KeyTests(self)

    def _refuse_misplaced(self, key: str, role: Role) -> None:
        match role:
            case Option(belongs_to=str(owner)) if getattr(self, owner) is None:
                raise ValueError(f"'{key}' belongs to a check that has `{owner}:`")
            case Whole() if len(self.tested_keys()) > 1:
                raise ValueError(f"'{key}' is a whole check: give the rest a criterion each")
            case Whole(reads_text=False) if self.examples or self.of:
                raise ValueError(f"'{'of' if self.of else 'examples'}' cannot be put to {key}")
            case Test() if isinstance(value := getattr(self, key), FromCase):
                part = ".".join(filter(None, [self.of or "output", self.field]))
                looked_at = [part] if self.of or self.field else role.reads
                if value.name.casefold() in map(str.casefold, looked_at):
                    raise ValueError(f"'{key}' compares '{value.name}' with itself: name another")


def keys_of(table: type[Struct]) -> dict[str, Role]:
    keys = {}
    for key, hint in get_type_hints(table, include_extras=True).items():
        role = getattr(hint, "__metadata__", [None])[-1]
        if not isinstance(role, Role):
            raise TypeError(f"nothing runs the check '{key}': annotate it with a Test")
        keys[key] = role
    return keys


KEYS = keys_of(Check)


def _refuse_unusable(key: str, value: object, role: Role) -> None:
    entries = value if isinstance(value, list) else [value]
    blank = any(isinstance(entry, str) and not entry.strip() for entry in entries)
    if blank or (not entries and key != "allowed_tools"):
        raise ValueError(f"'{key}' is empty, or has an empty entry")
    if any(isinstance(entry, str) and _QUOTED_FROM.fullmatch(entry) for entry in entries):
        raise ValueError(f"'{key}' is taken as text here: write {{from: FIELD}} without quotes")
    if isinstance(role, Test) and role.typed_as == "pattern" and isinstance(value, str):
        try:
            pattern_of(value)
        except ValueError as error:
            raise ValueError(f"'{key}' {error}") from None


class KeyTests:
    """Call it with an item that has what the check looks at. The first key to fail says why."""

    def __init__(self, check: Check) -> None:
        self._of, self._tests = check.of, []
        for key, role in check.given().items():
            if isinstance(role, Test):
                options = {name: getattr(check, name) for name in KEYS if KEYS[name] == Option(key)}
                self._tests.append(partial(role.run, getattr(check, key), **options))

    def __call__(self, prepared: PreparedItem) -> Outcome:
        subject, outcome = prepared.subject(self._of), PASSED
        for test in self._tests:
            try:
                result = test(subject, prepared.item)
            except CannotCheck as lack:
                result = unknown(str(lack))
            if isinstance(result, Subject):
                subject = result
            elif result.verdict == "fail":
                return result
            elif result is not PASSED:
                outcome = result
        return outcome
