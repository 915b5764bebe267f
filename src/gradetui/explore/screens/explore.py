"""The explore screen and its two tabs."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen
from textual.widgets import Footer, TabbedContent, Tabs

from gradetui.explore.exploration import Exploration
from gradetui.explore.screens.read_tab import ReadTab
from gradetui.explore.screens.tags_tab import TagsTab
from gradetui.ui.app import LEAD_STYLES
from gradetui.ui.widgets.help import READING_HELP, HelpScreen, explain_keys, key_binding
from gradetui.ui.widgets.text import TitleBar


class ExploreScreen(Screen[None]):
    CSS_PATH = [LEAD_STYLES, "explore.tcss"]  # noqa: RUF012
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("t", "show('tags')", "Tags", "Go to the tags, or back to reading"),
        key_binding("t", "show('read')", "Read", "Go back to the outputs"),
        key_binding("question_mark", "help", "Help", "List every key"),
        key_binding("q", "dismiss", "Quit", "Every answer is saved"),
    ]

    def __init__(self, exploration: Exploration) -> None:
        super().__init__()
        self._exploration, self._bar, self._content = exploration, TitleBar(), TabbedContent()
        self._read = ReadTab(exploration, self._bar)
        self.tags_tab = TagsTab(exploration, self._read_item)

    def compose(self) -> ComposeResult:
        yield self._bar
        with self._content:
            yield from (self._read, self.tags_tab)
        yield Footer(show_command_palette=False, compact=True)

    def on_mount(self) -> None:
        self.query_one(Tabs).can_focus = False
        self._read.go_to(self._read.at)
        self.set_focus(self._read.reader)

    def on_tabbed_content_tab_activated(self) -> None:
        pane = self._content.active_pane
        if pane and (self.focused is None or pane not in self.focused.ancestors):  # a click
            self.action_show(self._content.active)

    def _read_item(self, key: int) -> None:
        self._read.go_to(self._exploration.order.index(key))
        self.action_show("read")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "show" or parameters != (self._content.active,)

    def action_show(self, tab: str) -> None:
        self.set_focus(None)
        self._content.active = tab
        if tab == "tags":
            self.tags_tab.fill()
            self.set_focus(self.tags_tab.tags)
        else:
            self._read.show_answer()
            prompt = self._read.reader.prompt
            self.set_focus(prompt.input if prompt.is_open else self._read.reader)

    async def action_help(self) -> None:
        sections = {
            "Read": explain_keys(self, ReadTab.BINDINGS) | {"1…9": "Add or remove an earlier tag"},
            "Tags": explain_keys(self, [*self.BINDINGS[:1], *TagsTab.BINDINGS]),
            "Reading an item": READING_HELP,
        }
        await self.app.push_screen(HelpScreen(sections))
