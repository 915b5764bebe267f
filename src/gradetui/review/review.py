"""The lead's view of a session, and the one place that keeps sealed labels sealed.

A judge's figures come from the labels that it was decided on, or else from the opened ones.
Which items it got wrong is known for opened labels alone.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from gradetui.calibration.next_step import rubric_step
from gradetui.calibration.rubric_state import Basis, JudgeState, Miss, Outcome, RubricState
from gradetui.errors import InputError, StoreError, suggest
from gradetui.ledger.diagnosis import Agreement, Cause, Ceiling, ReviewerScore
from gradetui.ledger.statistics import Counts, Metrics, count, measure
from gradetui.model.chat.plain import plain_text
from gradetui.model.items import Shown
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Verdict
from gradetui.review.slices import FEWEST_NAMED, Breakdown, break_down
from gradetui.store.marks import Finding, Vote, findings, save_finding, votes_on
from gradetui.store.rubrics import SessionRubric
from gradetui.ui.output import NextStep


class Score(Struct):
    basis: Basis
    counts: Counts
    metrics: Metrics


class JudgeSummary(Struct, kw_only=True):
    name: str
    model: str | None
    fingerprint: str
    current: bool  # False for a revision whose name has passed to a later one
    outcome: Outcome
    reasons: list[str]
    cause: Cause | None  # of a rejection, where the evidence can tell
    diagnosis: str | None  # the same, in a sentence
    budget: str | None
    decided_at: datetime | None
    expires_at: datetime | None
    newer_labels: int
    since_certified: str | None  # how it has done on those
    score: Score | None


def summarise(judge: JudgeState) -> JudgeSummary:
    current, diagnosis, counts = judge.standing, judge.diagnosis, count(judge.scored.values())
    return JudgeSummary(
        name=judge.name,
        model=judge.facts.model,
        fingerprint=judge.fingerprint,
        current=judge.is_current,
        outcome=judge.outcome,
        reasons=judge.reasons,
        cause=diagnosis.cause if diagnosis else None,
        diagnosis=diagnosis.reason if diagnosis else None,
        budget=judge.budget,
        decided_at=current.decision.at if current.decision else None,
        expires_at=current.expires_at,
        newer_labels=len(judge.later_pairs),
        since_certified=judge.since_certified,
        score=Score(judge.basis, counts, measure(counts)) if counts.n else None,
    )


def disagreements(judge: JudgeState) -> dict[str, Miss]:
    """The opened texts that it got wrong: missed failures first, each kind in the seeded order."""
    rows = judge.on_opened(examples=True).items()
    return {text: kind for kind in get_args(Miss) for text, row in rows if row.miss == kind}


class LabelCounts(Struct):
    sealed: int
    opened: int


class Opinion(Struct):
    judge: str
    verdict: Verdict
    reason: str


class OpenedItem(Struct):
    id: str
    shown: Shown
    label: PassFail
    votes: list[Vote]
    opinions: list[Opinion]

    def mentions(self, words: str) -> bool:
        texts = [self.id, *(plain_text(value) for _, value in self.shown.sections())]
        texts += [vote.note for vote in self.votes] + [said.reason for said in self.opinions]
        return any(words.casefold() in text.casefold() for text in texts)


class Review:
    def __init__(self, session_rubric: SessionRubric) -> None:
        self.session, self.session_rubric = session_rubric.session, session_rubric
        self.state = RubricState([session_rubric])
        self.breakdown = cache(self._breakdown)
        self._findings = findings(session_rubric)
        if self.state.opened:  # what was opened in another session can be marked in this one too
            with suppress(StoreError), self.session.write():  # a read-only one can still be read
                self._store_openings(self.state.opened)

    def _store_openings(self, texts: Iterable[str]) -> None:
        query = """INSERT OR IGNORE INTO openings
            SELECT key, ?, ?, ? FROM cards WHERE rubric = ? AND content_hash = ?"""
        labels, hashes, key = self.state.labels, self.state.content_hashes, self.session_rubric.key
        now = time.time()
        rows = ((labels[text].final, labels[text].blind, now, key, hashes[text]) for text in texts)
        self.session.db.executemany(query, rows)

    def open_labels(self, most: int) -> int:
        """Open the next sealed labels in the seeded order, and say how many there were."""
        state = self.state
        with self.session.write():  # undone if the ledger cannot be told
            state.reload()
            texts = state.sealed[:most]
            self._store_openings(texts)
            state.reload()
            if texts and state.ledger.unsaved:
                remedy = "Check that the folder can be written to and has room."
                raise InputError("the ledger cannot be written.", remedy, file=state.ledger.folder)
        self.breakdown.cache_clear()
        return len(texts)

    def label_counts(self) -> LabelCounts:
        return LabelCounts(len(self.state.sealed), len(self.state.opened))

    @property
    def judges(self) -> list[JudgeState]:
        """Today's judges, then the earlier revisions that have a score, the latest first."""
        earlier = [judge for judge in reversed(self.state.revisions) if not judge.is_current]
        return self.state.judges + [judge for judge in earlier if judge.scored]

    def pick(self, name: str | None) -> JudgeState | None:
        """The judge of this name, or else today's judge that was last decided on."""
        judges = {judge.name: judge for judge in self.judges}
        if name is None:
            latest = reversed(self.judges)
            return max(latest, key=lambda each: (each.is_current, each.standing.step), default=None)
        if name not in judges:
            remedy = suggest(name, judges) if judges else "Get verdicts with `gradetui judge`."
            raise InputError(f"it has no judge '{name}'.", remedy, file=self.session.path)
        return judges[name]

    def people(self, judge: JudgeState | None) -> tuple[list[ReviewerScore], Ceiling | None]:
        """Beside the judge, except where that would give its score on a few items away."""
        panel = self.state.panel(judge)
        reviewers, ceiling = panel.reviewers(), panel.ceiling()
        if any(0 < person.with_judge.n < FEWEST_NAMED for person in reviewers):
            reviewers = [replace(person, with_judge=Agreement(0, 0)) for person in reviewers]
        if ceiling and ceiling.items < FEWEST_NAMED:
            ceiling = replace(ceiling, judge=None)
        return reviewers, ceiling

    def _breakdown(self, judge: JudgeState) -> Breakdown:
        return break_down(self.session_rubric, judge.scored, self.state.evidence.opened)

    def opened_item(self, text: str, judges: Sequence[JudgeState]) -> OpenedItem:
        label, item = self.state.opened[text], self.state.item(text)
        votes = votes_on(self.session_rubric, self.state.content_hashes[text])
        opinions = [self._opinion(judge, text, item.id) for judge in judges]
        return OpenedItem(item.id, item.shown(self.state.rubric.show), label, votes, opinions)

    def _opinion(self, judge: JudgeState, text: str, id: str) -> Opinion:
        """A verdict that was given in another session has no reason here."""
        verdict = self.state.evidence.verdicts(judge.fingerprint)[text].verdict
        query = """SELECT reason, raw FROM judges, items CROSS JOIN verdicts
            ON judge = judges.key AND verdicts.repeat = 1 AND item = items.key
            WHERE rubric = :rubric AND fingerprint = :judge AND id = :id AND verdict = :verdict"""
        rows = self.session_rubric.execute(query, judge=judge.fingerprint, id=id, verdict=verdict)
        reason, raw = rows.fetchone() or ("", "")
        return Opinion(judge.name, verdict, reason or raw or "")

    def finding(self, text: str) -> Finding:
        return self._findings.get(self.state.content_hashes[text], Finding())

    def mark(self, text: str, finding: Finding) -> None:
        """No mark changes a label or a decision."""
        content_hash = self.state.content_hashes[text]
        save_finding(self.session_rubric, content_hash, finding)
        self._findings[content_hash] = finding

    def next_step(self, judge: JudgeState | None) -> NextStep:
        """Its reason leaves out the sentences that the judge's summary has."""
        judge = judge if judge and judge.is_current else self.state.judge()
        step = rubric_step(self.state, judge, in_review=True)
        if judge and judge in self.state.judges:
            diagnosis = judge.diagnosis.reason if judge.diagnosis else None
            for said in filter(None, [diagnosis, judge.since_certified, judge.budget]):
                step.why = step.why.replace(f" {said}", "").replace(said, "").strip()
        return step
