"""The lead's view of a session, and the one place that keeps sealed labels sealed."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradetui.calibration.judge_status import JudgeState, RubricState
from gradetui.calibration.next_step import NextStep, rubric_step
from gradetui.errors import InputError, StoreError, suggest
from gradetui.ledger.history import JudgeHistory
from gradetui.ledger.record import Evidence, JudgeFacts, Record
from gradetui.ledger.rules import labels_for_new_judge
from gradetui.ledger.summary import Basis, JudgeSummary, LabelCounts, Score, score_of
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import Reply, same_model
from gradetui.review.slices import Scored, Traits, traits_by_hash
from gradetui.store.cards import cards_in_order
from gradetui.store.connect import open_session
from gradetui.store.openings import Opening, add_openings, note_practice, openings
from gradetui.store.rubrics import SessionRubric, pick_rubric
from gradetui.store.verdicts import StoredJudge, all_judges, named_judges, replies_by_item

# The lead's view of a session, and the one place that keeps sealed labels sealed.
#
# A judge is scored on the evidence of its own decision, or on opened labels at their opened values.
# Which items it got wrong is known for opened labels alone.


class JudgeRevision(Struct, eq=False):
    """One revision of a judge, with its latest record."""

    name: str
    stored_judge: StoredJudge
    fingerprint: str
    current: bool
    record: Record | None

    @property
    def decision(self) -> list[Evidence]:
        """The evidence of its decision. An insufficient record decided nothing."""
        return self.record.evidence if self.record and self.record.counts else []


class Opened(Struct):
    """What opening a block of labels does, or would do."""

    count: int
    labels: LabelCounts  # afterwards


class Review:
    def __init__(self, session_rubric: SessionRubric) -> None:
        self.session, self.session_rubric = session_rubric.session, session_rubric
        self._replies: dict[str, dict[int, Reply]] = {}
        self._load_labels()
        self.revisions = self._revisions()

    def _load_labels(self) -> None:
        self.state = RubricState(self.session_rubric)
        project = self.state.certificates.history
        if project.damaged:  # one that cannot be read may hide a rejection
            raise project.damaged[0]
        self.history, self.answers = self.state.history, self.state.labels.answers
        self.practised = set(self.history.practised)
        cards = cards_in_order(self.session_rubric, answered=True)
        self.cards = {card.content_hash: card for card in cards}
        self._final, opened = self.state.labels.consensus.final, self.state.labels.opened
        self.opened = {
            key: Opening(final.label, final.blind, opened[key].at)
            for key in self.cards
            if key in opened and (final := opened[key].label or self._final.get(key))
        }
        self._sealed = [key for key in self.cards if key in self._final and key not in opened]
        in_session = openings(self.session_rubric)
        if elsewhere := {key: one for key, one in self.opened.items() if key not in in_session}:
            with suppress(StoreError):  # a read-only session can still be read
                add_openings(self.session_rubric, elsewhere)

    def _remember(self) -> None:
        """Copy the session's new openings and practice into the project."""
        project = self.state.certificates.history
        project.read_session(self.session)
        project.save()

    def _revisions(self) -> list[JudgeRevision]:
        """Oldest first. A revision that has lost its name is told apart by its fingerprint."""
        latest = {record.judge.fingerprint: record for record in self.history.latest_records()}
        named = named_judges(self.session_rubric)
        found = []
        for key, judge in all_judges(self.session_rubric).items():
            names = [name for name, holder in named.items() if holder.key == judge.key]
            for name in names or [f"{judge.judge.name}@{key[:6]}"]:
                found.append(JudgeRevision(name, judge, key, bool(names), latest.get(key)))
        return found

    @property
    def judges(self) -> list[JudgeRevision]:
        """Today's judges, then the earlier revisions that have been scored, the latest first."""
        today = [j for j in self.revisions if j.current and j.stored_judge.judge.kind != "check"]
        return today + [j for j in self.revisions[::-1] if j not in today and self.is_scored(j)]

    def pick(self, name: str | None) -> JudgeRevision | None:
        """The judge of this name, or else today's judge that was last decided on."""
        judges = {judge.name: judge for judge in self.judges}
        if name is not None and name not in judges:
            remedy = suggest(name, judges) if judges else "Get verdicts with `gradetui judge`."
            raise InputError(f"it has no judge '{name}'.", remedy, file=self.session.path)
        if name is not None:
            return judges[name]
        return max(judges.values(), key=_recency, default=None)

    @property
    def rubric(self) -> Rubric:
        return self.session_rubric.rubric

    def suggested_opening(self, judge: JudgeRevision) -> int:
        return min(50, len(self._sealed))

    def label_counts(self) -> LabelCounts:
        return self.cost_of_opening(0).labels

    def cost_of_opening(self, count: int) -> Opened:
        taken = min(count, len(self._sealed))
        left, opened = len(self._sealed) - taken, len(self.opened) + taken
        return Opened(taken, LabelCounts(left, opened, self.labels_needed()))

    def labels_needed(self, rate: float | None = None) -> int:
        """About how many sealed labels a new judge will need, if it is right at this rate."""
        failed = self.history.failed_judges(self.history.now)
        return labels_for_new_judge(failed, self.session_rubric.rubric.calibration, rate)

    def open_labels(self, count: int) -> Opened:
        """Open the next sealed labels in the seeded order, at their values of this moment."""
        if count < 1:
            raise InputError("No labels would be opened.", "Give a number from 1 up.")
        with self.session.write():
            self._load_labels()
            result = self.cost_of_opening(count)
            self.open_these(self._sealed[:count])
        return result

    def open_these(self, content_hashes: Iterable[str]) -> None:
        """Open particular labels. Never choose them by a judge's verdict."""
        now, labels = time.time(), {key: self._final[key] for key in content_hashes}
        block = {key: Opening(final.label, final.blind, now) for key, final in labels.items()}
        with self.session.write():  # undone if the project cannot be told
            add_openings(self.session_rubric, block)
            self._remember()
        self._load_labels()

    def note_practice(self, fingerprint: str) -> None:
        """Remember that this judge has been scored on opened labels."""
        with self.session.write():
            note_practice(self.session_rubric, fingerprint)
            self._remember()
        self.practised.add(fingerprint)

    def is_scored(self, judge: JudgeRevision) -> bool:
        """Whether its score may be shown. Practice can forfeit labels, so it must be asked for."""
        return bool(judge.decision) or judge.fingerprint in self.practised

    def practice_forfeits(self, judge: JudgeRevision) -> bool:
        """Whether it could be decided on a certificate's opened labels, unless it practises."""
        history = JudgeHistory(self.history, JudgeFacts.of(judge.stored_judge.judge))
        own = {row.item for record in history.records for row in record.evidence}
        borrowed = {row.item for row in history.usable_when_opened()} - own
        return judge.fingerprint not in self.practised and not borrowed.isdisjoint(self.opened)

    def replies(self, judge: JudgeRevision) -> dict[int, Reply]:
        if judge.fingerprint not in self._replies:
            self._replies[judge.fingerprint] = replies_by_item(self.session, judge.stored_judge)
        return self._replies[judge.fingerprint]

    def on_opened(self, judge: JudgeRevision, *, examples: bool = False) -> list[Evidence]:
        """Its verdicts beside the opened labels. Any that it was not decided on are practice."""
        if not self.opened:
            return []
        replies, skipped = self.replies(judge), set() if examples else self.examples()
        rows = []
        for content_hash, opening in self.opened.items():
            reply = replies.get(self.cards[content_hash].item)
            if reply and content_hash not in skipped and not self.wrote(judge, content_hash):
                rows.append(Evidence(content_hash, opening.label, reply.verdict, opening.blind))
        if rows and judge.fingerprint not in self.practised:
            decided = {(row.item, row.judge) for row in judge.decision}
            if any((row.item, row.judge) not in decided for row in rows):
                self.note_practice(judge.fingerprint)
        return rows

    def examples(self) -> set[str]:
        return self.session_rubric.rubric.example_hashes()

    def wrote(self, judge: JudgeRevision, content_hash: str) -> bool:
        """Whether the output came from the judge's own model."""
        return same_model(self.cards[content_hash].model, judge.stored_judge.judge.model)

    def evidence(self, judge: JudgeRevision) -> tuple[Basis, list[Evidence]]:
        """The labels and verdicts from which the judge's figures may be worked out."""
        if judge.decision:
            return "decision", judge.decision
        return "practice", self.on_opened(judge) if self.is_scored(judge) else []

    def scored_items(self, judge: JudgeRevision) -> tuple[Basis, list[Scored]]:
        """The part of its evidence whose items are in this session."""
        basis, rows = self.evidence(judge)
        return basis, [(row, self._traits[row.item]) for row in rows if row.item in self._traits]

    @cached_property
    def _traits(self) -> dict[str, Traits]:
        return traits_by_hash(self.session_rubric)

    def judge_state(self, judge: JudgeRevision) -> JudgeState:
        named = (
            replace(judge.stored_judge.judge, name=judge.name)
            if judge.current
            else judge.stored_judge.judge
        )
        return JudgeState(self.state, StoredJudge(judge.stored_judge.key, named))

    def summary(self, judge: JudgeRevision) -> JudgeSummary:
        state, record = self.judge_state(judge), judge.record
        outcome = state.verification.state
        if record and record.counts and record.metrics:
            score: Score | None = Score("decision", record.counts, record.metrics)
        else:
            score = score_of(self.evidence(judge)[1], "practice")
        return JudgeSummary(
            name=judge.name,
            model=judge.stored_judge.judge.model,
            fingerprint=judge.fingerprint,
            current=judge.current,
            outcome=outcome,
            reasons=[] if outcome == "undecided" else state.verification.reasons,
            decided_at=record.created_at if record else None,
            expires_at=record.expires_at if record else None,
            newer_labels=state.newer_labels,
            score=score,
        )


def _recency(judge: JudgeRevision) -> tuple[bool, float]:
    return judge.current, judge.record.created_at.timestamp() if judge.record else 0


@contextmanager
def open_review(name: str | Path, rubric: str | None = None) -> Iterator[Review]:
    with open_session(name) as session:
        yield Review(pick_rubric(session, rubric))


# `review`: the state and score of every judge, and what to do next.


class Overview(Struct):
    session: str
    rubric: str
    question: str
    agreement_needed: float
    labels: LabelCounts
    judges: list[JudgeSummary]
    next: NextStep


def overview_of(review: Review, chosen: JudgeRevision | None) -> Overview:
    """The next step is about the chosen judge."""
    rubric = review.session_rubric.rubric
    return Overview(
        session=review.session.name,
        rubric=rubric.id,
        question=rubric.question.strip(),
        agreement_needed=rubric.calibration.agreement,
        labels=review.label_counts(),
        judges=[review.summary(judge) for judge in review.judges],
        next=step_for(review, chosen),
    )


def step_for(review: Review, judge: JudgeRevision | None) -> NextStep:
    if judge is None or not judge.current:
        return rubric_step(review.state)
    score = review.summary(judge).score
    practice = score.counts if score and score.basis == "practice" else None
    return rubric_step(review.state, review.judge_state(judge), practice)
