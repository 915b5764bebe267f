"""The first and last lines of a grading screen: the progress, and the keys as buttons."""

from collections.abc import Mapping

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from gradetui.ui.widgets.text import inert

_BUTTON_COLOURS = {"answer('pass')": "$success", "answer('fail')": "$error"}
_ALWAYS_SHOWN = 2  # at the end of the bar: help and quit


class TopBar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CLASSES = "top-bar"

    def __init__(self, reviewer: str) -> None:
        super().__init__()
        self._reviewer = inert(reviewer, "bold")
        self._words, self._done, self._total = Content(), 0, 0

    def show(self, words: Content, done: int = 0, total: int = 0) -> None:
        """With no total there is no bar."""
        self._words, self._done, self._total = words, done, total
        self.refresh()

    def render(self) -> Content:
        width, right = self.size.width, self._words
        if self._total:
            length = min(24, width // 8)
            # Full only when all is done, and empty only when nothing is.
            filled = max(min(self._done, 1), length * self._done // self._total)
            bar = [("━" * filled, "$primary"), ("─" * (length - filled), "dim")]
            right = Content.assemble(*bar, " ", right)
        room = max(1, width - right.cell_length - 1)
        return self._reviewer.truncate(room, ellipsis=True, pad=True) + Content(" ") + right


class KeyBar(Widget):
    """Unlike a Footer, it can word a key as an answer to the question, and knows a double click."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.names: Mapping[str, str] = {}  # by action, in place of the bindings' own
        self._key_at: list[str] = []  # for each column

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def _button(self, binding: Binding) -> Content:
        key = self.app.get_key_display(binding)
        name = self.names.get(binding.action, binding.description)
        if colour := _BUTTON_COLOURS.get(binding.action):
            return Content.styled(f" {key} {name} ", f"bold reverse {colour}")
        return Content.assemble(" ", (key, "bold $primary"), f" {name}")

    def render(self) -> Content:
        shown: dict[str, Binding] = {}
        for active in self.screen.active_bindings.values():
            if active.binding.show and active.node is not self.app:
                shown.setdefault(active.binding.action, active.binding)
        gap = Content(" " if self.size.width < 100 else "  ")
        buttons = [(binding.key, self._button(binding) + gap) for binding in shown.values()]
        room = self.size.width + len(gap)
        while len(buttons) > _ALWAYS_SHOWN and sum(len(button) for _, button in buttons) > room:
            del buttons[-_ALWAYS_SHOWN - 1]
        self._key_at = [key for key, button in buttons for _ in range(button.cell_length)]
        return Content("").join(button for _, button in buttons)

    def on_click(self, event: events.Click) -> None:
        if event.chain == 1 and event.x < len(self._key_at):
            self.app.simulate_key(self._key_at[event.x])
