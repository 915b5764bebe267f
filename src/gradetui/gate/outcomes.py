"""How each output fared, and the counting of outcomes."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, NamedTuple

from msgspec import Struct

from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Verdict

# The outputs under test, how each fared, and the counting of them.

Source = Literal["check", "judge", "people"]
USUAL_CAUSES = ("prompt", "retrieval", "tool", "unclear rule")  # a cause may be any other tag too
NO_CAUSE = "not triaged"
GROUP = "group"
REASON_WIDTH = 400
Slice = tuple[str, str]  # a field, and one of its values
Ruling = tuple[Verdict, str]  # what one rule makes of a criterion, and why
_RANK: dict[Verdict, int] = {"fail": 0, "unknown": 1, "pass": 2}


class RunRow(Struct, gc=False):
    """An output that the gate must account for, whether or not the run has it. It holds no text."""

    id: str
    case: str
    key: int | None  # in the run; None where the run lacks it
    gap: str | None = None  # why it cannot be assessed
    group: str | None = None
    latency_ms: float | None = None
    decides: bool = True  # False for a development case beside a holdout
    criteria: frozenset[str] = frozenset()  # the ids of those that cover it
    doubted_by: frozenset[str] = frozenset()  # and of those whose `applies_to` it nearly fits
    slices: tuple[Slice, ...] = ()  # by any field but the group
    failed_before: tuple[str, ...] | None = None  # None unless it is a regression case
    question: str = "."  # see `question_mark`
    baseline_hash: str | None = None  # of a case that is known only from a kept decision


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


def failed(cause: str, detail: str = "") -> Outcome:
    return Outcome("fail", cause, detail)


def unknown(cause: str, detail: str = "") -> Outcome:
    return Outcome("unknown", cause, detail)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_RANK.__getitem__)


def worse(first: Outcome, second: Outcome) -> Outcome:
    """The outcome of needing both."""
    return second if _RANK[second.verdict] < _RANK[first.verdict] else first


class Tally(Struct):
    passed: int
    failed: int
    unknown: int

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.unknown

    @property
    def least(self) -> Fraction:
        """The pass rate if every unknown failed."""
        return Fraction(self.passed, self.total)

    @property
    def most(self) -> Fraction:
        return Fraction(self.passed + self.unknown, self.total)

    def against(self, bar: Fraction) -> Verdict:
        if not self.total:
            return "unknown"
        if self.least >= bar:
            return "pass"
        return "fail" if self.most < bar else "unknown"


def tally(outcomes: Iterable[Outcome]) -> Tally:
    counts = Counter([outcome.verdict for outcome in outcomes])
    return Tally(counts["pass"], counts["fail"], counts["unknown"])


# Overturning a judge's fails removes its false alarms and leaves its misses, so those count.


class JudgeReview(Struct):
    """A certified judge's verdicts on a run, and what people said of them, by item key."""

    verdicts: dict[int, Verdict]
    labels: dict[int, PassFail]
    missed: int  # the certificate's fp: outputs that the judge passed and people failed
    caught: int  # its tn: outputs that both failed

    def overturned(self, row: RunRow) -> bool:
        key = row.key or 0
        return self.verdicts.get(key) == "fail" and self.labels.get(key) == "pass"

    @property
    def unchecked_fails(self) -> int:
        return sum(got == "fail" and key not in self.labels for key, got in self.verdicts.items())


def hidden_fails(review: JudgeReview, rows: Iterable[RunRow]) -> Fraction:
    """How many of the passes that nobody checked are likely to be misses."""
    pairs = [(review.verdicts.get(row.key or 0), review.labels.get(row.key or 0)) for row in rows]
    of_passes = [label for verdict, label in pairs if verdict == "pass"]
    if not of_passes:
        return Fraction(0)
    unchecked = Fraction(of_passes.count(None), len(of_passes))
    confirmed = pairs.count(("fail", "fail"))
    return confirmed * Fraction(review.missed + 1, review.caught + 1) * unchecked


def unearned_lift(
    review: JudgeReview, results: list[tuple[RunRow, Outcome]], bar: Fraction
) -> Fraction | None:
    """The hidden fails, if the bar is reached only by overturning and missed once they count."""
    passed = [row for row, outcome in results if outcome.verdict == "pass"]
    overturned = sum(review.verdicts.get(row.key or 0) == "fail" for row in passed)
    needed = bar * len(results)
    if not len(passed) - overturned < needed <= len(passed):
        return None
    hidden = hidden_fails(review, (row for row, _ in results))
    return hidden if len(passed) - hidden < needed else None
