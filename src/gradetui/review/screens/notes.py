"""The Notes and Splits tabs: what people said, beside the items. They show no verdict."""

from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

from rich.text import Text
from textual.content import Content

from gradetui.review.answers import AnsweredItem, noted_items, split_items
from gradetui.review.screens.browser import ANSWERS, BrowserTab, Reading, people_document
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert_cell, preview


class AnswersTab(BrowserTab[AnsweredItem]):
    """A list of items, each with people's answers and notes."""

    ABOUT: ClassVar[str]
    find_items: Callable[[SessionRubric], list[AnsweredItem]]
    SEARCH_TITLE = "Search names and notes"

    @cached_property
    def items(self) -> list[AnsweredItem]:
        return self.find_items(self.review.session_rubric)

    def has_content(self) -> bool:
        return bool(self.items)

    def rows(self) -> list[AnsweredItem]:
        return [item for item in self.items if item.mentions(self.search)]

    def list_title(self) -> Content:
        return Content(self.ABOUT)

    def reading(self, row: AnsweredItem) -> Reading:
        item = item_by_key(self.review.session, row.key)
        said = people_document((said.reviewer, said.label, said.note) for said in row.answers)
        return Reading(item.id, item.shown(self.review.state.rubric.show), {"People": said})

    def _output_cell(self, row: AnsweredItem) -> Text:
        return Text(preview(self.reading(row).shown.output), "dim")


class NotesTab(AnswersTab):
    HEADING, ABOUT = "Notes", "items with notes, fails first"
    COLUMNS = (
        TableColumn("Label", 8),
        TableColumn("Reviewer", 10),
        TableColumn("Note", weight=3),
        TableColumn("Output", weight=2, shown_from=100),
    )
    find_items = staticmethod(noted_items)

    def cells(self, row: AnsweredItem) -> list[TableCell]:
        first = row.answers[0]
        texts = [inert_cell(first.reviewer, style="dim"), inert_cell(first.note, 200)]
        return [Text(ANSWERS[first.label], first.label), *texts, self._output_cell(row)]


class SplitsTab(AnswersTab):
    HEADING, ABOUT = "Splits", "items on which people differ"
    COLUMNS = (TableColumn("Passed it", 18), TableColumn("Failed it", 18), TableColumn("Output"))
    find_items = staticmethod(split_items)

    def cells(self, row: AnsweredItem) -> list[TableCell]:
        def side(label: str, mark: str) -> Text:
            names = (said.reviewer for said in row.answers if said.label == label)
            return inert_cell(mark + ", ".join(names), style=label)

        return [side("pass", "✓ "), side("fail", "✗ "), self._output_cell(row)]
