"""The screens on which people answer: their name, practice, grading and resolving."""

from gradetui.labelling.grading import Grading, GradingSummary
from gradetui.labelling.rounds import Round
from gradetui.labelling.screens.grading import screen_for
from gradetui.labelling.screens.name import NameScreen
from gradetui.labelling.screens.practice import PracticeScreen
from gradetui.ui.app import GradetuiApp, run_app


class GradingApp(GradetuiApp):
    def __init__(self, grading: Grading) -> None:
        super().__init__()
        self._grading = grading
        self._practised: set[str] = set()  # in case the session cannot be written

    def on_mount(self) -> None:
        if self._grading.round:
            self._show(self._grading.round)
        else:
            self.push_screen(NameScreen(self._grading), self._show)

    def _show(self, round: Round | None) -> None:
        """Each screen is dismissed with the round to show next, or with None to leave."""
        if round is None:
            self.exit()
        elif new := [
            rubric
            for rubric in self._grading.rubrics_to_practise()
            if rubric.id not in self._practised
        ]:
            self._practised.add(new[0].id)
            self.push_screen(PracticeScreen(self._grading, round, new[0]), self._show)
        else:
            self.push_screen(screen_for(self._grading, round), self._show)


def run_grading(grading: Grading) -> GradingSummary:
    """Show the screens until the reviewer leaves them. It needs a terminal."""
    try:
        run_app(GradingApp(grading))
    finally:
        summary = grading.close()
    return summary
