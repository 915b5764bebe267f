"""Overturning a judge's fails removes its false alarms and leaves its misses, so those count."""

from collections.abc import Iterable
from fractions import Fraction

from msgspec import Struct

from gradetui.gate.outcomes import Outcome, RunRow
from gradetui.labels import PassFail
from gradetui.verdicts import Verdict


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
