"""Asking who is grading, where the command did not say."""

from collections.abc import Callable, Sequence

from gradetui.errors import InputError
from gradetui.tui.editor import Editor
from gradetui.tui.page import Hint, Page, notice
from gradetui.tui.presses import Press
from gradetui.tui.rows import HEADING, PLAIN, Row
from gradetui.workflows.labelling.grading import Grading


class NamePage(Page):
    def __init__(self, grading: Grading, first_page: Callable[[], Page]) -> None:
        super().__init__()
        self._grading, self._first_page = grading, first_page
        self._name = self.editor = Editor("Name", grading.likely_name(), self._begin, replace=True)

    def _begin(self, name: str, press: Press) -> None:
        self.editor = self._name
        try:
            self._grading.introduce(name)
        except InputError as error:
            self.say(error.remedy if not name else f"That will not do: {error.cause}")
        else:
            self.successor = self._first_page()

    def cancel_editing(self) -> None:
        self.successor = None

    def body(self, width: int, height: int) -> list[Row]:
        explanation = (
            "Your answers are saved under your name. Use the same one each time, and you will "
            "carry on where you stopped. Press Enter if this is you, or type your name."
        )
        rows = notice(width, height, ("Who is grading?", HEADING), (explanation, PLAIN))
        margin = rows[-1][0]
        field = self._name.draw(width - 2 * len(margin.text))
        return [*rows, [], *([margin._replace(text=margin.text[1:]), *row] for row in field)]

    def footing(self, width: int) -> list[Row]:
        return self.message_rows(width)

    def editing_hints(self) -> Sequence[Hint]:
        return [Hint("Enter", "Start"), Hint("Esc", "Quit", key="escape")]
