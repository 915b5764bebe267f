"""The widget that shows items, or any other content, in scrolling panes."""

from collections.abc import Sequence

from textual import events

from gradetui.items import Shown
from gradetui.tui.canvas import Canvas
from gradetui.tui.pane import Pane
from gradetui.tui.panes import WHEEL_ROWS, Panes, panes_of
from gradetui.tui.rows import Row


class Reader(Canvas, can_focus=True):
    """Scrolls with ↑ ↓ PgUp PgDn Home End, space and the mouse. Tab changes pane, z zooms."""

    DEFAULT_CSS = "Reader { width: 1fr; height: 1fr; }"

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.panes = Panes()

    def show(self, left: Sequence[Pane], right: Sequence[Pane] = ()) -> None:
        self.panes = Panes(left, right)
        self.refresh()

    def show_item(self, shown: Shown, beside_output: Sequence[Pane] = ()) -> None:
        given, output = panes_of(shown)
        self.show(given, [*output, *beside_output])

    def find(self, text: str) -> int:
        """Mark some text, go to its first place and count its places."""
        self.panes.find(text)
        self.refresh()
        return len(self.panes.matches)

    def press(self, key: str) -> bool:
        """Act on a key that moves about, and say whether it was one."""
        self.refresh()
        return self.panes.press(key)

    def draw(self, width: int, height: int) -> list[Row]:
        return self.panes.draw(width, height)

    def on_key(self, event: events.Key) -> None:
        if self.press(event.key):
            event.stop()

    def on_click(self, event: events.Click) -> None:
        self.point(event.x, event.y)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.point(event.x, event.y, WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.point(event.x, event.y, -WHEEL_ROWS)

    def point(self, x: int, y: int, scroll: int = 0) -> None:
        self.panes.point(x, y, scroll)
        self.refresh()
