"""Rule 13: a run beside an earlier release, on the cases that they share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from gradetui.gate.cases import same_question
from gradetui.gate.criteria import exactly
from gradetui.gate.decision import BaselineComparison, RunFacts
from gradetui.gate.evidence import CriterionEvidence, Instruments
from gradetui.gate.outcomes import Ruling, RunRow, Tally, pass_rate
from gradetui.model.exact_tests import mcnemar
from gradetui.model.hashing import short_digest
from gradetui.model.text import plural

NOT_COVERED = "-"
_SIGNIFICANCE = 0.05


class CriterionLetters(Struct):
    instruments: Instruments
    letters: str  # a word for each case, with p, f or u for each repeat
    verdicts: str = ""  # the same without labels, in capitals where there is one. Empty if none is.


class CaseResults(Struct):
    """All that a later gate needs of its baseline, under hashes.

    These are words in strings, not lists, so that a kept file stays small and short in a diff.
    """

    cases: str  # the hash of each case's name
    questions: str  # the hashes of its input and expectation
    criteria: dict[str, CriterionLetters]
    outputs: str = ""  # the hash of its first output


class Release(Struct):
    """A run to compare with: a kept decision, or an earlier session or file."""

    run: RunFacts
    results: CaseResults | None  # 0.1 kept none
    kept: str | None = None  # the kept decision's path


class Baseline(Struct, kw_only=True):
    """What one criterion is compared with. With neither release nor problem, this is the first."""

    last: Release | None = None
    first: Release | None = None  # if that is another release
    problem: str | None = None


class _Case(NamedTuple):
    letters: str
    verdicts: str  # as in `CriterionLetters`

    @property
    def is_labelled(self) -> bool:
        return self.verdicts.isupper()


class _Fall(NamedTuple):
    most: Fraction  # as unknowns may turn out
    least: Fraction
    worse: int  # cases
    better: int


def case_hash(name: str) -> str:
    return short_digest(name)[:16]


def case_results(rows: Sequence[RunRow], evidence: Mapping[str, CriterionEvidence]) -> CaseResults:
    """Of the cases that the run has."""
    firsts: dict[str, RunRow] = {}
    for row in rows:
        if row.key is not None:
            firsts.setdefault(row.case, row)
    criteria, absent = {}, _Case(NOT_COVERED, NOT_COVERED)
    for id, gathered in evidence.items():
        cases = _cases_of(gathered)
        words = [cases.get(name, absent) for name in firsts]
        verdicts = " ".join(case.verdicts for case in words) if gathered.labels else ""
        letters = " ".join(case.letters for case in words)
        criteria[id] = CriterionLetters(gathered.instruments, letters, verdicts)
    return CaseResults(
        cases=" ".join(map(case_hash, firsts)),
        questions=" ".join(row.question for row in firsts.values()),
        criteria=criteria,
        outputs=" ".join(row.output for row in firsts.values()),
    )


def output_hashes(release: Release) -> dict[str, str]:
    """By the hash of each case."""
    results = release.results or CaseResults("", "", {})
    return dict(zip(results.cases.split(), results.outputs.split(), strict=False))


def _cases_of(evidence: CriterionEvidence) -> dict[str, _Case]:
    cases: dict[str, _Case] = {}
    as_judged = evidence.as_judged or evidence.outcomes
    for row, final, judged in zip(evidence.rows, evidence.outcomes, as_judged, strict=True):
        verdict = judged.verdict[0].upper() if row.key in evidence.labels else judged.verdict[0]
        letters, verdicts = cases.get(row.case, ("", ""))
        cases[row.case] = _Case(letters + final.verdict[0], verdicts + verdict)
    return cases


def _kept_cases(results: CaseResults, criterion_id: str) -> dict[str, _Case]:
    """By the hash of each case that the criterion covered."""
    kept = results.criteria[criterion_id]
    words = map(_Case, kept.letters.split(), (kept.verdicts or kept.letters).split())
    cases = zip(results.cases.split(), words, strict=True)
    return {name: case for name, case in cases if case.letters != NOT_COVERED}


def other_instruments(criterion_id: str, now: Instruments, release: Release) -> list[str]:
    """Why the release's results were not measured as this run's are, if they were not."""
    if release.results is None:
        return ["it was kept without its cases' results"]
    if criterion_id not in release.results.criteria:
        return ["it lacks this criterion"]
    then = release.results.criteria[criterion_id].instruments
    return [f"the {name} differs" for name in now | then if then.get(name) != now.get(name)]


def compare(criterion_id: str, evidence: CriterionEvidence, release: Release) -> BaselineComparison:
    """A case is shared if both runs have it, with the same input and expectation."""
    name = release.run.candidate or release.run.name
    if reasons := other_instruments(criterion_id, evidence.instruments, release):
        return BaselineComparison(name=name, comparable=False, reasons=reasons)
    assert release.results is not None
    earlier, shared = _kept_cases(release.results, criterion_id), {}
    questions = dict(
        zip(release.results.cases.split(), release.results.questions.split(), strict=True)
    )
    asked = {row.case: row.question for row in reversed(evidence.rows)}
    for case, now in _cases_of(evidence).items():
        before = earlier.pop(hashed := case_hash(case), None)
        if before and case in evidence.letters and same_question(questions[hashed], asked[case]):
            shared[case] = before, now
    size = max(len(evidence.letters), len(shared) + len(earlier))
    if not shared or 2 * len(shared) < size:
        reason = f"they share only {len(shared):,} of {plural(size, 'case')}"
        return BaselineComparison(name=name, comparable=False, reasons=[reason])
    pairs = Counter(shared.values())
    fall = min(_fall(_like_with_like(pairs)), _fall(_confirmed_gains_only(pairs)))
    plain = _fall((old.letters, new.letters, count) for (old, new), count in pairs.items())
    letters = {case: (old.letters, new.letters) for case, (old, new) in shared.items()}
    return BaselineComparison(
        name=name,
        comparable=True,
        before=_tally(before.letters for before, _ in shared.values()),
        after=_tally(now.letters for _, now in shared.values()),
        new_cases=len(evidence.letters) - len(shared),
        newly_failing=sorted(case for case, (old, new) in letters.items() if _fell(old, new)),
        newly_passing=sorted(case for case, (old, new) in letters.items() if _fell(new, old)),
        mcnemar_p=mcnemar(fall.worse, fall.better),
        drop=(float(fall.least), float(fall.most)),
        change=float(-plain.least) if plain.least == plain.most else None,
    )


_Pairs = Counter[tuple[_Case, _Case]]  # before and now, with the number of cases
_Compared = Iterator[tuple[str, str, int]]  # the letters that stand for those


def _like_with_like(pairs: _Pairs) -> _Compared:
    """Verdict with verdict unless both have labels, so that each side has its false alarms."""
    for (before, now), count in pairs.items():
        if before.is_labelled and now.is_labelled:
            yield before.letters, now.letters, count
        else:
            yield before.verdicts.lower(), now.verdicts.lower(), count


def _confirmed_gains_only(pairs: _Pairs) -> _Compared:
    """This run's labels stand, and a gain counts only if it cannot be a mistake of the judge's.

    It could be an earlier false alarm that is gone, or an earlier miss that is made again.
    So this lets people clear a false alarm without the old outputs, and hides no fall.
    """
    for (before, now), count in pairs.items():
        gained = pass_rate([now.letters]).least > pass_rate([before.letters]).most
        was_caught = before.verdicts.lower() == before.letters
        is_confirmed = before.is_labelled and (was_caught or now.is_labelled)
        yield now.letters if gained and not is_confirmed else before.letters, now.letters, count


def _fall(compared: _Compared) -> _Fall:
    earlier: Counter[str] = Counter()
    later: Counter[str] = Counter()
    worse = better = 0
    for before, now, count in compared:
        earlier[before] += count
        later[now] += count
        worse += count * _fell(before, now)
        better += count * _fell(now, before)
    was, is_now = pass_rate(earlier.elements()), pass_rate(later.elements())
    return _Fall(was.most - is_now.least, was.least - is_now.most, worse, better)


def _fell(before: str, now: str) -> bool:
    """From passing in every repeat to failing in any."""
    return "f" in now and not before.strip("p")


def _tally(cases: Iterable[str]) -> Tally:
    letters = "".join(cases)
    return Tally(letters.count("p"), letters.count("f"), letters.count("u"))


def against_last(max_drop: float, last: BaselineComparison) -> Ruling:
    """An unknown on either side may have gone either way, so it never hides a fall."""
    if not (last.before and last.after and last.drop):
        why = "; ".join(last.reasons)
        return Ruling("unknown", f"It cannot be compared with {last.name} for max_drop: {why}.")
    # A drop is an exact fraction rounded once, so one that equals the limit is the same float.
    least, most = last.drop
    if least > max_drop:
        how = "It" if last.change in (None, -least) else "Verdict for verdict, it"
        fall = f"{how} fell {_points(least)} from {last.name}"
        return Ruling("fail", f"{fall}, {_allowed(max_drop)}.")
    if most <= max_drop:
        if last.change and -last.change > max_drop:
            under = f"With labels it is {_points(-last.change)} under {last.name}"
            return Ruling("pass", f"{under}, but verdict for verdict it is within max_drop.")
        return Ruling("pass")
    if last.after.unknown:
        return _needs_results(last.after.unknown, "this run")
    return _needs_results(last.before.unknown, last.name)


def against_first(max_drop: float, first: BaselineComparison) -> Ruling:
    """Small falls do not add up. Chance alone must not fail a run here, hence the test."""
    if not (first.drop and first.after):
        return Ruling("pass")
    least, most = first.drop
    if least > max_drop and (first.mcnemar_p or 0) < _SIGNIFICANCE:
        fall = f"It has fallen {_points(least)} since the first release, {first.name}"
        return Ruling("fail", f"{fall}, {_allowed(max_drop)}.")
    if most > max_drop and (unknown := first.after.unknown):
        worse, better = len(first.newly_failing) + unknown, len(first.newly_passing)
        if worse > better and mcnemar(worse, better) < _SIGNIFICANCE:
            return _needs_results(unknown, "this run")
    return Ruling("pass")


def _needs_results(unknown: int, run: str) -> Ruling:
    outputs = plural(unknown, f"output of {run} has", f"outputs of {run} have")
    return Ruling("unknown", f"Its max_drop cannot be checked while {outputs} no result.")


def _allowed(max_drop: float) -> str:
    return f"where max_drop allows {float(exactly(max_drop) * 100):g}"


def _points(drop: float) -> str:
    """Rounded up, so that a fall over the limit never reads as within it."""
    points = ceil(exactly(drop) * 1000) / 10
    return f"{points:g} point{'s' * (points != 1)}"
