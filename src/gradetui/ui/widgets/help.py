"""Key bindings of the lead's screens, and the dialog that explains keys."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from gradetui.ui.reading.wording import MARKS, READING_KEYS
from gradetui.ui.themes import text_styles


def key_binding(key: str, action: str, name: str, tooltip: str, *, show: bool = True) -> Binding:
    """Listed in the palette, and run before the next key is read.

    So whatever is typed straight after a key that opens a prompt goes into that prompt.
    """
    return Binding(key, action, name, show=show, priority=True, tooltip=tooltip)


def explain_keys(widget: Widget, bindings: Iterable[BindingType]) -> dict[str, str]:
    """A section of the help, from the bindings' tooltips."""
    explained = (each for each in bindings if isinstance(each, Binding) and each.tooltip)
    firsts = (each.with_key(each.key.partition(",")[0]) for each in explained)
    return {widget.app.get_key_display(binding): binding.tooltip for binding in firsts}


READING_HELP = READING_KEYS | {
    "/": "Find words in this item. Enter goes to the next match",
    "↑  ↓": "Scroll the box marked ▸. So do PgUp, PgDn, Home and End",
    "Mouse": "Scroll, click a key or a sentence, or drag and press Ctrl+C to copy",
    "Ctrl+P": "All commands, and light or dark",
}


class HelpScreen(ModalScreen[None]):
    """`sections` maps each heading to its keys and what they do."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,question_mark,q,enter,f1", "dismiss", "Close")
    ]

    def __init__(self, sections: Mapping[str, Mapping[str, str]]) -> None:
        super().__init__(classes="centred")
        self._sections = sections

    def compose(self) -> ComposeResult:
        styles = text_styles(self.app.theme_variables)
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title = "Help"
            dialog.border_subtitle = "↑↓ scroll · Esc back"
            for heading, keys in self._sections.items():
                table = Table.grid(padding=(0, 2))
                table.add_column(width=11)
                for key, meaning in keys.items():
                    style = styles[key if key in MARKS else "heading"]  # a mark shows as itself
                    table.add_row(Text.assemble((key, style)), Text(meaning))
                yield Static(Text(f"\n{heading}", "bold"))
                yield Static(table)
