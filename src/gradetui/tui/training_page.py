"""Practice on the rubric's examples. Nothing answered here is stored."""

from collections.abc import Callable, Sequence

from gradetui.labels import Label
from gradetui.text import plural
from gradetui.tui.document import Block, Document
from gradetui.tui.item_page import GRADE_KEYS, PASS_FAIL_HINTS, READING_HINTS, ItemPage
from gradetui.tui.page import QUIT, Hint, Page
from gradetui.tui.pane import Pane
from gradetui.tui.presses import Press
from gradetui.tui.rows import GOOD, PLAIN, REVERSE, UNSURE, Row, span
from gradetui.tui.wording import LABEL_NAMES, LABEL_STYLES
from gradetui.workflows.labelling.rounds import Round


class TrainingPage(ItemPage):
    def __init__(self, round: Round, page_for: Callable[[Round], Page]) -> None:
        super().__init__(round.rubric, round.rubric.id, round.reviewer)
        self._round, self._page_for = round, page_for
        self._examples = round.rubric.examples
        self._turn_to(0)
        count = plural(len(self._examples), "example")
        self.say(f"First, {count} for practice. These answers do not count.", PLAIN)

    def _turn_to(self, number: int) -> None:
        self._number, self._answered = number, False
        self.show(self._examples[number].shown(self._round.rubric.show))
        self.say("")

    def item_command(self, press: Press) -> None:
        key = press.command
        if key in GRADE_KEYS and not self._answered:
            if self.is_meant(press):
                self._explain(GRADE_KEYS[key])
        elif key in ("enter", "right") and self._answered and not self._is_last:
            self._turn_to(self._number + 1)
        elif key == "escape" or (key in ("enter", "right") and self._answered):
            self._round.end_training()
            self.successor = self._page_for(self._round)
        else:
            super().item_command(press)

    @property
    def _is_last(self) -> bool:
        return self._number + 1 == len(self._examples)

    def _explain(self, label: Label) -> None:
        example, self._answered = self._examples[self._number], True
        intended = LABEL_NAMES[example.label]
        why = Document([Block(example.why.strip() or "The rubric gives no reason.")])
        self.panes.zoomed = False
        self.put_beside([Pane(f"Intended answer: {intended}", why, LABEL_STYLES[example.label])])
        if label == example.label:
            self.say(f"You said {intended} too.", GOOD)
        else:
            self.say(f"You said {LABEL_NAMES[label]}, but {intended} is intended.", UNSURE)

    def progress(self, width: int) -> Row:
        return [span(f" Practice {self._number + 1} of {len(self._examples)} ", REVERSE), span(" ")]

    def item_hints(self) -> Sequence[Hint]:
        onward = Hint("Enter", "Start grading" if self._is_last else "Next example", need=9)
        skip = Hint("Esc", "Skip practice", need=7, key="escape")
        return [*([onward] if self._answered else PASS_FAIL_HINTS), skip, *READING_HINTS, QUIT]
