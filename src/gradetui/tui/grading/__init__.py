"""The screens on which people answer: their name, practice, grading and resolving."""

from collections.abc import Callable
from typing import Any

from textual.app import App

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
        _push_screens(self, self._grading, self.exit)


def run_grading(grading: Grading) -> GradingSummary:
    """Show the screens until the reviewer leaves them. It needs a terminal."""
    try:
        run_app(GradingApp(grading))
    finally:
        summary = grading.close()
    return summary


def grade_in(app: App[Any], grading: Grading, done: Callable[[GradingSummary], object]) -> None:
    """Show the screens over those of a running app, and call `done` when they have gone."""
    _push_screens(app, grading, lambda: done(grading.close()))


def _push_screens(app: App[Any], grading: Grading, leave: Callable[[], object]) -> None:
    """Each screen is dismissed with the round to show next, or with None to leave."""

    def show(round: Round | None) -> None:
        if round is None:
            leave()
        elif grading.wants_training(round):
            app.push_screen(PracticeScreen(round), show)
        else:
            app.push_screen(screen_for(grading, round), show)

    if grading.rounds:
        show(grading.first_round())
    else:
        app.push_screen(NameScreen(grading), show)
