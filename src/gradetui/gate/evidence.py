"""All that was found out about one criterion on one run, as plain facts."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress

from msgspec import Struct

from gradetui.gate.decision import JudgeUsed, Override, RubricUsed
from gradetui.gate.outcomes import Outcome, RunRow, Tally, tally
from gradetui.gate.overturning import JudgeReview
from gradetui.verdicts import Verdict

RowResult = tuple[RunRow, Outcome]


class CriterionEvidence(Struct, kw_only=True, dict=True):
    rows: list[RunRow]  # those that the criterion covers
    outcomes: list[Outcome]  # one for each row
    check_sha256: str | None = None
    rubric: RubricUsed | None = None
    judges: list[JudgeUsed] = []
    problems: list[str] = []  # why a check or a judge could not be counted
    doubts: list[str] = []  # why the criterion cannot pass, whatever its counts
    labelled: int = 0
    overrides: list[Override] = []
    reviews: list[JudgeReview] = []
    unchecked_fails: int = 0  # a judge's, on outputs that have no label
    flagged: list[RowResult] = []  # what a heuristic without a certificate failed
    spot_checks_due: dict[str, str] = {}  # the command to run, by judge
    # Hashes of what the outcomes came from, by name. Two runs compare only where these are equal.
    instruments: dict[str, str | None] = {}

    @cached_property
    def _deciding(self) -> tuple[list[RunRow], list[Outcome]]:
        """Cached, like `counts`, so the outcomes must be final before either is used."""
        decides = [row.decides for row in self.rows]
        if all(decides):
            return self.rows, self.outcomes
        return list(compress(self.rows, decides)), list(compress(self.outcomes, decides))

    def deciding(self) -> Iterator[RowResult]:
        return zip(*self._deciding, strict=True)

    @cached_property
    def counts(self) -> Tally:
        return tally(self._deciding[1])

    def with_verdict(self, verdict: Verdict) -> Iterator[RowResult]:
        """The deciding rows that have this verdict."""
        counts = {"fail": self.counts.failed, "unknown": self.counts.unknown}
        results = self.deciding() if counts.get(verdict, 1) else ()
        return (result for result in results if result[1].verdict == verdict)
