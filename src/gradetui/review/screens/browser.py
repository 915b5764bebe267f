"""A tab that lists items above the chosen one, with what people and judges said of it."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

from msgspec.structs import astuple
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from gradetui.model.items import Shown
from gradetui.model.text import one_line, plural, visible
from gradetui.review.review import OpenedItem
from gradetui.review.screens.tab import ReviewTab
from gradetui.ui.reading.contents import document_of
from gradetui.ui.reading.document import Document, Line
from gradetui.ui.widgets.dialogs import errors_shown
from gradetui.ui.widgets.item_view import ItemView
from gradetui.ui.widgets.table import RowTable, TableCell, TableColumn
from gradetui.ui.widgets.text import inert

ANSWERS = {"pass": "✓ pass", "fail": "✗ fail", "unsure": "? unsure", "unknown": "? no answer"}
# Screen heights. Below the first the list is one row. Below the second it has no heading, and
# what people and judges said shares one box.
SHORT_SCREEN, TALL_SCREEN = 30, 44
Row = TypeVar("Row")


class Reading(NamedTuple):
    id: str
    shown: Shown
    boxes: dict[str, Document]  # what was said of the item, by title


def people_document(answers: Iterable[tuple[str, str, str]], shape: str = "") -> Document:
    """From each person's name, label and note. Those who wrote nothing share a line."""
    lines, quiet = [], []
    for name, label, note in answers:
        who = f"{visible(' '.join(name.split()))} {ANSWERS[label]}"
        if note.strip():
            mark = (0, len(who), "unsure" if label == "unknown" else label)
            lines.append(Line(f"{who}: {visible(' '.join(note.split()))}", marks=[mark]))
        else:
            quiet.append(who)
    if quiet:
        lines.append(Line(f"{', '.join(quiet)} (no note)", "faint"))
    return Document(lines or [Line("(taken back since it was opened)", "faint")], shape)


def reason_document(reason: str) -> Document:
    return document_of(reason) if reason.strip() else Document([Line("(no reason)", "faint")])


class BrowserTab(ReviewTab, Generic[Row]):
    COLUMNS: ClassVar[Sequence[TableColumn]]
    LIST_KEYS = ""  # further hints for the list's border
    SEARCH_TITLE = ""  # with none, the list cannot be searched
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "move(1)", show=False, priority=True),
        Binding("left", "move(-1)", show=False, priority=True),
        Binding("l", "whole_list", "List", show=False, priority=True, tooltip="The whole list"),
        Binding("slash", "search", show=False, priority=True),
        Binding("escape", "show_all", "Show all", priority=True),
        Binding("tab,shift+tab", "stay", show=False),
    ]
    listed: Sequence[Row] = ()
    search = only = ""  # the words that a row must hold, and the kind that it must be of

    def rows(self) -> Sequence[Row]:
        """Those to list."""
        raise NotImplementedError

    def list_title(self) -> Content:
        raise NotImplementedError

    def cells(self, row: Row) -> list[TableCell]:
        raise NotImplementedError

    def reading(self, row: Row) -> Reading:
        raise NotImplementedError

    def with_opinions(self, item: OpenedItem) -> Reading:
        """Each judge's explanation, then people's notes. A short screen has room for one box."""
        votes = [
            (f"{vote.reviewer} resolved" if vote.resolves else vote.reviewer, vote.label, vote.note)
            for vote in item.votes
        ]
        is_split = len({vote.label for vote in item.votes}) > 1
        shape = f"{plural(len(votes), 'answer')}, split" if is_split else ""
        people = people_document(votes, shape)
        boxes = {
            f"{one_line(said.judge, 30)}: {ANSWERS[said.verdict]}": reason_document(said.reason)
            for said in item.opinions
        } | {f"People said {ANSWERS[item.label]}": people}
        if self.app.size.height < TALL_SCREEN:
            judges = people_document(map(astuple, item.opinions))
            boxes = {" · ".join(boxes): Document([*judges.lines, *people.lines])}
        return Reading(item.id, item.shown, boxes)

    def widgets(self) -> ComposeResult:
        self.table, self.reader = RowTable(classes="box"), ItemView()
        self.table.can_focus = False
        return [self.table, self.reader]

    @property
    def chosen(self) -> Row:
        return self.listed[self.table.at]

    def fill(self) -> None:
        """Stays on the chosen item if it is still listed."""
        rows = self.rows()
        at = rows.index(self.chosen) if self.listed and self.chosen in rows else 0
        self.listed, self._displayed = rows, -1
        self._title = self.list_title()  # it counts every row, so not at each key
        self.table.show(self.COLUMNS, len(rows), lambda place: self.cells(rows[place]), at)
        self.reader.show(None)
        self._follow_cursor()
        if not rows:
            self.reader.say("Nothing fits. Press Esc to see them all.", "bold")

    def saved(self, words: str, style: str = "$success") -> None:
        """After the chosen item was marked."""
        self.table.redraw_row()
        self.reader.set_beside(self.reading(self.chosen).boxes)
        self.reader.say(words, style)
        self._title = self.list_title()
        self._update_border()

    def _follow_cursor(self) -> None:
        self._update_border()
        if self.listed and self._displayed != self.table.at and self.reader.display:
            self._displayed = self.table.at
            with errors_shown(self):
                self.show_reading(self.reading(self.chosen))

    def show_reading(self, reading: Reading) -> None:
        """On a short screen the list has no bottom border, so its keys are told under the item."""
        self.reader.show(reading.shown, reading.boxes)
        is_short = self.app.size.height < SHORT_SCREEN
        self.reader.say(self._key_hints() if is_short else f"Item {one_line(reading.id)}", "dim")
        if self.search:
            self.reader.find(self.search)

    def _update_border(self) -> None:
        place = f"{self.table.at + 1:,} of {len(self.listed):,}" if self.listed else "none"
        search = [inert(f"/{self.search}", "reverse")] if self.search else []
        title = [inert(place, "bold"), *search, self._title]
        self.table.show_header = self.table.can_focus or self.app.size.height >= TALL_SCREEN
        self.table.border_title = Content(" · ").join(title)
        self.table.border_subtitle = self._key_hints()

    def _key_hints(self) -> str:
        hints = ["←→ item", "l list"]
        if self.has_class("-whole-list"):
            hints = ["↑↓ choose", "enter read", "/ search" if self.SEARCH_TITLE else ""]
        return " · ".join(filter(None, [*hints, self.LIST_KEYS]))

    def on_resize(self) -> None:
        if self.listed:
            self._update_border()

    def on_row_table_moved(self) -> None:
        self._follow_cursor()

    def on_data_table_row_selected(self) -> None:
        self.show_whole_list(False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.reader.prompt.is_open:
            return action == "stay"
        return {
            "stay": False,
            # Beside an item, the key finds words in that item.
            "search": bool(self.SEARCH_TITLE) and self.has_class("-whole-list"),
            "show_all": bool(self.search or self.only),
            "whole_list": True,
        }.get(action, bool(self.listed))

    def action_stay(self) -> None:
        """Tab must not take the focus from a half-typed note."""

    def action_move(self, rows: int) -> None:
        self.table.action_move(rows)
        self._follow_cursor()

    def action_whole_list(self) -> None:
        self.show_whole_list(not self.has_class("-whole-list"))

    def show_whole_list(self, is_whole: bool) -> None:
        self.set_class(is_whole, "-whole-list")
        self.table.can_focus, self.reader.display = is_whole, not is_whole
        self.take_focus()
        self._follow_cursor()

    def action_search(self) -> None:
        def search(words: str) -> None:
            self.search = words
            self.fill()

        self.ask(self.SEARCH_TITLE, search, self.search, select=True)

    def action_show_all(self) -> None:
        self.search = self.only = ""
        self.fill()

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

        self.show_whole_list(False)
        self.reader.prompt.ask(title, accept_or_ask_again, value, select=select, on_quit=on_quit)
