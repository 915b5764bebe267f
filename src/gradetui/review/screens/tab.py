"""The base of the review screen's tabs, and what they share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.message import Message
from textual.widgets import Static, TabPane

from gradetui.calibration.report import Scale
from gradetui.calibration.rubric_state import JudgeState
from gradetui.ledger.statistics import Counts, Interval
from gradetui.review.review import Review
from gradetui.review.rubric_examples import AddedExample
from gradetui.review.triage import Triage
from gradetui.store.session import Session
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert

_NARROWEST_CHART, _WIDEST_CHART = 12, 64


@dataclass
class ReviewState:
    session: Session
    review: Review | None  # None where no rubric was chosen, so that only failures are shown
    judge: JudgeState | None = None
    rubric_file: Path | None = None
    triage: Triage | None = None  # under the usual criteria, none until the failures are shown
    added: list[AddedExample] = field(default_factory=list)


# The screen has these keys everywhere. Only a tab with room in its footer lists them.
JUDGE_KEYS: list[BindingType] = [
    key_binding("o", "screen.open_labels", "Open labels", "Read where a judge went wrong"),
    key_binding("c", "screen.next_judge", "Change judge", "Go to the next judge"),
]


class ReviewTab(TabPane):
    """Its widgets are made when it is first shown, and filled again after any change."""

    HEADING: ClassVar[str]

    class Changed(Message):
        """The judge or the rubric changed, so the other tabs are stale."""

    def __init__(self, state: ReviewState) -> None:
        super().__init__(self.HEADING, id=self.HEADING.lower())
        self.state, self.is_stale = state, True

    def has_content(self) -> bool:
        """A tab with nothing in it is not shown."""
        return True

    def notice(self) -> str:
        """Words to show in place of the widgets."""
        return ""

    def widgets(self) -> ComposeResult:
        raise NotImplementedError

    def fill(self) -> None:
        raise NotImplementedError

    async def activate(self) -> None:
        if not self.children:
            self._notice = self.notice()
            notice = Static(inert(self._notice), classes="notice")
            await self.mount_compose([notice] if self._notice else self.widgets())
        if self.is_stale and not self._notice:
            self.fill()
            self.is_stale = False
        self.take_focus()

    def take_focus(self) -> None:
        self.screen.set_focus(next(iter(self.screen.focus_chain), None), scroll_visible=False)

    def on_tab_pane_focused(self, event: TabPane.Focused) -> None:
        """TabbedContent would come back to this tab, though a quick key may have left it since."""
        event.stop()

    @property
    def review(self) -> Review:
        assert self.state.review  # without one, the screen has the Failures tab alone
        return self.state.review

    @property
    def judge(self) -> JudgeState:
        assert self.state.judge  # without one, no tab that asks for it has content
        return self.state.judge

    @property
    def agreement_needed(self) -> float:
        return self.review.state.rubric.calibration.agreement


class AgreementChart:
    """A table column that draws each row's agreement, with its interval, against the line."""

    def __init__(self, intervals: Iterable[Interval | None], needed: float) -> None:
        self._scale = Scale.fitting(intervals, needed)
        self.column = TableColumn(lambda width: self._scale.axis(_fit(width)), shown_from=60)

    def cell(self, counts: Counts, interval: Interval) -> TableCell:
        return lambda width: self._scale.draw(counts.agree / counts.n, interval, _fit(width))


def _fit(width: int) -> int:
    return max(_NARROWEST_CHART, min(width, _WIDEST_CHART))
