"""The base of every tab of the review screen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static, TabPane

from gradetui.errors import GradetuiError
from gradetui.tui.review.state import ReviewState
from gradetui.tui.widgets.inert import inert
from gradetui.tui.widgets.keys import key_binding
from gradetui.workflows.reviewing.review import Review

# The screen has these keys everywhere. Only a tab with room in its footer lists them.
JUDGE_KEYS: list[BindingType] = [
    key_binding("o", "screen.open_labels", "Open labels", "Read where a judge went wrong"),
    key_binding("p", "screen.practise", "Practise", "Score the judge on the opened labels"),
    key_binding("c", "screen.next_judge", "Change judge", "Go to the next judge"),
]


class Notice(Static, can_focus=True):
    """Why a tab is empty. It takes the focus, so that the tab's keys still work."""

    DEFAULT_CLASSES = "notice"
    BINDINGS: ClassVar[list[BindingType]] = JUDGE_KEYS


class ReviewTab(TabPane):
    """Its widgets are made when it is first shown, and filled again after any change."""

    HEADING: ClassVar[str]

    class Changed(Message):
        """The judge, the opened labels or the rubric changed, so the other tabs are stale."""

    def __init__(self, state: ReviewState, number: int) -> None:
        super().__init__(f"{number} {self.HEADING}", id=f"tab-{number}")
        self.state = state
        self.is_stale = True
        self.notice, self.body = Notice(), Vertical()

    def compose(self) -> ComposeResult:
        yield self.notice
        yield self.body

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
    def agreement_needed(self) -> float:
        return self.review.stored.rubric.calibration.agreement
