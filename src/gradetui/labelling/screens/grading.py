"""The screens that save answers: grading, reconfirming and resolving."""

from collections import deque
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.dom import DOMNode
from textual.timer import Timer
from textual.widgets import Static

from gradetui.errors import StoreError
from gradetui.labelling.grading import Grading
from gradetui.labelling.rounds import Round
from gradetui.labelling.screens.item_screen import (
    FAIL,
    GUIDANCE,
    HELP_AND_QUIT,
    PASS,
    WARNING,
    ItemScreen,
)
from gradetui.labelling.screens.keys import KeyPress
from gradetui.labelling.screens.wording import (
    LABEL_STYLES,
    RESOLVING_KEYS,
    answers_given,
    ending,
    progress_of,
)
from gradetui.model.labels import Label, NotedLabel
from gradetui.ui import clock
from gradetui.ui.reading.contents import source_of
from gradetui.ui.reading.document import Document
from gradetui.ui.reading.wording import GRADING_KEYS, LABEL_NAMES
from gradetui.ui.widgets.text import inert

_TICK_SECONDS = 3.0
_IDLE_SECONDS = 0.06  # the item has been painted by then, and no key can answer it yet
_AT_WORK_SECONDS = 60
_SLOW_COUNT = 0.25  # seconds
_EXPLAINING_SECONDS = 4.0  # after an answer, in which a note is about that answer
_MAY_EXPLAIN = "Saved. Press n now to say why."
_ENOUGH = "That is enough. Press q to stop, or go on if you like."
_OWN_ANSWER_BINDINGS = [
    Binding("u,ctrl+z", "undo", "Undo", tooltip="Your last item comes back without its answer"),
    GUIDANCE,
    Binding("left", "revisit(-1)", "Back", show=False, tooltip="Revisit your last answer"),
    Binding("right", "revisit(1)", show=False),
    Binding("l", "list_answers", "List", tooltip="List your own answers"),
    *HELP_AND_QUIT,
]
_GRADING_BINDINGS = [
    PASS,
    FAIL,
    Binding("s", "answer('unsure')", "Unsure", tooltip="Someone else will settle it"),
    Binding("n", "note", "Note", tooltip="Write a note, which is saved with your answer"),
    *_OWN_ANSWER_BINDINGS,
]


class _Answered(NamedTuple):
    key: str
    at: float


class _Change(NamedTuple):
    """An answer or an undo, and how things stood before it."""

    press: KeyPress
    key: str
    before: NotedLabel | None
    just_answered: _Answered | None


class RoundScreen(ItemScreen):
    """A round's cards in turn, and then its ending. Subclasses add the keys that answer."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "go_on", show=False)]

    def __init__(self, grading: Grading, round: Round) -> None:
        super().__init__(round.reviewer)
        self.grading, self.round = grading, round
        self._ending = Static(id="ending")
        self._unsaved_notes: dict[str, str] = {}  # by card, while the file is unwritable
        self._changes: deque[_Change] = deque(maxlen=10)
        self._just_answered: _Answered | None = None
        self._is_saved = True
        self._is_target_stale, self._next_count_at = False, 0.0
        self._timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._ending

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self.tick)
        greeting = "Welcome back" if self.round.given else "Hello"
        try:
            self.round.deal()
            self.show_card()
            advice = (
                "Press r to see what counts." if self.has_guidance else "Answers save as you go."
            )
            self.say(f"{greeting}, {self.round.reviewer}. {advice}" if self.round.card else "")
        except StoreError as error:
            self.round.peek()
            self.show_card()
            self.fail(error)

    @property
    def note(self) -> str:
        card, own_answer = self.round.card, self.round.own_answer
        if card is None:
            return ""
        return self._unsaved_notes.get(card.key, own_answer.note if own_answer else card.draft)

    def boxes_beside(self) -> dict[str, Document]:
        return {"Your note": Document(source_of(self.note).lines)} if self.note else {}

    def show_card(self, message: str = "", style: str = "") -> None:
        card, self._just_answered = self.round.card, None
        if card:
            self.ask(card.rubric, "Same item, next question" if card.same_item else "")
            is_on_show = self.reader.item is not None and self.reader.item.shown == card.shown
            self.show(card.shown, self.boxes_beside(), keep_place=card.same_item or is_on_show)
        else:
            self.show(None, {})
            title, *rest = ending(self.grading, self.round)
            paragraphs = [inert(title, "bold $success"), *map(inert, rest)]
            self._ending.update(Content("\n\n").join(paragraphs))
        self.say(message, style)
        if self.has_class("-ended") != (card is None):
            self.toggle_class("-ended")
            self.refresh_bindings()
        self._show_progress()
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(_IDLE_SECONDS, self._use_idle_time)

    def _use_idle_time(self) -> None:
        self._update_target()
        self.reader.prepare(*self.round.likely_next())
        if self._just_answered:
            self._timer = self.set_timer(_EXPLAINING_SECONDS - _IDLE_SECONDS, self._stop_explaining)

    def _update_target(self) -> None:
        """In a project so large that counting holds up the keys, it is left to a later tick."""
        before, started = self.round.target, clock.now()
        self._is_target_stale = started < self._next_count_at
        if self._is_target_stale:
            return
        self.round.update_target()
        seconds = clock.now() - started
        self._next_count_at = started + seconds * 50 if before and seconds > _SLOW_COUNT else 0
        self._show_progress()
        if before and before.lacking and self.round.target and not self.round.target.lacking:
            self.say(_ENOUGH, LABEL_STYLES["pass"])
        elif self.round.target and self.round.target.lacking:
            self.reader.status.withdraw(_ENOUGH)

    def _stop_explaining(self) -> None:
        self._just_answered = None
        self.reader.status.withdraw(_MAY_EXPLAIN)

    def _show_progress(self) -> None:
        state = Content() if self._is_saved else Content.styled(" · NOT SAVED", "bold $error")
        self.top_bar.show(progress_of(self.round), state)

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
            return bool(self.round.card or self._just_answered)
        return self.round.card is not None or action not in ("answer", "skip", "keep", "guidance")

    def action_answer(self, label: Label, usual_note: str = "") -> None:
        if (seconds := self.seconds_seen(None if self.round.own_answer else label)) is not None:
            assert self.round.card
            key, before, earlier = self.round.card.key, self.round.own_answer, self._just_answered
            note = self.note or usual_note
            self.save(label, note, seconds)
            self._remember_change(key, before, earlier)
            if not note:
                self._just_answered = _Answered(key, self.pressed_at)
                self.say(_MAY_EXPLAIN, "dim")

    def _remember_change(
        self, key: str, before: NotedLabel | None, earlier: _Answered | None
    ) -> None:
        if self.press:
            self._changes.append(_Change(self.press, key, before, earlier))
        else:
            self._changes.clear()

    def save(self, label: Label, note: str, seconds: float | None) -> None:
        assert self.round.card
        key = self.round.card.key
        self._unsaved_notes[key] = note
        self.round.answer(label, note, seconds)
        del self._unsaved_notes[key]
        self._is_saved = True
        self.show_card("Saved, with your note.", "dim")

    def take_back(self, presses: list[KeyPress]) -> bool:
        took_back = False
        while self._changes and self._changes[-1].press in presses:
            _, key, before, just_answered = self._changes.pop()
            if before and key not in self.round.given:
                self.round.answer(*before)  # its card is on show, as every later change is undone
            else:
                self.round.restore(key, before)
            self.show_card()
            self._just_answered, took_back = just_answered, True
        return took_back

    def take_back_repeat(self) -> bool:
        return self.take_back([change.press for change in self._changes if change.press.was_repeat])

    def handle_typing(self, typed: list[KeyPress], *, withdrew: bool) -> None:
        """It becomes a note, where no further key can do harm."""
        start = "".join(press.character for press in typed).lstrip()
        self.action_note(start, "Note (not an answer)" if withdrew else "Note")

    def action_note(self, start: str = "", title: str = "Note") -> None:
        """Straight after an answer, that item comes back for as long as the note takes."""
        answered = self._just_answered
        if answered and self.pressed_at - answered.at < _EXPLAINING_SECONDS:
            self.round.card = self.round.answered_card(answered.key)
            self.show_card()
        elif self.round.card is None:
            return
        if own_answer := self.round.own_answer:
            title = f"Note on your {LABEL_NAMES[own_answer.label]}"
        text = " ".join(filter(None, [self.note, start]))
        hint = "about the item above"
        self.reader.prompt.ask(title, self._finish_note, text, hint, on_quit=self._save_note)

    def _save_note(self, text: str) -> None:
        assert self.round.card
        key = self.round.card.key
        self._unsaved_notes[key] = text
        if self.round.own_answer:
            self.round.set_note(key, text)
        else:
            self.round.save_draft(text)
        del self._unsaved_notes[key]

    def _finish_note(self, text: str) -> None:
        try:
            self._save_note(text)
        finally:
            self.put_beside(self.boxes_beside())
        if self.round.own_answer:
            self.round.stop_revisiting()
            self.show_card("Your note is saved with that answer." if text else "", "dim")
        elif text:
            self.say("Note saved. This item has no answer yet.", WARNING)

    def action_undo(self) -> None:
        if self.press and self.press.repeats:
            return
        if undone := self.round.undo():
            assert self.round.card
            self._remember_change(self.round.card.key, undone, self._just_answered)
            self._is_saved = True
            had = LABEL_NAMES[undone.label]
            self.show_card(f"Undone. This item had {had}, and now has no answer.")
        else:
            self.say("There is nothing to undo.")

    def action_revisit(self, step: int) -> None:
        if self.round.revisit(step):
            self._show_revisited()
        else:
            self.say(f"There is no {'earlier' if step < 0 else 'later'} answer to revisit.")

    def _show_revisited(self) -> None:
        self._changes.clear()
        self.show_card()
        if own_answer := self.round.own_answer:
            name = LABEL_NAMES[own_answer.label]
            said = f"You answered {name}. Answer again to change it, or Enter to go back."
            self.say(said, LABEL_STYLES[own_answer.label])

    def action_list_answers(self) -> None:
        from gradetui.labelling.screens.answer_list import AnswerList  # slow to import

        def revisit(key: str | None) -> None:
            if key:
                with self.store_errors_shown():
                    self.round.card = self.round.answered_card(key)
                    self._show_revisited()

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
    BINDINGS: ClassVar[list[BindingType]] = [*_GRADING_BINDINGS]
    help_title = "Answer the question at the top. Each answer is saved at once."
    help_keys = GRADING_KEYS


class ReconfirmScreen(RoundScreen):
    """Shows the reviewer's own earlier answer, under today's wording."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "keep", "Keep", tooltip="Keep your earlier answer"),
        *_GRADING_BINDINGS,
    ]
    help_title = "The question or its guidance was reworded. Does your answer still hold?"
    help_keys: ClassVar = {"y": "Keep your earlier answer and its note", **GRADING_KEYS}

    def on_mount(self) -> None:
        self.call_later(self.action_guidance)  # it is what has changed

    def boxes_beside(self) -> dict[str, Document]:
        assert self.round.card and self.round.card.earlier
        box = Document(answers_given([self.round.card.earlier]).lines, "y keeps it")
        return {"Your earlier answer": box} | super().boxes_beside()

    def action_keep(self) -> None:
        assert self.round.card and self.round.card.earlier
        self.action_answer(*self.round.card.earlier)


class ResolveScreen(RoundScreen):
    """Settles conflicts and unsure items. A decision needs a reason."""

    BINDINGS: ClassVar[list[BindingType]] = [
        PASS,
        FAIL,
        Binding("s", "skip", "Skip", tooltip="Leave this item for next time"),
        Binding("n", "note", show=False),
        *_OWN_ANSWER_BINDINGS,
    ]
    help_title = "The reviewers were split or unsure. Your decision becomes the final label."
    help_keys = RESOLVING_KEYS

    def boxes_beside(self) -> dict[str, Document]:
        assert self.round.card
        return {"Reviewers": answers_given(self.round.card.answers)} | super().boxes_beside()

    def action_answer(self, label: Label, usual_note: str = "") -> None:
        if (seconds := self.seconds_seen(label)) is None:
            return

        def ask(reason: str, hint: str) -> None:
            title = f"{label.title()}, because"
            if self.round.own_answer:  # its note is the reason for the decision that stands
                self.reader.prompt.ask(title, decide, reason, hint)
            else:
                self.reader.prompt.ask(
                    title,
                    decide,
                    reason,
                    hint,
                    on_quit=self._save_note,
                    on_escape=self._finish_note,
                )

        def decide(reason: str) -> None:
            if reason:
                self.save(label, reason, seconds)
            else:
                ask("", "A decision needs a reason.")

        ask(self.note, "your reason")

    def _save_note(self, text: str) -> None:
        if text or not self.round.own_answer:  # a decision keeps its reason
            super()._save_note(text)

    def action_skip(self) -> None:
        if self.seconds_seen() is not None:
            self.round.skip()
            self.show_card("Skipped. It will be here next time.")


def screen_for(grading: Grading, round: Round) -> RoundScreen:
    if grading.queue == "resolve":
        return ResolveScreen(grading, round)
    return ReconfirmScreen(grading, round) if grading.reconfirm else GradingScreen(grading, round)
