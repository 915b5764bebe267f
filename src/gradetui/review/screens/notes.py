"""The Notes and Splits tabs: what people said, beside the items. They show no verdict."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from gradetui.review.answers import AnsweredItem, noted_items, split_items
from gradetui.review.screens.browser import BrowserTab, answer_cell, people_document
from gradetui.store.items import item_by_key
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, inert_cell, preview


class AnswersTab(BrowserTab):
    """A list of items, each with people's answers and notes."""

    ABOUT: ClassVar[str]
    COLUMNS: ClassVar[list[TableColumn]]
    CAN_SEARCH = True
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "show_all", "Show all")]
    _search = ""

    @cached_property
    def items(self) -> Sequence[AnsweredItem]:
        raise NotImplementedError

    def cells(self, answered: AnsweredItem) -> list[TableCell]:
        raise NotImplementedError

    def has_content(self) -> bool:
        return bool(self.items)

    def fill(self) -> str:
        self._filter("")
        return ""

    def _filter(self, words: str) -> None:
        self._search, self._shown = words, [item for item in self.items if item.mentions(words)]
        self._browser.show(self.COLUMNS, len(self._shown), lambda at: self.cells(self._shown[at]))
        self._browser.set_title(inert(f"/{words}", "reverse") if words else inert(self.ABOUT))
        if not self._shown:
            self._browser.reader.say("Nothing fits. Press Esc to see them all.", "bold")

    def _display(self, at: int) -> None:
        answered = self._shown[at]
        item = item_by_key(self.review.session, answered.key)
        said = people_document((said.reviewer, said.label, said.note) for said in answered.answers)
        self._browser.reader.show(item.shown(self.review.rubric.show), {"People": said})
        self._browser.name_item(item.id)

    def _output_cell(self, answered: AnsweredItem) -> Text:
        item = item_by_key(self.review.session, answered.key)
        return Text(preview(item.shown(self.review.rubric.show).output), "dim")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._search) if action == "show_all" else True

    def ask_search(self) -> None:
        self._browser.ask("Search names and notes", self._filter, self._search, select=True)

    def action_show_all(self) -> None:
        self._filter("")


class NotesTab(AnswersTab):
    HEADING = "Notes"
    ABOUT = "items with notes, fails first"
    COLUMNS: ClassVar[list[TableColumn]] = [
        TableColumn("Label", 8),
        TableColumn("Reviewer", 10),
        TableColumn("Note", weight=3),
        TableColumn("Output", weight=2, shown_from=100),
    ]

    @cached_property
    def items(self) -> Sequence[AnsweredItem]:
        return noted_items(self.review.session_rubric)

    def cells(self, answered: AnsweredItem) -> list[TableCell]:
        first = answered.answers[0]
        texts = [inert_cell(first.reviewer, style="dim"), inert_cell(first.note, 200)]
        return [answer_cell(first.label), *texts, self._output_cell(answered)]


class SplitsTab(AnswersTab):
    HEADING = "Splits"
    ABOUT = "items on which people differ"
    COLUMNS: ClassVar[list[TableColumn]] = [
        TableColumn("Passed it", 18),
        TableColumn("Failed it", 18),
        TableColumn("Output"),
    ]

    @cached_property
    def items(self) -> Sequence[AnsweredItem]:
        return split_items(self.review.session_rubric)

    def cells(self, answered: AnsweredItem) -> list[TableCell]:
        def side(label: str, mark: str) -> Text:
            names = (said.reviewer for said in answered.answers if said.label == label)
            return inert_cell(mark + ", ".join(names), style=label)

        return [side("pass", "✓ "), side("fail", "✗ "), self._output_cell(answered)]
