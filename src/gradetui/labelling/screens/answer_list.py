"""A reviewer's own answers in a table, from which one can be revisited."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import DataTable, Tab, Tabs

from gradetui.errors import StoreError
from gradetui.labelling.rounds import Round
from gradetui.model.chat import final_answer, plain_text
from gradetui.model.labels import NotedLabel
from gradetui.ui.reading.wording import LABEL_NAMES
from gradetui.ui.themes import text_styles
from gradetui.ui.widgets.text import inert, inert_cell

_MOST_ROWS = 1_000
_FILTERS: dict[str, Callable[[NotedLabel], bool]] = {
    "All": lambda given: True,
    "Unsure": lambda given: given.label == "unsure",
    "Noted": lambda given: bool(given.note),
    "Pass": lambda given: given.label == "pass",
    "Fail": lambda given: given.label == "fail",
}


class AnswerList(ModalScreen[str]):
    """It is dismissed with the key of the answer that was chosen, or with None."""

    AUTO_FOCUS = "DataTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,l", "dismiss", "Back"),
        Binding("right,tab", "step(1)", priority=True),
        Binding("left,shift+tab", "step(-1)", priority=True),
        *[Binding(name[0].lower(), f"choose('{name}')") for name in _FILTERS],
    ]

    def __init__(self, round: Round) -> None:
        super().__init__(classes="centred")
        self._round = round
        self._table: DataTable[Text] = DataTable(cursor_type="row")
        answers = round.given.values()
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
        try:
            self._fill(_FILTERS[str(event.tab.id)])
        except StoreError as error:
            self.notify(inert(error.cause).plain, severity="error", markup=False)

    def _fill(self, keeps: Callable[[NotedLabel], bool]) -> None:
        given = self._round.given
        kept = [row for row in enumerate(self._round.trail, start=1) if keeps(given[row[1]])]
        room = max(30, self.app.size.width - 32)
        note_width = room // 3 if any(given[key].note for _, key in kept) else 0
        question_width = room // 4 if len(self._round.rubrics) > 1 else 0
        output_width = room - note_width - question_width
        texts = {"Question": question_width, "Output": output_width, "Note": note_width}
        widths = {title: width for title, width in texts.items() if width}
        table, styles = self._table.clear(columns=True), text_styles(self.app.theme_variables)
        for title, width in ({"#": len(f"{len(given):,}"), "Answer": 8} | widths).items():
            table.add_column(title, width=width)
        if len(kept) > _MOST_ROWS:
            self.notify(f"These are the latest {_MOST_ROWS:,} of {len(kept):,}.")
        for number, key in reversed(kept[-_MOST_ROWS:]):
            (label, note), card = given[key], self._round.answered_card(key)
            output = final_answer(card.shown.output) or plain_text(card.shown.output)
            cells = {"Question": card.rubric.question, "Output": output, "Note": note}
            table.add_row(
                Text(f"{number:,}", "dim", justify="right"),
                Text(LABEL_NAMES[label], styles[label]),
                *(inert_cell(cells[title], width) for title, width in widths.items()),
                key=key,
            )

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        self.dismiss(event.row_key.value)
