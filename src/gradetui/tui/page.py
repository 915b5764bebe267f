"""The frame that every page of the grading screen shares: heading, body, message and keys."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.style import Style

from gradetui.errors import StoreError
from gradetui.tui.editor import Editor
from gradetui.tui.panes import Panes
from gradetui.tui.presses import Press
from gradetui.tui.rows import (
    BAD,
    FAINT,
    HEADING,
    PLAIN,
    REVERSE,
    STRONG,
    Row,
    paragraph,
    span,
    spread,
    width_of,
)

_TEXT_WIDTH = 68


class Hint(NamedTuple):
    """A key in the bottom line. It can be clicked too."""

    shown: str
    action: str
    style: Style = HEADING
    need: int = 0  # in a narrow terminal, the lowest go first
    key: str = ""  # where it is not what is shown

    def draw(self) -> Row:
        return [span(f" {self.shown}", self.style), span(f" {self.action} ")]


QUIT = Hint("q", "Quit", need=8)


class Page:
    def __init__(self) -> None:
        self.successor: Page | None = self  # None leaves the screen
        self.panes = Panes()
        self.editor: Editor | None = None
        self.message = ("", PLAIN)
        self._body_top = 0
        self._buttons: list[tuple[range, int, Hint]] = []

    def heading(self, width: int, height: int) -> list[Row]:
        return []

    def body(self, width: int, height: int) -> list[Row]:
        return self.panes.draw(width, height)

    def asides(self) -> list[str]:
        """What stands at the right of the message line. The first gives way first."""
        return []

    def hints(self) -> Sequence[Hint]:
        return [QUIT]

    def command(self, press: Press) -> None:
        """Act on a key that was neither pasted nor typed into the editor."""
        if press.command == "q":
            self.successor = None

    def tick(self) -> None:
        """Called every few seconds."""

    def say(self, text: str, style: Style = STRONG) -> None:
        self.message = (text, style)

    def fail(self, error: StoreError) -> None:
        self.say(f"NOT SAVED: {error.cause} {error.remedy}", BAD + REVERSE)

    def press(self, press: Press) -> None:
        if editor := self.editor:
            if press.key in ("enter", "ctrl+j") and not press.followed:
                self.editor = None
                editor.accept(editor.text.strip(), press)
            elif press.key == "escape":
                self.cancel_editing()
            else:
                editor.press(press)
        elif press.pasted and press.character and not press.repeats:
            self.paste(press.character)
        elif not self.move(press) and (not press.pasted or press.key in ("left", "right")):
            self.command(press)  # a slow connection bunches arrows, and no paste holds one

    def move(self, press: Press) -> bool:
        """Act on a key that changes nothing but the view, and say whether it was one."""
        return self.panes.press(press.command)

    def cancel_editing(self) -> None:
        self.editor = None
        self.say("")

    def paste(self, text: str) -> None:
        if self.editor:
            self.editor.insert(text)
        else:
            self.say("Pasted text was ignored.")

    def point(self, x: int, y: int, time: float, scroll: int = 0) -> None:
        for across, row, hint in self._buttons:
            if x in across and y == row and not scroll:
                self.press(Press(hint.key or hint.shown.lower(), "", time))
                return
        self.point_at_body(x, y - self._body_top, scroll)

    def point_at_body(self, x: int, y: int, scroll: int) -> None:
        self.panes.point(x, y, scroll)

    def draw(self, width: int, height: int) -> list[Row]:
        heading = self.heading(width, height)
        footing = self.footing(width)
        room = max(0, height - len(heading) - len(footing) - 1)
        body = self.body(width, room)[:room]
        self._body_top = len(heading)
        rows = [*heading, *body, *[[]] * (room - len(body)), *footing]
        return [*rows[: height - 1], self._hint_row(width, height - 1)]

    def footing(self, width: int) -> list[Row]:
        return [*self.message_rows(width), *(self.editor.draw(width) if self.editor else [])]

    def message_rows(self, width: int) -> list[Row]:
        text, style = self.message
        if self.editor and not text:
            return []
        rows = [[span(" "), *row] for row in paragraph(text, width - 2, style)[:3]]
        asides = self.asides()
        for first in range(len(asides)):
            aside = [span(f"  {'   '.join(asides[first:])} ", FAINT)]
            if width_of(rows[-1] + aside) <= width:
                return [*rows[:-1], spread(rows[-1], aside, width)]
        return rows

    def editing_hints(self) -> Sequence[Hint]:
        return [Hint("Enter", "Done"), Hint("Esc", "Cancel", key="escape")]

    def _hint_row(self, width: int, y: int) -> Row:
        hints = tuple(self.editing_hints() if self.editor else self.hints())
        row, places = _lay_out(hints, width)
        self._buttons = [(across, y, hint) for across, hint in places]
        return row


@lru_cache(maxsize=16)
def _lay_out(hints: tuple[Hint, ...], width: int) -> tuple[Row, list[tuple[range, Hint]]]:
    kept = list(hints)
    while (used := sum(width_of(hint.draw()) for hint in kept)) > width and len(kept) > 1:
        kept.remove(min(reversed(kept), key=lambda hint: hint.need))
    gap = span(" " * min(2, max(0, width - used) // len(kept)))
    row: Row = []
    places = []
    for hint in kept:
        start = width_of(row)
        row += [*hint.draw(), gap]
        places.append((range(start, width_of(row)), hint))
    return row, places


def notice(width: int, height: int, *paragraphs: tuple[str, Style]) -> list[Row]:
    """A few paragraphs in the middle of the page."""
    text_width = min(_TEXT_WIDTH, width - 2)
    margin = span(" " * ((width - text_width) // 2))
    rows: list[Row] = []
    for text, style in paragraphs:
        rows += [[], *([margin, *row] for row in paragraph(text, text_width, style))]
    return [*[[]] * ((height - len(rows)) // 3), *rows]
