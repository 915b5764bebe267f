"""The record that `calibrate` writes and `gate` reads. It holds no text of any item."""

from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Any, Final, Literal, NamedTuple

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from gradetui.ledger.reviewers import ReviewerAgreement
from gradetui.ledger.statistics import Counts, Metrics, count
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Globs, Policy, Rubric, Wording
from gradetui.model.verdicts import Judge, JudgeKind, Verdict

RECORD_FORMAT: Final = "gradetui.calibration/2"
RecordFormat = Literal["gradetui.calibration/1", "gradetui.calibration/2"]

Outcome = Literal["certified", "rejected", "insufficient"]
Time = Annotated[datetime, Meta(tz=True)]


class Evidence(Struct, omit_defaults=True, gc=False):
    """One counted label."""

    item: str  # the content hash
    human: PassFail
    judge: Verdict
    blind: bool
    # Only in format 1: whom an earlier attempt rejected on this label.
    rejected: Literal["this judge", "another judge"] | None = None
    carried: bool = False  # taken from this judge's earlier rejection, not from the session
    text_key: str | None = None  # the hash of the normalised text, where that differs


def count_evidence(evidence: Iterable[Evidence]) -> Counts:
    return count([(row.human, row.judge) for row in evidence])


class RubricFacts(Wording, kw_only=True):
    id: str
    version: str
    sha256: str
    applies_to: Globs | None = None  # None in format 1, which did not record it

    @classmethod
    def of(cls, rubric: Rubric) -> "RubricFacts":
        facts = cls(**{name: getattr(rubric, name) for name in cls.__struct_fields__})
        return replace(facts, applies_to=dict(sorted(rubric.applies_to.items())))


class JudgeFacts(Struct):
    name: str
    kind: JudgeKind
    model: str | None
    fingerprint: str
    parts: dict[str, str]  # a hash of each

    @classmethod
    def of(cls, judge: Judge) -> "JudgeFacts":
        return cls(judge.name, judge.kind, judge.model, judge.fingerprint, judge.part_hashes())


class KnownFailures(Struct):
    """The part of the fail labels that came from sessions made up mostly of failures."""

    sessions: list[str]
    fails: int
    caught: int


class Sample(Struct, kw_only=True):
    """What the decision knew besides the evidence."""

    labels: int  # counted
    answered: int
    unsure: int = 0
    conflicts: int = 0
    without_verdict: int = 0
    left_out: dict[str, int] = {}
    opened_since: Counts | None = None  # on labels opened, uncounted, after it was decided on
    relabelled: int = 0  # changed to agree with the judge after a decision
    dropped: int = 0  # absent from these sessions, although others that rejected a judge are here
    earlier_rejections: int = 0  # judges rejected or revoked before this one was first certified
    other_model: int = 0  # of those without a verdict: another model answered
    spot_checked_missing: int = 0  # labels that revoked a judge, on items not in these sessions
    reweighted: Counts | None = None  # where labels were picked by verdict: at the sessions' mix
    known_failures: KnownFailures | None = None


class Attempt(Struct, frozen=True):
    judge: str
    fingerprint: str
    outcome: Outcome
    n: int
    agree: int
    created_at: Time


class SessionFile(Struct, frozen=True):
    """Where a session lay, and how far its labels had come, so that later ones can be found."""

    uuid: str
    path: str  # from the project's folder
    last_label: str | None  # the UUID of its last label event


class Record(Struct, kw_only=True):
    """An insufficient record has no counts or metrics, as it must show no score."""

    format: RecordFormat
    outcome: Outcome
    reasons: list[str]
    rubric: RubricFacts
    judge: JudgeFacts
    answered_by: str | None = None  # the model that the API said gave the verdicts
    counts: Counts | None
    metrics: Metrics | None
    sample: Sample
    policy: Policy
    reviewers: ReviewerAgreement
    attempts: list[Attempt]  # the earlier ones, at any judge of this rubric
    sessions: list[str]  # UUIDs
    session_files: list[SessionFile] = []
    by: str | None
    oldest_verdict_at: Time
    created_at: Time
    expires_at: Time
    checksum: str = ""
    evidence: list[Evidence]

    @property
    def identity(self) -> tuple[str, str]:
        """What records are matched by."""
        return self.rubric.wording_key, self.judge.fingerprint

    def as_rubric(self) -> Rubric:
        """The rubric that it was decided under, without the examples."""
        facts = {name: getattr(self.rubric, name) for name in Wording.__struct_fields__}
        return Rubric(**facts, id=self.rubric.id, calibration=self.policy)

    def as_attempt(self) -> Attempt | None:
        if self.counts is None:
            return None
        judge, counts = self.judge, self.counts
        return Attempt(
            judge.name, judge.fingerprint, self.outcome, counts.n, counts.agree, self.created_at
        )


class ParsedRecord(NamedTuple):
    record: Record
    intact: bool  # whether its checksum matches


def parse_record(written: bytes) -> ParsedRecord:
    """Raises msgspec's errors for what is not a record."""
    written = written.removeprefix(b"\xef\xbb\xbf")
    record = msgspec.json.decode(written, type=Record)
    fields = msgspec.json.decode(written, type=dict[str, Raw])
    head = {name: msgspec.json.decode(raw) for name, raw in fields.items() if name != "evidence"}
    return ParsedRecord(record, record.checksum == checksum_of(record, head))


def checksum_of(record: Record, written: dict[str, Any] | None = None) -> str:
    """SHA-256 over the fields that were written, so that a field added later changes nothing.

    It leaves out the expiry, which has a check of its own and may be brought forward.
    """
    head = msgspec.to_builtins(
        replace(record, checksum="", expires_at=record.created_at, evidence=[])
    )
    covered = _only_written(head, written)  # all of it, if nothing is written yet
    return sha256(msgspec.json.encode(covered | {"evidence": record.evidence})).hexdigest()


def _only_written(value: Any, written: Any) -> Any:
    if isinstance(value, dict) and isinstance(written, dict):
        return {
            name: _only_written(inner, written[name])
            for name, inner in value.items()
            if name in written
        }
    if isinstance(value, list) and isinstance(written, list):
        return list(map(_only_written, value, written))
    return value
