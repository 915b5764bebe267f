"""Two judges on the same labels."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal

from msgspec import Struct

from gradetui.ledger.record import Evidence, count_evidence
from gradetui.ledger.statistics import Counts
from gradetui.model.exact_tests import mcnemar
from gradetui.model.verdicts import Reply

# The labels under a figure: those that the judge was decided on, or the opened ones.
Basis = Literal["decision", "practice"]
EvidencePair = tuple[Evidence, Evidence]


class Side(Struct):
    """Tokens and seconds are means for one verdict, and null where none were recorded."""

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


def paired(first: Iterable[Evidence], second: Iterable[Evidence]) -> list[EvidencePair]:
    """The items on which both were scored against the same label."""
    others = {(row.item, row.human): row for row in second}
    return [(row, other) for row in first if (other := others.get((row.item, row.human)))]


def flipped(pairs: Iterable[EvidencePair]) -> tuple[list[EvidencePair], list[EvidencePair]]:
    """The pairs that only the first got right, and those that only the second did."""
    split = [(a, b) for a, b in pairs if a.judge != b.judge]
    return (
        [(a, b) for a, b in split if a.judge == a.human],
        [(a, b) for a, b in split if b.judge == b.human],
    )


def compare(
    names: Sequence[str],
    pairs: Sequence[EvidencePair],
    replies: Sequence[Sequence[Reply]],
    basis: Basis,
) -> JudgeComparison:
    first, second = (
        Side(
            names[at],
            count_evidence(pair[at] for pair in pairs),
            len(alone),
            _mean(reply.input_tokens for reply in replies[at]),
            _mean(reply.output_tokens for reply in replies[at]),
            _mean(reply.seconds for reply in replies[at]),
        )
        for at, alone in enumerate(flipped(pairs))
    )
    return JudgeComparison(basis, first, second, mcnemar(first.alone_right, second.alone_right))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
