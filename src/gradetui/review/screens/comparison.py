"""The Compare tab: the chosen judge beside another, and the opened items on which they differ."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from gradetui.calibration.rubric_state import JudgeState
from gradetui.model.text import one_line, plural
from gradetui.review.comparison import JudgeComparison
from gradetui.review.disagreements import OpenedItem, compare_judges, flips, opened_item
from gradetui.review.screens.browser import ItemBrowser, opinion_boxes
from gradetui.review.screens.tab import JUDGE_KEYS, ReviewTab
from gradetui.review.wording import comparison_basis, comparison_claim, comparison_rows
from gradetui.ui.terminal import Cell, styled, table
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, preview, toned_content

_FLIP_COLUMNS = [TableColumn("Right", 20), TableColumn("Input"), TableColumn("Output", weight=2)]


class ComparisonTab(ReviewTab):
    HEADING = "Compare"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "read_flips", "Read the flips", tooltip="Items on which they differ"),
        Binding("escape", "back", "Back"),
        Binding("v", "next_rival", "Other rival", tooltip="Compare with another judge"),
        *JUDGE_KEYS,
    ]

    def compose_body(self) -> ComposeResult:
        self._flips: list[tuple[str, JudgeState]] = []  # with the judge that was right
        self._figures = Static()
        self._summary = VerticalScroll(self._figures, id="figures", classes="box")
        self._browser = ItemBrowser(self._display)
        yield self._summary
        yield self._browser

    def main_widget(self) -> Widget:
        return self._browser.main_widget if self._browser.display else self._summary

    def _rivals(self) -> list[JudgeState]:
        """The judges that have been scored on some of the same labels."""
        others = [judge for judge in self.review.judges if judge is not self.judge]
        return [other for other in others if compare_judges(self.review, self.judge, other)]

    def has_content(self) -> bool:
        return bool(self.state.judge and self._rivals())

    def fill(self) -> str:
        state, rivals = self.state, self._rivals()
        self._summary.display, self._browser.display = True, False
        self._browser.show(_FLIP_COLUMNS, 0, self._cells)
        state.rival = rival = state.rival if state.rival in rivals else rivals[0]
        self._pair = [self.judge, rival]
        both = compare_judges(self.review, self.judge, rival)
        assert both
        won, lost = flips(self.review, self.judge, rival)
        self._flips = [(row.item, rival) for row, _ in lost]
        self._flips += [(row.item, self.judge) for row, _ in won]
        alone = f"right alone: {rival.name} {len(lost):,}, {self.judge.name} {len(won):,}"
        self._browser.set_title(inert(alone))
        self._show_figures(both)
        return ""

    def _show_figures(self, both: JudgeComparison) -> None:
        if self._flips:
            words = f"{plural(len(self._flips), 'opened item')} flipped. Press Enter to read them."
        elif self.review.opened:
            words = "No opened item flipped."
        else:
            words = "Which items flipped is shown for opened labels only. Press o to open some."
        names = [styled(one_line(judge.name, 26), "strong") for judge in self._pair]
        rows: list[list[Cell]] = [
            [styled(title, "dim"), *figures] for title, *figures in comparison_rows(both)
        ]
        claim, figures = (
            inert(comparison_claim(both), "bold"),
            table([["", *names], *rows], indent=0),
        )
        self._summary.border_title = inert(comparison_basis(both))
        self._figures.update(Content("\n\n").join([claim, toned_content(figures), inert(words)]))

    def _item(self, at: int) -> OpenedItem:
        return opened_item(self.review, self._flips[at][0], self._pair)

    def _cells(self, at: int) -> list[TableCell]:
        shown, winner = self._item(at).shown, self._flips[at][1]
        name = Text(f"✓ {one_line(winner.name)}", "pass" if winner is self._pair[0] else "fail")
        return [name, Text(preview(shown.input), "dim"), preview(shown.output)]

    def _display(self, at: int) -> None:
        item = self._item(at)
        self._browser.reader.show(item.shown, opinion_boxes(item, as_one=self._browser.is_compact))
        self._browser.name_item(item.id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not self.body.children:
            return False
        return {
            "read_flips": bool(self._flips) and not self._browser.display,
            "back": self._browser.display,
            "next_rival": len(self._rivals()) > 1 and not self._browser.display,
        }.get(action, True)

    def action_read_flips(self) -> None:
        self._summary.display, self._browser.display = False, True
        self._browser.show(_FLIP_COLUMNS, len(self._flips), self._cells)
        self.take_focus()

    def action_back(self) -> None:
        self._summary.display, self._browser.display = True, False
        self.take_focus()

    async def action_next_rival(self) -> None:
        rivals, rival = self._rivals(), self.state.rival
        self.state.rival = rivals[(rivals.index(rival) + 1) % len(rivals) if rival in rivals else 0]
        self.is_stale = True
        await self.activate()
        self.refresh_bindings()
