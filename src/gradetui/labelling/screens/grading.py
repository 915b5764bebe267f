"""The screens that save answers: grading, reconfirming and resolving."""

import statistics
from collections import deque
from dataclasses import replace
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from gradetui.errors import StoreError
from gradetui.labelling.grading import Grading
from gradetui.labelling.rounds import Round
from gradetui.labelling.screens.item_screen import FAIL, LAST_BINDINGS, PASS, ItemScreen
from gradetui.labelling.screens.keys import KeyPress
from gradetui.labelling.screens.wording import (
    GRADING_HELP,
    LABEL_NAMES,
    LABEL_STYLES,
    RESOLVING_HELP,
    answers_given,
    duration,
    ending,
    guidance,
    progress_of,
)
from gradetui.model.labels import Given, Label
from gradetui.ui import clock
from gradetui.ui.reading.contents import source_of
from gradetui.ui.reading.document import Document
from gradetui.ui.widgets.text import inert

# What the screens that save answers share: notes, undo, revisiting and the ending.

_TICK_SECONDS = 3.0
_IDLE_SECONDS = 0.06  # the item has been painted by then, and no key can answer it yet
_AT_WORK_SECONDS = 60


class _Change(NamedTuple):
    """An answer or an undo, and the card's answer before it."""

    press: KeyPress
    key: str
    before: Given | None


class RoundScreen(ItemScreen):
    """One round's cards in turn, and then its ending. Subclasses add the keys that answer."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "go_on", "Go on")]

    def __init__(self, grading: Grading, round: Round) -> None:
        title = ", ".join(rubric.id for rubric in round.rubrics)
        super().__init__(round.rubrics[0], title, round.reviewer)
        self.grading, self.round = grading, round
        self._ending = Static(id="ending")
        self._unsaved_notes: dict[str, str] = {}  # by card, while the file is unwritable
        self._paces: deque[float] = deque(maxlen=15)
        self._changes: deque[_Change] = deque(maxlen=10)
        self._given_at_count = 0  # when the target was last counted
        self._is_saved = True
        self._idle_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._ending

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self.tick)
        greeting = "Welcome back" if self.round.given else "Hello"
        try:
            self.round.deal()
            self.show_card(f"{greeting}, {self.round.reviewer}. Answers save as you go.")
        except StoreError as error:
            self.round.peek()
            self.show_card()
            self.fail(error)

    @property
    def note(self) -> str:
        card, own_answer = self.round.card, self.round.own_answer
        if card is None:
            return ""
        saved = own_answer.note if own_answer else card.draft
        return self._unsaved_notes.get(card.key, saved)

    def boxes_beside(self) -> dict[str, Document]:
        return {"Your note": Document(source_of(self.note).lines)} if self.note else {}

    def show_card(self, message: str = "", style: str = "") -> None:
        card = self.round.card
        if card and card.rubric is not self._wording:
            self._wording = card.rubric
            self.query_one("#question", Static).update(inert(card.rubric.question.strip()))
            self.rubric_box = {"Rubric": guidance(card.rubric)} if self.rubric_box else {}
        self.show(card.shown if card else None, self.boxes_beside())
        self.say(message if card else "", style)
        if card is None:
            title, *rest = ending(self.grading, self.round)
            paragraphs = [inert(title, "bold $success"), *map(inert, rest)]
            self._ending.update(Content("\n\n").join(paragraphs))
        if self._ending.has_class("-shown") != (card is None):
            self._ending.toggle_class("-shown")
            self.refresh_bindings()
        self._show_progress()
        if self._idle_timer:
            self._idle_timer.stop()
        self._idle_timer = self.set_timer(_IDLE_SECONDS, self._use_idle_time)

    def _use_idle_time(self) -> None:
        before = self.round.target
        if before is None or before.lacking or len(self.round.given) < self._given_at_count:
            self._given_at_count = len(self.round.given)
            self.round.update_target()
            self._show_progress()
        if before and before.lacking and self.round.target and not self.round.target.lacking:
            self.say("That is enough for a first check. Stop or go on.", LABEL_STYLES["pass"])
        self.reader.prepare(*self.round.likely_next())
        self.reader.prepare_aids()

    def _show_progress(self) -> None:
        words, progress = progress_of(self.round)
        state = Content.styled(" · saved", "$success") if self.round.given else Content()
        if not self._is_saved:
            state = Content.styled(" · NOT SAVED", "bold $error")
        aside = ""
        if len(self._paces) >= 3 and self.round.card:
            pace = statistics.median(self._paces)  # a tea break must not count
            aside = f"{max(1, round(pace))} s each"
            aside += f" · {duration(pace * self.round.wanted)} left" if self.round.wanted else ""
        self.top_bar.show(Content(words) + state, progress, aside)

    def tick(self) -> None:
        was_waiting = self.round.card is None
        self.round.refresh(at_work=clock.now() - self.pressed_at < _AT_WORK_SECONDS)
        if was_waiting and self.round.card:
            self.show_card("An item came back to the pool.")
        self._show_progress()

    def fail(self, error: StoreError) -> None:
        super().fail(error)
        self._is_saved = False
        self._show_progress()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not super().check_action(action, parameters):
            return False
        if action in ("answer", "note", "skip", "keep", "rubric"):
            return self.round.card is not None
        if action == "go_on":
            return self.round.card is None or (self.press is not None and self.press.key == "enter")
        return True

    def action_answer(self, label: Label, usual_note: str = "") -> None:
        if (seconds := self.seconds_seen()) is not None:
            assert self.round.card
            key, before = self.round.card.key, self.round.own_answer
            self.save(label, self.note or usual_note, seconds)
            self._note_change(key, before)

    def _note_change(self, key: str, before: Given | None) -> None:
        if self.press:
            self._changes.append(_Change(self.press, key, before))
        else:
            self._changes.clear()

    def save(self, label: Label, note: str, seconds: float | None) -> None:
        assert self.round.card
        key, is_new = self.round.card.key, self.round.own_answer is None
        self._unsaved_notes[key] = note
        self.round.answer(label, note, seconds)
        del self._unsaved_notes[key]
        self._is_saved = True
        if is_new and seconds:
            self._paces.append(seconds)
        said = f"Last item: {LABEL_NAMES[label]}{', with your note' if note else ''}"
        self.show_card(said, LABEL_STYLES[label])

    def take_back(self, presses: list[KeyPress]) -> bool:
        found = False
        while self._changes and self._changes[-1].press in presses:
            _, key, before = self._changes.pop()
            if before and key not in self.round.given:
                self.round.answer(*before)  # its card is on show, as every later change is undone
            else:
                self.round.restore(key, before)
            self.show_card()
            found = True
        return found

    def take_back_repeat(self) -> bool:
        return self.take_back([one.press for one in self._changes if one.press.was_repeat])

    def action_note(self, more: str = "") -> None:
        text = f"{self.note} {more}" if self.note and more else self.note or more
        hint = "saved with your answer"
        self.reader.prompt.ask("Note", self._keep_note, text, hint, on_quit=self._save_note_on_quit)

    def _save_note_on_quit(self, text: str) -> None:
        if (own_answer := self.round.own_answer) is None:
            self.round.save_draft(text)
        elif text != own_answer.note:
            self.round.answer(own_answer.label, text)

    def _keep_note(self, text: str) -> None:
        assert self.round.card
        key, own_answer = self.round.card.key, self.round.own_answer
        if own_answer:
            if own_answer.note != text:
                self.save(own_answer.label, text, None)
            return
        self._unsaved_notes[key] = text
        self.put_beside(self.boxes_beside())
        self.round.save_draft(text)
        del self._unsaved_notes[key]
        self.say("Note saved. Now give your answer." if text else "")

    def action_undo(self) -> None:
        if self.press and self.press.repeats:
            return
        if undone := self.round.undo():
            assert self.round.card
            self._note_change(self.round.card.key, undone)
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
        from gradetui.labelling.screens.answer_list import (
            AnswerList,  # a DataTable is slow to import
        )

        def revisit(key: str | None) -> None:
            if key:
                with self.store_errors_shown():
                    self.round.card = self.round.answered_card(key)
                    self._show_revisited()

        self.app.push_screen(AnswerList(self.round), revisit)

    def action_go_on(self) -> None:
        if self.round.card:
            if self.round.own_answer:
                self.round.stop_revisiting()
                self.show_card()
        elif self.press and self.press.repeats:
            return
        elif self.round.left:
            self.round.deal(even_if_claimed=True)
            self.show_card()
        else:
            self.dismiss(None)


# The screens for grading, for reconfirming after a rewording, and for resolving.

_OWN_ANSWER_BINDINGS = [
    Binding("u,ctrl+z", "undo", "Undo", tooltip="Your last item comes back without its answer"),
    Binding("left", "revisit(-1)", "Back", show=False, tooltip="Revisit your last answer"),
    Binding("right", "revisit(1)", show=False),
    Binding("l", "list_answers", "List", tooltip="List your own answers"),
]
_GRADING_BINDINGS = [
    PASS,
    FAIL,
    Binding("s", "answer('unsure')", "Unsure", tooltip="Someone else will settle it"),
    Binding("n", "note", "Note", tooltip="Write a note, which is saved with your answer"),
    *_OWN_ANSWER_BINDINGS,
    *LAST_BINDINGS,
]


class _BlindScreen(RoundScreen):
    def handle_typing(self, typed: list[KeyPress]) -> None:
        """A second letter makes it a note, where no further key can do harm."""
        if self.round.card and len(typed) > 1:
            self.action_note("".join(press.character for press in typed).lstrip())
        else:
            self.refuse("that key does nothing here. Press n to write a note, or ? for help.")


class GradingScreen(_BlindScreen):
    BINDINGS: ClassVar[list[BindingType]] = [*_GRADING_BINDINGS]
    help_title = "Answer the question at the top. Each answer is saved at once."
    help_keys = GRADING_HELP


class ReconfirmScreen(_BlindScreen):
    """Shows the reviewer's own earlier answer, under today's wording."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "keep", "Keep", tooltip="Keep your earlier answer"),
        *[replace(one, show=False) if one.key == "l" else one for one in _GRADING_BINDINGS],
    ]
    help_title = "The question or its guidance was reworded. Does your answer still hold?"
    help_keys: ClassVar = {"y": "Yes: keep your earlier answer and its note", **GRADING_HELP}

    def __init__(self, grading: Grading, round: Round) -> None:
        super().__init__(grading, round)
        self.rubric_box = {"Rubric": guidance(round.rubrics[0])}  # it is what has changed

    def boxes_beside(self) -> dict[str, Document]:
        if not self.round.card:
            return {}
        earlier = self.round.earlier[self.round.card.key]
        box = Document(answers_given([Given(earlier.label, earlier.note)]).lines, "y keeps it")
        return {"Your earlier answer": box} | super().boxes_beside()

    def action_keep(self) -> None:
        assert self.round.card
        earlier = self.round.earlier[self.round.card.key]
        self.action_answer(earlier.label, earlier.note)


class ResolveScreen(RoundScreen):
    """Settles conflicts and unsure items. A decision needs a reason."""

    BINDINGS: ClassVar[list[BindingType]] = [
        PASS,
        FAIL,
        Binding("s", "skip", "Skip", tooltip="Leave this item for next time"),
        Binding("n", "note", show=False),
        *_OWN_ANSWER_BINDINGS,
        *LAST_BINDINGS,
    ]
    help_title = "The reviewers were split or unsure. Your decision becomes the final label."
    help_keys = RESOLVING_HELP

    def boxes_beside(self) -> dict[str, Document]:
        answers = self.round.card.answers if self.round.card else []
        return {"Reviewers": answers_given(answers)} | super().boxes_beside()

    def action_answer(self, label: Label, usual_note: str = "") -> None:
        if (seconds := self.seconds_seen()) is None:
            return

        def ask(old: str, hint: str) -> None:
            on_quit = None if self.round.own_answer else self.round.save_draft
            self.reader.prompt.ask(f"{label.title()}, because", decide, old, hint, on_quit=on_quit)

        def decide(reason: str) -> None:
            if reason:
                self.save(label, reason, seconds)
            else:
                ask("", "A decision needs a reason.")

        ask(self.note, "your reason")

    def save(self, label: Label, note: str, seconds: float | None) -> None:
        if note:
            super().save(label, note, seconds)
        else:
            self.say("A decision needs a reason.", "bold $warning")

    def action_skip(self) -> None:
        if self.seconds_seen() is not None:
            self.round.skip()
            self.show_card("Skipped. It will be here next time.")


def screen_for(grading: Grading, round: Round) -> RoundScreen:
    if grading.queue == "resolve":
        return ResolveScreen(grading, round)
    return ReconfirmScreen(grading, round) if grading.reconfirm else GradingScreen(grading, round)
