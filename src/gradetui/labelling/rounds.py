"""One reviewer's way through a deck of cards. Its state moves only after a commit."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from gradetui.errors import GradetuiError
from gradetui.labelling.queue import CLAIM_SECONDS, Deck, RubricCards, SessionCard, write_all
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
    draft: str  # a note that the reviewer wrote without answering
    same_item: bool = False  # as the card that they have just answered


class Round:
    """`card` is what to show: the next to grade, an earlier one revisited, or None at the end."""

    def __init__(
        self,
        deck: Deck,
        earlier: Mapping[str, EarlierAnswer] | None = None,
        answers: Mapping[str, list[NotedLabel]] | None = None,
    ) -> None:
        """By a card's key: one's own `earlier` answer to reconfirm, or the `answers` to resolve."""
        self.deck, self.queue, self.reviewer = deck, deck.queue, deck.reviewer
        self.earlier, self.answers = earlier or {}, answers or {}
        self.card: Card | None = None
        self._dealt: Card | None = None
        self.lacking: int | None = None  # labels, before a judge can be checked; None if all count
        self._claimed_at = 0.0
        sources, count = deck.sources, "SELECT cards FROM rubrics WHERE key = :rubric"
        with deck.read():
            self.given = deck.given()  # the latest last
            self.trail = list(self.given)  # in the order first answered, which a change keeps
            self.left = deck.count_left()
            self._with_context = {each.wording for each in sources if each.usually_has_context()}
            cards = sum(source.rows(count)[0][0] for source in sources)
            self.is_pack = sources[0].session.is_pack
        fewest = sum(first.rubric.calibration.min_labels for first, *_ in deck.by_wording.values())
        # In a pack or a small session, all are wanted.
        self.has_target = deck.is_sample and not self.is_pack and cards > fewest

    @property
    def wanted(self) -> int:
        """How many more labels to ask of this reviewer."""
        return self.left if self.lacking is None else min(self.left, self.lacking)

    @property
    def own_answer(self) -> NotedLabel | None:
        """The reviewer's own answer for the card, if it is being revisited."""
        return self.given.get(self.card.key) if self.card and self.card is not self._dealt else None

    @property
    def place(self) -> int:
        """The card's index in `trail`. One that has no answer comes after them all."""
        return self.trail.index(self.card.key) if self.card and self.own_answer else len(self.trail)

    def to_practise(self) -> list[RubricCards]:
        """Each rubric that has examples, if the reviewer is new to it."""
        with self.deck.read():
            return [
                copies[0]
                for copies in self.deck.by_wording.values()
                if copies[0].rubric.examples
                and not any(copy.is_familiar_to(self.reviewer) for copy in copies)
            ]

    def update_target(self) -> None:
        """Count again what is lacking. It reads the ledger, so call it when idle."""
        if self.has_target:
            from gradetui.labelling.target import label_targets  # slow to import

            with suppress(GradetuiError), self.deck.briefly():  # `status` tells of such faults
                targets = label_targets(self.deck.sources)
                self.deck.satisfied = {wording for wording in targets if targets[wording].enough}
                # With no item left, it is still not enough.
                self.lacking = sum(target.more or target.needed for target in targets.values())
            self.has_target = self.lacking is not None

    def deal(self, *, even_if_claimed: bool = False) -> None:
        """Claim and show the first card that needs a label."""
        with write_all(self.deck.sessions):
            free = self.deck.first_free(self._last_key, even_if_claimed=even_if_claimed)
            card = self._claim(free)
            left = self.deck.count_left() if self.deck.skipped or not card else self.left
        self.show(card, left)

    def peek(self) -> Card | None:
        """What would be dealt after the card on show, if any is. Nothing is claimed."""
        key = self.card.key if self.card else ""
        with self.deck.read():
            free = self.deck.first_free(key or self._last_key, besides=key)
            return self._load(free) if free else None

    def answer(self, label: Label, note: str = "", seconds: float | None = None) -> None:
        """Save a label for the card and claim the next, in one transaction."""
        assert self.card
        key, is_change = self.card.key, self.own_answer is not None
        left = self.left if is_change else self.left - 1
        with write_all(self.deck.sessions):
            answered = self._record(key, label, note, seconds)
            free = self.deck.first_free(self._last_key if is_change else key)
            card = self._claim(free)
            if card and free and free.item_identity == answered.item_identity:
                card = card._replace(same_item=True)
            if not card or left <= 0:
                left = self.deck.count_left()
        if self.given.pop(key, None) is None:
            self.trail.append(key)
        self.given[key] = NotedLabel(label, note)
        self.show(card, left)

    def save_note(self, note: str) -> None:
        """It goes with the card's answer. If there is none yet, it is kept as a draft."""
        assert self.card
        key, own_answer = self.card.key, self.own_answer
        if own_answer is None:
            self.deck.set_draft(self.deck.copies(key)[0], note)
            self.show(self.card._replace(draft=note), self.left)
        elif note != own_answer.note:
            self.restore(key, NotedLabel(own_answer.label, note))

    def undo(self) -> NotedLabel | None:
        """Bring back, unlabelled, the card being revisited or else the last one labelled."""
        key = self.card.key if self.card and self.own_answer else next(reversed(self.given), "")
        if undone := self.given.get(key):
            self.restore(key, None)
        return undone

    def restore(self, key: str, answer: NotedLabel | None) -> None:
        """Show an answered card again, with this answer or with none."""
        if answer:
            with write_all(self.deck.sessions):
                revisited = self._load(self._record(key, *answer))
            self.card, self.given[key] = revisited, answer
            return
        with write_all(self.deck.sessions):
            card = self._claim(self._record(key, None, self.given[key].note))
            left = self.deck.count_left()
        self.show(card, left)
        self.trail.remove(key)
        del self.given[key]

    def revisit(self, place: int) -> None:
        """Show one of the reviewer's own labels. Past the last is the card that was dealt."""
        self.card = self.answered_card(place) if place < len(self.trail) else self._dealt

    def answered_card(self, place: int) -> Card:
        with self.deck.read():
            return self._load(self.deck.copies(self.trail[place])[0])

    def stop_revisiting(self) -> None:
        self.card = self._dealt

    def skip(self) -> None:
        """Leave a chosen card as it is until the next visit."""
        if self.card and not self.own_answer:
            self.deck.skipped.add(self.card.key)
        self.deal()

    def refresh(self, at_work: bool) -> None:
        """Renew the claim of a reviewer at work, and take in what others have done."""
        with self.deck.briefly():
            if at_work and self._dealt and time.monotonic() - self._claimed_at > CLAIM_SECONDS / 5:
                self.deck.claim(self._dealt.key)
                self._claimed_at = time.monotonic()
            with self.deck.read():
                self.left = self.deck.count_left()
            if self.card is None and self.left and self.peek():
                self.deal()

    def close(self) -> None:
        """Give the open card back to the pool. If that fails, the claim runs out by itself."""
        if self._dealt:
            with self.deck.briefly():
                self.deck.claim("")
        self.left += len(self.deck.skipped)
        self.update_target()

    @property
    def _last_key(self) -> str:
        return self.trail[-1] if self.trail else ""

    def show(self, card: Card | None, left: int) -> None:
        self.card, self._dealt, self.left = card, card, left

    def _record(
        self, key: str, label: Label | None, note: str, seconds: float | None = None
    ) -> SessionCard:
        """With no label the answer is taken back, and its note becomes a draft."""
        copies = self.deck.copies(key)
        earlier = self.earlier.get(key)  # an answer that is on show is as blind as it was
        event = LabelEvent(
            content_hash=copies[0].content_hash,
            reviewer=self.reviewer,
            label=label,
            source="screen",
            blind=earlier.blind if earlier else self.queue != "resolve",
            queue=self.queue,
            note=note if label else "",
            seconds=seconds,
        )
        for card in copies:
            add_events(card.source.session_rubric, [event])
            self.deck.set_draft(card, "" if label else note)
        return copies[0]

    def _claim(self, card: SessionCard | None) -> Card | None:
        self.deck.claim(card.key if card else "")
        self._claimed_at = time.monotonic()
        return self._load(card) if card else None

    def _load(self, card: SessionCard) -> Card:
        shown = card.shown()
        if shown.context is None and card.source.wording in self._with_context:
            shown = replace(shown, context=[])  # so that the screen says that it has none
        return Card(card.key, card.content_hash, card.source.rubric, shown, self.deck.draft(card))
