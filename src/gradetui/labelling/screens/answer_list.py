"""A reviewer's own answers in a table, from which one can be revisited."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Tab, Tabs

from gradetui.labelling.rounds import Round
from gradetui.model.labels import NotedLabel
from gradetui.ui.reading.wording import LABEL_NAMES
from gradetui.ui.widgets.dialogs import errors_shown
from gradetui.ui.widgets.table import RowTable, TableCell, TableColumn
from gradetui.ui.widgets.text import inert_cell, preview

_FILTERS: dict[str, Callable[[NotedLabel], bool]] = {
    "All": lambda given: True,
    "Unsure": lambda given: given.label == "unsure",
    "Noted": lambda given: bool(given.note),
    "Pass": lambda given: given.label == "pass",
    "Fail": lambda given: given.label == "fail",
}


class AnswerList(ModalScreen[int]):
    """It is dismissed with the place of the answer that was chosen, or with None."""

    AUTO_FOCUS = "RowTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,l", "dismiss", "Back"),
        Binding("right,tab", "step(1)", priority=True),
        Binding("left,shift+tab", "step(-1)", priority=True),
        *[Binding(name[0].lower(), f"choose('{name}')") for name in _FILTERS],
    ]

    def __init__(self, round: Round) -> None:
        super().__init__(classes="centred")
        self._round = round
        self._table = RowTable()
        self._answers = answers = [round.given[key] for key in round.trail]
        self._listed: list[int] = []  # the place of each row's answer
        self._tabs = Tabs(
            *[
                Tab(f"{name} {sum(map(keeps, answers)):,}", id=name)
                for name, keeps in _FILTERS.items()
            ]
        )
        self._tabs.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Your answers"
            dialog.border_subtitle = "←→ filter · Enter revisit · Esc back"
            yield self._tabs
            yield self._table

    def action_choose(self, name: str) -> None:
        self._tabs.active = name

    def action_step(self, step: int) -> None:
        (self._tabs.action_next_tab if step > 0 else self._tabs.action_previous_tab)()

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        keeps = _FILTERS[str(event.tab.id)]
        self._listed = [place for place, given in enumerate(self._answers) if keeps(given)][::-1]
        columns = [
            TableColumn("#", len(f"{len(self._answers):,}"), right=True),
            TableColumn("Answer", 8),
            TableColumn("Output", weight=2),
            TableColumn("Note"),
        ]
        columns += [TableColumn("Question")] if len(self._round.deck.by_wording) > 1 else []
        self._table.show(columns, len(self._listed), self._cells)

    def _cells(self, at: int) -> list[TableCell]:
        place, output, question = self._listed[at], "", ""
        label, note = self._answers[place]
        with errors_shown(self):
            card = self._round.answered_card(place)
            output, question = preview(card.shown.output), card.rubric.question
        number, answer = Text(f"{place + 1:,}", "dim"), Text(LABEL_NAMES[label], label)
        return [number, answer, output, inert_cell(note), inert_cell(question)]

    def on_data_table_row_selected(self) -> None:
        self.dismiss(self._listed[self._table.at])
