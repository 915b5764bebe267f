"""From a pool of labels and the history so far to a record."""

from datetime import timedelta

from msgspec.structs import replace

from gradetui.calibration.judge_history import JudgeHistory
from gradetui.calibration.policy import decide
from gradetui.calibration.pool import PooledLabels
from gradetui.calibration.record import (
    RECORD_FORMAT,
    Attempt,
    Record,
    RubricFacts,
    checksum_of,
    count_evidence,
)
from gradetui.calibration.reviewers import reviewer_agreement
from gradetui.calibration.sample import count_labels
from gradetui.calibration.statistics import measure

_TICK = timedelta(microseconds=1)
_OTHERS_ATTEMPTS_LISTED = 20


def certify(
    pool: PooledLabels, history: JudgeHistory, by: str | None = None
) -> tuple[Record, bool]:
    """The record, and whether to keep it. An insufficient one is kept only to end a certificate."""
    rubric, previous = history.of_rubric.rubric, history.latest
    policy = rubric.calibration
    evidence, sample, oldest_verdict_at, answered_by = count_labels(pool, history)
    counts = count_evidence(evidence)
    outcome, rule, reasons = decide(counts, sample, policy)
    record = Record(
        format=RECORD_FORMAT,
        outcome=outcome,
        reasons=reasons,
        rubric=RubricFacts.of(rubric),
        judge=history.judge,
        answered_by=answered_by,
        counts=counts,
        metrics=None if outcome == "insufficient" else measure(counts),
        sample=sample,
        policy=policy,
        reviewers=reviewer_agreement(pool.answers),
        attempts=_attempts_to_list(history),
        sessions=sorted({session.file.uuid for session in pool.sessions}),
        session_files=sorted((s.file for s in pool.sessions), key=lambda file: file.path),
        by=by,
        oldest_verdict_at=oldest_verdict_at,
        # Attempts stay in order even where a clock has gone back.
        created_at=max([history.now, *(r.created_at + _TICK for r in history.of_rubric.records)]),
        expires_at=oldest_verdict_at + timedelta(days=policy.valid_days),
        evidence=evidence,
    )
    if outcome == "insufficient":
        record = as_insufficient(record, reasons)
    if previous and _same_attempt(previous, record):
        record.created_at, record.by = previous.created_at, by or previous.by
        record.attempts, record.evidence = previous.attempts, previous.evidence
        record.sample.dropped = previous.sample.dropped
        record.sample.relabelled = max(sample.relabelled, previous.sample.relabelled)
        if outcome == "rejected":  # it has since become one of the rejections itself
            record.sample.earlier_rejections = previous.sample.earlier_rejections
    record.checksum = checksum_of(record)
    if outcome != "insufficient":
        return record, True
    if previous is None or previous.outcome == "rejected" or rule == 1:  # 1: too little to decide
        return record, False
    return record, set(previous.sessions) <= set(record.sessions)


def as_insufficient(record: Record, reasons: list[str]) -> Record:
    """The record with nothing left in it that gives a score away."""
    sample = replace(record.sample, opened_since=None, reweighted=None, known_failures=None)
    record = replace(record, outcome="insufficient", reasons=reasons, sample=sample)
    record.counts, record.metrics, record.evidence = None, None, []
    record.checksum = checksum_of(record)
    return record


def _attempts_to_list(history: JudgeHistory) -> list[Attempt]:
    attempts, own = history.of_rubric.attempts, history.judge.fingerprint
    older, recent = attempts[:-_OTHERS_ATTEMPTS_LISTED], attempts[-_OTHERS_ATTEMPTS_LISTED:]
    return [attempt for attempt in older if attempt.fingerprint == own] + recent


def _same_attempt(first: Record, second: Record) -> bool:
    def grounds(record: Record) -> tuple[object, ...]:
        return record.outcome, record.policy, record.sessions, record.oldest_verdict_at

    def rows(record: Record) -> set[tuple[object, ...]]:
        return {(row.item, row.human, row.judge, row.blind) for row in record.evidence}

    return grounds(first) == grounds(second) and rows(first) == rows(second)
