"""Practice on the rubric's examples. Nothing answered here is stored."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from gradetui.labelling.queue import RubricCards
from gradetui.labelling.rounds import Round
from gradetui.labelling.screens.item_screen import (
    ANSWER_KEYS,
    GUIDANCE_KEY,
    LAST_KEYS,
    ItemScreen,
    answers_given,
)
from gradetui.model.labels import Label
from gradetui.model.text import plural
from gradetui.ui.reading.wording import LABEL_NAMES


class PracticeScreen(ItemScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        *ANSWER_KEYS,
        Binding("enter,right", "next_example", "Next", tooltip="Go to the next example"),
        Binding("escape", "start_grading", "Skip practice", tooltip="Go straight to grading"),
        GUIDANCE_KEY,
        *LAST_KEYS,
    ]
    help_title = "Practise on a few examples. These answers do not count."

    def __init__(self, round: Round, source: RubricCards) -> None:
        super().__init__(round.reviewer)
        self._round, self._source, self._examples = round, source, source.rubric.examples
        self._number, self._is_answered = 0, False

    def on_mount(self) -> None:
        self.ask(self._source.rubric)
        self._turn_to(0)
        count = plural(len(self._examples), "example")
        self.say(f"First, {count} for practice. These answers do not count.")

    def _turn_to(self, number: int) -> None:
        self._number, self._is_answered = number, False
        self.show(self._examples[number].shown(self._source.rubric.show), {})
        words = f" Practice {number + 1} of {len(self._examples)} "
        self.top_bar.show(Content.styled(words, "bold reverse $accent"))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        is_due = {"answer": not self._is_answered, "next_example": self._is_answered}
        return super().check_action(action, parameters) and is_due.get(action, True)

    def action_answer(self, label: Label) -> None:
        if self.seconds_seen(label) is None:
            return
        example, self._is_answered = self._examples[self._number], True
        intended = LABEL_NAMES[example.label]
        self.reader.zoomed = False
        self.put_beside({"Intended answer": answers_given([(example.label, example.why)])})
        if label == example.label:
            self.say(f"You said {intended} too.", "bold $success")
        else:
            self.warn(f"You said {LABEL_NAMES[label]}, but {intended} is intended.")
        self.refresh_bindings()

    def action_next_example(self) -> None:
        if self._number + 1 < len(self._examples):
            self._turn_to(self._number + 1)
        else:
            self.action_start_grading()

    def action_start_grading(self) -> None:
        with self._round.deck.briefly():
            self._source.mark_practised(self._round.reviewer)
        self.dismiss(True)
