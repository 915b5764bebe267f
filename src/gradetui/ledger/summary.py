"""A judge's state and score, as `review` and the report show them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from gradetui.ledger.record import Evidence, count_evidence
from gradetui.ledger.statistics import Counts, Metrics, measure

# The labels under a figure: those of the judge's own decision, or the opened ones.
Basis = Literal["decision", "practice"]
# `insufficient` is any other reason for which a certificate does not count, such as its age.
State = Literal["certified", "rejected", "revoked", "insufficient", "undecided"]
Miss = Literal["missed failure", "false alarm", "no answer"]
MISSES: tuple[Miss, ...] = get_args(Miss)


class Score(Struct):
    basis: Basis
    counts: Counts
    metrics: Metrics


class JudgeSummary(Struct, kw_only=True):
    name: str
    model: str | None
    fingerprint: str
    current: bool  # False for a revision whose name has passed to a later one
    outcome: State
    reasons: list[str] = []
    decided_at: datetime | None = None
    expires_at: datetime | None = None
    newer_labels: int = 0  # given or changed since the decision
    score: Score | None = None


class LabelCounts(Struct):
    """Final labels, and about how many sealed ones a new or revised judge needs."""

    sealed: int
    opened: int
    needed: int


def score_of(rows: Iterable[Evidence], basis: Basis) -> Score | None:
    counts = count_evidence(rows)
    return Score(basis, counts, measure(counts)) if counts.n else None


def miss_of(row: Evidence) -> Miss | None:
    if row.judge == row.human:
        return None
    if row.judge == "unknown":
        return "no answer"
    return "missed failure" if row.judge == "pass" else "false alarm"


def misses_in(counts: Counts) -> dict[Miss, int]:
    return dict(zip(MISSES, (counts.fp, counts.fn, counts.unknown), strict=True))
