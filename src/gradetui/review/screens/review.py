"""The review screen: its tabs, and the keys that work on all of them."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, TabbedContent, Tabs

from gradetui.calibration.next_step import opening_cost
from gradetui.errors import InputError
from gradetui.model.text import plural
from gradetui.review.screens.browser import SHORT_SCREEN, TALL_SCREEN
from gradetui.review.screens.comparison import ComparisonTab
from gradetui.review.screens.disagreements import DisagreementsTab
from gradetui.review.screens.failures import FailuresTab
from gradetui.review.screens.notes import NotesTab, SplitsTab
from gradetui.review.screens.overview import OverviewTab
from gradetui.review.screens.slices import BiasTab, SlicesTab
from gradetui.review.screens.tab import JUDGE_KEYS, ReviewState, ReviewTab
from gradetui.ui.app import LEAD_STYLES
from gradetui.ui.widgets.dialogs import LineDialog, errors_shown
from gradetui.ui.widgets.help import READING_HELP, HelpScreen, key_binding
from gradetui.ui.widgets.text import TitleBar

_HELP = {
    "Everywhere": {
        "t  T": "Go to the next tab, or back. A tab with nothing in it is not shown",
        "c": "Change to the next judge",
        "o": "Open more labels. You are told the cost first",
    },
    "Lists of items": {
        "←  →": "Go to the previous item, or the next",
        "l": "See the whole list. There / searches it, and Enter goes back to the item",
        "Esc": "Clear the search and the filter",
    },
    **{
        tab.HEADING: {
            key.key.replace("enter", "Enter"): key.tooltip
            for key in Binding.make_bindings(tab.BINDINGS)
            if key.tooltip and key not in JUDGE_KEYS
        }
        for tab in (DisagreementsTab, ComparisonTab, FailuresTab)
    },
    "Reading an item": READING_HELP,
}
_JUDGE_TABS = (OverviewTab, DisagreementsTab, SplitsTab, SlicesTab, BiasTab, ComparisonTab)


class ReviewScreen(Screen[None]):
    CSS_PATH = [LEAD_STYLES, "review.tcss"]  # noqa: RUF012
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (128, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (SHORT_SCREEN, "-medium"), (TALL_SCREEN, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("t", "step_tab(1)", "Next tab", "Go to the next tab"),
        key_binding("T", "step_tab(-1)", "Previous tab", "Go back a tab", show=False),
        Binding("o", "open_labels", "Open labels", show=False, tooltip="To read more"),
        Binding("c", "next_judge", "Change judge", show=False, tooltip="Go to the next judge"),
        key_binding("question_mark,h", "help", "Help", "List every key"),
        key_binding("q", "dismiss", "Quit", "Leave review"),
    ]

    def __init__(self, state: ReviewState) -> None:
        super().__init__()
        self.state, judge = state, state.judge
        kinds = (*_JUDGE_TABS, FailuresTab, NotesTab) if state.review else (FailuresTab,)
        self._tabs: list[ReviewTab] = [kind(state) for kind in kinds]
        start: type[ReviewTab] = OverviewTab
        if state.triage or not (state.review and state.review.state.labels):
            start = FailuresTab
        elif judge and judge.diagnosis and judge.diagnosis.cause == "question":
            start = SplitsTab
        preferred = sorted(self._tabs, key=lambda tab: type(tab) is not start)
        self._start = next(tab for tab in preferred if tab.has_content())
        self._shown = [self._start]
        self._bar, self._content = TitleBar(), TabbedContent(initial=str(self._start.id))

    def compose(self) -> ComposeResult:
        yield self._bar
        with self._content:
            yield from self._tabs
        yield Footer(show_command_palette=False, compact=True)

    async def on_mount(self) -> None:
        self.query_one(Tabs).can_focus = False
        self._hide_empty_tabs()
        await self._activate()
        self.call_after_refresh(self._update_tabs, self._start)  # slicing many labels takes a while

    @property
    def tab(self) -> ReviewTab:
        return next((tab for tab in self._tabs if tab.id == self._content.active), self._start)

    def _hide_empty_tabs(self) -> None:
        for tab in self._tabs:
            self._content.get_tab(tab).display = tab in self._shown

    async def _go_to(self, tab: ReviewTab) -> None:
        self.set_focus(None)
        self._content.active = str(tab.id)
        await self._activate()

    async def _activate(self) -> None:
        self._update_bar()
        with errors_shown(self):
            await self.tab.activate()
        self.refresh_bindings()

    async def on_tabbed_content_tab_activated(self) -> None:
        if self.focused is None or self.tab not in self.focused.ancestors:  # chosen by a click
            await self._activate()

    def _update_bar(self) -> None:
        if isinstance(self.tab, FailuresTab):  # failures span the rubrics and judges
            self._bar.show(self.state.session.name, ["failed outputs"], "")
        else:
            review, judge = self.tab.review, self.state.judge
            where = [review.session.name, review.state.rubric.id]
            counts = f"{len(review.state.sealed):,} sealed · {len(review.state.opened):,} opened"
            self._bar.show(judge.name if judge else "no judge", where, counts)

    def on_review_tab_changed(self) -> None:
        self._update_tabs(keep=self.tab)
        self._update_bar()

    def _update_tabs(self, keep: ReviewTab | None = None) -> None:
        """Show those that have content. All but `keep` will be filled again."""
        for tab in self._tabs:
            tab.is_stale |= tab is not keep
        self._shown = [tab for tab in self._tabs if tab is keep or tab.has_content()]
        self._hide_empty_tabs()
        self.refresh_bindings()

    async def _reload(self, kind: type[ReviewTab]) -> None:
        """After a change of judge or labels. Goes to this tab, if it has anything in it."""
        self._update_tabs()
        await self._go_to(next((tab for tab in self._shown if type(tab) is kind), self._shown[0]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        is_about_judges = not isinstance(self.tab, FailuresTab)
        if action == "next_judge":
            return is_about_judges and len(self.tab.review.judges) > 1
        if action == "open_labels":
            return is_about_judges and bool(self.state.judge and self.tab.review.state.sealed)
        return len(self._shown) > 1 if action == "step_tab" else True

    async def action_step_tab(self, step: int) -> None:
        await self._go_to(self._shown[(self._shown.index(self.tab) + step) % len(self._shown)])

    async def action_help(self) -> None:
        await self.app.push_screen(HelpScreen(_HELP))

    async def action_next_judge(self) -> None:
        judges = self.tab.review.judges
        self.state.judge = judges[(judges.index(self.tab.judge) + 1) % len(judges)]
        await self._reload(type(self.tab))

    async def action_open_labels(self) -> None:
        review = self.tab.review
        dialog = LineDialog(
            "How many labels to open?",
            lambda typed: review.open_labels(_count(typed)),
            keys="Enter open them · Esc keep them sealed",
            value=str(self.tab.judge.labels_to_open),
            about="You will see where judges disagreed with them.\n\nOpening cannot be undone. An "
            "opened label cannot certify a new or revised judge, which may have been tuned to it.",
            effect=lambda typed: opening_cost(review.state, _count(typed)),
        )
        await self.app.push_screen(dialog, self._opened)

    async def _opened(self, count: int | None) -> None:
        if count is not None:
            await self._reload(DisagreementsTab)
            none = "" if type(self.tab) is DisagreementsTab else " No verdict differs from them."
            self.notify(f"Opened {plural(count, 'label')}.{none}", timeout=3)


def _count(typed: str) -> int:
    digits = typed.strip().replace(",", "")
    if not (digits.isdecimal() and len(digits) < 12 and int(digits)):
        raise InputError("Type a number from 1 up.")
    return int(digits)
