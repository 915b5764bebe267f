"""What a criteria file says: the bars that a release must clear, and who approved them."""

import datetime
import re
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gradetui.gate.checks.check import Check
from gradetui.gate.outcomes import GROUP
from gradetui.model.items import Item
from gradetui.model.rubric import Globs, matches

HUMAN = "human"
P95 = 0.95
NO_BASELINE = "none"
LAST_RELEASE = "last"
Requirement = Literal["candidate", "model", "prompt", "cases"]


class Approval(Struct, kw_only=True, forbid_unknown_fields=True):
    by: str
    date: datetime.date
    reference: str | None = None
    version: str | None = None
    sha256: str | None = None  # of what was approved; `gradetui approve` writes it
    first_release: dict[str, str] = {}  # by criterion: what max_drop is measured from

    def __post_init__(self) -> None:
        if not self.by.strip():
            raise ValueError("'by' is empty")


class Waiver(Struct, kw_only=True, forbid_unknown_fields=True):
    """An exception: permission to release although a criterion is not met."""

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
    slice_by: list[str] | None = None
    max_drop: Annotated[float, Meta(ge=0, le=1)] | None = None
    spot_check: bool | None = None
    approved: Approval | None = None  # as 0.2 allowed. Only the file's own counts.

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
        if self.latency_limit_ms and (self.judge or self.threshold not in (None, P95)):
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
    def latency_limit_ms(self) -> float | None:
        return self.check.latency_p95_ms if self.check else None

    @property
    def bar(self) -> float:
        """The share that must pass. A p95 is within a limit when 95% of the outputs are."""
        return self.threshold or (P95 if self.latency_limit_ms else 1.0)

    @property
    def slice_fields(self) -> list[str]:
        names = (GROUP if name.casefold() == GROUP else name for name in self.slice_by or [GROUP])
        return list(dict.fromkeys(names))

    def covers(self, case: Item) -> bool:
        if isinstance(self.applies_to, dict):
            return matches(case, self.applies_to)
        return self.applies_to == "all" or id_key(self.id) in map(id_key, case.tags)


class CaseSet(Struct, kw_only=True, forbid_unknown_fields=True):
    """The cases that every run must answer."""

    file: str
    version: str | None = None
    sha256: str | None = None
    repeats: Annotated[int, Meta(ge=1)] | None = None  # the fewest outputs that a case must have
    map: dict[str, str] = {}
    owner: str | None = None
    limitations: str | None = None

    def __post_init__(self) -> None:
        if self.sha256 is not None and not re.fullmatch("[0-9a-f]{12,64}", self.sha256):
            raise ValueError("'sha256' takes the hash in a gate's report, or its first 12 digits")


class Criteria(Struct, kw_only=True, forbid_unknown_fields=True):
    """A criteria file. Its paths are relative to it."""

    version: str = "1"
    approved: Approval | None = None
    cases: str | CaseSet | None = None
    baseline: str | None = None  # a kept decision or a run, in place of the last release
    regressions: Literal["report", "must_pass"] = "report"
    require: list[Requirement] = []
    slice_by: list[str] | None = None
    spot_check: bool = False
    criteria: Annotated[list[Criterion], Meta(min_length=1)]
    exceptions: list[Waiver] = []
    monitoring: str | None = None  # the owner's plans, for reports to show
    rollback: str | None = None

    def __post_init__(self) -> None:
        if not self.criteria:
            raise ValueError("'criteria' is empty, and a gate needs at least one")
        for criterion in self.criteria:
            if criterion.spot_check is None:
                criterion.spot_check = self.spot_check and criterion.needs_certificate
            criterion.slice_by = criterion.slice_by or self.slice_by or None

    @property
    def no_baseline(self) -> bool:
        return id_key(self.baseline or "") == NO_BASELINE

    @property
    def names_baseline(self) -> bool:
        return id_key(self.baseline or LAST_RELEASE) not in (LAST_RELEASE, NO_BASELINE)

    @property
    def regressions_must_pass(self) -> bool:
        return self.regressions == "must_pass"

    @property
    def case_set(self) -> CaseSet | None:
        return CaseSet(file=self.cases) if isinstance(self.cases, str) else self.cases

    def waiver_of(self, criterion: Criterion) -> Waiver | None:
        own = (w for w in self.exceptions if id_key(w.criterion) == id_key(criterion.id))
        return max(own, key=lambda waiver: waiver.expires, default=None)


class CriteriaFile(Struct, dict=True):
    path: Path
    written: Criteria

    @property
    def folder(self) -> Path:
        """Its paths are relative to this, which also holds calibrations/ and decisions/."""
        return self.path.parent

    @cached_property
    def ids(self) -> dict[str, str]:
        """Each criterion's, by its `id_key`."""
        return {id_key(criterion.id): criterion.id for criterion in self.written.criteria}


def id_key(criterion_id: str) -> str:
    return criterion_id.strip().casefold()


def exactly(share: float) -> Fraction:
    """The decimal that was typed, so that 7 of 100 meets 0.07."""
    return Fraction(str(share))


def bar_text(threshold: float) -> str:
    """Never rounded: 99.99% is not 99.9%."""
    return f"{float(exactly(threshold) * 100):.12g}%"
