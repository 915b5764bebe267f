"""A run beside its baseline, on the cases that they share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from gradetui.gate.cases import same_question
from gradetui.gate.criteria import exactly
from gradetui.gate.decision import BaselineComparison, CriterionEvidence, RowResult, RunFacts
from gradetui.gate.outcomes import Outcome, Ruling, RunRow, Tally
from gradetui.model.exact_tests import mcnemar
from gradetui.model.hashing import short_digest
from gradetui.model.text import percent, plural

# Each case's results under a hash: all that a later gate needs of its baseline.

NOT_COVERED = "-"


class CriterionLetters(Struct):
    instruments: dict[str, str | None]  # hashes of the check, rubric and judge that gave them
    letters: str  # a word for each case, with p, f or u for each repeat
    unchecked_fails: int = 0  # a judge's, on outputs that have no label


class CaseResults(Struct):
    """Words in strings, not lists, so that a kept file stays small and short in a diff."""

    cases: str  # the hash of each case's name
    questions: str  # the hashes of its input and expectation
    criteria: dict[str, CriterionLetters]

    def letters_of(self, criterion_id: str) -> dict[str, str]:
        """By the hash of each case that the criterion covered."""
        pairs = zip(self.cases.split(), self.criteria[criterion_id].letters.split(), strict=True)
        return {case: letters for case, letters in pairs if letters != NOT_COVERED}


def case_hash(name: str) -> str:
    return short_digest(name)[:16]


def letters_by_case(results: Iterable[tuple[RunRow, Outcome]]) -> dict[str, str]:
    letters: dict[str, str] = {}
    for row, outcome in results:
        letters[row.case] = letters.get(row.case, "") + outcome.verdict[0]
    return letters


def case_results(rows: Iterable[RunRow], evidence: Mapping[str, CriterionEvidence]) -> CaseResults:
    """Of the cases that the run has."""
    questions = {row.case: row.question for row in rows if row.key is not None}
    criteria = {}
    for id, found in evidence.items():
        letters = letters_by_case(zip(found.rows, found.outcomes, strict=True))
        words = " ".join(letters.get(case, NOT_COVERED) for case in questions)
        criteria[id] = CriterionLetters(found.instruments, words, found.unchecked_fails)
    return CaseResults(" ".join(map(case_hash, questions)), " ".join(questions.values()), criteria)


def tally_of(cases: Iterable[str]) -> Tally:
    letters = "".join(cases)
    return Tally(letters.count("p"), letters.count("f"), letters.count("u"))


def rate_by_case(cases: Iterable[str]) -> tuple[Fraction, Fraction]:
    """The least and the most that the pass rate can be, when each case weighs the same."""
    alike = Counter(cases)
    least = most = Fraction(0)
    for letters, count in alike.items():
        own = tally_of([letters])
        least += count * own.least
        most += count * own.most
    return least / alike.total(), most / alike.total()


# A run beside its baseline, on the cases that they share.

LEFT_OUT = "the baseline has this case, and the run lacks it"
OWN_BASELINE = "the baseline is this same run"
_JUDGE_FAILED = Outcome("fail", by="judge")
_ROUNDING = Fraction(1, 10**12)  # a stored drop is a float


class Baseline(Struct, kw_only=True, dict=True):
    """What a run is compared with. Without `results`, `problem` says why, if one was needed."""

    facts: RunFacts | None = None
    results: CaseResults | None = None
    problem: str | None = None
    kept: str | None = None  # the kept decision that it came from
    is_optional: bool = False  # under `baseline: none`, so it counts only where comparable
    rows: list[RunRow] = []  # of a run, whose cases have names; only those dropped are needed

    @cached_property
    def questions(self) -> dict[str, str]:
        found = self.results or CaseResults("", "", {})
        return dict(zip(found.cases.split(), found.questions.split(), strict=True))


def left_out(baseline: Baseline, rows: Sequence[RunRow], ids: Sequence[str]) -> list[RunRow]:
    """A row for each output of a case that the baseline has and the run lacks."""
    present = {case_hash(row.case) for row in rows} if baseline.results else set()
    lacking = [case for case in baseline.questions if case not in present]
    if baseline.is_optional or not (lacking and baseline.results):
        return []
    if baseline.rows:
        gone = (row for row in baseline.rows if case_hash(row.case) not in present)
        return [replace(row, key=None, gap=LEFT_OUT, latency_ms=None) for row in gone]
    results = baseline.results
    covered = {id: results.letters_of(id) for id in ids if id in results.criteria}
    missing = []
    for case in lacking:
        repeats = {id: len(letters[case]) for id, letters in covered.items() if case in letters}
        name = f"baseline case {case}"
        row = RunRow(name, name, None, LEFT_OUT, criteria=frozenset(repeats), baseline_hash=case)
        missing += [row] * max(repeats.values(), default=0)
    return missing


def compare(
    criterion_id: str, now: CriterionEvidence, baseline: Baseline, is_pinned: bool
) -> BaselineComparison | None:
    """A case counts as its worst repeat."""
    found = _compare(criterion_id, now, baseline, is_pinned)
    return None if baseline.is_optional and found and not found.comparable else found


def _compare(
    criterion_id: str, now: CriterionEvidence, baseline: Baseline, is_pinned: bool
) -> BaselineComparison | None:
    if baseline.results is None:
        reasons = [baseline.problem] if baseline.problem and baseline.facts else []
        return BaselineComparison(comparable=False, reasons=reasons) if reasons else None
    if criterion_id not in baseline.results.criteria:
        return BaselineComparison(comparable=False, reasons=["the baseline lacks this criterion"])
    new = letters_by_case(now.deciding())
    old, changed = _shared_cases(now, baseline, baseline.results.letters_of(criterion_id))
    used = baseline.results.criteria[criterion_id].instruments
    reasons = [
        f"the {name} differs"
        for name in now.instruments | used
        if used.get(name) != now.instruments.get(name)
    ]
    if changed and not is_pinned:
        count = plural(len(changed), "case has", "cases have")
        reasons.append(f"{count} another input or expectation")
    if 2 * len(old) < len(new):
        reasons.append(f"the baseline has only {len(old):,} of the run's {len(new):,} cases")
    if reasons or not old:
        return BaselineComparison(comparable=False, reasons=reasons or ["there are no cases"])
    old |= {case: "u" * len(old[case]) for case in changed}  # its result was for another question
    failing = sorted(case for case in old if "f" in new[case] and not old[case].strip("p"))
    passing = sorted(case for case in old if "f" in old[case] and not new[case].strip("p"))
    return BaselineComparison(
        comparable=True,
        before=tally_of(old.values()),
        after=tally_of(new[case] for case in old),
        new_cases=len(new) - len(old),
        newly_failing=failing,
        newly_passing=passing,
        mcnemar_p=mcnemar(len(failing), len(passing)),
        drop=_drop(rate_by_case(old.values()), rate_by_case(new[case] for case in old)),
    )


def _shared_cases(
    now: CriterionEvidence, baseline: Baseline, letters: dict[str, str]
) -> tuple[dict[str, str], set[str]]:
    """The baseline's letters by case name, and the cases whose question has changed since."""
    shared, changed = {}, set()
    for row, _ in now.deciding():
        hashed = row.baseline_hash or case_hash(row.case)
        if hashed in letters:
            shared[row.case] = letters[hashed]
            if not same_question(row.question, baseline.questions[hashed]):
                changed.add(row.case)
    return shared, changed


def _drop(before: tuple[Fraction, Fraction], now: tuple[Fraction, Fraction]) -> tuple[float, float]:
    return float(before[0] - now[1]), float(before[1] - now[0])


def hold_to_max_drop(
    max_drop: float, comparison: BaselineComparison | None, problem: str | None
) -> Ruling:
    """An unknown on either side may have gone either way, so it never hides a drop."""
    if comparison is None:
        return (
            ("unknown", f"Its max_drop cannot be checked: {problem}.") if problem else ("pass", "")
        )
    if not (comparison.before and comparison.after and comparison.drop):
        why = "; ".join(comparison.reasons)
        return "unknown", f"Its max_drop cannot be checked, as the runs are not comparable: {why}."
    # A drop is an exact fraction rounded once, so one that equals the limit is the same float.
    least, most = comparison.drop
    allowed = f"where max_drop allows {max_drop * 100:g}"
    if least > max_drop:
        before, after = float(comparison.before.least), float(comparison.after.most)
        fall = f"from {percent(before)} to {percent(after)}"
        return "fail", f"It fell {fall}: {_points(least)} points, {allowed}."
    if most > max_drop:
        return "unknown", f"Unknowns could hide a fall of {_points(most)} points, {allowed}."
    return "pass", ""


def hold_overturns_to_max_drop(
    criterion_id: str,
    max_drop: float,
    now: CriterionEvidence,
    baseline: Baseline,
    comparison: BaselineComparison | None,
) -> Ruling:
    """Taking the judge's false alarms out of one run alone would hide a drop.

    So as many of the baseline's unchecked fails as were overturned here may be false alarms too.
    """
    if not (now.reviews and baseline.results and comparison and comparison.before):
        return "pass", ""
    assert comparison.drop is not None
    shared, _ = _shared_cases(now, baseline, baseline.results.letters_of(criterion_id))
    results = [(row, outcome) for row, outcome in now.deciding() if row.case in shared]
    as_judged = [
        (row, _JUDGE_FAILED if any(one.overturned(row) for one in now.reviews) else outcome)
        for row, outcome in results
    ]
    lift = _least_rate(results) - _least_rate(as_judged)
    unchecked = baseline.results.criteria[criterion_id].unchecked_fails
    hidden = min(lift, Fraction(unchecked, comparison.before.total))
    most = exactly(comparison.drop[1])
    if not most <= exactly(max_drop) < most + hidden - _ROUNDING:
        return "pass", ""
    return "unknown", (
        "It stays within max_drop only because people overturned the judge's fails, and nobody "
        "checked the baseline's. Have those graded too, with `gradetui label OLD_RUN --disputed`, "
        "and give that run to --baseline."
    )


def _least_rate(results: Sequence[RowResult]) -> Fraction:
    return rate_by_case(letters_by_case(results).values())[0]


def _points(drop: float) -> str:
    """Rounded up, so that a drop over the limit never reads as within it."""
    return f"{-(-exactly(drop) * 1000 // 1) / 10:g}"
