"""Whether a record is a certificate that holds. Each function returns what stands against it."""

from datetime import datetime, timedelta

from gradetui.calibration.policy import decide
from gradetui.calibration.record import JudgeFacts, Record
from gradetui.hashing import digest
from gradetui.rubric import Rubric
from gradetui.verdicts import fingerprint_of

_CLOCK_SLACK = timedelta(days=1)


def faults(
    record: Record, now: datetime, rubric: Rubric | None = None, judge: JudgeFacts | None = None
) -> list[str]:
    found = edits(record) or _standing(record, now)
    if rubric:
        found += _rubric_mismatches(record, rubric)
    if judge and judge.fingerprint != record.judge.fingerprint:
        found.append(f"It is for another judge: {_differences(record, judge)} changed.")
    return found


def edits(record: Record) -> list[str]:
    """Ways in which a record is not what `calibrate` would have written."""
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
        found += _recount(record)
    if not found and record.checksum != record.due_checksum():
        found.append("It has been edited: its checksum does not match.")
    return found


def _recount(record: Record) -> list[str]:
    found = []
    decision = decide(record.evidence, record.sample, record.policy)
    if decision.counts != record.counts or decision.counts.n != record.sample.labels:
        found.append("Its counts do not match its evidence.")
    if len({row.item for row in record.evidence}) < len(record.evidence):
        found.append("Its evidence repeats an item.")
    if decision.outcome != record.outcome:
        found.append(f"It says {record.outcome}, but its evidence gives {decision.outcome}.")
    return found


def _standing(record: Record, now: datetime) -> list[str]:
    if record.outcome == "rejected":
        return [" ".join(["The judge was rejected.", *record.reasons])]
    if record.outcome == "insufficient":
        return [" ".join(["It certifies nothing: the evidence is insufficient.", *record.reasons])]
    if record.expires_at <= now:
        return [f"It expired on {record.expires_at:%Y-%m-%d}."]
    if record.created_at > now + _CLOCK_SLACK:
        return [f"It is dated {record.created_at:%Y-%m-%d}, which is in the future."]
    return []


def _rubric_mismatches(record: Record, rubric: Rubric) -> list[str]:
    if rubric.sha256 != record.rubric.sha256:
        return ["It is for another rubric: the question, guidance or shown fields differ."]
    found = []
    if not record.policy.is_as_tight_as(rubric.calibration):
        found.append("The rubric now asks for more than the policy that it was decided under.")
    if record.judge.parts.get("examples") not in (None, digest(rubric.examples_part())):
        found.append("The judge was shown other examples than the rubric now has.")
    return found


def _differences(record: Record, judge: JudgeFacts) -> str:
    then = {"kind": record.judge.kind, "model": record.judge.model, **record.judge.parts}
    today = {"kind": judge.kind, "model": judge.model, **judge.parts}
    changed = [name for name in then | today if then.get(name) != today.get(name)]
    return "its " + ", ".join(changed or ["fingerprint"])
