"""All that was found out about one criterion on one run, as plain facts for the rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from math import inf

from msgspec import Struct

from gradetui.gate.decision import JudgeUsed, Override, RubricUsed
from gradetui.gate.outcomes import GROUP, Outcome, RowResult, RunRow, Tally, slice_key, tally
from gradetui.ledger.statistics import Counts
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Verdict

Instruments = dict[str, str | None]  # hashes of the check, rubric and judge, by those names
_USUAL_GROUPS = {"golden": 0, "edge": 1, "adversarial": 2, "regression": 3}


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
    uncertified: Tally | None = None  # by a judge that does not count, where that is shown
    flagged: list[RowResult] = []  # what that judge failed
    problems: list[str] = []  # why a check or a judge could not be counted
    doubts: list[str] = []  # why the criterion cannot pass, whatever its counts
    spot_checks_due: list[str] = []  # by the judge's name
    warnings: list[str] = []

    def results(self) -> Iterator[RowResult]:
        return zip(self.rows, self.outcomes, strict=True)

    def deciding(self) -> Iterator[RowResult]:
        return (result for result in self.results() if result[0].decides)

    @cached_property
    def letters(self) -> dict[str, str]:
        """Of the deciding cases."""
        return letters_by_case(self.deciding())

    @cached_property
    def counts(self) -> Tally:
        return tally(self.letters.values())

    @cached_property
    def failures(self) -> list[RowResult]:
        return [(row, outcome) for row, outcome in self.deciding() if outcome.verdict == "fail"]

    @cached_property
    def unknowns(self) -> list[RowResult]:
        return [(row, outcome) for row, outcome in self.deciding() if outcome.verdict == "unknown"]

    def unchecked(self, verdict: Verdict) -> list[RunRow]:
        """The deciding rows that the judge gave this verdict, and that have no label."""
        rows = (row for row in self.rows if row.decides and row.key not in self.labels)
        return [row for row in rows if self.verdicts.get(row.key or 0) == verdict]

    def slices(self, field: str) -> dict[str, list[RowResult]]:
        """By each value, as it was first written. A case with a list is in several slices."""
        if not any(row.group or row.slices for row in self.rows):
            return {}
        names: dict[str, str] = {}
        slices = defaultdict(list)
        for row, outcome in self.deciding():
            values = [row.group] if field == GROUP else [v for f, v in row.slices if f == field]
            for key, value in {slice_key(value): value for value in values or [""]}.items():
                names.setdefault(key, (value or "").strip())
                slices[key].append((row, outcome))
        order = sorted(names, key=lambda key: (not key, _USUAL_GROUPS.get(key, inf), key))
        return {names[key]: slices[key] for key in order} if any(names) else {}


def letters_by_case(results: Iterable[RowResult]) -> dict[str, str]:
    """For each case, a letter for each of its repeats: p, f or u."""
    letters: dict[str, str] = {}
    for row, outcome in results:
        letters[row.case] = letters.get(row.case, "") + outcome.verdict[0]
    return letters


def false_alarm_rate(measured: list[Counts]) -> float:
    """The chance that a sound output is failed. Half a miss is added, as no judge is flawless."""
    return min(1, sum((c.human_pass - c.tp + 0.5) / (c.human_pass + 1) for c in measured))
