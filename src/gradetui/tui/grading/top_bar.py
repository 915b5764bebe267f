"""The top line of a grading screen: who is grading what, and how far they are."""

from textual.content import Content
from textual.widget import Widget

from gradetui.tui.widgets.inert import inert


class TopBar(Widget):
    ALLOW_SELECT = False

    def __init__(self, reviewer: str, title: str) -> None:
        super().__init__(classes="top-bar")
        self._who = inert(reviewer, "bold") + inert(f" · {title}", "dim")
        self._progress: tuple[int, int] | None = None
        self._words, self._aside = Content(), ""

    def show(self, words: Content, progress: tuple[int, int] | None, aside: str = "") -> None:
        """`progress` is how many are done, of how many. `aside` is left out if room is short."""
        self._words, self._progress, self._aside = words, progress, aside
        self.refresh()

    def render(self) -> Content:
        width, right = self.size.width, self._words
        if self._progress:
            (done, total), length = self._progress, min(24, width // 8)
            # Full only when all is done, and empty only when nothing is.
            filled = max(min(done, 1), length * done // total) if total else length
            bar = [("━" * filled, "$primary"), ("─" * (length - filled), "dim")]
            right = Content.assemble(*bar, " ", right)
        if self._who.cell_length + right.cell_length + len(self._aside) + 4 <= width:
            right = inert(f"{self._aside}  ", "dim") + right
        room = max(1, width - right.cell_length - 1)
        return self._who.truncate(room, ellipsis=True, pad=True) + Content(" ") + right
