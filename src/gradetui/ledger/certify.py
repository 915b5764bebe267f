"""Making a record, and checking that it is a certificate."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from gradetui.ledger.history import JudgeHistory
from gradetui.ledger.old_rules import decide
from gradetui.ledger.pool import PooledLabels
from gradetui.ledger.record import (
    RECORD_FORMAT,
    Attempt,
    JudgeFacts,
    Record,
    RubricFacts,
    checksum_of,
    count_evidence,
)
from gradetui.ledger.reviewers import reviewer_agreement
from gradetui.ledger.sample import count_labels
from gradetui.ledger.statistics import measure
from gradetui.model.hashing import digest
from gradetui.model.rubric import Rubric
from gradetui.model.text import plural
from gradetui.model.verdicts import fingerprint_of

# From a pool of labels and the history so far to a record.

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


# Whether a record is a certificate that counts. Each function returns what stands against it.

_CLOCK_SLACK = timedelta(days=1)


def edits(record: Record, intact: bool) -> list[str]:
    """Ways in which a record is not what `calibrate` wrote. `intact`: its checksum matches."""
    found = []
    judge = record.judge
    if record.rubric.wording_hash() != record.rubric.sha256:
        found.append("Its rubric's wording does not give its rubric's hash.")
    if fingerprint_of(judge.kind, judge.model, judge.parts) != judge.fingerprint:
        found.append("Its judge's model and parts do not give its fingerprint.")
    start = min(record.oldest_verdict_at, record.created_at)
    if record.expires_at - start > timedelta(days=record.policy.valid_days):
        found.append(f"It expires over {record.policy.valid_days} days after its oldest verdict.")
    if record.outcome != "insufficient":
        found += _recount(record, intact)
    if not found and not intact:
        found.append("It has been edited: its checksum does not match.")
    return found


def _recount(record: Record, intact: bool) -> list[str]:
    found, counts = [], count_evidence(record.evidence)
    if counts != record.counts or counts.n != record.sample.labels:
        found.append("Its counts do not match its evidence.")
    if len({row.item for row in record.evidence}) < len(record.evidence):
        found.append("Its evidence repeats an item.")
    # An intact record with another outcome was decided under earlier rules, and is no edit.
    if (
        not intact
        and (outcome := decide(counts, record.sample, record.policy)[0]) != record.outcome
    ):
        found.append(f"It says {record.outcome}, but its evidence gives {outcome}.")
    return found


def out_of_date(record: Record, now: datetime) -> list[str]:
    if record.expires_at <= now:
        return [f"It expired on {record.expires_at:%Y-%m-%d}."]
    if record.created_at > now + _CLOCK_SLACK:
        return [f"It is dated {record.created_at:%Y-%m-%d}, which is in the future."]
    return []


def shortfalls(record: Record, history: JudgeHistory) -> list[str]:
    """Where a certificate falls short of today's rules, given all that the project now knows.

    It may be from an earlier release, or a merge may have brought rejections that it lacked.
    """
    assert record.counts is not None
    sample, revoking = record.sample, history.of_rubric.revoking_checks(record.created_at)
    rejections = max(sample.earlier_rejections, history.earlier_rejections(record.created_at))
    sample = replace(sample, earlier_rejections=rejections)
    is_older_format = record.format != RECORD_FORMAT
    if is_older_format or rejections > record.sample.earlier_rejections:
        answered = {key for row in record.evidence for key in (row.item, row.text_key) if key}
        checked = {(row.item, row.text_key) for check in revoking for row in check.evidence}
        sample.spot_checked_missing = sum(map(answered.isdisjoint, checked))
    reasons = decide(record.counts, sample, record.policy).reasons
    if is_older_format and sample.relabelled and not all(row.blind for row in record.evidence):
        changed = plural(sample.relabelled, "label")
        reasons.append(f"It rests on {changed} changed to agree with it after a rejection.")
    return reasons


def rubric_mismatches(record: Record, rubric: Rubric) -> list[str]:
    if rubric.wording_key != record.rubric.wording_key:
        return ["It is for another rubric: the question, guidance or shown fields differ."]
    found = []
    if not record.policy.is_as_tight_as(rubric.calibration):
        found.append("The rubric now asks for more than the policy that it was decided under.")
    if record.judge.parts.get("examples") not in (None, digest(rubric.examples_part())):
        found.append("The judge was shown other examples than the rubric now has.")
    return found


def judge_differences(before: JudgeFacts, judge: JudgeFacts) -> str:
    """For example `its model, prompt`."""
    then = {"kind": before.kind, "model": before.model, **before.parts}
    today = {"kind": judge.kind, "model": judge.model, **judge.parts}
    changed = [name for name in then | today if then.get(name) != today.get(name)]
    if before.kind == judge.kind == "llm" and "wording" in changed:  # an upgrade did that
        edited = [name for name in changed if name not in ("wording", "schema", "max_tokens")]
        ours = "the prompt that gradetui adds"
        return f"its {', '.join(edited)} and {ours}" if edited else ours
    return "its " + ", ".join(changed or ["fingerprint"])
