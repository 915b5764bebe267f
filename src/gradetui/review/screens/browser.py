"""A list of items above the chosen one, with what people and judges said of it."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from gradetui.model.text import one_line, plural, visible
from gradetui.review.disagreements import OpenedItem
from gradetui.review.screens.tab import ReviewTab
from gradetui.ui.reading.contents import document_of
from gradetui.ui.reading.document import Document, Line
from gradetui.ui.widgets.dialogs import errors_shown
from gradetui.ui.widgets.item_view import ItemView
from gradetui.ui.widgets.table import RowTable, TableCell, TableColumn

ANSWERS = {"pass": "✓ pass", "fail": "✗ fail", "unsure": "? unsure", "unknown": "? no answer"}


def answer_cell(answer: str) -> Text:
    return Text(ANSWERS[answer], _style(answer))


def _style(answer: str) -> str:
    return "unsure" if answer == "unknown" else answer


def people_document(answers: Iterable[tuple[str, str, str]], shape: str = "") -> Document:
    """From each person's name, label and note. Those who wrote nothing share a line."""
    lines, quiet = [], []
    for name, label, note in answers:
        if note.strip():
            who = f"{visible(' '.join(name.split()))} {ANSWERS[label]}"
            text = f"{who}: {visible(' '.join(note.split()))}"
            lines.append(Line(text, marks=[(0, len(who), _style(label))]))
        else:
            quiet.append(f"{' '.join(name.split())} {ANSWERS[label]}")
    if quiet:
        lines.append(Line(visible(f"{', '.join(quiet)} (no note)"), "faint"))
    return Document(lines or [Line("(taken back since it was opened)", "faint")], shape)


def reason_document(reason: str) -> Document:
    return document_of(reason) if reason.strip() else Document([Line("(no reason)", "faint")])


def opinion_boxes(item: OpenedItem, *, as_one: bool = False) -> dict[str, Document]:
    """Each judge's explanation, then people's notes. A short screen has room for just one box."""
    votes = [
        (f"{vote.reviewer} resolved" if vote.resolves else vote.reviewer, vote.label, vote.note)
        for vote in item.votes
    ]
    is_split = len({vote.label for vote in item.votes}) > 1
    people = people_document(votes, f"{plural(len(votes), 'answer')}, split" if is_split else "")
    titles = [f"{one_line(said.judge, 30)}: {ANSWERS[said.verdict]}" for said in item.opinions]
    people_title = f"People said {ANSWERS[item.label]}"
    if as_one:
        judges = people_document((said.judge, said.verdict, said.reason) for said in item.opinions)
        return {" · ".join([*titles, people_title]): Document([*judges.lines, *people.lines])}
    reasons = [reason_document(said.reason) for said in item.opinions]
    return dict(zip(titles, reasons, strict=True)) | {people_title: people}


# Screen heights. Below the first the list is one row. Below the second it has no heading, and
# what people and judges said shares one box.
SHORT_SCREEN, TALL_SCREEN = 30, 44


class ItemBrowser(Vertical):
    """`display_item` is called with the place of each item that is chosen, to fill the reader."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "move(1)", show=False, priority=True),
        Binding("left", "move(-1)", show=False, priority=True),
        Binding("l", "whole_list", "List", show=False, priority=True, tooltip="The whole list"),
        Binding("slash", "search", show=False, priority=True),
        Binding("tab,shift+tab", "stay", show=False),
    ]

    def __init__(
        self,
        display_item: Callable[[int], None],
        keys: str = "",
        search: Callable[[], None] | None = None,
    ) -> None:
        """`keys` are further hints for the list's border. `search` asks what to look for in it."""
        super().__init__()
        self.table, self.reader = RowTable(classes="box"), ItemView()
        self.table.can_focus = False
        self._display_item, self._keys, self._title = display_item, keys, Content()
        self._search = search
        self._displayed: int | None = None

    def compose(self) -> ComposeResult:
        yield self.table
        yield self.reader

    @property
    def at(self) -> int:
        return self.table.at

    @property
    def is_typing(self) -> bool:
        return self.reader.prompt.is_open

    @property
    def is_compact(self) -> bool:
        return self.app.size.height < TALL_SCREEN

    @property
    def main_widget(self) -> Widget:
        return self.table if self.has_class("-whole-list") else self.reader

    def show(
        self,
        columns: Sequence[TableColumn],
        count: int,
        cells: Callable[[int], Sequence[TableCell]],
        at: int = 0,
    ) -> None:
        self.table.show(columns, count, cells, at)
        self._displayed = None
        self.reader.show(None)
        self._follow_cursor()

    def set_title(self, title: Content) -> None:
        self._title = title
        self._update_titles()

    def on_resize(self) -> None:
        self._update_titles()

    def _update_titles(self) -> None:
        count, is_whole = self.table.count, self.has_class("-whole-list")
        place = Content.styled(f"{self.at + 1:,} of {count:,}" if count else "none", "bold")
        self.table.show_header = is_whole or not self.is_compact
        self.table.border_title = place + Content(" · ") + self._title
        self.table.border_subtitle = self._key_hints()

    def _key_hints(self) -> str:
        hints = ["←→ item", "l list"]
        if self.has_class("-whole-list"):
            hints = ["↑↓ choose", "enter read", "/ search" if self._search else ""]
        return " · ".join(filter(None, [*hints, self._keys]))

    def name_item(self, id: str) -> None:
        """On a short screen the list has no bottom border, so its keys are told here instead."""
        is_short = self.app.size.height < SHORT_SCREEN
        self.reader.say(self._key_hints() if is_short else f"Item {one_line(id)}", "dim")

    def on_row_table_moved(self, event: RowTable.Moved) -> None:
        event.stop()
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        self._update_titles()
        if self.table.count and self._displayed != self.at and self.reader.display:
            self._displayed = self.at
            with errors_shown(self):
                self._display_item(self.at)

    def on_data_table_row_selected(self) -> None:
        if self.has_class("-whole-list"):
            self.action_whole_list()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "stay":
            return self.is_typing
        if action == "search":  # beside an item, the key finds words in that item
            return self._search is not None and self.has_class("-whole-list")
        return not self.is_typing

    def action_search(self) -> None:
        if self._search:
            self._search()

    def action_stay(self) -> None:
        """Tab must not take the focus from a half-typed note."""

    def action_move(self, rows: int) -> None:
        self.table.action_move(rows)
        self._follow_cursor()

    def action_whole_list(self) -> None:
        is_whole = not self.has_class("-whole-list")
        self.set_class(is_whole, "-whole-list")
        self.table.can_focus, self.reader.display = is_whole, not is_whole
        self.screen.set_focus(self.main_widget, scroll_visible=False)
        self._follow_cursor()

    def ask(
        self,
        title: str,
        accept: Callable[[str], None],
        value: str = "",
        *,
        select: bool = False,
        on_quit: Callable[[str], None] | None = None,
    ) -> None:
        """Ask for a line under the item, which stays in view. After an error, it asks again."""

        def accept_or_ask_again(text: str) -> None:
            with errors_shown(self):
                accept(text)
                return
            self.ask(title, accept, text, on_quit=on_quit)

        if self.has_class("-whole-list"):
            self.action_whole_list()
        self.reader.prompt.ask(title, accept_or_ask_again, value, select=select, on_quit=on_quit)


class BrowserTab(ReviewTab):
    """A tab whose whole body is a list of items."""

    LIST_KEYS: ClassVar[str] = ""
    CAN_SEARCH: ClassVar[bool] = False

    def compose_body(self) -> ComposeResult:
        search = self.ask_search if self.CAN_SEARCH else None
        self._browser = ItemBrowser(self._display, self.LIST_KEYS, search)
        yield self._browser

    def main_widget(self) -> Widget:
        return self._browser.main_widget

    def ask_search(self) -> None:
        raise NotImplementedError

    def _display(self, at: int) -> None:
        """Put the item at this place of the list into the reader."""
        raise NotImplementedError
