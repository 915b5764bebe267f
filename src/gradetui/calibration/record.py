"""The record that `calibrate` writes and `gate` reads. It holds no text of any item."""

from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Struct

from gradetui.calibration.reviewers import ReviewerAgreement
from gradetui.calibration.statistics import Counts, Metrics, count
from gradetui.labels import PassFail
from gradetui.rubric import Policy, Rubric, Wording
from gradetui.verdicts import Judge, JudgeKind, Verdict

RECORD_FORMAT: Final = "gradetui.calibration/1"
Outcome = Literal["certified", "rejected", "insufficient"]
Rejection = Literal["this judge", "another judge"]
Time = Annotated[datetime, Meta(tz=True)]


class Evidence(Struct, omit_defaults=True, gc=False):
    """One counted label."""

    item: str  # the content hash
    human: PassFail
    judge: Verdict
    blind: bool
    rejected: Rejection | None = None  # whom an earlier attempt rejected on this label
    carried: bool = False  # taken from this judge's earlier rejection, not from the session


def count_evidence(evidence: Iterable[Evidence]) -> Counts:
    return count([(row.human, row.judge) for row in evidence])


class RubricFacts(Wording, kw_only=True):
    id: str
    version: str
    sha256: str

    @classmethod
    def of(cls, rubric: Rubric) -> "RubricFacts":
        return cls(**{name: getattr(rubric, name) for name in cls.__struct_fields__})


class JudgeFacts(Struct):
    name: str
    kind: JudgeKind
    model: str | None
    fingerprint: str
    parts: dict[str, str]  # a hash of each

    @classmethod
    def of(cls, judge: Judge) -> "JudgeFacts":
        return cls(judge.name, judge.kind, judge.model, judge.fingerprint, judge.part_hashes())


class Sample(Struct, kw_only=True):
    """What the decision knew besides the evidence."""

    labels: int  # counted
    answered: int
    unsure: int = 0
    conflicts: int = 0
    without_verdict: int = 0
    left_out: dict[str, int] = {}
    opened_since: Counts | None = None  # on labels opened, uncounted, after it was decided on
    relabelled: int = 0  # changed to agree with this judge, since they rejected it
    dropped: int = 0  # absent from these sessions, although others that rejected a judge are here


class Attempt(Struct, frozen=True):
    judge: str
    fingerprint: str
    outcome: Outcome
    n: int
    agree: int
    created_at: Time


class Record(Struct, kw_only=True):
    """An insufficient record has no counts or metrics, as it must show no score."""

    format: Literal["gradetui.calibration/1"]
    outcome: Outcome
    reasons: list[str]
    rubric: RubricFacts
    judge: JudgeFacts
    counts: Counts | None
    metrics: Metrics | None
    sample: Sample
    policy: Policy
    reviewers: ReviewerAgreement
    attempts: list[Attempt]  # the earlier ones, at any judge of this rubric
    sessions: list[str]  # UUIDs
    by: str | None
    oldest_verdict_at: Time
    created_at: Time
    expires_at: Time
    checksum: str = ""
    evidence: list[Evidence]

    @property
    def identity(self) -> tuple[str, str]:
        """What records are matched by."""
        return self.rubric.sha256, self.judge.fingerprint

    def as_attempt(self) -> Attempt | None:
        if self.counts is None:
            return None
        judge, counts = self.judge, self.counts
        return Attempt(
            judge.name, judge.fingerprint, self.outcome, counts.n, counts.agree, self.created_at
        )

    def due_checksum(self) -> str:
        """Catches edits that no recount can, such as a tightened policy put back to the default.

        It leaves out the expiry, which has a check of its own and may be brought forward.
        """
        covered = msgspec.structs.replace(self, checksum="", expires_at=self.created_at)
        return sha256(msgspec.json.encode(covered)).hexdigest()
