"""The record: a summary of one judge's standing for other tooling. It holds no item's text."""

import re
from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple, get_args

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.ledger.labels import SessionRef as SessionRef
from gradetui.ledger.labels import Time as Time
from gradetui.ledger.reviewers import ReviewerAgreement
from gradetui.ledger.statistics import Counts, Metrics, count
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Globs, Policy, Rubric, Wording
from gradetui.model.text import short_repr
from gradetui.model.verdicts import Judge, JudgeKind, Verdict, fingerprint_of

RECORD_FORMAT: Final = "gradetui.calibration/3"
RecordFormat = Literal["gradetui.calibration/1", "gradetui.calibration/2", "gradetui.calibration/3"]
MAX_RECORD_BYTES = 2**30
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

Outcome = Literal["certified", "rejected", "insufficient"]


class Withdrawal(Struct, kw_only=True):
    """All that one reviewer had given in one session no longer counts."""

    session: SessionRef
    reviewer: str
    reason: str
    by: str | None = None
    at: Time


class Evidence(Struct, omit_defaults=True, gc=False):
    """One counted label."""

    item: str  # the content hash
    human: PassFail
    judge: Verdict
    blind: bool
    rejected: Literal["this judge", "another judge"] | None = None  # only in format 1
    carried: bool = False  # only in format 2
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

    def as_rubric(self) -> Rubric:
        """The rubric, without its examples or its own calibration settings."""
        wording = {name: getattr(self, name) for name in Wording.__struct_fields__}
        return Rubric(**wording, id=self.id, version=self.version, applies_to=self.applies_to or {})


class JudgeFacts(Struct):
    name: str
    kind: JudgeKind
    model: str | None
    fingerprint: str
    parts: dict[str, str]  # a hash of each

    @classmethod
    def of(cls, judge: Judge) -> "JudgeFacts":
        return cls(judge.name, judge.kind, judge.model, judge.fingerprint, judge.part_hashes())

    def differences(self, today: "JudgeFacts") -> str:
        """What has changed since, for example `its model, prompt`."""
        then = {"kind": self.kind, "model": self.model, **self.parts}
        now = {"kind": today.kind, "model": today.model, **today.parts}
        changed = [name for name in then | now if then.get(name) != now.get(name)]
        if self.kind == today.kind == "llm" and "wording" in changed:  # an upgrade did that
            edited = [name for name in changed if name not in ("wording", "schema", "max_tokens")]
            frame = "the prompt that gradetui adds"
            return f"its {', '.join(edited)} and {frame}" if edited else frame
        return "its " + ", ".join(changed or ["fingerprint"])


class KnownFailures(Struct):
    """The part of the fail labels that came from sessions made up mostly of failures."""

    sessions: list[str]
    fails: int
    caught: int


class Sample(Struct, kw_only=True):
    """What the decision knew besides the evidence. Only older formats have the unset fields."""

    labels: int  # counted
    answered: int
    unsure: int = 0
    conflicts: int = 0
    without_verdict: int = 0
    left_out: dict[str, int] = {}
    opened_since: Counts | UnsetType | None = UNSET
    relabelled: int = 0  # changed to agree with the judge since they were first given
    dropped: int | UnsetType = UNSET
    earlier_rejections: int = 0  # rejections and revocations on the rubric in the last 90 days
    other_model: int | UnsetType = UNSET
    spot_checked_missing: int | UnsetType = UNSET
    reweighted: Counts | UnsetType | None = UNSET
    known_failures: KnownFailures | None = None
    imported: int = 0  # counted labels that were imported, and so taken to be a random sample


class Attempt(Struct, frozen=True, omit_defaults=True):
    judge: str
    fingerprint: str
    outcome: Outcome | Literal["revoked"]
    n: int
    agree: int
    created_at: Time
    by: str | None = None


class SessionFile(Struct, frozen=True):
    uuid: str
    path: str  # from the project's folder
    last_label: str | None = None  # only in format 2


class Record(Struct, kw_only=True):
    """An insufficient record has no counts or metrics, as it must show no score.

    A revoked judge's outcome is `rejected`, with `revoked_at`.
    """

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
    oldest_verdict_at: Time  # of those that the expiry is counted from
    created_at: Time
    expires_at: Time
    revoked_at: Time | None = None
    withdrawals: list[Withdrawal] = []
    assumptions: list[str] = []
    checksum: str = ""
    evidence: list[Evidence]

    __repr__ = short_repr

    @property
    def identity(self) -> tuple[str, str]:
        """What records are matched by."""
        return self.rubric.wording_key, self.judge.fingerprint

    def as_rubric(self) -> Rubric:
        """The rubric that it was decided under, without the examples."""
        return replace(self.rubric.as_rubric(), calibration=self.policy)


class RecordHead(Struct, kw_only=True):
    """Enough of a record to tell whose it is, and whether it is still true."""

    outcome: Outcome
    rubric: RubricFacts
    judge: JudgeFacts
    created_at: Time
    expires_at: Time
    revoked_at: Time | None = None
    withdrawals: list[Withdrawal] = []
    checksum: str = ""

    @property
    def identity(self) -> tuple[str, str]:
        return self.rubric.wording_key, self.judge.fingerprint


class ParsedRecord(NamedTuple):
    record: Record
    intact: bool  # whether its checksum matches


def parse_record(written: bytes) -> ParsedRecord:
    """Raises msgspec's errors for what is not a record."""
    written = written.removeprefix(BYTE_ORDER_MARK)
    record = msgspec.json.decode(written, type=Record)
    if record.format == RECORD_FORMAT and record.checksum == checksum_of(record):
        return ParsedRecord(record, True)  # it has every field, so it need not be read twice
    fields = msgspec.json.decode(written, type=dict[str, Raw])
    head = {name: msgspec.json.decode(raw) for name, raw in fields.items() if name != "evidence"}
    return ParsedRecord(record, record.checksum == checksum_of(record, head))


def checksum_of(record: Record, written: dict[str, Any] | None = None) -> str:
    """SHA-256 over the fields that were written, so that a field added later changes nothing.

    It leaves out the expiry, which has a check of its own and may be brought forward.
    """
    head = replace(record, checksum="", expires_at=record.created_at, evidence=[])
    covered = _only_written(msgspec.to_builtins(head), written)  # all, if nothing is written yet
    return sha256(msgspec.json.encode(covered | {"evidence": record.evidence})).hexdigest()


def _only_written(value: Any, written: Any) -> Any:
    if isinstance(value, dict) and isinstance(written, dict):
        return {key: _only_written(value[key], written[key]) for key in value if key in written}
    if isinstance(value, list) and isinstance(written, list):
        return list(map(_only_written, value, written))
    return value


def edits(record: Record, intact: bool) -> list[str]:
    """Ways in which a record is not as it was written. `intact`: its checksum matches."""
    reasons, judge = [], record.judge
    if record.expires_at - record.oldest_verdict_at > timedelta(days=record.policy.valid_days):
        reasons.append(f"It expires over {record.policy.valid_days} days after its oldest verdict.")
    if intact:
        return reasons
    if record.rubric.wording_hash() != record.rubric.sha256:
        reasons.append("Its rubric's wording does not give its rubric's hash.")
    if fingerprint_of(judge.kind, judge.model, judge.parts) != judge.fingerprint:
        reasons.append("Its judge's model and parts do not give its fingerprint.")
    if record.counts and count_evidence(record.evidence) != record.counts:
        reasons.append("Its counts do not match its evidence.")
    return reasons or ["It has been edited: its checksum does not match."]


class NotARecord(InputError):
    """The file never was a record."""


class DamagedRecord(InputError):
    """The file says that it is a record, and cannot be read as one."""


def read_record(path: Path) -> Record:
    return read_checked(path).record


def read_checked(path: Path) -> ParsedRecord:
    if not path.is_file():
        remedy = "Records are the JSON files under calibrations/."
        raise NotARecord("there is no such record.", remedy, file=path)
    content = path.read_bytes() if path.stat().st_size <= MAX_RECORD_BYTES else b""
    try:
        return parse_record(content)
    except UNREADABLE as error:
        if b"gradetui.calibration/" not in content:
            remedy = "Records are the JSON files that `gradetui calibrate` writes, up to 1 GB."
            raise NotARecord("this is not a calibration record.", remedy, file=path) from None
        if not any(f'{name}"'.encode() in content for name in get_args(RecordFormat)):
            raise DamagedRecord("its format is newer.", "Upgrade gradetui.", file=path) from None
        remedy = "Restore it from version control, or delete it and calibrate again."
        cause = f"it is damaged or has been edited: {error}."
        raise DamagedRecord(cause, remedy, file=path) from None


def read_head(path: Path) -> RecordHead | None:
    content = path.read_bytes() if path.is_file() else b""
    try:
        return msgspec.json.decode(content.removeprefix(BYTE_ORDER_MARK), type=RecordHead)
    except UNREADABLE:  # as after a conflict in git; `calibrate` writes over it
        return None


def record_heads(folder: Path) -> dict[Path, RecordHead]:
    """The records in a folder, whatever their names."""
    return {path: head for path in sorted(folder.glob("[!.]*.json")) if (head := read_head(path))}


def record_path(folder: Path, rubric_id: str, judge_name: str) -> Path:
    """Where `calibrate` writes a judge's record."""
    judge = re.sub(r"[^\w.-]+", "-", judge_name).strip("-")[:60]
    return folder / f"{rubric_id}.{judge}.json"


def find_record(folder: Path, rubric: Rubric, judge: JudgeFacts) -> tuple[Path, RecordHead] | None:
    """A judge's record, which is matched by wording and fingerprint and not by its name."""
    for path in [record_path(folder, rubric.id, judge.name), *sorted(folder.glob("[!.]*.json"))]:
        if (head := read_head(path)) and head.identity == (rubric.wording_key, judge.fingerprint):
            return path, head
    return None


def record_json(record: Record) -> bytes:
    """Indented, with a line for each row of evidence, so that a change reads well in a diff."""
    head = msgspec.json.format(msgspec.json.encode(replace(record, evidence=[])))
    if not record.evidence:
        return head + b"\n"
    rows = msgspec.json.Encoder().encode_lines(record.evidence)[:-1].replace(b"\n", b",\n    ")
    return head.removesuffix(b"[]\n}") + b"[\n    " + rows + b"\n  ]\n}\n"
