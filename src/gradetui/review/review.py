"""The lead's view of a session, and the one place that keeps sealed labels sealed.

A judge's figures come from the labels that it was decided on, or else from the opened ones.
Which items it got wrong is known for opened labels alone. Items go by their content hashes.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gradetui.calibration.next_step import opening_cost, rubric_step
from gradetui.calibration.rubric_state import JudgeState, Outcome, RubricState
from gradetui.errors import InputError, StoreError, suggest
from gradetui.labelling.target import target_for_new_judge
from gradetui.ledger.diagnosis import Cause, Ceiling, ReviewerScore
from gradetui.ledger.record import Evidence, count_evidence
from gradetui.ledger.sessions import open_recorded
from gradetui.ledger.statistics import Counts, Metrics, measure
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import Reply, Verdict
from gradetui.review.comparison import Basis
from gradetui.review.slices import Scored, Traits, traits_by_hash
from gradetui.store.cards import Card, cards_in_order
from gradetui.store.rubrics import SessionRubric, pick_rubric
from gradetui.store.verdicts import all_judges, replies_by_item
from gradetui.ui.output import NextStep

Miss = Literal["missed failure", "false alarm", "no answer"]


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
    newer_agreed: int | None  # of those, where a certificate's budget tells as much
    newer_overturned: int  # how many of these were a miss until people looked again
    score: Score | None


class LabelCounts(Struct):
    """Final labels, and about how many sealed ones a new or revised judge needs."""

    sealed: int
    opened: int
    needed: int


class Opened(Struct):
    count: int
    labels: LabelCounts  # afterwards


class Overview(Struct):
    session: str
    rubric: str
    question: str
    agreement_needed: float
    labels: LabelCounts
    judges: list[JudgeSummary]
    reviewers: list[ReviewerScore]  # beside the chosen judge, as is the ceiling
    ceiling: Ceiling | None
    next: NextStep


class Review:
    def __init__(self, session_rubric: SessionRubric) -> None:
        self.session, self.session_rubric = session_rubric.session, session_rubric
        self.state = RubricState([session_rubric])
        self._replies: dict[str, dict[int, Reply]] = {}
        self._decided_rows: dict[str, list[Evidence]] = {}
        self._store_openings()

    @property
    def rubric(self) -> Rubric:
        return self.session_rubric.rubric

    @cached_property
    def cards(self) -> dict[str, Card]:
        """Those that someone has answered."""
        answered = cards_in_order(self.session_rubric, answered=True)
        return {card.content_hash: card for card in answered}

    @cached_property
    def opened(self) -> dict[str, PassFail]:
        hashes = self.state.content_hashes
        return {hashes[text]: label for text, label in self.state.opened.items()}

    def _store_openings(self) -> None:
        """A label that was opened in another session can be read and marked in this one too."""
        query = "SELECT content_hash FROM openings JOIN cards ON key = card WHERE rubric = ?"
        stored = {key for (key,) in self.session.db.execute(query, [self.session_rubric.key])}
        hashes = self.state.content_hashes
        if texts := [text for text in self.state.opened if hashes[text] not in stored]:
            with suppress(StoreError), self.session.write():  # a read-only one can still be read
                self._open(texts)

    def _open(self, texts: list[str]) -> None:
        labels, hashes, rubric = (
            self.state.labels,
            self.state.content_hashes,
            self.session_rubric.key,
        )
        self.session.db.executemany(
            """INSERT OR IGNORE INTO openings
            SELECT key, ?, ?, ? FROM cards WHERE rubric = ? AND content_hash = ?""",
            [
                (labels[text].final, labels[text].blind, time.time(), rubric, hashes[text])
                for text in texts
            ],
        )

    def open_labels(self, count: int) -> Opened:
        """Open the next sealed labels in the seeded order."""
        if count < 1:
            raise InputError("No labels would be opened.", "Give a number from 1 up.")
        with self.session.write():  # undone if the ledger cannot be told
            self.state.reload()
            texts = self.state.sealed[:count]
            self._open(texts)
            self.state.reload()
            self.__dict__.pop("opened", None)
            if texts and self.state.ledger.unsaved:
                remedy = "Check that the folder can be written to and has room."
                raise InputError(
                    "the ledger cannot be written.", remedy, file=self.state.ledger.folder
                )
        return Opened(len(texts), self.label_counts())

    def suggested_opening(self, judge: JudgeState) -> int:
        return judge.labels_to_open

    def cost_of_opening(self, count: int) -> str:
        return opening_cost(self.state, self.state.sealed[:count])

    def label_counts(self) -> LabelCounts:
        state = self.state
        target = target_for_new_judge(state.copies, state.evidence)
        return LabelCounts(len(state.sealed), len(state.opened), target.counted + target.needed)

    @property
    def judges(self) -> list[JudgeState]:
        """Today's judges, then the earlier revisions that have a score, the latest first."""
        earlier = [judge for judge in reversed(self.state.revisions) if not judge.is_current]
        return self.state.judges + [judge for judge in earlier if self.rows_behind(judge)[1]]

    def pick(self, name: str | None) -> JudgeState | None:
        """The judge of this name, or else today's judge that was last decided on."""
        judges = {judge.name: judge for judge in self.judges}
        if name is not None and name not in judges:
            remedy = suggest(name, judges) if judges else "Get verdicts with `gradetui judge`."
            raise InputError(f"it has no judge '{name}'.", remedy, file=self.session.path)
        if name is not None:
            return judges[name]
        latest = reversed(judges.values())
        return max(latest, key=lambda judge: (judge.is_current, judge.standing.step), default=None)

    def replies(self, judge: JudgeState) -> dict[int, Reply]:
        fingerprint = judge.fingerprint
        if fingerprint not in self._replies:
            stored = all_judges(self.session_rubric)[fingerprint]
            self._replies[fingerprint] = replies_by_item(self.session, stored)
        return self._replies[fingerprint]

    def verdict(self, judge: JudgeState, content_hash: str) -> Verdict:
        """On an opened item."""
        rows = self.on_opened(judge, examples=True)
        return next((row.judge for row in rows if row.item == content_hash), "unknown")

    def examples(self) -> set[str]:
        return self.rubric.example_hashes()

    def on_opened(self, judge: JudgeState, *, examples: bool = False) -> list[Evidence]:
        rows, hashes = judge.on_opened(examples=examples), self.state.content_hashes
        return [replace(row, item=hashes[text]) for text, row in rows.items()]

    def decided_rows(self, judge: JudgeState) -> list[Evidence]:
        """The labels and verdicts that it was decided on. No screen may name their items."""
        scoring, hashes = judge.decided_on, self.state.content_hashes
        if judge.name not in self._decided_rows:
            self._decided_rows[judge.name] = [
                Evidence(
                    hashes.get(text, text), pair.final, pair.verdict, scoring.labels[text].blind
                )
                for text, pair in (scoring.pairs.items() if scoring else ())
                if scoring and pair.final != "conflict"
            ]
        return self._decided_rows[judge.name]

    def rows_behind(self, judge: JudgeState) -> tuple[Basis, list[Evidence]]:
        """The labels and verdicts from which the judge's figures may be worked out."""
        if rows := self.decided_rows(judge):
            return "decision", rows
        return "practice", self.on_opened(judge)

    def scored_items(self, judge: JudgeState) -> tuple[Basis, list[Scored]]:
        """The part of those whose items are in this session."""
        basis, rows = self.rows_behind(judge)
        return basis, [(row, self._traits[row.item]) for row in rows if row.item in self._traits]

    @cached_property
    def _traits(self) -> dict[str, Traits]:
        return traits_by_hash(self.session_rubric)

    def summary(self, judge: JudgeState) -> JudgeSummary:
        current, diagnosis = judge.standing, judge.diagnosis
        basis: Basis = "decision" if judge.decided_on else "practice"
        counts = (
            judge.decided_on.counts if judge.decided_on else count_evidence(self.on_opened(judge))
        )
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
            newer_labels=judge.since_decision.n,
            newer_agreed=judge.since_decision.agree if current.expires_at else None,
            newer_overturned=judge.overturned_since_decision if current.expires_at else 0,
            score=Score(basis, counts, measure(counts)) if counts.n else None,
        )

    def next_step(self, judge: JudgeState | None) -> NextStep:
        chosen = judge if judge and judge.is_current else self.state.judge()
        return rubric_step(self.state, chosen, in_review=True)

    def overview(self, chosen: JudgeState | None) -> Overview:
        panel = self.state.panel(chosen)
        return Overview(
            session=self.session.name,
            rubric=self.rubric.id,
            question=self.rubric.question.strip(),
            agreement_needed=self.rubric.calibration.agreement,
            labels=self.label_counts(),
            judges=[self.summary(judge) for judge in self.judges],
            reviewers=panel.reviewers(),
            ceiling=panel.ceiling(),
            next=self.next_step(chosen),
        )


@contextmanager
def open_review(name: str | Path, rubric: str | None = None) -> Iterator[Review]:
    with open_recorded(name) as session:
        yield Review(pick_rubric(session, rubric))


def miss_of(row: Evidence) -> Miss | None:
    if row.judge == row.human:
        return None
    if row.judge == "unknown":
        return "no answer"
    return "missed failure" if row.judge == "pass" else "false alarm"
