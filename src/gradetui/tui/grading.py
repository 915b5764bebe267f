"""The grading screen."""

from functools import partial

from gradetui.tui.app import run_app
from gradetui.tui.desk import Desk
from gradetui.tui.page import Page
from gradetui.tui.round_page import RoundPage
from gradetui.workflows.labelling.grading import Grading, GradingSummary
from gradetui.workflows.labelling.rounds import Round


def run_grading(grading: Grading) -> GradingSummary:
    """Show the screen until the reviewer leaves it. It needs a terminal."""
    try:
        run_app(Desk(first_page(grading)))
    finally:
        summary = grading.close()
    return summary


def first_page(grading: Grading) -> Page:
    """The rarer pages are imported when needed, so as not to keep the first item waiting."""
    if not grading.rounds:
        from gradetui.tui.name_page import NamePage

        return NamePage(grading, partial(first_page, grading))
    return _page_for(grading, grading.unfinished() or grading.rounds[-1])


def _page_for(grading: Grading, round: Round) -> Page:
    page_for = partial(_page_for, grading)
    if grading.wants_training(round):
        from gradetui.tui.training_page import TrainingPage

        return TrainingPage(round, page_for)
    if grading.queue == "resolve":
        from gradetui.tui.resolve_page import ResolvePage

        return ResolvePage(grading, round, page_for)
    return RoundPage(grading, round, page_for)
