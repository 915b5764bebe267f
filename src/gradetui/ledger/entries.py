"""What a file of the ledger holds. A text is named by its hash, so no item's text is here."""

from datetime import date
from typing import Final, Literal

from msgspec import Struct

from gradetui.ledger.record import JudgeFacts, RubricFacts, Sample, SessionRef, Time, Withdrawal
from gradetui.ledger.statistics import Counts
from gradetui.model.labels import Label, Queue
from gradetui.model.rubric import Globs, Policy
from gradetui.model.verdicts import Verdict

STEP_FORMAT: Final = "gradetui.step/1"


class Labels(Struct, kw_only=True, omit_defaults=True):
    """One reviewer's answers in one queue on one day, by their own calendar.

    A label that is known only from a record has no reviewer.
    """

    reviewer: str  # as typed; letter case and spacing make no other person
    queue: Queue
    blind: bool
    day: date
    saved_at: float | None = None  # of the file that they came from, where no session took them
    texts: dict[Label | Literal["undone"], list[str]]


class Verdicts(Struct, kw_only=True, omit_defaults=True):
    """One judge's verdicts of one day, on labelled outputs that one model wrote."""

    fingerprint: str
    at: Time  # of the oldest
    answered_by: str | None = None
    written_by: str | None = None
    texts: dict[Verdict, list[str]]


class Scope(Struct, frozen=True, omit_defaults=True):
    """What a decision covers, besides one fingerprint and one wording."""

    applies_to: Globs | None = {}  # None where a record of format 1 did not say
    answered_by: str | None = None
    since: Time | None = None  # after a revocation: only texts of sessions made since then


class Decision(Struct, kw_only=True, omit_defaults=True):
    """What `calibrate` decided. Only releases before the ledger stored the last two outcomes."""

    outcome: Literal["certified", "rejected", "insufficient", "revoked"]
    reasons: list[str] = []
    rubric: RubricFacts
    judge: JudgeFacts
    policy: Policy
    scope: Scope = Scope()
    renewal: bool = False  # the judge's last certificate had not been lost
    counts: Counts | None = None
    sample: Sample | None = None
    sessions: list[SessionRef] = []  # those that were named
    files: dict[Literal["rubric", "judge"], str] = {}  # from the project's folder
    by: str | None = None
    at: Time
    texts: list[str] | None = None  # its own items, where it was read from a record


class Entry(Struct, kw_only=True, omit_defaults=True):
    """What one command added on one wording of a rubric, from one session or from none."""

    rubric: str
    wording_key: str
    session: SessionRef | None = None
    applies_to: Globs | None = {}  # under which the verdicts were given; None if not known
    labels: list[Labels] = []
    picked: list[str] = []  # imported labels that were found to be picked by verdict
    drawn: list[str] = []  # picked ones whose turn has come in the random order
    judges: list[JudgeFacts] = []
    verdicts: list[Verdicts] = []
    opened: list[str] = []
    examples: list[str] = []
    decisions: list[Decision] = []
    withdrawals: list[Withdrawal] = []
    content_hashes: dict[str, str] = {}  # of the texts that were not stored in their normal form
    last_label: str | None = None  # the UUID of the session's last label event
    verdicts_hash: str | None = None  # changes whenever the session's verdicts do


class Step(Struct, kw_only=True):
    """One file. Its number is one over the highest that its writer saw.

    Number 0 is for what was decided or opened before there was a ledger, in the order of `at`.
    """

    format: Literal["gradetui.step/1"]
    number: int
    at: Time
    entries: list[Entry]
