"""The outputs under test, how each fared, and the counting of them."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, NamedTuple

from msgspec import Struct

from gradetui.model.verdicts import Verdict

Source = Literal["check", "judge", "people"]
GROUP = "group"
REASON_WIDTH = 1000
Slice = tuple[str, str]  # a field, and one of its values
_RANK: dict[Verdict, int] = {"fail": 0, "unknown": 1, "pass": 2}


class RunRow(Struct, gc=False):
    """An output that the gate must account for, whether or not the run has it. It holds no text."""

    id: str
    case: str
    key: int | None  # in the run; None where the run lacks it
    gap: str | None = None  # why it cannot be assessed
    group: str | None = None
    latency_ms: float | None = None
    decides: bool = True  # False beside a holdout, and for a regression case that is not pinned
    criteria: frozenset[str] = frozenset()  # the ids of those that cover it
    doubted_by: frozenset[str] = frozenset()  # and of those whose `applies_to` it nearly fits
    slices: tuple[Slice, ...] = ()  # by any field but the group
    failed_before: tuple[str, ...] | None = None  # None unless it is a regression case
    question: str = "."  # see `question_hash`
    output: str = "-"  # see `output_hash`


class Outcome(NamedTuple):
    """The cause never quotes an item, though the detail may."""

    verdict: Verdict
    cause: str = ""
    detail: str = ""
    by: Source = "check"

    @property
    def reason(self) -> str:
        return ": ".join(filter(None, (self.cause, self.detail)))


PASSED = Outcome("pass")
RowResult = tuple[RunRow, Outcome]


class Ruling(NamedTuple):
    """What one rule makes of a criterion."""

    status: Verdict
    reason: str = ""


def failed(cause: str, detail: str = "") -> Outcome:
    return Outcome("fail", cause, detail)


def unknown(cause: str, detail: str = "") -> Outcome:
    return Outcome("unknown", cause, detail)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_RANK.__getitem__)


def worse(first: Outcome, second: Outcome) -> Outcome:
    """The outcome of needing both. Where a check and a judge both fail it, it has both reasons."""
    if first.verdict == second.verdict == "fail" and (first.by, second.by) == ("check", "judge"):
        also = f"the judge says: {second.detail}" if second.detail else second.cause
        return first._replace(detail="; ".join(filter(None, (first.detail, also))))
    return second if _RANK[second.verdict] < _RANK[first.verdict] else first


class Tally(Struct):
    """Counts of outputs."""

    passed: int
    failed: int
    unknown: int

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.unknown


def tally(cases: Iterable[str]) -> Tally:
    """From each case's letters."""
    letters = "".join(cases)
    return Tally(letters.count("p"), letters.count("f"), letters.count("u"))


class PassRate(NamedTuple):
    least: Fraction  # if every unknown failed
    most: Fraction  # if every unknown passed

    def against(self, threshold: Fraction) -> Verdict:
        if self.least >= threshold:
            return "pass"
        return "fail" if self.most < threshold else "unknown"


def pass_rate(cases: Iterable[str]) -> PassRate:
    """From each case's letters. A case weighs the same as any other, however often it ran."""
    alike = Counter(cases)
    if not alike:
        return PassRate(Fraction(0), Fraction(1))
    passed = sum(Fraction(count * word.count("p"), len(word)) for word, count in alike.items())
    unknown = sum(Fraction(count * word.count("u"), len(word)) for word, count in alike.items())
    return PassRate(Fraction(passed, alike.total()), Fraction(passed + unknown, alike.total()))


def slice_key(value: str | None) -> str:
    """`Edge` and `edge ` are one slice."""
    return (value or "").strip().casefold()
