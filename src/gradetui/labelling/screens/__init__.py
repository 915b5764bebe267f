"""The screens on which people answer: their name, practice, grading and resolving."""

from gradetui.labelling.grading import Grading, GradingSummary
from gradetui.labelling.screens.grading import screen_for
from gradetui.labelling.screens.name import NameScreen
from gradetui.labelling.screens.practice import PracticeScreen
from gradetui.model.rubric import Rubric
from gradetui.ui.app import GradetuiApp, run_app


class GradingApp(GradetuiApp):
    def __init__(self, grading: Grading) -> None:
        super().__init__()
        self._grading = grading
        self._to_practise: list[Rubric] | None = None

    def on_mount(self) -> None:
        self._show_next(True)

    def _show_next(self, goes_on: bool | None) -> None:
        """Each screen is dismissed with whether the reviewer wants to go on."""
        grading = self._grading
        if not goes_on:
            self.exit()
            return
        if grading.round is None:
            self.push_screen(NameScreen(grading), self._show_next)
            return
        if self._to_practise is None:
            self._to_practise = grading.rubrics_to_practise()
        if self._to_practise:
            self.push_screen(PracticeScreen(grading, self._to_practise.pop(0)), self._show_next)
        else:
            self.push_screen(screen_for(grading, grading.round), self._show_next)


def run_grading(grading: Grading) -> GradingSummary:
    """Show the screens until the reviewer leaves them. It needs a terminal."""
    try:
        run_app(GradingApp(grading))
    finally:
        summary = grading.close()
    return summary
