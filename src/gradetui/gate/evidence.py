"""All that was found out about one criterion on one run, as plain facts."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from gradetui.gate.decision import JudgeUsed, Override, RubricUsed
from gradetui.gate.outcomes import Cause, Outcome, Row
from gradetui.verdicts import Verdict


class Evidence(Struct, kw_only=True, dict=True):
    rows: list[Row]  # those that the criterion covers
    outcomes: list[Outcome]  # one for each row
    check_sha256: str | None = None
    rubric: RubricUsed | None = None
    judges: list[JudgeUsed] = []
    problems: list[str] = []  # why a check or a judge could not be counted
    labelled: int = 0
    overrides: list[Override] = []
    spot_checks_due: dict[str, str] = {}  # the command to run, by judge
    causes: dict[int, Cause] = {}  # by item key
    # What the outcomes came from, by name. Two runs compare only where these are equal.
    instruments: dict[str, str | None] = {}

    def deciding(self) -> Iterator[tuple[Row, Outcome]]:
        return (pair for pair in zip(self.rows, self.outcomes, strict=True) if pair[0].decides)

    @cached_property
    def failures(self) -> list[tuple[Row, Outcome]]:
        """Those that decide. Ask once the outcomes are final."""
        return [pair for pair in self.deciding() if pair[1].verdict == "fail"]

    def cases_with(self, verdict: Verdict) -> set[str]:
        """The deciding cases of which some repeat had this verdict."""
        return {row.item.case for row, outcome in self.deciding() if outcome.verdict == verdict}

    def wholly_passing(self) -> set[str]:
        return self.cases_with("pass") - self.cases_with("fail") - self.cases_with("unknown")
