"""The review screen: its tabs, and the keys that work on all of them."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, TabbedContent, Tabs

from gradetui.calibration.next_step import USUAL_BLOCK
from gradetui.errors import InputError
from gradetui.model.text import plural
from gradetui.review.review import JudgeRevision, Review
from gradetui.review.screens.browser import SHORT_SCREEN, TALL_SCREEN
from gradetui.review.screens.comparison import ComparisonTab
from gradetui.review.screens.disagreements import DisagreementsTab
from gradetui.review.screens.failures import FailuresTab
from gradetui.review.screens.notes import NotesTab
from gradetui.review.screens.overview import OverviewTab
from gradetui.review.screens.slices import BiasTab, SlicesTab
from gradetui.review.screens.tab import ReviewState, ReviewTab
from gradetui.review.wording import OPENING_RULE, opening_cost
from gradetui.ui.app import LEAD_STYLES
from gradetui.ui.widgets.dialogs import ChoiceDialog, LineDialog, errors_shown
from gradetui.ui.widgets.help import READING_HELP, HelpScreen, key_binding
from gradetui.ui.widgets.text import TitleBar, inert

# The review screen's keys, for its help.

_OWN_READING_KEYS = {"/": "Ctrl+F", "m": "s"}
REVIEW_HELP = {
    "Everywhere": {
        "1…7  ← →": "Go to a tab",
        "c": "Change to the next judge",
        "o": "Open more labels. You are told the cost first",
        "p": "Practise: score a judge that is not yet calibrated on the opened labels",
    },
    "Lists of items": {
        "↑  ↓": "Choose an item. After z they scroll the box",
        "Enter": "See the whole list, or go back to the item",
        "/  Esc": "Search the list; clear the search and the filters",
    },
    "Disagreements": {
        "w  l  r": "Mark it: the judge is wrong; the label is wrong; the rubric is unclear",
        "n  u": "Write a note; take your mark back. No mark changes a label",
        "e": "Make this item an example in the rubric",
        "f  m": "Filter by kind of disagreement; filter by your mark",
    },
    "Compare": {"v  Enter": "Compare with another judge; read the items that flipped"},
    "Failures": {
        "p r t c": "The cause: the prompt; retrieval; a tool; an unclear rule",
        "g": "Give any other tag as the cause",
        "a": "Add it to a new version of the cases, as a regression case",
        "u": "Take both back",
    },
    "Reading an item": {
        _OWN_READING_KEYS.get(key, key): meaning
        for key, meaning in READING_HELP.items()
        if key != "↑  ↓"
    },
}


# The review screen: its tabs, and the keys that work on all of them.

TABS: list[type[ReviewTab]] = [
    OverviewTab, DisagreementsTab, SlicesTab, BiasTab, ComparisonTab, FailuresTab, NotesTab,
]  # fmt: skip


class ReviewScreen(Screen[None]):
    CSS_PATH = [LEAD_STYLES, "review.tcss"]  # noqa: RUF012
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (128, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (SHORT_SCREEN, "-medium"), (TALL_SCREEN, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            key_binding(str(at + 1), f"tab({at})", tab.HEADING, "Go to this tab", show=False)
            for at, tab in enumerate(TABS)
        ),
        Binding("left", "step_tab(-1)", show=False),
        Binding("right", "step_tab(1)", show=False),
        Binding("o", "open_labels", "Open labels", show=False, tooltip="To read more"),
        Binding("p", "practise", show=False),
        Binding("c", "next_judge", "Change judge", show=False, tooltip="Go to the next judge"),
        key_binding("question_mark", "help", "Help", "List every key"),
        key_binding("q", "dismiss", "Quit", "Leave review"),
    ]

    def __init__(self, state: ReviewState, *, failures_first: bool = False) -> None:
        super().__init__()
        self.state = state
        kinds: list[type[ReviewTab]] = TABS if state.review else [FailuresTab]
        self._tabs = [kind(state, number) for number, kind in enumerate(kinds, start=1)]
        self._first = kinds.index(FailuresTab) if failures_first or not state.review else 0
        self._bar, self._content = TitleBar(), TabbedContent(initial=f"tab-{self._first + 1}")

    def compose(self) -> ComposeResult:
        yield self._bar
        with self._content:
            yield from self._tabs
        yield Footer(show_command_palette=False, compact=True)

    async def on_mount(self) -> None:
        self.query_one(Tabs).can_focus = False
        await self._activate()

    @property
    def tab(self) -> ReviewTab:
        return next(
            (tab for tab in self._tabs if tab.id == self._content.active), self._tabs[self._first]
        )

    @property
    def review(self) -> Review:
        return self.tab.review

    async def _activate(self) -> None:
        self._update_bar()
        await self.tab.activate()
        self.refresh_bindings()

    async def on_tabbed_content_tab_activated(self) -> None:
        if self.focused is None or self.tab not in self.focused.ancestors:  # chosen by a click
            await self._activate()

    def _update_bar(self) -> None:
        if isinstance(self.tab, FailuresTab):  # failures span the rubrics and judges
            self._bar.show(self.state.session_name, ["failed outputs"], "")
        else:
            review, judge, labels = self.review, self.state.judge, self.review.label_counts()
            where = [review.session.name, review.session_rubric.rubric.id]
            counts = f"{labels.sealed:,} sealed · {labels.opened:,} opened"
            self._bar.show(judge.name if judge else "no judge", where, counts)

    def on_review_tab_changed(self) -> None:
        for tab in self._tabs:
            tab.is_stale |= tab is not self.tab
        self._update_bar()
        self.refresh_bindings()

    async def _reload(self) -> None:
        for tab in self._tabs:
            tab.is_stale = True
        await self._activate()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        is_about_judges = not isinstance(self.tab, FailuresTab)
        if action == "practise":
            return is_about_judges and bool(self.review.opened and self._to_practise())
        if action == "next_judge":
            return is_about_judges and len(self.review.judges) > 1
        return is_about_judges if action == "open_labels" else True

    async def action_tab(self, at: int) -> None:
        if at < len(self._tabs):
            self.set_focus(None)
            self._content.active = f"tab-{at + 1}"
            await self._activate()

    async def action_step_tab(self, step: int) -> None:
        await self.action_tab((self._tabs.index(self.tab) + step) % len(self._tabs))

    async def action_help(self) -> None:
        await self.app.push_screen(HelpScreen(REVIEW_HELP))

    async def action_next_judge(self) -> None:
        judges, judge = self.review.judges, self.state.judge
        self.state.judge = judges[(judges.index(judge) + 1) % len(judges) if judge else 0]
        await self._reload()

    async def action_open_labels(self) -> None:
        review = self.review
        if not (sealed := review.label_counts().sealed):
            self.notify("There are no sealed labels to open.")
            return
        dialog = LineDialog(
            "How many labels to open?",
            lambda typed: review.open_labels(_count(typed)).count,
            keys="Enter open them · Esc keep them sealed",
            value=str(min(USUAL_BLOCK, sealed)),
            about=f"You will see where judges disagreed with them.\n\n{OPENING_RULE}",
            effect=lambda typed: opening_cost(review.cost_of_opening(_count(typed)).labels),
        )
        await self.app.push_screen(dialog, self._opened)

    async def _opened(self, count: int | None) -> None:
        if count is not None:
            self.notify(f"Opened {plural(count, 'label')}.", timeout=2)
            if isinstance(self.tab, OverviewTab):
                self.set_focus(None)
                self._content.active = f"tab-{TABS.index(DisagreementsTab) + 1}"
            await self._reload()

    def _to_practise(self) -> JudgeRevision | None:
        """The chosen judge if it has no score yet, or on the Compare tab its rival."""
        judges = [
            self.state.judge,
            self.state.rival if isinstance(self.tab, ComparisonTab) else None,
        ]
        return next((one for one in judges if one and not self.review.is_scored(one)), None)

    async def action_practise(self) -> None:
        if (judge := self._to_practise()) is None:
            return
        if self.review.practice_forfeits(judge):
            about = (
                f"{judge.name} differs from a certified judge in its model alone, so it can be "
                "calibrated on that judge's labels. After practice it cannot use the opened ones."
            )
            options = [inert("Do not practise"), inert("Practise anyway")]
            dialog = ChoiceDialog("Calibrate it first?", about, options)
            await self.app.push_screen(dialog, self._practise)
        else:
            await self._practise(True)

    async def _practise(self, is_confirmed: int | None) -> None:
        if is_confirmed and (judge := self._to_practise()):
            with errors_shown(self):
                if not self.review.on_opened(judge):
                    raise InputError(f"'{judge.name}' has no verdicts on the opened labels.")
                await self._reload()


def _count(typed: str) -> int:
    digits = typed.strip().replace(",", "")
    if not (digits.isdecimal() and len(digits) < 12 and int(digits)):
        raise InputError("Type a number from 1 up.")
    return int(digits)
