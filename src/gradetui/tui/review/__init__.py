"""The review screen. Each tab is a module, and `TABS` gives their order."""

from gradetui.tui.app import run_app
from gradetui.tui.desk import Desk
from gradetui.tui.review.bias import BiasTab
from gradetui.tui.review.comparison import ComparisonTab
from gradetui.tui.review.disagreements import DisagreementsTab
from gradetui.tui.review.overview import OverviewTab
from gradetui.tui.review.slices import SlicesTab
from gradetui.tui.review.tab import Sitting, Tab

TABS: list[type[Tab]] = [OverviewTab, DisagreementsTab, SlicesTab, BiasTab, ComparisonTab]


def review_app(sitting: Sitting) -> Desk:
    sitting.tabs = TABS
    return Desk(sitting.page(TABS[0]))


def run_review(sitting: Sitting) -> None:
    """Show the screen until the lead leaves it. It needs a terminal."""
    run_app(review_app(sitting))
