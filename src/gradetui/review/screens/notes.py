"""The Notes tab: what experts wrote, beside the items. It shows no verdict."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from gradetui.review.review import NotedItem, noted_items, shown_item
from gradetui.review.screens.browser import BrowserTab, answer_cell, people_document
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, inert_cell, preview

_COLUMNS = [
    TableColumn("Label", 8),
    TableColumn("Reviewer", 10),
    TableColumn("Note", weight=3),
    TableColumn("Output", weight=2, shown_from=100),
]


class NotesTab(BrowserTab):
    HEADING = "Notes"
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("slash", "search", "Search", "Search the notes and reviewers' names"),
        Binding("escape", "show_all", "Show all"),
    ]
    _all: Sequence[NotedItem] = ()
    _search = ""

    def fill(self) -> str:
        self._all = noted_items(self.review)
        self._filter("")
        return "" if self._all else "Nobody has written a note with a label yet."

    def _filter(self, words: str) -> None:
        self._search, self._shown = words, [one for one in self._all if one.mentions(words)]
        self._browser.show(_COLUMNS, len(self._shown), self._cells)
        title = inert(f"/{words}", "reverse") if words else inert("items with notes, fails first")
        self._browser.set_title(title)
        if not self._shown:
            self._browser.reader.say("No note fits. Press Esc to see them all.", "bold")

    def _cells(self, at: int) -> list[TableCell]:
        noted = self._shown[at]
        first, (_, shown) = noted.notes[0], shown_item(self.review, noted.key)
        texts = [inert_cell(first.reviewer, style="dim"), inert_cell(first.note, 200)]
        return [answer_cell(first.label), *texts, Text(preview(shown.output), "dim")]

    def _display(self, at: int) -> None:
        noted = self._shown[at]
        id, shown = shown_item(self.review, noted.key)
        notes = people_document((one.reviewer, one.label, one.note) for one in noted.notes)
        self._browser.reader.show(shown, {"Notes": notes})
        self._browser.name_item(id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._search if action == "show_all" else self._all)

    def action_search(self) -> None:
        self._browser.ask("Search", self._filter, self._search, select=True)

    def action_show_all(self) -> None:
        self._filter("")
