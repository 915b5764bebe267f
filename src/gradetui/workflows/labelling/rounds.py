"""One reviewer's way through one rubric's cards. Its state moves only after a commit."""

import time
from typing import NamedTuple

from gradetui.items import Shown
from gradetui.labels import Label, LabelEvent
from gradetui.store.cards import shown_content
from gradetui.store.labels import add_events
from gradetui.store.queue import CLAIM_SECONDS, CardQueue, ChosenCardQueue, Given, sample_answers


class CardToGrade(NamedTuple):
    content_hash: str
    shown: Shown
    answers: list[Given]  # other people's, and so empty except when resolving


class Round:
    """`card` is what to show: the next to grade, an earlier one revisited, or None at the end."""

    def __init__(self, pool: CardQueue, *, counts_to_goal: bool = False) -> None:
        self._pool, self._session = pool, pool.session
        self.rubric, self.queue, self.reviewer = pool.stored.rubric, pool.queue, pool.reviewer
        self.card: CardToGrade | None = None
        self._next: CardToGrade | None = None
        self.skipped = 0
        self._claimed_at = 0.0
        self._replaced: Given | None = None
        self._goal = self.rubric.calibration.min_labels if counts_to_goal else 0
        with self._session.read():
            self.given = pool.given()  # the latest last
            self._trail = dict.fromkeys(self.given)  # unlike `given`, a change moves nothing
            self.left = pool.count_left()
            self._decided = pool.count_decided(self._goal)
            self.is_new = not self.given and not pool.is_trained()

    @property
    def goal(self) -> tuple[int, int] | None:
        """The team's labels and how many calibration needs, where that is far short of all."""
        far = self._goal and len(self.given) + self.left > 2 * self._goal
        return (self._decided, self._goal) if far else None

    @property
    def own_answer(self) -> Given | None:
        """The reviewer's own answer for the card, if it is being revisited."""
        return self.given.get(self.card.content_hash) if self.card else None

    @property
    def place(self) -> int | None:
        """Of the card being revisited, among the reviewer's own labels."""
        return (
            list(self._trail).index(self.card.content_hash)
            if self.card and self.own_answer
            else None
        )

    def deal(self, *, even_if_claimed: bool = False) -> None:
        """Claim and show the first card that needs a label."""
        with self._session.write():
            card = self._claim(self._pool.first_free(even_if_claimed=even_if_claimed))
            counts = self._count(None if self.skipped or not card else self.left)
        self.card = self._next = card
        self.left, self._decided = counts

    def peek(self) -> None:
        """Show that card without a claim, for when the file cannot be written."""
        with self._session.read():
            self.card = self._next = self._load(self._pool.first_free())

    def answer(self, label: Label, note: str = "", seconds: float | None = None) -> None:
        """Save a label for the card and claim the next, in one transaction."""
        assert self.card
        content_hash = self.card.content_hash
        with self._session.write():
            self._record(content_hash, label, note, seconds)
            card = self._claim(self._pool.first_free())
            left = self.left - (content_hash not in self.given)
            counts = self._count(left if card and left > 0 else None)
        self._replaced = self.given.pop(content_hash, None)
        self.given[content_hash], self._trail[content_hash] = Given(label, note), None
        self.card = self._next = card
        self.left, self._decided = counts

    def undo(self) -> Given | None:
        """Bring back, unlabelled, the card being revisited or else the last one labelled."""
        if not self.given:
            return None
        content_hash = (
            self.card.content_hash if self.card and self.own_answer else next(reversed(self.given))
        )
        with self._session.write():
            self._record(content_hash, None)
            card, counts = self._claim(content_hash), self._count()
        self.card = self._next = card
        self.left, self._decided = counts
        del self._trail[content_hash]
        return self.given.pop(content_hash)

    def take_back(self) -> tuple[str, Given]:
        """Put things as they were before the last answer, which was not meant, and return it."""
        content_hash, unmeant = next(reversed(self.given.items()))
        if self._replaced is None:
            self.undo()
        else:
            with self._session.write():
                self._record(content_hash, *self._replaced)
                card = self._load(content_hash)
            self.card, self.given[content_hash] = card, self._replaced
        return content_hash, unmeant

    def revisit(self, step: int) -> bool:
        """Move among the reviewer's own labels, and say whether there was anywhere to go.

        The way in is the label last given or changed.
        """
        trail, place = list(self._trail), self.place
        if place is None and (step > 0 or not trail):
            return False
        to = trail.index(next(reversed(self.given))) if place is None else place + step
        if not 0 <= to <= len(trail):
            return False
        with self._session.read():
            self.card = self._load(trail[to]) if to < len(trail) else self._next
        return True

    def stop_revisiting(self) -> None:
        self.card = self._next

    def skip(self) -> None:
        """Leave a chosen card as it is until the next sitting."""
        if self.card and not self.own_answer and isinstance(self._pool, ChosenCardQueue):
            self._pool.drop(self.card.content_hash)
            self.skipped += 1
        self.deal()

    def keep_up(self, at_work: bool) -> None:
        """Renew the claim of a reviewer at work, and take in what others have done."""
        with self._pool.briefly():
            if at_work and self._next and time.monotonic() - self._claimed_at > CLAIM_SECONDS / 5:
                self._pool.claim(self._next.content_hash)
                self._claimed_at = time.monotonic()
            with self._session.read():
                self.left, self._decided = self._count()
                is_free = self.card is None and self.left and self._pool.first_free()
            if is_free:
                self.deal()

    def release(self) -> None:
        """Give the open card back to the pool. If that fails, the claim lapses."""
        if self._next:
            with self._pool.briefly():
                self._pool.claim(None)

    def end_training(self) -> None:
        self.is_new = False
        with self._pool.briefly():
            self._pool.mark_trained()

    def _count(self, left: int | None = None) -> tuple[int, int]:
        settled = left is not None and self._decided >= self._goal
        decided = self._decided if settled else self._pool.count_decided(self._goal)
        return self._pool.count_left() if left is None else left, decided

    def _record(
        self, content_hash: str, label: Label | None, note: str = "", seconds: float | None = None
    ) -> None:
        event = LabelEvent(
            content_hash=content_hash,
            reviewer=self.reviewer,
            label=label,
            source="screen",
            blind=self.queue != "resolve",
            queue=self.queue,
            note=note,
            seconds=seconds,
        )
        add_events(self._session, self._pool.stored, [event])

    def _claim(self, content_hash: str | None) -> CardToGrade | None:
        self._pool.claim(content_hash)
        self._claimed_at = time.monotonic()
        return self._load(content_hash)

    def _load(self, content_hash: str | None) -> CardToGrade | None:
        if content_hash is None:
            return None
        where = (self._session, self._pool.stored, content_hash)
        answers = sample_answers(*where) if self.queue == "resolve" else []
        return CardToGrade(content_hash, shown_content(*where), answers)
