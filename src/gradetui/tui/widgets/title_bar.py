"""The first line of a lead's screen."""

from textual.content import Content
from textual.widget import Widget

from gradetui.text import one_line
from gradetui.tui.widgets.inert import inert


class TitleBar(Widget):
    """A title and where it belongs at the left, and counts at the right."""

    DEFAULT_CLASSES = "top-bar"
    _left = _right = Content()

    def show(self, title: str, places: list[str], counts: str) -> None:
        where = "".join(f" · {one_line(place, 200)}" for place in places)
        self._left = inert(one_line(title), "bold $primary") + inert(where, "dim")
        self._right = inert(f"  {counts}")
        self.refresh()

    def render(self) -> Content:
        room = max(1, self.size.width - self._right.cell_length)
        return self._left.truncate(room, ellipsis=True, pad=True) + self._right
