"""One line of typing. It takes keys in step with the page, so none can slip past as a shortcut."""

from collections.abc import Callable

from gradetui.text import visible
from gradetui.tui.presses import Press
from gradetui.tui.rows import HEADING, REVERSE, Row, breaks, span

LONGEST_TEXT = 5_000
_MOST_ROWS = 4


class Editor:
    def __init__(
        self, title: str, text: str, accept: Callable[[str, Press], None], *, replace: bool = False
    ) -> None:
        """With `replace`, the text is a suggestion that gives way to the first thing typed."""
        self.title, self.text, self.accept = title, text, accept
        self._cursor, self._replace = len(text), replace

    def insert(self, text: str) -> None:
        if self._replace:
            self.text, self._cursor, self._replace = "", 0, False
        added = visible(" ".join(text.expandtabs(1).splitlines()))
        added = added[: max(0, LONGEST_TEXT - len(self.text))]
        self.text = self.text[: self._cursor] + added + self.text[self._cursor :]
        self._cursor += len(added)

    def press(self, press: Press) -> None:
        if press.character or (press.followed and press.key in ("enter", "ctrl+j", "tab")):
            self.insert(press.character or " ")
            return
        at, end = self._cursor, len(self.text)
        moves = {"left": at - 1, "right": at + 1, "home": 0, "ctrl+a": 0, "end": end, "ctrl+e": end}
        word = self.text[:at].rstrip().rfind(" ") + 1
        cuts = {"backspace": (at - 1, at), "delete": (at, at + 1), "ctrl+w": (word, at)}
        cuts |= {"ctrl+u": (0, at), "ctrl+k": (at, end)}
        self._replace &= press.key not in moves | cuts
        if press.key in moves:
            self._cursor = min(end, max(0, moves[press.key]))
        elif press.key in cuts:
            start, stop = cuts[press.key]
            self._cursor = max(0, start)
            self.text = self.text[: self._cursor] + self.text[stop:]

    def draw(self, width: int) -> list[Row]:
        lead, text, at = f" {self.title}: ", self.text + " ", self._cursor
        starts = [start for start, _ in breaks(text + ".", width - len(lead) - 2)]
        rows: list[Row] = []
        cursor_row = 0
        for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
            row = [span(text[start:end])]
            if self._replace:
                row = [span(text[start:end].rstrip() or " ", REVERSE)]
            elif start <= at < end:
                row = [span(text[start:at]), span(text[at], REVERSE), span(text[at + 1 : end])]
                cursor_row = len(rows)
            rows.append([span(" " * len(lead) if rows else lead, HEADING), *row])
        return rows[max(0, cursor_row + 1 - _MOST_ROWS) :][:_MOST_ROWS]
