"""One reviewer's way through a deck of cards. Its state moves only after a commit."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from gradetui.errors import GradetuiError
from gradetui.labelling.queue import (
    CLAIM_SECONDS,
    ChosenDeck,
    Deck,
    SampleDeck,
    SessionCard,
    copies_by_wording,
)
from gradetui.model.items import Shown
from gradetui.model.labels import Label, LabelEvent, NotedLabel
from gradetui.model.rubric import Rubric
from gradetui.store.labels import add_events
from gradetui.store.rubric_edits import EarlierAnswer


class Card(NamedTuple):
    """What the screen shows."""

    key: str
    content_hash: str
    rubric: Rubric
    shown: Shown
    answers: list[NotedLabel]  # other people's, and so empty except when resolving
    draft: str  # a note that the reviewer wrote without answering
    earlier: NotedLabel | None  # their own answer before a rewording, when reconfirming
    same_item: bool  # as the card that they have just answered


class Target(NamedTuple):
    """The team's labels that count towards a check of a judge, and how many more to ask for."""

    counted: int
    lacking: int  # 0 only when there are enough


class Round:
    """`card` is what to show: the next to grade, an earlier one revisited, or None at the end."""

    def __init__(
        self,
        deck: Deck,
        *,
        has_target: bool = False,
        earlier: Mapping[str, EarlierAnswer] | None = None,
        answers: Mapping[str, list[NotedLabel]] | None = None,
    ) -> None:
        """`earlier` and `answers` are what to show beside each card, by its key."""
        self.deck, self.queue, self.reviewer = deck, deck.queue, deck.reviewer
        self.rubrics = [*{source.wording: source.rubric for source in deck.sources}.values()]
        self.earlier, self._answers = earlier or {}, answers or {}
        self.card: Card | None = None
        self._next: Card | None = None
        self.skipped = 0
        self.target: Target | None = None
        self._claimed_at = 0.0
        with deck.read():
            self.given = deck.given()  # the latest last
            self.trail = list(self.given)  # unlike in `given`, a change moves nothing
            self.left = deck.count_left()
            self._with_context = {
                source.wording for source in deck.sources if source.usually_has_context()
            }
            cards = sum(source.count() for source in deck.sources)
        fewest = sum(rubric.calibration.min_labels for rubric in self.rubrics)
        self.has_target = has_target and cards > fewest  # in a small session, all are wanted

    @property
    def wanted(self) -> int:
        """How many more labels to ask of this reviewer."""
        return min(self.left, self.target.lacking) if self.target else self.left

    @property
    def own_answer(self) -> NotedLabel | None:
        """The reviewer's own answer for the card, if it is being revisited."""
        if self.card is None or self.card is self._next:
            return None
        return self.given.get(self.card.key)

    @property
    def place(self) -> int | None:
        """Of the card being revisited, among the reviewer's own labels."""
        return self.trail.index(self.card.key) if self.card and self.own_answer else None

    def update_target(self) -> None:
        """Count again what is lacking. It reads the ledger, so call it when idle."""
        if not self.has_target or not isinstance(self.deck, SampleDeck):
            return
        from gradetui.labelling.target import label_target  # slow to import

        with suppress(GradetuiError), self.deck.briefly():  # `status` tells of such faults
            copies = copies_by_wording(self.deck.sources)
            targets = {wording: label_target(copies[wording]) for wording in copies}
            self.deck.satisfied = {wording for wording in targets if targets[wording].enough}
            self.target = Target(
                sum(target.counted for target in targets.values()),
                # With no item left, it is still not enough.
                sum(target.more or target.needed for target in targets.values()),
            )
        self.has_target = self.target is not None

    def deal(self, *, even_if_claimed: bool = False) -> None:
        """Claim and show the first card that needs a label."""
        with self.deck.write():
            free = self.deck.first_free(after=self._last_key, even_if_claimed=even_if_claimed)
            card = self._claim(free)
            left = self.deck.count_left() if self.skipped or not card else self.left
        self.card = self._next = card
        self.left = left

    def peek(self) -> None:
        """Show that card without a claim, for when the file cannot be written."""
        with self.deck.read():
            free = self.deck.first_free(after=self._last_key)
            self.card = self._next = self._load(free) if free else None

    def likely_next(self) -> list[Shown]:
        """What would be dealt after this card, if anything. Nothing is claimed."""
        upcoming = []
        with self.deck.briefly(), self.deck.read():
            key = self.card.key if self.card else ""
            if free := self.deck.first_free(after=key, besides=key):
                upcoming.append(self._load(free).shown)
        return upcoming

    def answer(self, label: Label, note: str = "", seconds: float | None = None) -> None:
        """Save a label for the card and claim the next, in one transaction."""
        assert self.card
        key, is_change = self.card.key, self.own_answer is not None
        left = self.left if is_change else self.left - 1
        with self.deck.write():
            answered = self._record(key, label, note, seconds)
            free = self.deck.first_free(after=self._last_key if is_change else key)
            card = self._claim(free)
            if card and free and free.item_identity == answered.item_identity:
                card = card._replace(same_item=True)
            if not card or left <= 0:
                left = self.deck.count_left()
        if self.given.pop(key, None) is None:
            self.trail.append(key)
        self.given[key] = NotedLabel(label, note)
        self.card = self._next = card
        self.left = left

    def set_note(self, key: str, note: str) -> None:
        """Change the note on an answered card, and stay where we are."""
        given = NotedLabel(self.given[key].label, note)
        if given != self.given[key]:
            with self.deck.write():
                self._record(key, *given)
            self.given[key] = given

    def save_draft(self, note: str) -> None:
        """Keep a note on the card until it is answered, even if that is another day."""
        assert self.card
        with self.deck.write():
            self.deck.set_draft(self._find(self.card.key), note)
        self.card = self._next = self.card._replace(draft=note)

    def undo(self) -> NotedLabel | None:
        """Bring back, unlabelled, the card being revisited or else the last one labelled."""
        if not self.given:
            return None
        key = self.card.key if self.card and self.own_answer else next(reversed(self.given))
        undone = self.given[key]
        self.restore(key, None)
        return undone

    def restore(self, key: str, before: NotedLabel | None) -> None:
        """Show an answered card again, with the answer that it had before, or with none."""
        if before:
            with self.deck.write():
                revisited = self._load(self._record(key, *before))
            self.card, self.given[key] = revisited, before
            return
        with self.deck.write():
            card = self._claim(self._record(key, None, draft=self.given[key].note))
            left = self.deck.count_left()
        self.card = self._next = card
        self.left = left
        self.trail.remove(key)
        del self.given[key]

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

    def answered_card(self, key: str) -> Card:
        with self.deck.read():
            return self._load(self._find(key))

    def stop_revisiting(self) -> None:
        self.card = self._next

    def skip(self) -> None:
        """Leave a chosen card as it is until the next visit."""
        if self.card and not self.own_answer and isinstance(self.deck, ChosenDeck):
            self.deck.drop(self.card.key)
            self.skipped += 1
        self.deal()

    def refresh(self, at_work: bool) -> None:
        """Renew the claim of a reviewer at work, and take in what others have done."""
        with self.deck.briefly():
            if at_work and self._next and time.monotonic() - self._claimed_at > CLAIM_SECONDS / 5:
                self.deck.claim(self._next.key)
                self._claimed_at = time.monotonic()
            with self.deck.read():
                self.left = self.deck.count_left()
                is_free = self.card is None and self.left and self.deck.first_free(after=None)
            if is_free:
                self.deal()

    def release(self) -> None:
        """Give the open card back to the pool. If that fails, the claim runs out by itself."""
        if self._next:
            with self.deck.briefly():
                self.deck.claim(None)

    @property
    def _last_key(self) -> str | None:
        return self.trail[-1] if self.trail else None

    def _find(self, key: str) -> SessionCard:
        return self.deck.copies(key)[0]

    def _record(
        self,
        key: str,
        label: Label | None,
        note: str = "",
        seconds: float | None = None,
        draft: str = "",
    ) -> SessionCard:
        copies = self.deck.copies(key)
        earlier = self.earlier.get(key)  # an answer that is on show is as blind as it was
        event = LabelEvent(
            content_hash=copies[0].content_hash,
            reviewer=self.reviewer,
            label=label,
            source="screen",
            blind=earlier.blind if earlier else self.queue != "resolve",
            queue=self.queue,
            note=note,
            seconds=seconds,
        )
        for card in copies:
            add_events(card.source.session_rubric, [event])
            self.deck.set_draft(card, draft)
        return copies[0]

    def _claim(self, card: SessionCard | None) -> Card | None:
        self.deck.claim(card.key if card else None)
        self._claimed_at = time.monotonic()
        return self._load(card) if card else None

    def _load(self, card: SessionCard) -> Card:
        shown, earlier = card.shown(), self.earlier.get(card.key)
        if shown.context is None and card.source.wording in self._with_context:
            shown = replace(shown, context=[])  # so that the screen says that it has none
        return Card(
            key=card.key,
            content_hash=card.content_hash,
            rubric=card.source.rubric,
            shown=shown,
            answers=self._answers.get(card.key, []),
            draft=self.deck.draft(card),
            earlier=NotedLabel(earlier.label, earlier.note) if earlier else None,
            same_item=False,
        )
