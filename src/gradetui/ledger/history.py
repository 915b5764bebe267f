"""What a project remembers of a rubric, and what that means for one judge."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Final, Literal

from msgspec import Struct

from gradetui.ledger.record import Attempt, Evidence, JudgeFacts, Record
from gradetui.ledger.spot_checks import SpotCheck, SpotCheckTally, tally
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Policy, Rubric
from gradetui.model.verdicts import NOT_USERS_PARTS

# What a project remembers of a rubric: decisions, opened labels, practice and spot checks.
#
# History follows a rubric's id as well as its wording, so no edit of either is a clean slate.

OPENED_FORMAT: Final = "gradetui.opened/1"
PRACTICE_FORMAT: Final = "gradetui.practice/1"
REMEMBERED = timedelta(days=90)  # how long a rejection or a revoking spot check weighs


class OpenedLabel(Struct, omit_defaults=True, gc=False):
    """A final label as it stood when it was opened."""

    item: str  # the content hash
    label: PassFail
    blind: bool
    at: float
    text_key: str | None = None


class OpenedLabels(Struct, kw_only=True):
    format: Literal["gradetui.opened/1"]
    rubric: str
    wording_key: str
    labels: list[OpenedLabel]


class PracticeRun(Struct, kw_only=True, frozen=True):
    """A judge was scored on opened labels."""

    format: Literal["gradetui.practice/1"]
    rubric: str
    wording_key: str
    fingerprint: str


class HistoryEntries(Struct):
    """Of any rubric, in any order. Where two records are of one attempt, the later one is used."""

    records: list[Record] = []
    opened: list[OpenedLabels] = []
    practice: list[PracticeRun] = []
    spot_checks: list[SpotCheck] = []


class RubricHistory:
    def __init__(self, entries: HistoryEntries, rubric: Rubric, now: datetime) -> None:
        self.rubric, self.now, self.wording_key = rubric, now, rubric.wording_key
        named = [(record.rubric.id, record.rubric.wording_key) for record in entries.records]
        named += [(entry.rubric, entry.wording_key) for entry in entries.opened]
        ids = {rubric.id} | {id for id, wording_key in named if wording_key == self.wording_key}
        distinct = {
            (record.created_at, record.judge.fingerprint): record
            for record in entries.records
            if record.rubric.id in ids
        }
        self.records = [distinct[key] for key in sorted(distinct)]  # oldest first
        self.practised = {entry.fingerprint for entry in entries.practice if entry.rubric in ids}
        self._opened = [entry for entry in entries.opened if entry.rubric in ids]
        self._spot_checks = [
            check
            for check in entries.spot_checks
            if check.rubric in ids or check.rubric_sha256 == rubric.sha256
        ]

    def records_of(self, fingerprint: str) -> list[Record]:
        """One judge's records under today's wording, oldest first."""
        return self._by_identity.get((self.wording_key, fingerprint), [])

    @cached_property
    def _by_identity(self) -> dict[tuple[str, str], list[Record]]:
        grouped = defaultdict(list)
        for record in self.records:
            grouped[record.identity].append(record)
        return grouped

    def latest_records(self) -> Iterator[Record]:
        """Each judge's last record under today's wording."""
        return (own[-1] for (key, _), own in self._by_identity.items() if key == self.wording_key)

    def opened_labels(self) -> Iterator[tuple[OpenedLabel, bool]]:
        """Each with whether it was given under today's wording. Those come first, oldest first."""
        rows = [(row, e.wording_key == self.wording_key) for e in self._opened for row in e.labels]
        return iter(sorted(rows, key=lambda pair: (not pair[1], pair[0].at)))

    @cached_property
    def attempts(self) -> list[Attempt]:
        """Every decision known of, oldest first, with those that only a later record lists."""
        listed = [attempt for record in self.records for attempt in record.attempts]
        recorded = filter(None, map(Record.as_attempt, self.records))
        distinct = {(one.created_at, one.fingerprint): one for one in [*listed, *recorded]}
        return [distinct[key] for key in sorted(distinct)]

    def spot_checks_of(self, fingerprint: str) -> list[SpotCheck]:
        return [check for check in self._spot_checks if check.fingerprint == fingerprint]

    def spot_check_bar(self, fingerprint: str) -> float:
        """The tightest bar that the judge was decided under, so that loosening undoes nothing."""
        bars = [r.policy.agreement for r in self.records if r.judge.fingerprint == fingerprint]
        return max(bars, default=Policy().agreement)

    def spot_check_tally(self, fingerprint: str) -> SpotCheckTally:
        return tally(self.spot_checks_of(fingerprint), self.spot_check_bar(fingerprint))

    @cached_property
    def revocations(self) -> dict[str, datetime]:
        """When each revoked fingerprint was revoked."""
        checked = {check.fingerprint for check in self._spot_checks}
        times = {key: self.spot_check_tally(key).revoked_at for key in checked}
        return {key: at for key, at in times.items() if at}

    def revoking_checks(self, at: datetime) -> list[SpotCheck]:
        """The spot checks that had revoked a judge by this time, and were under 90 days old."""
        return [
            check
            for fingerprint, revoked_at in sorted(self.revocations.items())
            for check in self.spot_checks_of(fingerprint)
            if at - REMEMBERED < check.created_at <= revoked_at <= at
        ]

    def failed_judges(self, at: datetime, before: datetime | None = None) -> int:
        """How many fingerprints were rejected or revoked in the 90 days up to `at`."""
        failures = [(a.fingerprint, a.created_at) for a in self.attempts if a.outcome == "rejected"]
        return len(
            {
                fingerprint
                for fingerprint, when in [*failures, *self.revocations.items()]
                if when > at - REMEMBERED and (before is None or when < before)
            }
        )


# What a rubric's history means for the next decision on one judge.


class JudgeHistory:
    def __init__(self, history: RubricHistory, judge: JudgeFacts) -> None:
        self.of_rubric, self.judge, self.now = history, judge, history.now
        self.records = history.records_of(judge.fingerprint)

    @property
    def latest(self) -> Record | None:
        return self.records[-1] if self.records else None

    @cached_property
    def forerunners(self) -> list[Record]:
        """Unexpired certificates of LLM judges that the user wrote exactly like this one.

        They differ in their model, their provider or gradetui's own wording.
        """
        return [
            record
            for record in self.of_rubric.latest_records()
            if record.outcome == "certified"
            and record.expires_at > self.now
            and record.judge.fingerprint != self.judge.fingerprint
            and record.judge.kind == self.judge.kind == "llm"
            and _parts_written_by_user(record.judge) == _parts_written_by_user(self.judge)
        ]

    def usable_when_opened(self) -> list[Evidence]:
        """The labels that this judge may be decided on even after the lead has opened them."""
        has_practised = self.judge.fingerprint in self.of_rubric.practised
        records = self.records if has_practised else self.records + self.forerunners
        return [row for record in records for row in record.evidence]

    def first_decided_at(self) -> datetime | None:
        known_as = {self.judge.fingerprint, *(r.judge.fingerprint for r in self.forerunners)}
        own = (one for one in self.of_rubric.attempts if one.fingerprint in known_as)
        return next((attempt.created_at for attempt in own), None)

    def earlier_rejections(self, at: datetime) -> int:
        """How many judges, this one included, failed before this one was first certified.

        A judge that only gradetui's own wording sets apart from a certified one is no retry.
        """
        known_as = {self.judge.fingerprint} | {
            record.judge.fingerprint
            for record in self.forerunners
            if _model_and_provider(record.judge) == _model_and_provider(self.judge)
            and record.judge.fingerprint not in self.of_rubric.revocations
        }
        since = None
        for attempt in self.of_rubric.attempts:
            if attempt.fingerprint in known_as:
                since = (since or attempt.created_at) if attempt.outcome == "certified" else None
        return self.of_rubric.failed_judges(at, before=since)

    def rejections(self) -> list[tuple[Record, list[Evidence]]]:
        """This judge's records whose verdicts are recent, with the evidence that rejected it."""
        cutoff = self.now - timedelta(days=self.of_rubric.rubric.calibration.valid_days)
        recent = [record for record in self.records if record.oldest_verdict_at > cutoff]
        return [(record, rows) for record in recent if (rows := _rejected_on(record))]


def _parts_written_by_user(judge: JudgeFacts) -> dict[str, str]:
    return {name: part for name, part in judge.parts.items() if name not in NOT_USERS_PARTS}


def _model_and_provider(judge: JudgeFacts) -> tuple[str | None, ...]:
    return judge.model, judge.parts.get("provider"), judge.parts.get("endpoint")


def _rejected_on(record: Record) -> list[Evidence]:
    if record.outcome == "rejected":
        return record.evidence
    return [row for row in record.evidence if row.rejected == "this judge"]
