"""Asking who is grading, where the command did not say."""

from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import Footer, Static

from gradetui.errors import GradetuiError
from gradetui.labelling.grading import Grading
from gradetui.labelling.rounds import Round
from gradetui.model.text import visible
from gradetui.ui.widgets.prompt import LineInput
from gradetui.ui.widgets.text import inert

_EXPLANATION = (
    "Your answers are saved under your name. Use the same one each time, and you will "
    "carry on where you stopped. Press Enter if this is you, or type your name."
)


class NameScreen(Screen[Round | None]):
    CSS_PATH = Path(__file__).with_name("grading.tcss")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Quit"),
    ]

    def __init__(self, grading: Grading) -> None:
        super().__init__()
        self._grading = grading
        self._field = _NameInput(visible(next(iter(grading.known_reviewers()), "")))
        self._problem = Static()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Who is grading?"
            yield Static(_EXPLANATION)
            yield self._field
            yield self._problem
        yield Footer(compact=True, show_command_palette=False)

    def action_start(self) -> None:
        try:
            self._grading.introduce(self._field.value)
        except GradetuiError as error:
            problem = f"That will not do: {error.cause} {error.remedy}"
            self._problem.update(inert(problem, "$error"))
        else:
            self.dismiss(self._grading.round)


class _NameInput(LineInput):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.start", "Start")]
