"""Two judges on the same labels."""

from msgspec import Struct

from gradetui.calibration.rubric_state import Basis, JudgeState, Scores, right_alone
from gradetui.ledger.statistics import Counts, count
from gradetui.model.exact_tests import mcnemar


class Side(Struct):
    """Tokens and seconds are means for one verdict here, and null where none were recorded."""

    name: str
    counts: Counts
    alone_right: int
    input_tokens: float | None
    output_tokens: float | None
    seconds: float | None


class JudgeComparison(Struct):
    basis: Basis
    first: Side
    second: Side
    p: float  # exact McNemar


def compare_judges(first: JudgeState, second: JudgeState) -> JudgeComparison | None:
    """On the labels that both were decided on, or failing that on the opened ones."""
    bases: list[tuple[Basis, Scores, Scores]] = [
        ("decision", first.on_decided, second.on_decided),
        ("practice", first.on_opened(), second.on_opened()),
    ]
    for basis, firsts, seconds in bases:
        if shared := _shared(firsts, seconds):
            sides = _side(first, shared, seconds), _side(second, _shared(seconds, firsts), firsts)
            return JudgeComparison(basis, *sides, mcnemar(*(side.alone_right for side in sides)))
    return None


def _shared(own: Scores, other: Scores) -> Scores:
    """The texts on which both were scored against the same label."""
    return {
        text: row for text, row in own.items() if text in other and other[text].label == row.label
    }


def _side(judge: JudgeState, own: Scores, other: Scores) -> Side:
    query = """SELECT avg(input_tokens), avg(output_tokens), avg(seconds) FROM judges
        JOIN verdicts ON judge = judges.key WHERE rubric = :rubric AND fingerprint = :judge"""
    costs = judge.state.copies[0].execute(query, judge=judge.fingerprint).fetchone()
    return Side(judge.name, count(own.values()), len(right_alone(own, other)), *costs)
