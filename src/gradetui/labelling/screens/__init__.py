"""The screens on which people answer: their name, practice, grading and resolving."""

from collections.abc import Iterator

from textual.screen import Screen

from gradetui.labelling.grading import Grading, Reconfirming, Resolving
from gradetui.labelling.rounds import Round
from gradetui.labelling.screens.grading import GradingScreen, ReconfirmScreen, ResolveScreen
from gradetui.labelling.screens.practice import PracticeScreen
from gradetui.ui.app import APP_STYLES, GradetuiApp, run_app


class GradingApp(GradetuiApp):
    # Read at once, as a file that comes with a screen has every style parsed again.
    CSS_PATH = [APP_STYLES, "grading.tcss"]  # noqa: RUF012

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
    round = grading.round
    assert round
    if isinstance(grading, Resolving):
        yield ResolveScreen(round)
    elif isinstance(grading, Reconfirming):
        yield ReconfirmScreen(round)
    else:
        yield from (PracticeScreen(round, source) for source in round.to_practise() if round.left)
        yield GradingScreen(round)


def run_grading(grading: Grading) -> Round | None:
    """Show the screens until the reviewer leaves them. It needs a terminal."""
    try:
        run_app(GradingApp(grading))
    finally:
        grading.close()
    return grading.round
