"""Rule 13: a run beside an earlier release, on the cases that they share."""

from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from gradetui.gate.criteria import exactly
from gradetui.gate.decision import BaselineComparison, RunFacts
from gradetui.gate.evidence import CriterionEvidence, Instruments
from gradetui.gate.outcomes import Ruling, RunRow, pass_rate, tally
from gradetui.model.exact_tests import mcnemar
from gradetui.model.hashing import short_digest
from gradetui.model.text import plural

NOT_COVERED = "-"
_SIGNIFICANCE = 0.05
_Change = tuple[str, str]  # a case's letters, before and now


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
    outputs: str = ""  # the hash of its first output. 0.2 kept none.

    def by_case(self, words: str) -> dict[str, str]:
        """One of these strings, by the hash of each case."""
        return dict(zip(self.cases.split(), words.split(), strict=bool(words)))


class Release(Struct):
    """A run to compare with: a kept decision, or an earlier session or file."""

    run: RunFacts
    results: CaseResults  # empty if 0.1 kept it
    kept: str | None = None  # the kept decision's path

    def other_instruments(self, criterion_id: str, now: Instruments) -> list[str]:
        """Why its results were not measured as this run's are, if they were not."""
        if not self.results.criteria:
            return ["it was kept without its cases' results"]
        if criterion_id not in self.results.criteria:
            return ["it lacks this criterion"]
        then = self.results.criteria[criterion_id].instruments
        return [f"the {name} differs" for name in now | then if then.get(name) != now.get(name)]

    def is_better_on_any_case(self, criterion_id: str, now: CriterionEvidence) -> bool:
        """With more passes than the run has, or fewer fails. Later labels change no output."""
        kept, cases = self.results.criteria[criterion_id], _cases_of(now)
        then = self.results.by_case((kept.verdicts or kept.letters).lower())
        changes = {
            (then.get(case_hash(case), NOT_COVERED), cases[case].verdicts.lower())
            for case in now.letters
        }
        rates = ((pass_rate([old]), pass_rate([new])) for old, new in changes)
        return any(old.least > new.least or old.most > new.most for old, new in rates)


class Baseline(Struct, kw_only=True):
    """What one criterion is compared with. With neither release nor problem, this is the first."""

    last: Release | None = None
    first: Release | None = None  # if that is another release
    problem: str | None = None

    def comparisons(self, id: str, evidence: CriterionEvidence) -> list[BaselineComparison | None]:
        """With the last release, and with the first."""
        if self.problem:
            return [BaselineComparison(comparable=False, reasons=[self.problem]), None]
        return [compare(id, evidence, old) if old else None for old in (self.last, self.first)]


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


def same_question(first: str, second: str) -> bool:
    """Whether two of `question_hash`'s results agree, as far as both have each field."""
    pairs = zip(first.split("."), second.split("."), strict=True)
    return first == second or all(a == b or not (a and b) for a, b in pairs)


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


def _cases_of(evidence: CriterionEvidence) -> dict[str, _Case]:
    cases: dict[str, _Case] = {}
    as_judged = evidence.as_judged or evidence.outcomes
    for row, final, judged in zip(evidence.rows, evidence.outcomes, as_judged, strict=True):
        verdict = judged.verdict[0].upper() if row.key in evidence.labels else judged.verdict[0]
        letters, verdicts = cases.get(row.case, ("", ""))
        cases[row.case] = _Case(letters + final.verdict[0], verdicts + verdict)
    return cases


def compare(criterion_id: str, evidence: CriterionEvidence, release: Release) -> BaselineComparison:
    """A case is shared if both runs have it, with the same input and expectation."""
    name = release.run.title
    if reasons := release.other_instruments(criterion_id, evidence.instruments):
        return BaselineComparison(name=name, comparable=False, reasons=reasons)
    results, kept = release.results, release.results.criteria[criterion_id]
    letters, verdicts = map(results.by_case, (kept.letters, kept.verdicts or kept.letters))
    earlier = {case: word for case, word in letters.items() if word != NOT_COVERED}
    questions, shared = results.by_case(results.questions), {}
    asked = {row.case: row.question for row in reversed(evidence.rows)}
    for case, now in _cases_of(evidence).items():
        before = earlier.pop(hashed := case_hash(case), None)
        if before and case in evidence.letters and same_question(questions[hashed], asked[case]):
            shared[case] = _Case(before, verdicts[hashed]), now
    size = max(len(evidence.letters), len(shared) + len(earlier))
    if not shared or 2 * len(shared) < size:
        reason = f"they share only {len(shared):,} of {plural(size, 'case')}"
        return BaselineComparison(name=name, comparable=False, reasons=[reason])
    finals = {case: (before.letters, now.letters) for case, (before, now) in shared.items()}
    plain = _fall(finals.values())
    fall = min(
        _fall([_like_with_like(*pair) for pair in shared.values()]),
        _fall([_confirmed_gains_only(*pair) for pair in shared.values()]),
    )
    confirmed = _fall([_confirmed_fails_only(*pair) for pair in shared.values()])
    if confirmed.least > fall.least:
        fall = confirmed._replace(most=max(fall.most, confirmed.least))
    return BaselineComparison(
        name=name,
        comparable=True,
        before=tally(before for before, _ in finals.values()),
        after=tally(now for _, now in finals.values()),
        new_cases=len(evidence.letters) - len(shared),
        newly_failing=sorted(case for case, (old, new) in finals.items() if _fell(old, new)),
        newly_passing=sorted(case for case, (old, new) in finals.items() if _fell(new, old)),
        mcnemar_p=mcnemar(fall.worse, fall.better),
        drop=(float(fall.least), float(fall.most)),
        change=float(-plain.least) if plain.least == plain.most else None,
    )


def _like_with_like(before: _Case, now: _Case) -> _Change:
    """Verdict with verdict unless both have labels, so that each side has its false alarms."""
    if before.is_labelled and now.is_labelled:
        return before.letters, now.letters
    return before.verdicts.lower(), now.verdicts.lower()


@lru_cache
def _confirmed_gains_only(before: _Case, now: _Case) -> _Change:
    """This run's labels stand, and a gain counts only if it cannot be a mistake of the judge's.

    It could be an earlier false alarm that is gone, or an earlier miss that is made again.
    So this lets people clear a false alarm without the old outputs, and hides no fall.
    """
    gained = pass_rate([now.letters]).least > pass_rate([before.letters]).most
    was_caught = before.verdicts.lower() == before.letters
    is_confirmed = before.is_labelled and (was_caught or now.is_labelled)
    return now.letters if gained and not is_confirmed else before.letters, now.letters


def _confirmed_fails_only(before: _Case, now: _Case) -> _Change:
    """The least that it fell: an earlier false alarm excuses no fail that a person confirmed."""
    was_caught = now.verdicts.lower() == now.letters
    is_confirmed = now.is_labelled and (was_caught or before.is_labelled)
    return before.letters, now.letters if is_confirmed else "p"


def _fall(changes: Collection[_Change]) -> _Fall:
    was, is_now = pass_rate(old for old, _ in changes), pass_rate(new for _, new in changes)
    worse = sum(_fell(old, new) for old, new in changes)
    better = sum(_fell(new, old) for old, new in changes)
    return _Fall(was.most - is_now.least, was.least - is_now.most, worse, better)


def _fell(before: str, now: str) -> bool:
    """From passing in every repeat to failing in any."""
    return "f" in now and not before.strip("p")


def against_last(max_drop: float, last: BaselineComparison) -> Ruling:
    """An unknown on either side may have gone either way, so it never hides a fall."""
    if not (last.before and last.after and last.drop):
        against, why = last.name and f" against {last.name}", "; ".join(last.reasons)
        return Ruling("unknown", f"Its max_drop cannot be checked{against}: {why}.")
    # A drop is an exact fraction rounded once, so one that equals the limit is the same float.
    least, most = last.drop
    if least > max_drop:
        how = "It" if last.change in (None, -least) else "Verdict for verdict, it"
        return _too_far(f"{how} fell {_points(least)} from {last.name}", max_drop)
    if most > max_drop:
        run = "this run" if last.after.unknown else last.name
        return _needs_results(last.after.unknown or last.before.unknown, run)
    if last.change and fell_with_labels(last, max_drop):
        under = f"With labels it is {_points(-last.change)} under {last.name}"
        ask = "To be sure, send an expert the page that --pack writes."
        return Ruling("pass", f"{under}, but verdict for verdict it is within max_drop. {ask}")
    return Ruling("pass")


def fell_with_labels(last: BaselineComparison | None, max_drop: float | None) -> bool:
    """Whether the final results, labels included, fell further than is allowed."""
    return bool(last and last.change and max_drop is not None and -last.change > max_drop)


def against_first(max_drop: float, first: BaselineComparison) -> Ruling:
    """Small falls do not add up. Chance alone must not fail a run here, hence the test."""
    if not (first.drop and first.after):
        return Ruling("pass")
    least, most = first.drop
    if least > max_drop and (first.mcnemar_p or 0) < _SIGNIFICANCE:
        fall = f"It has fallen {_points(least)} since the first release, {first.name}"
        return _too_far(fall, max_drop)
    if most > max_drop and (unknown := first.after.unknown):
        worse, better = len(first.newly_failing) + unknown, len(first.newly_passing)
        if worse > better and mcnemar(worse, better) < _SIGNIFICANCE:
            return _needs_results(unknown, "this run")
    return Ruling("pass")


def _needs_results(unknown: int, run: str) -> Ruling:
    outputs = plural(unknown, f"output of {run} has", f"outputs of {run} have")
    return Ruling("unknown", f"Its max_drop cannot be checked while {outputs} no result.")


def _too_far(fall: str, max_drop: float) -> Ruling:
    return Ruling("fail", f"{fall}, where max_drop allows {float(exactly(max_drop) * 100):g}.")


def _points(drop: float) -> str:
    """Rounded up, so that a fall over the limit never reads as within it."""
    rounded = ceil(exactly(drop) * 1000) / 10
    return f"{rounded:g} point{'s' * (rounded != 1)}"
