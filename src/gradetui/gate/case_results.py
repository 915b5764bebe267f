"""Each case's results under a hash: all that a later gate needs of its baseline."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction

from msgspec import Struct

from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import Outcome, RunRow, Tally
from gradetui.hashing import short_digest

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
