"""A DataTable that fits its columns to its width, and holds one page of a list of any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rich.text import Span, Text
from textual import on
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import DataTable

from gradetui.ui.terminal import Line, as_rich
from gradetui.ui.themes import text_styles

PAGE = 100  # rows; a DataTable measures every row that it holds
FAR = 10**9
TableCell = Line | Callable[[int], Line]  # a function is given the column's width


class TableColumn(NamedTuple):
    title: TableCell
    width: int = 0  # with none, it takes a share of the spare room by its weight
    weight: int = 1
    shown_from: int = 0  # the narrowest table that has room for it
    right: bool = False


class RowTable(DataTable[Text], inherit_bindings=False):
    """Rows are known by their place in the whole list. Every cell stays inert."""

    # With priority, so that a key typed straight after a move acts on the new row.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select_cursor", show=False),
        Binding("down,j", "move(1)", show=False, priority=True),
        Binding("up,k", "move(-1)", show=False, priority=True),
        Binding("pagedown,space", "move_pages(1)", show=False, priority=True),
        Binding("pageup", "move_pages(-1)", show=False, priority=True),
        Binding("end", f"move({FAR})", show=False, priority=True),
        Binding("home", f"move({-FAR})", show=False, priority=True),
    ]

    @dataclass
    class Moved(Message):
        """The cursor has gone to another row."""

        table: "RowTable"

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(
            id=id, classes=classes, cursor_type="row", cursor_foreground_priority="renderable"
        )
        self.count = self._first = self._announced = self._fitted_to = 0
        self._layout: Sequence[TableColumn] = ()
        self._cells: Callable[[int], Sequence[TableCell]] = lambda _: ()

    @property
    def at(self) -> int:
        return self._first + self.cursor_row

    def show(
        self,
        columns: Sequence[TableColumn],
        count: int,
        cells: Callable[[int], Sequence[TableCell]],
        at: int = 0,
    ) -> None:
        self._layout, self.count, self._cells = columns, count, cells
        self._announced = max(0, min(at, count - 1))
        self._fill(self._announced)

    def redraw_row(self) -> None:
        """Ask again for the cells of the row under the cursor."""
        row = self.ordered_rows[self.cursor_row].key
        for column, cell in zip(self.columns, self._fitted(self._cells(self.at)), strict=True):
            self.update_cell(row, column, cell)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._refit))

    def on_resize(self) -> None:
        if self.size.width and self.size.width != self._fitted_to:
            self._refit()
        elif self.row_count:
            self.move_cursor(row=self.cursor_row)

    def _refit(self) -> None:
        self._fill(self.at)

    def _fill(self, at: int) -> None:
        self._fitted_to = self.size.width or self.app.size.width - 2
        self._styles, self._widths = text_styles(self.app.theme_variables), self._column_widths()
        self._first = at - at % PAGE
        with self.prevent(DataTable.RowHighlighted):
            self.clear(columns=True)
            titles = self._fitted([column.title for column in self._layout])
            for title, width in zip(titles, self._widths.values(), strict=True):
                self.add_column(title, width=width)
            for place in range(self._first, min(self.count, self._first + PAGE)):
                self.add_row(*self._fitted(self._cells(place)))
            self.move_cursor(row=at - self._first)

    def _column_widths(self) -> dict[int, int]:
        """By the place of each column that has room."""
        shown = {at: c for at, c in enumerate(self._layout) if c.shown_from <= self._fitted_to}
        taken = sum(column.width + 2 * self.cell_padding for column in shown.values())
        spare = self._fitted_to - taken - 1  # the scroll bar
        weights = sum(column.weight for column in shown.values() if not column.width)
        return {at: c.width or max(4, spare * c.weight // weights) for at, c in shown.items()}

    def _fitted(self, cells: Sequence[TableCell]) -> list[Text]:
        fitted, styles = [], self._styles
        for at, width in self._widths.items():
            cell = cells[at]
            text = as_rich(cell(width) if callable(cell) else cell)
            text.spans = [Span(a, b, styles.get(str(name), name)) for a, b, name in text.spans]
            text.plain = text.plain.replace("\n", " ").replace("\t", " ")
            text.truncate(width, overflow="ellipsis")
            text.no_wrap, text.justify = True, "right" if self._layout[at].right else None
            fitted.append(text)
        return fitted

    def go_to(self, at: int) -> None:
        at = max(0, min(at, self.count - 1))
        if self._first <= at < self._first + PAGE:
            self.move_cursor(row=at - self._first)
        else:
            self._fill(at)
        self._announce()

    @on(DataTable.RowHighlighted)
    def _announce(self) -> None:
        if self.at != self._announced:
            self._announced = self.at
            self.post_message(self.Moved(self))

    def action_move(self, rows: int) -> None:
        self.go_to(self.at + rows)

    def action_move_pages(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 2))
