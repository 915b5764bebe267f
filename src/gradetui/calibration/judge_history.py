"""What a rubric's history means for the next decision on one judge."""

from datetime import datetime, timedelta
from functools import cached_property

from gradetui.calibration.project_history import RubricHistory
from gradetui.calibration.record import Evidence, JudgeFacts, Record
from gradetui.verdicts import NOT_USERS_PARTS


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
