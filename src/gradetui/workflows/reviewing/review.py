"""The lead's view of a session, and the one place that keeps sealed labels sealed.

A judge is scored on the evidence of its own decision, or on opened labels at their opened values.
Which items it got wrong is known for opened labels alone.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from gradetui.calibration.attempts import AttemptHistory
from gradetui.calibration.consensus import final_labels
from gradetui.calibration.record import Evidence, JudgeFacts, Record
from gradetui.calibration.slices import Scored, Traits
from gradetui.calibration.summary import Basis, JudgeSummary, LabelCounts, Score, State, score_of
from gradetui.calibration.validity import faults
from gradetui.errors import InputError, suggest
from gradetui.formats.record_file import CALIBRATIONS_FOLDER
from gradetui.formats.spot_check_file import revocation
from gradetui.store.cards import cards_in_order
from gradetui.store.connect import open_session
from gradetui.store.labels import current_answers
from gradetui.store.openings import Opening, add_openings, note_practice, openings, practised
from gradetui.store.rubrics import StoredRubric, pick_rubric
from gradetui.store.session import Session
from gradetui.store.traits import traits_by_hash
from gradetui.store.verdicts import StoredJudge, all_judges, named_judges, replies_by_item
from gradetui.verdicts import Judge, Reply, same_model
from gradetui.workflows.calibrating.calibrate import filed_records, history_of
from gradetui.workflows.pooling import PooledSession

_UNTRIED = Judge(name="", kind="imported")


class JudgeRevision(Struct, eq=False):
    """One revision of a judge, with its latest record."""

    name: str
    stored: StoredJudge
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
    fresh_lost: int
    labels: LabelCounts  # afterwards


class Review:
    def __init__(self, session: Session, stored: StoredRubric, folder: Path = CALIBRATIONS_FOLDER):
        self.session, self.stored, self._folder = session, stored, folder
        self.history = history_of(
            _UNTRIED, [PooledSession(session, stored, None)], filed_records(folder)
        )
        with session.read():
            self.practised = practised(session, stored)
            self.revisions = self._revisions()
            self._load_labels()
        self._spent = self.history.spent()
        self._replies: dict[str, dict[int, Reply]] = {}

    def _revisions(self) -> list[JudgeRevision]:
        """Oldest first. A revision that has lost its name is told apart by its fingerprint."""
        latest = {record.judge.fingerprint: record for record in self.history.records}
        named = named_judges(self.session, self.stored)
        found = []
        for key, judge in all_judges(self.session, self.stored).items():
            names = [name for name, holder in named.items() if holder.key == judge.key]
            for name in names or [f"{judge.judge.name}@{key[:6]}"]:
                found.append(JudgeRevision(name, judge, key, bool(names), latest.get(key)))
        return found

    def _load_labels(self) -> None:
        cards = cards_in_order(self.session, self.stored, answered=True)
        self.cards = {card.content_hash: card for card in cards}
        self.answers = current_answers(self.session, self.stored, ("sample", "resolve"))
        self._final = final_labels(self.answers).final
        opened = openings(self.session, self.stored)
        self.opened = {key: opening for key, opening in opened.items() if key in self.cards}
        self._sealed = [key for key in self.cards if key in self._final and key not in opened]

    @property
    def judges(self) -> list[JudgeRevision]:
        """Today's judges, then the earlier revisions that have been scored, the latest first."""
        today = [j for j in self.revisions if j.current and j.stored.judge.kind != "check"]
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

    def stock(self) -> LabelCounts:
        return self.cost_of_opening(0).labels

    def cost_of_opening(self, count: int) -> Opened:
        taken, left = self._sealed[:count], self._sealed[count:]
        lost, fresh = (sum(key not in self._spent for key in keys) for keys in (taken, left))
        needed = self.stored.rubric.calibration.min_labels
        stock = LabelCounts(len(left), len(self.opened) + len(taken), fresh, needed)
        return Opened(len(taken), lost, stock)

    def open_labels(self, count: int) -> Opened:
        """Open the next sealed labels in the seeded order, as they stand at this moment."""
        if count < 1:
            raise InputError("No labels would be opened.", "Give a number from 1 up.")
        with self.session.write():
            self._load_labels()
            result, now = self.cost_of_opening(count), time.time()
            labels = {key: self._final[key] for key in self._sealed[:count]}
            block = {key: Opening(final.label, final.blind, now) for key, final in labels.items()}
            add_openings(self.session, self.stored, block)
        self._load_labels()
        return result

    def is_scored(self, judge: JudgeRevision) -> bool:
        """A first score can cost a judge something, so no view gives one without being asked."""
        return bool(judge.decision) or judge.fingerprint in self.practised

    def practice_forfeits(self, judge: JudgeRevision) -> bool:
        """Whether it could be decided on a certificate's opened labels, unless it practises."""
        history = AttemptHistory(
            self.history.records, JudgeFacts.of(judge.stored.judge), self.history.now
        )
        lent = history.may_use_opened(self.practised) - history.may_use_opened([judge.fingerprint])
        return not lent.isdisjoint(self.opened)

    def replies(self, judge: JudgeRevision) -> dict[int, Reply]:
        if judge.fingerprint not in self._replies:
            self._replies[judge.fingerprint] = replies_by_item(self.session, judge.stored)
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
                note_practice(self.session, self.stored, judge.fingerprint)
                self.practised.append(judge.fingerprint)
        return rows

    def examples(self) -> set[str]:
        return self.stored.rubric.example_hashes()

    def wrote(self, judge: JudgeRevision, content_hash: str) -> bool:
        return same_model(self.cards[content_hash].model, judge.stored.judge.model)

    def evidence(self, judge: JudgeRevision) -> tuple[Basis, list[Evidence]]:
        """All that its figures may be drawn from."""
        if judge.decision:
            return "decision", judge.decision
        return "practice", self.on_opened(judge) if self.is_scored(judge) else []

    def scored_items(self, judge: JudgeRevision) -> tuple[Basis, list[Scored]]:
        """The part of its evidence whose items are in this session."""
        basis, rows = self.evidence(judge)
        return basis, [(row, self._traits[row.item]) for row in rows if row.item in self._traits]

    @cached_property
    def _traits(self) -> dict[str, Traits]:
        return traits_by_hash(self.session, self.stored)

    def standing(self, judge: JudgeRevision) -> JudgeSummary:
        standing = JudgeSummary(
            name=judge.name,
            model=judge.stored.judge.model,
            fingerprint=judge.fingerprint,
            current=judge.current,
            outcome="undecided",
        )
        if record := judge.record:
            standing.outcome, standing.reasons = self._outcome(record)
            standing.decided_at, standing.expires_at = record.created_at, record.expires_at
            standing.newer_labels = self._newer_labels(judge, record)
        if record and record.counts and record.metrics:
            standing.score = Score("decision", record.counts, record.metrics)
        else:
            standing.score = score_of(self.evidence(judge)[1], "practice")
        return standing

    def _outcome(self, record: Record) -> tuple[State, list[str]]:
        if record.outcome != "certified":
            return "rejected" if record.outcome == "rejected" else "withdrawn", record.reasons
        if revoked := revocation(self.stored.rubric, record.judge.fingerprint, self._folder):
            return "revoked", [revoked]
        against = faults(record, self.history.now, self.stored.rubric)
        return "lapsed" if against else "certified", against

    def _newer_labels(self, judge: JudgeRevision, record: Record) -> int:
        decided_at = record.created_at.timestamp()
        then = {row.item: row.human for row in judge.decision if not row.carried}
        touched = {answer.content_hash for answer in self.answers if answer.at > decided_at}
        touched |= (then.keys() & self.cards.keys()) - self._final.keys()  # taken back
        return sum(
            then.get(key) != (self._final[key].label if key in self._final else None)
            for key in touched - self.opened.keys() - self.examples()
            if not self.wrote(judge, key)
        )


def _recency(judge: JudgeRevision) -> tuple[bool, float]:
    return judge.current, judge.record.created_at.timestamp() if judge.record else 0


@contextmanager
def open_review(name: str | Path, rubric: str | None = None) -> Iterator[Review]:
    with open_session(name) as session:
        yield Review(session, pick_rubric(session, rubric))
