"""What a criteria file says: the bars that a release must clear, and who approved them."""

import datetime
import re
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from gradetui.items import Item
from gradetui.rubric import Example, Globs, matches

HUMAN = "human"
P95 = 0.95
JsonType = Literal["string", "number", "integer", "boolean", "array", "object", "null"]
# Keys of a check that judge the output's text or JSON, and need nothing run or looked up.
BUILT_IN = (
    *("field", "type", "min", "max", "json_schema", "allowed_tools"),
    *("contains", "forbidden", "cites", "regex", "not_regex"),
)
_TIME_ZONES = datetime.timedelta(days=1)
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


class Approval(Struct, kw_only=True, forbid_unknown_fields=True):
    by: str
    date: datetime.date
    reference: str | None = None
    version: str | None = None

    def __post_init__(self) -> None:
        if not self.by.strip():
            raise ValueError("'by' is empty")


class Waiver(Struct, kw_only=True, forbid_unknown_fields=True):
    """An exception: leave to release although a criterion is not met."""

    criterion: str
    approver: str
    reason: str
    expires: datetime.date  # the last day on which it holds

    def __post_init__(self) -> None:
        for key in ("approver", "reason"):
            if not getattr(self, key).strip():
                raise ValueError(f"'{key}' is empty")


class Criterion(Struct, kw_only=True, forbid_unknown_fields=True):
    id: str
    behaviour: str = ""
    check: Check | None = None
    rubric: str | None = None
    judge: str | None = None
    threshold: Annotated[float, Meta(gt=0, le=1)] | None = None
    required: bool = True
    applies_to: Literal["all", "tagged"] | Globs = "all"
    every_slice: bool = False
    max_drop: Annotated[float, Meta(ge=0, le=1)] | None = None
    spot_check: bool | None = None
    approved: Approval | None = None

    def __post_init__(self) -> None:
        self.id = self.id.strip()
        if not self.id:
            raise ValueError("'id' is empty")
        if not (self.check or self.judge):
            raise ValueError(f"criterion {self.id} needs a check, a judge or both")
        if self.judge and not self.rubric:
            raise ValueError("'judge' needs a rubric beside it: the question that it answers")
        if self.heuristic and not self.rubric:
            raise ValueError("a heuristic 'check' needs a rubric beside it, to be calibrated on")
        if self.rubric and not (self.judge or self.heuristic):
            raise ValueError("'rubric' needs a judge beside it: a file, a name or human")
        if self.is_latency and (self.judge or self.threshold not in (None, P95)):
            key = "judge" if self.judge else "threshold"
            raise ValueError(f"'{key}' does not go with latency_p95_ms, which sets its own bar")
        if self.max_drop == 1:
            raise ValueError("'max_drop' of 1 allows any drop: write 1% for one point")
        if self.spot_check and not self.needs_certificate:
            raise ValueError("'spot_check' needs a judge or a heuristic check to look at")

    @property
    def needs_certificate(self) -> bool:
        return self.heuristic or (self.judge or HUMAN).strip().casefold() != HUMAN

    @property
    def heuristic(self) -> bool:
        return bool(self.check and self.check.heuristic)

    @property
    def is_latency(self) -> bool:
        return bool(self.check and self.check.latency_p95_ms)

    @property
    def bar(self) -> float:
        """The share that must pass. A p95 is within a limit when 95% of the outputs are."""
        return self.threshold or (P95 if self.is_latency else 1.0)

    def covers(self, case: Item) -> bool:
        if isinstance(self.applies_to, dict):
            return matches(case, self.applies_to)
        return self.applies_to == "all" or id_key(self.id) in map(id_key, case.criteria)


class CaseSet(Struct, kw_only=True, forbid_unknown_fields=True):
    """The cases that every run must answer."""

    file: str
    version: str | None = None
    sha256: str | None = None
    repeats: Annotated[int, Meta(ge=1)] = 1  # the fewest outputs that each case is owed
    map: dict[str, str] = {}

    def __post_init__(self) -> None:
        if self.sha256 is not None and not re.fullmatch("[0-9a-f]{12,64}", self.sha256):
            raise ValueError(
                "'sha256' takes the hash that the gate reports, or its first 12 digits"
            )


class Criteria(Struct, kw_only=True, forbid_unknown_fields=True):
    """A criteria file. Its paths are relative to it."""

    version: str = "1"
    approved: Approval | None = None
    cases: str | CaseSet | None = None
    spot_check: bool = False
    criteria: Annotated[list[Criterion], Meta(min_length=1)]
    exceptions: list[Waiver] = []

    def __post_init__(self) -> None:
        if not self.criteria:
            raise ValueError("'criteria' is empty, and a gate needs at least one")
        for one in self.criteria:
            if one.spot_check is None:
                one.spot_check = self.spot_check and one.needs_certificate

    @property
    def case_set(self) -> CaseSet | None:
        return CaseSet(file=self.cases) if isinstance(self.cases, str) else self.cases

    def approval_of(self, criterion: Criterion) -> Approval | None:
        return criterion.approved or self.approved

    def why_unapproved(self, criterion: Criterion, today: datetime.date) -> str | None:
        approval = self.approval_of(criterion)
        if approval is None:
            return "Nobody has approved it: the criteria file has no `approved` for it."
        if approval.version not in (None, self.version):
            return f"Its approval is for version {approval.version}, and this is {self.version}."
        if approval.date > today + _TIME_ZONES:
            return f"Its approval is dated {approval.date}, which is in the future."
        return None

    def waiver_of(self, criterion: Criterion) -> Waiver | None:
        own = [one for one in self.exceptions if id_key(one.criterion) == id_key(criterion.id)]
        return max(own, key=lambda waiver: waiver.expires, default=None)


def id_key(criterion_id: str) -> str:
    return criterion_id.strip().casefold()


def exactly(share: float) -> Fraction:
    """The decimal that was typed, so that 7 of 100 meets 0.07."""
    return Fraction(str(share))
