"""The review screen. Each tab is a module, and `TABS` gives their order."""

from gradetui.tui.desk import Desk
from gradetui.tui.review.bias import BiasTab
from gradetui.tui.review.comparison import ComparisonTab
from gradetui.tui.review.disagreements import DisagreementsTab
from gradetui.tui.review.failures import FailuresTab
from gradetui.tui.review.overview import OverviewTab
from gradetui.tui.review.slices import SlicesTab
from gradetui.tui.review.tab import Sitting, Tab

TABS: list[type[Tab]] = [OverviewTab, DisagreementsTab, SlicesTab, BiasTab, ComparisonTab]


def review_app(sitting: Sitting, *, failures_first: bool = False, judges: bool = True) -> Desk:
    """The failures have a tab where there are criteria. Without `judges` it is the only one."""
    sitting.tabs = [*TABS * judges, *[FailuresTab] * sitting.has_criteria]
    return Desk(sitting.page(sitting.tabs[-1 if failures_first else 0]))
