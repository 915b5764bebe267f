"""Whether a record is a certificate that counts. Each function returns what stands against it."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from gradetui.calibration.judge_history import JudgeHistory
from gradetui.calibration.policy import decide
from gradetui.calibration.record import RECORD_FORMAT, JudgeFacts, Record, count_evidence
from gradetui.hashing import digest
from gradetui.rubric import Rubric
from gradetui.text import plural
from gradetui.verdicts import fingerprint_of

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
