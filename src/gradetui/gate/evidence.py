"""All that was found out about one criterion on one run, as plain facts."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress

from msgspec import Struct

from gradetui.gate.decision import JudgeUsed, Override, RubricUsed
from gradetui.gate.outcomes import Outcome, RunRow, Tally, tally
from gradetui.verdicts import Verdict


class CriterionEvidence(Struct, kw_only=True, dict=True):
    rows: list[RunRow]  # those that the criterion covers
    outcomes: list[Outcome]  # one for each row
    check_sha256: str | None = None
    rubric: RubricUsed | None = None
    judges: list[JudgeUsed] = []
    problems: list[str] = []  # why a check or a judge could not be counted
    labelled: int = 0
    overrides: list[Override] = []
    spot_checks_due: dict[str, str] = {}  # the command to run, by judge
    causes: dict[int, str] = {}  # by item key
    # What the outcomes came from, by name. Two runs compare only where these are equal.
    instruments: dict[str, str | None] = {}

    @cached_property
    def _deciding(self) -> tuple[list[RunRow], list[Outcome]]:
        """Worked out once, so ask only when the outcomes are final."""
        decides = [row.decides for row in self.rows]
        return list(compress(self.rows, decides)), list(compress(self.outcomes, decides))

    def deciding(self) -> Iterator[tuple[RunRow, Outcome]]:
        return zip(*self._deciding, strict=True)

    @cached_property
    def counts(self) -> Tally:
        return tally(self._deciding[1])

    @cached_property
    def failures(self) -> list[tuple[RunRow, Outcome]]:
        return [(row, outcome) for row, outcome in self.deciding() if outcome.verdict == "fail"]

    def cases_with(self, verdict: Verdict) -> set[str]:
        """The deciding cases of which some repeat had this verdict."""
        return {row.item.case for row, outcome in self.deciding() if outcome.verdict == verdict}

    def wholly_passing(self) -> set[str]:
        return self.cases_with("pass") - self.cases_with("fail") - self.cases_with("unknown")
