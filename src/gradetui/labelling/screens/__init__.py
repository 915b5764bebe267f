"""The screens on which people answer: their name, practice, grading and resolving."""

from collections.abc import Iterator

from textual.screen import Screen

from gradetui.labelling.grading import Grading
from gradetui.labelling.rounds import Round
from gradetui.labelling.screens.grading import GradingScreen, ReconfirmScreen, ResolveScreen
from gradetui.labelling.screens.practice import PracticeScreen
from gradetui.ui.app import GradetuiApp, run_app


class GradingApp(GradetuiApp):
    def __init__(self, grading: Grading) -> None:
        super().__init__()
        self._in_turn = _screens(grading)

    def on_mount(self) -> None:
        self._show_next(True)

    def _show_next(self, goes_on: bool | None) -> None:
        """Each screen is dismissed with whether the reviewer wants to go on."""
        if goes_on:
            self.push_screen(next(self._in_turn), self._show_next)
        else:
            self.exit()


def _screens(grading: Grading) -> Iterator[Screen[bool]]:
    if grading.round is None:
        from gradetui.labelling.screens.name import NameScreen  # slow to import

        yield NameScreen(grading)
    assert grading.round
    for source in grading.to_practise():
        yield PracticeScreen(grading.round, source)
    if grading.queue == "resolve":
        yield ResolveScreen(grading.round)
    else:
        yield (ReconfirmScreen if grading.reconfirm else GradingScreen)(grading.round)


def run_grading(grading: Grading) -> Round | None:
    """Show the screens until the reviewer leaves them. It needs a terminal."""
    try:
        run_app(GradingApp(grading))
    finally:
        grading.close()
    return grading.round
