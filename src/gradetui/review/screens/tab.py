"""The base of the review screen's tabs, and what they share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static, TabPane

from gradetui.calibration.report import Scale
from gradetui.calibration.rubric_state import JudgeState
from gradetui.errors import GradetuiError
from gradetui.ledger.statistics import Counts, Interval
from gradetui.review.review import Review
from gradetui.review.rubric_examples import AddedExample
from gradetui.review.triage import Triage
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert


@dataclass
class ReviewState:
    session_name: str
    review: Review | None  # None where no rubric was chosen, so that only failures are shown
    judge: JudgeState | None = None
    rubric_file: Path | None = None
    load_triage: Callable[[], Triage] | None = None  # None where there is no criteria file
    triage: Triage | None = None  # loaded when the failures are first shown
    rival: JudgeState | None = None  # the judge on the other side of the Compare tab
    added: list[AddedExample] = field(default_factory=list)


# The screen has these keys everywhere. Only a tab with room in its footer lists them.
JUDGE_KEYS: list[BindingType] = [
    key_binding("o", "screen.open_labels", "Open labels", "Read where a judge went wrong"),
    key_binding("c", "screen.next_judge", "Change judge", "Go to the next judge"),
]


class Notice(Static, can_focus=True):
    """Why a tab cannot be filled. It takes the focus, so that the tab's keys still work."""

    DEFAULT_CLASSES = "notice"
    BINDINGS: ClassVar[list[BindingType]] = JUDGE_KEYS


class ReviewTab(TabPane):
    """Its widgets are made when it is first shown, and filled again after any change."""

    HEADING: ClassVar[str]

    class Changed(Message):
        """The judge, the opened labels or the rubric changed, so the other tabs are stale."""

    def __init__(self, state: ReviewState) -> None:
        super().__init__(self.HEADING, id=self.HEADING.lower())
        self.state = state
        self.is_stale = True
        self.notice, self.body = Notice(), Vertical()

    def compose(self) -> ComposeResult:
        yield self.notice
        yield self.body

    def has_content(self) -> bool:
        """A tab with nothing in it is not shown."""
        return True

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def fill(self) -> str:
        """Fill the body, or return why there is nothing to show."""
        raise NotImplementedError

    def main_widget(self) -> Widget:
        """The one that takes the focus."""
        raise NotImplementedError

    async def activate(self) -> None:
        if not self.body.children:
            await self.body.mount_compose(self.compose_body())
        if self.is_stale:
            self.is_stale = False
            try:
                self.show_notice(self.fill())
            except GradetuiError as error:  # the other tabs may still work
                self.is_stale = True
                self.show_notice(str(error))
        self.take_focus()

    def show_notice(self, words: str) -> None:
        """Show the words in place of the body, or with none the body again."""
        self.notice.update(inert(words))
        self.notice.display, self.body.display = bool(words), not words

    def take_focus(self) -> None:
        target = self.main_widget() if self.body.display else self.notice
        self.screen.set_focus(target, scroll_visible=False)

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
        return self.review.session_rubric.rubric.calibration.agreement


_NARROWEST, _WIDEST = 12, 64


class AgreementChart:
    """A table column that draws each row's agreement, with its interval, against the line."""

    def __init__(self, intervals: Iterable[Interval | None], needed: float) -> None:
        self._scale = Scale.fitting(intervals, needed)
        self.column = TableColumn(lambda width: self._scale.axis(_fit(width)), shown_from=60)

    def cell(self, counts: Counts, interval: Interval | None) -> TableCell:
        if interval is None:
            return ""
        return lambda width: self._scale.draw(counts.agree / counts.n, interval, _fit(width))


def _fit(width: int) -> int:
    return max(_NARROWEST, min(width, _WIDEST))
