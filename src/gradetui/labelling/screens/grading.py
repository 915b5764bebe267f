"""The screens that save answers: grading, reconfirming and resolving."""

from collections import Counter, deque
from functools import partial
from math import inf
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.dom import DOMNode
from textual.timer import Timer
from textual.widgets import Static

from gradetui.errors import StoreError
from gradetui.labelling.rounds import Round
from gradetui.labelling.screens.item_screen import (
    ANSWER_KEYS,
    GUIDANCE_KEY,
    LAST_KEYS,
    ItemScreen,
    answers_given,
)
from gradetui.labelling.screens.keys import KeyPress
from gradetui.model.labels import Label, NotedLabel
from gradetui.model.text import plural
from gradetui.ui import clock
from gradetui.ui.reading.contents import source_of
from gradetui.ui.reading.document import Document
from gradetui.ui.reading.wording import LABEL_NAMES
from gradetui.ui.widgets.text import inert

_TICK_SECONDS = 3.0
_IDLE_SECONDS = 0.06  # no key can answer the item yet
_AT_WORK_SECONDS = 60
_SLOW_COUNT = 0.25  # seconds
_EXPLAINING_SECONDS = 4.0  # after an answer, in which a note is about that answer
_LABEL_STYLES = {"pass": "bold $success", "fail": "bold $error", "unsure": "bold $warning"}
_MAY_EXPLAIN = f"Saved. To say why, press n within {_EXPLAINING_SECONDS:.0f} seconds."
_NOTE_BEFORE_ANSWER = "Note on this unanswered item"
_ENOUGH = "That is enough. Press q to stop, or go on if you like."
_OWN_ANSWER_BINDINGS = [
    Binding("u,ctrl+z", "undo", "Undo", tooltip="Undo: your last item comes back unanswered"),
    GUIDANCE_KEY,  # before the list, which a narrow key bar drops first
    Binding("left", "revisit(-1)", "Back", show=False, tooltip="Revisit an answer to change it"),
    Binding("right", "revisit(1)", show=False),
    Binding("l", "list_answers", "List", tooltip="List your own answers"),
    Binding("enter", "go_on", show=False),
    *LAST_KEYS,
]


class _Change(NamedTuple):
    """An answer or an undo, and how things stood before it."""

    press: KeyPress | None
    key: str
    before: NotedLabel | None
    answered_at: float


class RoundScreen(ItemScreen):
    """A round's cards in turn, and then its ending. Subclasses add the keys that answer."""

    def __init__(self, round: Round) -> None:
        super().__init__(round.reviewer)
        self.round, self._ending = round, Static(id="ending")
        self._unsaved_notes: dict[str, str] = {}  # by card, while the file is unwritable
        self._changes: deque[_Change] = deque(maxlen=10)
        self._answered_at = -inf  # of the latest answer, while a note would be about it
        self._is_saved = True
        self._is_target_stale, self._next_count_at = False, 0.0
        self._timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._ending

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self.tick)
        try:
            self.round.deal()
        except StoreError as error:
            self.round.show(self.round.peek(), self.round.left)
            self.show_card()
            self.fail(error)
            return
        greeting = f"{'Welcome back' if self.round.given else 'Hello'}, {self.round.reviewer}."
        self.show_card()
        advice = "Press r to see what counts." if self.has_guidance else "Answers save as you go."
        self.say(f"{greeting} {advice}" if self.round.card else "")

    @property
    def _key(self) -> str:
        assert self.round.card
        return self.round.card.key

    @property
    def note(self) -> str:
        card, own_answer = self.round.card, self.round.own_answer
        if card is None:
            return ""
        return self._unsaved_notes.get(card.key, own_answer.note if own_answer else card.draft)

    def boxes_beside(self) -> dict[str, Document]:
        return {"Your note": Document(source_of(self.note).lines)} if self.note else {}

    def show_card(self, message: str = "", style: str = "") -> None:
        card, self._answered_at = self.round.card, -inf
        if card:
            self.ask(card.rubric, "Same item, next question" if card.same_item else "")
            is_on_show = self.reader.item is not None and self.reader.item.shown == card.shown
            self.show(card.shown, self.boxes_beside(), keep_place=card.same_item or is_on_show)
        else:
            self.show(None, {})
            title, *rest = self.ending()
            paragraphs = [inert(title, "bold $success"), *map(inert, rest)]
            self._ending.update(Content("\n\n").join(paragraphs))
        self.say(message, style)
        if self.has_class("-ended") != (card is None):
            self.toggle_class("-ended")
            self.refresh_bindings()
        self._show_progress()
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(_IDLE_SECONDS, lambda: self.call_after_refresh(self._prepare))

    def _prepare(self) -> None:
        self._update_target()
        with self.round.deck.briefly():
            if upcoming := self.round.peek():
                self.reader.prepare(upcoming.shown)
        if self._answered_at > -inf:
            left = self._answered_at + _EXPLAINING_SECONDS - clock.now()
            self._timer = self.set_timer(max(left, _IDLE_SECONDS), self._stop_explaining)

    def _update_target(self) -> None:
        """In a project so large that counting holds up the keys, it is left to a later tick."""
        before, started = self.round.lacking, clock.now()
        self._is_target_stale = started < self._next_count_at
        if self._is_target_stale:
            return
        self.round.update_target()
        seconds = clock.now() - started
        if before is not None and seconds > _SLOW_COUNT:  # the first count also loads its code
            self._next_count_at = started + seconds * 50
        self._show_progress()
        if self.round.lacking:
            self.reader.status.withdraw(_ENOUGH)
        elif before:
            self.say(_ENOUGH, _LABEL_STYLES["pass"])

    def _stop_explaining(self) -> None:
        self._answered_at = -inf
        self.reader.status.withdraw(_MAY_EXPLAIN)

    def _show_progress(self) -> None:
        """Where a check of a judge needs fewer labels than there are items, that is the number."""
        round, done = self.round, len(self.round.given)
        total = done + round.wanted
        if round.own_answer:
            words = f"revisiting {round.place + 1:,} of {done:,}"
        elif not done + round.left or (round.has_target and round.lacking is None):
            words, total = "", 0  # the target is counted just after the first item is painted
        elif round.lacking is None:
            words = f"{done:,} of {total:,}"
        elif round.lacking:  # an estimate: the answers may make it enough sooner, or later
            words = f"{done:,} done, about {round.wanted:,} to go"
        elif done:
            words = f"{done:,} done, and that is enough"
        else:
            words = f"{round.left:,} left, all optional"
        fault = ("" if self._is_saved else " · NOT SAVED", "bold $error")
        self.top_bar.show(Content.assemble(words, fault), done, total)

    def ending(self) -> list[str]:
        """A title, then paragraphs, for when there are no more items for this reviewer."""
        round = self.round
        counts = Counter(LABEL_NAMES[given.label] for given in round.given.values())
        tally = [f"   {name} {counts[name]:,}" for name in LABEL_NAMES.values() if counts[name]]
        saved = [f"{plural(counts.total(), 'answer')} saved:{''.join(tally)}"] if counts else []
        if round.left:
            wait = (
                f"Others have the last {plural(round.left, 'item')} open. Any left unanswered will "
                "appear here in a few minutes. You may stop now, or press Enter to grade them too."
            )
            return ["Nothing is free just now.", *saved, wait]
        if skipped := len(round.deck.skipped):
            later = f"The {plural(skipped, 'item')} that you skipped will be here next time."
            return ["That was the last one.", *saved, later]
        if not round.given:
            return [
                "Nothing needs an answer.",
                "No item is waiting for you: other people may have graded them all. If you "
                "expected some, tell whoever asked you.",
            ]
        if round.is_pack:
            last_step = "Press q, then send the same file back to whoever sent it to you."
        elif round.queue == "resolve":
            last_step = "Each decision is now that item's final label. Press q to leave."
        else:
            last_step = "Press q, and tell whoever asked you that you have finished."
        return [f"All done. Thank you, {round.reviewer}.", *saved, last_step]

    def tick(self) -> None:
        was_waiting, left = self.round.card is None, self.round.left
        self.round.refresh(at_work=clock.now() - self.pressed_at < _AT_WORK_SECONDS)
        if was_waiting and self.round.card:
            self.show_card("An item came back to the pool.")
        elif self._is_target_stale or left != self.round.left:  # colleagues have answered
            self._update_target()

    def fail(self, error: StoreError) -> None:
        super().fail(error)
        self._is_saved = False
        self._show_progress()

    async def run_command(self, action: str, node: DOMNode) -> None:
        if self.press and not self.press.character.isalpha():  # a letter may begin the note
            self._stop_explaining()
        await super().run_command(action, node)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not super().check_action(action, parameters):
            return False
        if action == "note":
            return self.round.card is not None or self._answered_at > -inf
        return self.round.card is not None or action not in ("answer", "skip", "keep", "guidance")

    def action_answer(self, label: Label, usual_note: str = "") -> None:
        if (seconds := self.seconds_seen(None if self.round.own_answer else label)) is not None:
            note = self.note or usual_note
            change = _Change(self.press, self._key, self.round.own_answer, self._answered_at)
            self.save(label, note, seconds)
            self._changes.append(change)
            self._answered_at = self.pressed_at
            if not note:
                self.say(_MAY_EXPLAIN, "dim")

    def save(self, label: Label, note: str, seconds: float | None) -> None:
        key = self._key
        self._unsaved_notes[key] = note
        self.round.answer(label, note, seconds)
        del self._unsaved_notes[key]
        self._is_saved = True
        self.show_card("Saved, with your note.", "dim")

    def take_back(self, presses: list[KeyPress]) -> bool:
        took_back = False
        while self._changes and self._changes[-1].press in presses:
            _, key, before, answered_at = self._changes.pop()
            if before and key not in self.round.given:
                self.round.answer(*before)  # its card is on show, as every later change is undone
            else:
                self.round.restore(key, before)
            self.show_card()
            self._answered_at, took_back = answered_at, True
        return took_back

    def handle_typing(self, typed: list[KeyPress], *, withdrew: bool) -> None:
        """It becomes a note, where no further key can do harm."""
        start = "".join(press.character for press in typed).lstrip()
        self.action_note(start, "Note (not an answer)" if withdrew else _NOTE_BEFORE_ANSWER)

    def action_note(self, start: str = "", title: str = _NOTE_BEFORE_ANSWER) -> None:
        """Straight after an answer, that item comes back for as long as the note takes."""
        if self.pressed_at - self._answered_at < _EXPLAINING_SECONDS:
            self.round.revisit(self.round.trail.index(next(reversed(self.round.given))))
            self.show_card()
        elif self.round.card is None:
            return
        hint = "for your last answer: Esc, ←, n" if self.round.given else ""
        if own_answer := self.round.own_answer:
            title = f"Note on your {LABEL_NAMES[own_answer.label]}"
            hint = "that item is back on screen"
        text = " ".join(filter(None, [self.note, start]))
        self.reader.prompt.ask(title, self._finish_note, text, hint, on_quit=self._save_note)

    def _save_note(self, text: str) -> None:
        self._unsaved_notes[self._key] = text
        self.round.save_note(text)
        del self._unsaved_notes[self._key]

    def _finish_note(self, text: str) -> None:
        try:
            self._save_note(text)
        finally:
            self.put_beside(self.boxes_beside())
        if self.round.own_answer:
            self.round.stop_revisiting()
            self.show_card("Your note is saved with that answer." if text else "", "dim")
        elif text:
            self.warn("Note saved. This item has no answer yet.")

    def action_undo(self) -> None:
        if self.press and self.press.repeats:
            return
        if undone := self.round.undo():
            self._changes.append(_Change(self.press, self._key, undone, self._answered_at))
            self._is_saved = True
            had = LABEL_NAMES[undone.label]
            self.show_card(f"Undone. This item had {had}, and now has no answer.")
        else:
            self.say("There is nothing to undo.")

    def action_revisit(self, step: int) -> None:
        if 0 <= self.round.place + step <= len(self.round.trail):
            self._revisit(self.round.place + step)
        else:
            self.say(f"There is no {'earlier' if step < 0 else 'later'} answer to revisit.")

    def _revisit(self, place: int) -> None:
        self.round.revisit(place)
        self._changes.clear()
        self.show_card()
        if own_answer := self.round.own_answer:
            name = LABEL_NAMES[own_answer.label]
            said = f"You answered {name}. Answer again to change it, or Enter to go back."
            self.say(said, _LABEL_STYLES[own_answer.label])

    def action_list_answers(self) -> None:
        from gradetui.labelling.screens.answer_list import AnswerList  # slow to import

        def revisit(place: int | None) -> None:
            if place is not None:
                with self.store_errors_shown():
                    self._revisit(place)

        self.app.push_screen(AnswerList(self.round), revisit)

    def action_go_on(self) -> None:
        if self.round.own_answer:
            self.round.stop_revisiting()
            self.show_card()
        elif self.round.card or (self.press and self.press.repeats):
            return
        elif self.round.left:
            self.round.deal(even_if_claimed=True)
            self.show_card()
        else:
            self.action_leave()


class GradingScreen(RoundScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        *ANSWER_KEYS,
        Binding("s", "answer('unsure')", "Unsure", tooltip="Unsure: someone else will settle it"),
        Binding("n", "note", "Note", tooltip="Write a note, before you answer or straight after"),
        *_OWN_ANSWER_BINDINGS,
    ]
    help_title = "Answer the question at the top. Each answer is saved at once."


class ReconfirmScreen(RoundScreen):
    """Shows the reviewer's own earlier answer, under today's wording."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "keep", "Keep", tooltip="Keep your earlier answer and its note"),
        *GradingScreen.BINDINGS,
    ]
    help_title = "The question or its guidance was reworded. Does your answer still hold?"

    def on_mount(self) -> None:
        self.call_later(self.action_guidance)  # it is what has changed

    def boxes_beside(self) -> dict[str, Document]:
        earlier = self.round.earlier[self._key]
        box = Document(answers_given([(earlier.label, earlier.note)]).lines, "y keeps it")
        return {"Your earlier answer": box} | super().boxes_beside()

    def ending(self) -> list[str]:
        why = f"{self.round.reviewer} gave no answer under an earlier wording of this question."
        return super().ending() if self.round.earlier else ["Nothing to reconfirm.", why]

    def action_keep(self) -> None:
        earlier = self.round.earlier[self._key]
        self.action_answer(earlier.label, earlier.note)


class ResolveScreen(RoundScreen):
    """Settles conflicts and unsure items. A decision needs a reason."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *ANSWER_KEYS,
        Binding("s", "skip", "Skip", tooltip="Skip: leave this item for next time"),
        Binding("n", "note", show=False),
        *_OWN_ANSWER_BINDINGS,
    ]
    help_title = "The reviewers were split or unsure. Your decision becomes the final label."

    def boxes_beside(self) -> dict[str, Document]:
        return {"Reviewers": answers_given(self.round.answers[self._key])} | super().boxes_beside()

    def action_answer(self, label: Label, usual_note: str = "") -> None:
        if (seconds := self.seconds_seen(label)) is None:
            return

        def decide(reason: str) -> None:
            if reason:
                self.save(label, reason, seconds)
            else:
                ask("", "A decision needs a reason.")

        # A revisited item's note is the reason for the decision that stands, so no draft is kept.
        ask = partial(self.reader.prompt.ask, f"{label.title()}, because", decide)
        if not self.round.own_answer:
            ask = partial(ask, on_quit=self._save_note, on_escape=self._finish_note)
        ask(self.note, "your reason")

    def _save_note(self, text: str) -> None:
        if text or not self.round.own_answer:  # a decision keeps its reason
            super()._save_note(text)

    def action_skip(self) -> None:
        if self.seconds_seen() is not None:
            self.round.skip()
            self.show_card("Skipped. It will be here next time.")
