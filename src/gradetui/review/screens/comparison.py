"""The Compare tab: the chosen judge beside another, and the opened items on which they differ."""

from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from gradetui.calibration.rubric_state import JudgeState, right_alone
from gradetui.model.text import one_line, plural
from gradetui.review.comparison import JudgeComparison, compare_judges
from gradetui.review.screens.browser import BrowserTab, Reading
from gradetui.review.screens.tab import JUDGE_KEYS
from gradetui.review.wording import comparison_basis, comparison_claim, comparison_rows
from gradetui.ui.terminal import Cell, styled, table
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, preview, toned_content


class _Flip(NamedTuple):
    text: str
    right: JudgeState


class ComparisonTab(BrowserTab[_Flip]):
    """It shows the figures, or else the list of flips."""

    HEADING = "Compare"
    COLUMNS = (TableColumn("Right", 20), TableColumn("Input"), TableColumn("Output", weight=2))
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "show_flips(True)", "Read the flips", tooltip="Read where they differ"),
        Binding("escape", "show_flips(False)", "Back"),
        Binding("v", "next_rival", "Other rival", tooltip="Compare with another judge"),
        *JUDGE_KEYS,
    ]
    _turn = 0  # how often the rival has been changed

    def widgets(self) -> ComposeResult:
        self._figures = Static()
        self._summary = VerticalScroll(self._figures, id="figures", classes="box")
        return [self._summary, *super().widgets()]

    def _comparisons(self) -> list[tuple[JudgeState, JudgeComparison]]:
        """With each judge that has been scored on some of the same labels."""
        others = (judge for judge in self.review.judges if judge is not self.judge)
        return [(other, both) for other in others if (both := compare_judges(self.judge, other))]

    def has_content(self) -> bool:
        return bool(self.state.judge and self._comparisons())

    def fill(self) -> None:
        comparisons = self._comparisons()
        self._has_other_rival = len(comparisons) > 1
        self._rival, both = comparisons[self._turn % len(comparisons)]
        super().fill()
        self.action_show_flips(False)
        if flips := self.listed:
            words = f"{plural(len(flips), 'opened item')} flipped. Press Enter to read them."
        elif self.review.state.opened:
            words = "No opened item flipped."
        else:
            words = "Which items flipped is shown for opened labels only. Press o to open some."
        names = [styled(one_line(side.name, 26), "strong") for side in (both.first, both.second)]
        rows: list[list[Cell]] = [["", *names]]
        rows += ([styled(title, "dim"), *figures] for title, *figures in comparison_rows(both))
        claim, figures = inert(comparison_claim(both), "bold"), toned_content(table(rows, indent=0))
        self._summary.border_title = inert(comparison_basis(both))
        self._figures.update(Content("\n\n").join([claim, figures, inert(words)]))

    def rows(self) -> list[_Flip]:
        own, rivals = self.judge.on_opened(), self._rival.on_opened()
        lost = [_Flip(text, self._rival) for text in right_alone(rivals, own)]
        return lost + [_Flip(text, self.judge) for text in right_alone(own, rivals)]

    def list_title(self) -> Content:
        won = sum(flip.right is self.judge for flip in self.listed)
        lost = len(self.listed) - won
        return inert(f"right alone: {self._rival.name} {lost:,}, {self.judge.name} {won:,}")

    def cells(self, row: _Flip) -> list[TableCell]:
        item = self.review.state.item(row.text).shown(self.review.state.rubric.show)
        name = Text(f"✓ {one_line(row.right.name)}", "pass" if row.right is self.judge else "fail")
        return [name, Text(preview(item.input), "dim"), preview(item.output)]

    def reading(self, row: _Flip) -> Reading:
        return self.with_opinions(self.review.opened_item(row.text, [self.judge, self._rival]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "next_rival":
            return self._summary.display and self._has_other_rival
        if action == "show_flips" and parameters == (True,):
            return self._summary.display and bool(self.listed)
        return self.table.display and super().check_action(action, parameters)

    def action_show_flips(self, is_shown: bool) -> None:
        self.show_whole_list(False)
        self._summary.display = not is_shown
        self.table.display = self.reader.display = is_shown
        self.take_focus()

    def action_next_rival(self) -> None:
        self._turn += 1
        self.fill()
        self.refresh_bindings()
