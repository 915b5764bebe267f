"""Asking who is grading, where the command did not say."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import OptionList, Static

from gradetui.errors import GradetuiError
from gradetui.labelling.grading import Grading
from gradetui.ui.widgets.prompt import LineInput
from gradetui.ui.widgets.text import inert


class NameScreen(Screen[bool]):
    """No name is filled in, so that Enter alone never grades as a colleague."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("down", "choose(1)"),
        Binding("up", "choose(-1)"),
    ]

    def __init__(self, grading: Grading) -> None:
        super().__init__()
        self._grading, self._names = grading, grading.known_reviewers()
        self._field, self._problem = LineInput(placeholder="Type your name"), Static()
        self._known = OptionList(*map(inert, self._names), compact=True)
        self._known.can_focus, self._known.highlighted = False, None

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Who is grading?"
            dialog.border_subtitle = "Enter start · Esc quit"
            yield Static("Use the same name each time, to carry on where you stopped.")
            yield self._field
            if self._names:
                yield Static("Or choose with ↓ from those who have graded here:", classes="muted")
                yield self._known
            yield self._problem

    def action_choose(self, step: int) -> None:
        if self._names:
            at = self._known.highlighted
            self._known.highlighted = at = 0 if at is None else (at + step) % len(self._names)
            self._field.value = self._names[at]
            self._field.select_all()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._start(self._names[event.option_index])

    def on_input_submitted(self) -> None:
        self._start(self._field.value)

    def _start(self, name: str) -> None:
        try:
            self._grading.introduce(name)
        except GradetuiError as error:
            problem = f"That will not do: {error.cause} {error.remedy}"
            self._problem.update(inert(problem if name.strip() else "Give a name first.", "$error"))
        else:
            self.dismiss(True)
