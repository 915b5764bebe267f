"""From a pool of labels and the attempts so far to a record."""

from datetime import timedelta
from typing import NamedTuple

from gradetui.calibration.attempts import AttemptHistory
from gradetui.calibration.policy import decide
from gradetui.calibration.record import RECORD_FORMAT, Record, RubricFacts
from gradetui.calibration.reviewers import reviewer_agreement
from gradetui.calibration.sample import PooledLabels, draw
from gradetui.calibration.statistics import measure
from gradetui.rubric import Rubric

_TICK = timedelta(microseconds=1)


class Certification(NamedTuple):
    record: Record
    keep: bool  # False for an insufficient outcome that withdraws nothing


def certify(
    rubric: Rubric, pool: PooledLabels, history: AttemptHistory, by: str | None = None
) -> Certification:
    policy, previous = rubric.calibration, history.latest
    evidence, sample, oldest_verdict_at = draw(pool, history, policy)
    outcome, rule, reasons, counts = decide(evidence, sample, policy)
    decided = outcome != "insufficient"
    withdraws = False
    if not decided:
        evidence = []
        if previous and previous.outcome != "rejected" and rule > 1:
            withdraws = set(previous.sessions) <= set(pool.sessions)
            # Later attempts must still learn which labels the rejections used.
            evidence = [row for row in previous.evidence if row.rejected and withdraws]
    record = Record(
        format=RECORD_FORMAT,
        outcome=outcome,
        reasons=reasons,
        rubric=RubricFacts.of(rubric),
        judge=history.judge,
        counts=counts if decided else None,
        metrics=measure(counts) if decided else None,
        sample=sample,
        policy=policy,
        reviewers=reviewer_agreement(pool.answers),
        attempts=history.attempts(),
        sessions=sorted(pool.sessions),
        by=by,
        oldest_verdict_at=oldest_verdict_at,
        # Attempts stay in order even where a clock has gone back.
        created_at=max([history.now, *(r.created_at + _TICK for r in history.records)]),
        expires_at=oldest_verdict_at + timedelta(days=policy.valid_days),
        evidence=evidence,
    )
    if previous and _same_attempt(previous, record):
        record.created_at, record.by = previous.created_at, by or previous.by
        record.attempts, record.evidence = previous.attempts, previous.evidence
        record.sample.dropped = previous.sample.dropped
    record.checksum = record.due_checksum()
    return Certification(record, decided or withdraws)


def _same_attempt(first: Record, second: Record) -> bool:
    def grounds(record: Record) -> tuple[object, ...]:
        return record.outcome, record.policy, record.sessions, record.oldest_verdict_at

    def rows(record: Record) -> set[tuple[object, ...]]:
        return {(row.item, row.human, row.judge, row.blind) for row in record.evidence}

    return grounds(first) == grounds(second) and rows(first) == rows(second)
