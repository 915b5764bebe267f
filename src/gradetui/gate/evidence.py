"""All that was found out about one criterion on one run, as plain facts for the rules."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from gradetui.gate.decision import JudgeUsed, Override, RubricUsed
from gradetui.gate.outcomes import (
    GROUP,
    Outcome,
    RowResult,
    RunRow,
    Tally,
    letters_by_case,
    slice_key,
    tally,
)
from gradetui.ledger.statistics import Counts
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Verdict

Instruments = dict[str, str | None]  # hashes of the check, rubric and judge, by those names
_USUAL_GROUPS = {"golden": 0, "edge": 1, "adversarial": 2, "regression": 3}


class SliceRows(NamedTuple):
    field: str
    value: str | None  # as it was first written
    results: list[RowResult]


class CriterionEvidence(Struct, kw_only=True, dict=True):
    rows: list[RunRow]  # those that the criterion covers
    outcomes: list[Outcome]  # one for each row
    as_judged: list[Outcome] | None = None  # the same before any label took a verdict's place
    instruments: Instruments = {}
    rubric: RubricUsed | None = None
    judges: list[JudgeUsed] = []
    measured: list[Counts] = []  # from the certificate of each judge that counts
    verdicts: dict[int, Verdict] = {}  # of those judges, by item key
    labels: dict[int, PassFail] = {}  # final ones, by item key
    unsettled: set[int] = set()  # keys of the outputs that one more label could make pass
    overrides: list[Override] = []
    uncertified: list[RowResult] = []  # what a judge that does not count said, where it is shown
    problems: list[str] = []  # why a check or a judge could not be counted
    doubts: list[str] = []  # why the criterion cannot pass, whatever its counts
    spot_checks_due: list[str] = []  # by the judge's name
    warnings: list[str] = []

    def results(self) -> Iterator[RowResult]:
        return zip(self.rows, self.outcomes, strict=True)

    def deciding(self) -> Iterator[RowResult]:
        return (result for result in self.results() if result[0].decides)

    @cached_property
    def counts(self) -> Tally:
        return tally(outcome for row, outcome in self.results() if row.decides)

    @cached_property
    def letters(self) -> dict[str, str]:
        """Of the deciding cases."""
        return letters_by_case(self.deciding())

    def with_verdict(self, verdict: Verdict) -> Iterator[RowResult]:
        """The deciding rows that have this verdict."""
        counts = {"fail": self.counts.failed, "unknown": self.counts.unknown}
        results = self.deciding() if counts.get(verdict, 1) else ()
        return (result for result in results if result[1].verdict == verdict)

    def flagged(self) -> Iterator[RowResult]:
        """What a judge that does not count failed."""
        fails = (result for result in self.uncertified if result[1].verdict == "fail")
        return ((row, outcome) for row, outcome in fails if outcome.by == "judge")

    def unchecked(self, verdict: Verdict) -> list[RunRow]:
        """The deciding rows that the judge gave this verdict, and that have no label."""
        rows = (row for row in self.rows if row.decides and row.key not in self.labels)
        return [row for row in rows if self.verdicts.get(row.key or 0) == verdict]

    def slices(self, fields: list[str]) -> Iterator[SliceRows]:
        """A field that no case has gives no slices."""
        if not any(row.group or row.slices for row in self.rows):
            return
        for field in fields:
            slices: dict[str, SliceRows] = {}
            for result in self.deciding():
                for key, value in _slice_values(result[0], field).items():
                    if key not in slices:
                        slices[key] = SliceRows(field, value or None, [])
                    slices[key].results.append(result)
            if any(slices):
                yield from (slices[key] for key in sorted(slices, key=_usual_first))

    @property
    def misses_per_fail(self) -> Fraction:
        """How many failures the judge is likely to pass for each one that it catches."""
        return max(Fraction(counts.fp + 1, counts.tn + 1) for counts in self.measured)


def false_alarm_rate(measured: list[Counts]) -> float:
    """The chance that a sound output is failed. Half a miss is added, as no judge is flawless."""
    return min(1, sum((c.human_pass - c.tp + 0.5) / (c.human_pass + 1) for c in measured))


def _slice_values(row: RunRow, field: str) -> dict[str, str]:
    """The row's slices by key, each as written. A list gives several, and no value gives ``."""
    given = [row.group or ""] if field == GROUP else [v for name, v in row.slices if name == field]
    return {slice_key(value): value.strip() for value in given or [""]}


def _usual_first(key: str) -> tuple[bool, int, str]:
    return not key, _USUAL_GROUPS.get(key, len(_USUAL_GROUPS)), key
