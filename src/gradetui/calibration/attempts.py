"""What earlier attempts mean for the next one."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from gradetui.calibration.record import Attempt, Evidence, JudgeFacts, Record, Rejection
from gradetui.rubric import Policy


class AttemptHistory:
    """A rubric's records, as they bear on one judge."""

    def __init__(self, records: Iterable[Record], judge: JudgeFacts, now: datetime) -> None:
        """Where two records are of one attempt, the later in `records` stands."""
        distinct = {(record.created_at, record.judge.fingerprint): record for record in records}
        self.records = [distinct[key] for key in sorted(distinct)]
        self.judge = judge
        self.now = now
        self.own = [r for r in self.records if r.judge.fingerprint == judge.fingerprint]

    @property
    def latest(self) -> Record | None:
        return self.own[-1] if self.own else None

    @property
    def first_decided_at(self) -> datetime | None:
        own = (a for a in self.attempts() if a.fingerprint == self.judge.fingerprint)
        return next((attempt.created_at for attempt in own), None)

    def attempts(self) -> list[Attempt]:
        """Every decision known of, oldest first, with those that a later record replaced."""
        listed = [attempt for record in self.records for attempt in record.attempts]
        recorded = filter(None, map(Record.as_attempt, self.records))
        distinct = {(found.created_at, found.fingerprint): found for found in [*listed, *recorded]}
        return [distinct[key] for key in sorted(distinct)]

    def spent(self) -> dict[str, Rejection]:
        """The labels on which a judge was rejected, by content hash."""
        certified_at = self._certified_since()
        spent: dict[str, Rejection] = {}
        for record in self.records:
            # Luck that others try later takes nothing from a certificate already earned.
            if certified_at and (_last_rejection(record) or certified_at) > certified_at:
                continue
            for row in record.evidence:
                if record.outcome == "rejected" or row.rejected:
                    spent.setdefault(row.item, "another judge")
        for record in self.own:
            spent.update(dict.fromkeys((row.item for row in _rejected_on(record)), "this judge"))
        return spent

    def _certified_since(self) -> datetime | None:
        since = None
        for attempt in self.attempts():
            if attempt.fingerprint == self.judge.fingerprint:
                since = (since or attempt.created_at) if attempt.outcome == "certified" else None
        return since

    def own_rejections(self, policy: Policy) -> list[tuple[Record, list[Evidence]]]:
        """This judge's records whose verdicts are fresh, with the evidence that rejected it."""
        stale = self.now - timedelta(days=policy.valid_days)
        return [(r, _rejected_on(r)) for r in self.own if r.oldest_verdict_at > stale]

    def may_use_opened(self, practised: Collection[str]) -> set[str]:
        """The labels that this judge may be decided on even after the lead has opened them."""
        sources = list(self.own)
        if self.judge.kind == "llm" and self.judge.fingerprint not in practised:
            standing = {record.judge.fingerprint: record for record in self.records}
            sources += [
                record
                for record in standing.values()
                if record.outcome == "certified"
                and record.expires_at > self.now
                and (record.judge.kind, record.judge.parts) == ("llm", self.judge.parts)
            ]
        return {row.item for record in sources for row in record.evidence}


def _rejected_on(record: Record) -> list[Evidence]:
    if record.outcome == "rejected":
        return record.evidence
    return [row for row in record.evidence if row.rejected == "this judge"]


def _last_rejection(record: Record) -> datetime | None:
    if record.outcome == "rejected":
        return record.created_at
    return max((a.created_at for a in record.attempts if a.outcome == "rejected"), default=None)
