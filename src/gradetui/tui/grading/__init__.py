"""The screens on which people answer: their name, practice, grading and resolving."""

from gradetui.tui.app import GradetuiApp, run_app
from gradetui.tui.grading.name import NameScreen
from gradetui.tui.grading.practice import PracticeScreen
from gradetui.tui.grading.screens import screen_for
from gradetui.workflows.labelling.grading import Grading, GradingSummary
from gradetui.workflows.labelling.rounds import Round


class GradingApp(GradetuiApp):
    def __init__(self, grading: Grading) -> None:
        super().__init__()
        self._grading = grading

    def on_mount(self) -> None:
        if self._grading.rounds:
            self._show(self._grading.first_round())
        else:
            self.push_screen(NameScreen(self._grading), self._show)

    def _show(self, round: Round | None) -> None:
        """Each screen is dismissed with the round to show next, or with None to leave."""
        if round is None:
            self.exit()
        elif self._grading.wants_training(round):
            self.push_screen(PracticeScreen(round), self._show)
        else:
            self.push_screen(screen_for(self._grading, round), self._show)


def run_grading(grading: Grading) -> GradingSummary:
    """Show the screens until the reviewer leaves them. It needs a terminal."""
    try:
        run_app(GradingApp(grading))
    finally:
        summary = grading.close()
    return summary
