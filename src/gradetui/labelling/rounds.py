"""One reviewer's way through one rubric's cards. Its state moves only after a commit."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from gradetui.errors import GradetuiError
from gradetui.labelling.queue import (
    CLAIM_SECONDS,
    CardQueue,
    ChosenCardQueue,
    MixedQueues,
    sample_answers,
)
from gradetui.model.items import Shown
from gradetui.model.labels import Given, Label, LabelEvent
from gradetui.store.cards import shown_content
from gradetui.store.labels import add_events
from gradetui.store.rubric_edits import EarlierAnswer


class CardToGrade(NamedTuple):
    content_hash: str
    shown: Shown
    answers: list[Given]  # other people's, and so empty except when resolving
    draft: str  # a note that the reviewer wrote without answering


class Target(NamedTuple):
    """The team's labels that count towards a check of a judge, and about how many it lacks."""

    counted: int
    lacking: int


class Round:
    """`card` is what to show: the next to grade, an earlier one revisited, or None at the end."""

    def __init__(
        self,
        pools: Sequence[CardQueue],
        *,
        has_target: bool = False,
        earlier: Mapping[str, EarlierAnswer] | None = None,
    ) -> None:
        """`earlier` holds the reviewer's answers under an earlier wording of the rubric."""
        self._queues, first = MixedQueues(pools), pools[0]
        self.rubric, self.queue, self.reviewer = (
            first.session_rubric.rubric,
            first.queue,
            first.reviewer,
        )
        self.earlier = earlier or {}
        self.card: CardToGrade | None = None
        self._next: CardToGrade | None = None
        self.skipped = 0
        self.target: Target | None = None
        self._claimed_at = 0.0
        with self._queues.read():
            self.given = self._queues.given()  # the latest last
            self.trail = list(self.given)  # unlike in `given`, a change moves nothing
            self.left = self._queues.count_left()
            self._has_context = any(pool.usually_has_context() for pool in pools)
            self.is_new = not self.given and not first.is_trained()
        is_large = len(self.given) + self.left > self.rubric.calibration.min_labels
        self.has_target = has_target and is_large

    @property
    def wanted(self) -> int:
        """How many more labels to ask of this reviewer."""
        return min(self.left, self.target.lacking) if self.target else self.left

    @property
    def own_answer(self) -> Given | None:
        """The reviewer's own answer for the card, if it is being revisited."""
        if self.card is None or self.card is self._next:
            return None
        return self.given.get(self.card.content_hash)

    @property
    def place(self) -> int | None:
        """Of the card being revisited, among the reviewer's own labels."""
        return self.trail.index(self.card.content_hash) if self.card and self.own_answer else None

    def update_target(self) -> None:
        """Count again what is lacking. It reads the project's history, so call it when idle."""
        if self.has_target:
            from gradetui.ledger.label_progress import sealed_labels  # slow to import

            with suppress(GradetuiError), self._queues.briefly():  # `status` tells of such faults
                sealed = sealed_labels([queue.session_rubric for queue in self._queues.pools])
                self.target = Target(sealed.total, sealed.lacking())
            self.has_target = self.target is not None

    def deal(self, *, even_if_claimed: bool = False) -> None:
        """Claim and show the first card that needs a label."""
        with self._queues.write():
            card = self._claim(self._queues.first_free(even_if_claimed=even_if_claimed))
            left = self._queues.count_left() if self.skipped or not card else self.left
        self.card = self._next = card
        self.left = left

    def peek(self) -> None:
        """Show that card without a claim, for when the file cannot be written."""
        with self._queues.read():
            self.card = self._next = self._load(self._queues.first_free())

    def likely_next(self) -> list[Shown]:
        """The card that each session would deal after this one. Nothing is claimed."""
        besides, found = self.card.content_hash if self.card else "", []
        with self._queues.briefly(), self._queues.read():
            for pool in self._queues.pools:
                if content_hash := pool.first_free(besides=besides):
                    found.append(self._shown(pool, content_hash))
        return found

    def answer(self, label: Label, note: str = "", seconds: float | None = None) -> None:
        """Save a label for the card and claim the next, in one transaction."""
        assert self.card
        content_hash = self.card.content_hash
        left = self.left if self.own_answer else self.left - 1
        with self._queues.write():
            self._record(content_hash, label, note, seconds)
            card = self._claim(self._queues.first_free())
            if not card or left <= 0:
                left = self._queues.count_left()
        if self.given.pop(content_hash, None) is None:
            self.trail.append(content_hash)
        self.given[content_hash] = Given(label, note)
        self.card = self._next = card
        self.left = left

    def save_draft(self, note: str) -> None:
        """Keep a note on the card until it is answered, even if that is another day."""
        assert self.card
        with self._queues.write():
            self._queues.with_card(self.card.content_hash)[0].set_draft(
                self.card.content_hash, note
            )
        self.card = self._next = self.card._replace(draft=note)

    def undo(self) -> Given | None:
        """Bring back, unlabelled, the card being revisited or else the last one labelled."""
        if not self.given:
            return None
        revisited = self.card.content_hash if self.card and self.own_answer else None
        content_hash = revisited or next(reversed(self.given))
        undone = self.given[content_hash]
        self.restore(content_hash, None)
        return undone

    def restore(self, content_hash: str, before: Given | None) -> None:
        """Show an answered card again, with the answer that it had before, or with none."""
        if before:
            with self._queues.write():
                self._record(content_hash, *before)
                card = self._load(content_hash)
            self.card, self.given[content_hash] = card, before
            return
        with self._queues.write():
            self._record(content_hash, None, draft=self.given[content_hash].note)
            card, left = self._claim(content_hash), self._queues.count_left()
        self.card = self._next = card
        self.left = left
        self.trail.remove(content_hash)
        del self.given[content_hash]

    def revisit(self, step: int) -> bool:
        """Move among the reviewer's own labels, and say whether there was anywhere to go."""
        to = (len(self.trail) if self.place is None else self.place) + step
        if not 0 <= to <= len(self.trail):
            return False
        if to == len(self.trail):
            self.stop_revisiting()
        else:
            self.card = self.answered_card(self.trail[to])
        return True

    def answered_card(self, content_hash: str) -> CardToGrade:
        with self._queues.read():
            card = self._load(content_hash)
        assert card
        return card

    def stop_revisiting(self) -> None:
        self.card = self._next

    def skip(self) -> None:
        """Leave a chosen card as it is until the next visit."""
        pool = self._queues.pools[0]
        if self.card and not self.own_answer and isinstance(pool, ChosenCardQueue):
            pool.drop(self.card.content_hash)
            self.skipped += 1
        self.deal()

    def refresh(self, at_work: bool) -> None:
        """Renew the claim of a reviewer at work, and take in what others have done."""
        with self._queues.briefly():
            if at_work and self._next and time.monotonic() - self._claimed_at > CLAIM_SECONDS / 5:
                self._queues.claim(self._next.content_hash)
                self._claimed_at = time.monotonic()
            with self._queues.read():
                self.left = self._queues.count_left()
                is_free = self.card is None and self.left and self._queues.first_free()
            if is_free:
                self.deal()

    def release(self) -> None:
        """Give the open card back to the pool. If that fails, the claim runs out by itself."""
        if self._next:
            with self._queues.briefly():
                self._queues.claim(None)

    def end_training(self) -> None:
        self.is_new = False
        with self._queues.briefly():
            self._queues.pools[0].mark_trained()

    def _record(
        self,
        content_hash: str,
        label: Label | None,
        note: str = "",
        seconds: float | None = None,
        draft: str = "",
    ) -> None:
        earlier = self.earlier.get(content_hash)  # an answer that is on show is as blind as it was
        event = LabelEvent(
            content_hash=content_hash,
            reviewer=self.reviewer,
            label=label,
            source="screen",
            blind=earlier.blind if earlier else self.queue != "resolve",
            queue=self.queue,
            note=note,
            seconds=seconds,
        )
        for pool in self._queues.with_card(content_hash):
            add_events(pool.session_rubric, [event])
            pool.set_draft(content_hash, draft)

    def _claim(self, content_hash: str | None) -> CardToGrade | None:
        self._queues.claim(content_hash)
        self._claimed_at = time.monotonic()
        return self._load(content_hash)

    def _shown(self, pool: CardQueue, content_hash: str) -> Shown:
        """Where other items have a context, a missing one is shown as empty."""
        shown = shown_content(pool.session_rubric, content_hash)
        return replace(shown, context=[]) if self._has_context and shown.context is None else shown

    def _load(self, content_hash: str | None) -> CardToGrade | None:
        if content_hash is None:
            return None
        pool = self._queues.with_card(content_hash)[0]
        is_resolving = self.queue == "resolve"
        answers = sample_answers(pool.session_rubric, content_hash) if is_resolving else []
        return CardToGrade(
            content_hash, self._shown(pool, content_hash), answers, pool.draft(content_hash)
        )
