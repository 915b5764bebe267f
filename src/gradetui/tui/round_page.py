"""The page where labels are given."""

import time
from collections import deque
from collections.abc import Callable, Sequence

from gradetui.errors import StoreError
from gradetui.labels import Label
from gradetui.tui.editor import Editor
from gradetui.tui.ending import ending
from gradetui.tui.item_page import GRADE_KEYS, PASS_FAIL_HINTS, READING_HINTS, UNSURE_HINT, ItemPage
from gradetui.tui.page import QUIT, Hint, Page, notice
from gradetui.tui.pane import Pane
from gradetui.tui.presses import Press
from gradetui.tui.rows import ACCENT, BAD, GOOD, PLAIN, Row, bar, span
from gradetui.tui.wording import LABEL_NAMES, LABEL_STYLES, answers_given, duration
from gradetui.workflows.labelling.grading import Grading
from gradetui.workflows.labelling.rounds import Round

UNDO_HINT = Hint("u", "Undo", need=6)
REVISIT_HINT = Hint("←→", "Revisit", need=1, key="left")
_AT_WORK_SECONDS = 60


class RoundPage(ItemPage):
    def __init__(self, grading: Grading, round: Round, page_for: Callable[[Round], Page]) -> None:
        rounds = grading.rounds
        place = f" ({rounds.index(round) + 1} of {len(rounds)})" * (len(rounds) > 1)
        super().__init__(round.rubric, round.rubric.id + place, round.reviewer)
        self._grading, self.round, self._page_for = grading, round, page_for
        self._notes: dict[str, str] = {}  # by content, until they are saved with a label
        self._paces: deque[float] = deque(maxlen=15)
        self._last_grade: Press | None = None
        self._saved = True
        self._pressed_at = time.monotonic()
        try:
            round.deal()
            back = "Welcome back" if round.given else "Hello"
            self.show_card(f"{back}, {round.reviewer}. Answers save as you go.")
        except StoreError as error:
            round.peek()
            self.show_card()
            self.fail(error)

    @property
    def note(self) -> str:
        card, own_answer = self.round.card, self.round.own_answer
        return (
            self._notes.get(card.content_hash, own_answer.note if own_answer else "")
            if card
            else ""
        )

    def show_card(self, message: str = "") -> None:
        card = self.round.card
        self.show(card.shown if card else None, self._panes_beside())
        self.say(message if card else "", PLAIN)

    def _panes_beside(self) -> list[Pane]:
        card = self.round.card
        others = [Pane("Reviewers", answers_given(card.answers))] if card and card.answers else []
        return others + [Pane("Your note", self.note)] * bool(self.note)

    def press(self, press: Press) -> None:
        self._pressed_at = time.monotonic()
        if self.editor:
            self._last_grade = None
        if self._last_grade and self._last_grade.disowned:
            self._last_grade = None
            content_hash, unmeant = self.round.take_back()
            self._notes[content_hash] = unmeant.note
            self.show_card()
            self.say("Not counted: that key was held down or pasted.")
        else:
            super().press(press)

    def item_command(self, press: Press) -> None:
        key, round = press.command, self.round
        if key in GRADE_KEYS and round.card:
            if self.is_meant(press):
                self.grade(GRADE_KEYS[key], press)
        elif key == "n" and round.card:
            self.editor = Editor("Note", self.note, self.keep_note)
            self.say("")
        elif key in ("u", "ctrl+z") and not press.repeats:
            self._undo()
        elif key in ("left", "right"):
            self._revisit(-1 if key == "left" else 1)
        elif key == "enter" and round.own_answer:
            round.stop_revisiting()
            self.show_card()
        elif key == "enter" and not round.card:
            self._go_on()
        else:
            super().item_command(press)

    def grade(self, label: Label, press: Press) -> None:
        seconds = press.time - self.appeared_at
        is_change = self.round.own_answer is not None
        self._save(label, seconds)
        self._last_grade = press
        if not is_change:
            self._paces.append(seconds)

    def _save(self, label: Label, seconds: float | None) -> None:
        assert self.round.card
        content_hash, note, goal = self.round.card.content_hash, self.note, self.round.goal
        self._last_grade = None
        self.round.answer(label, note, seconds)
        self._notes.pop(content_hash, None)
        self._saved = True
        self.show_card()
        said = f"Last item: {LABEL_NAMES[label]}{', with your note' * bool(note)}"
        if goal and goal[0] < goal[1] and self.round.goal == (goal[1], goal[1]):
            said += f". That makes {goal[1]}: enough for a first check. Stop or go on."
        elif goal and goal[0] < goal[1] and label == "unsure":
            said += f", so not one of the {goal[1]}"
        self.say(said, LABEL_STYLES[label])

    def hold_note(self, text: str) -> None:
        assert self.round.card
        self._notes[self.round.card.content_hash] = text
        self.put_beside(self._panes_beside())

    def keep_note(self, text: str, press: Press) -> None:
        self.hold_note(text)
        if (own_answer := self.round.own_answer) and own_answer.note != text:
            self._save(own_answer.label, None)
        elif text and not own_answer:
            self.say("The note will be saved with your answer.", PLAIN)

    def _undo(self) -> None:
        self._last_grade = None
        undone = self.round.undo()
        if undone is None or self.round.card is None:
            self.say("There is nothing to undo.", PLAIN)
            return
        self._saved = True
        self._notes[self.round.card.content_hash] = undone.note
        self.show_card(f"Undone. This item had {LABEL_NAMES[undone.label]}, and now has no answer.")

    def _revisit(self, step: int) -> None:
        self._last_grade = None
        if not self.round.revisit(step):
            self.say(f"There is no {'earlier' if step < 0 else 'later'} answer to revisit.", PLAIN)
            return
        self.show_card()
        if own_answer := self.round.own_answer:
            name = LABEL_NAMES[own_answer.label]
            said = f"You answered {name}. Answer again to change it, or Enter to go back."
            self.say(said, LABEL_STYLES[own_answer.label])

    def _go_on(self) -> None:
        if following := self._grading.unfinished(after=self.round):
            self.successor = self._page_for(following)
        elif self.round.left:
            self.round.deal(even_if_claimed=True)
            self.show_card()
        else:
            self.successor = None

    def fail(self, error: StoreError) -> None:
        super().fail(error)
        self._saved = False

    def tick(self) -> None:
        was_waiting = self.round.card is None
        self.round.keep_up(at_work=time.monotonic() - self._pressed_at < _AT_WORK_SECONDS)
        if was_waiting and self.round.card:
            self.show_card("An item came back to the pool.")

    def progress(self, width: int) -> Row:
        round = self.round
        done, total = len(round.given), len(round.given) + round.left
        count = f"{done:,} of {total:,}"
        if (place := round.place) is not None:
            count = f"revisiting {place + 1:,} of {done:,}"
        elif round.goal and round.goal[0] < round.goal[1]:
            done, total = round.goal
            count = f"{done:,} of the first {total:,}"
        elif round.goal:
            count += f" · first {round.goal[1]:,} are in"
        state = span(" · saved ", GOOD) if self._saved else span(" · NOT SAVED ", BAD)
        drawn = bar(done, total, min(30, width // 6), ACCENT)
        tail = state if round.given or not self._saved else span(" ")
        return [span(" "), *drawn, span(f" {count}"), tail]

    def asides(self) -> list[str]:
        goal = self.round.goal
        left = goal[1] - goal[0] if goal else self.round.left
        if len(self._paces) < 3 or not self.round.card:
            return super().asides()
        pace = sorted(self._paces)[len(self._paces) // 2]  # a tea break must not count
        timing = f"{max(1, round(pace))} s each" + f" · {duration(pace * left)} left" * (left > 0)
        return [*super().asides(), timing]

    def body(self, width: int, height: int) -> list[Row]:
        if self.round.card:
            return super().body(width, height)
        title, *rest = ending(self._grading, self.round)
        return notice(width, height, (title, GOOD), *((text, PLAIN) for text in rest))

    def grade_hints(self) -> Sequence[Hint]:
        return [*PASS_FAIL_HINTS, UNSURE_HINT, Hint("n", "Note", need=5)]

    def item_hints(self) -> Sequence[Hint]:
        if self.round.card:
            return [*self.grade_hints(), UNDO_HINT, REVISIT_HINT, *READING_HINTS, QUIT]
        onward = "Grade them now" if self.round.left else "Finish"
        onward = "Next question" if self._grading.unfinished(after=self.round) else onward
        return [
            Hint("Enter", onward, need=9),
            *[UNDO_HINT, REVISIT_HINT] * bool(self.round.given),
            QUIT,
        ]
