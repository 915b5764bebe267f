"""The bottom line of the reader: a message with key hints, or a line to type in."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Label

from gradetui.errors import GradetuiError
from gradetui.model.text import visible
from gradetui.ui.widgets.text import inert

LONGEST_ENTRY = 5_000


class StatusLine(Widget):
    """A message at the left, and as many key hints as fit at the right."""

    ALLOW_SELECT = False
    _message = Content()
    _hints: Sequence[tuple[str, str]] = ()

    def say(self, text: str, style: str = "") -> None:
        widest = max(self._message.cell_length, (message := inert(text, style)).cell_length)
        self._message = message
        self.refresh(layout=widest > self.size.width)

    def withdraw(self, text: str) -> None:
        """Clear a message, unless another has replaced it."""
        if self._message.plain == text:
            self.say("")

    def hint(self, hints: Sequence[tuple[str, str]]) -> None:
        self._hints = hints
        self.refresh()

    def render(self) -> Content:
        room, hints = self.size.width - self._message.cell_length, Content()
        for key, meaning in self._hints:
            longer = Content.assemble(hints, "  ", (key, "$primary"), (f" {meaning}", "dim"))
            if longer.cell_length > room:
                break
            hints = longer
        return self._message + hints.pad_left(max(0, room - hints.cell_length))


class LineInput(Input):
    """An Input in which typed or pasted control characters are shown, and cannot act."""

    def replace(self, text: str, start: int, end: int) -> None:
        room = LONGEST_ENTRY - len(self.value) + abs(end - start)
        super().replace(_on_one_line(text)[: max(0, room)], start, end)

    def on_paste(self, event: events.Paste) -> None:
        """Input would keep only the first line."""
        event.prevent_default()
        event.stop()
        self.replace(event.text, *self.selection)


class PromptBar(Horizontal):
    """Asks for one line of text, and then gives the focus back to its parent."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,ctrl+j", "accept", "Done", priority=True),
        Binding("escape", "escape", "Back", priority=True),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._label = Label()
        self.input = LineInput(select_on_focus=False)
        self._accept: Callable[[str], None] | None = None
        self._on_escape: Callable[[str], None] | None = None
        self._on_quit: Callable[[str], None] | None = None
        self._opened_with = self._shown_as = ""

    def compose(self) -> ComposeResult:
        yield self._label
        yield self.input

    @property
    def is_open(self) -> bool:
        return self._accept is not None

    @property
    def text(self) -> str:
        """What was typed. Text that was not edited comes back exactly as it was given."""
        is_edited = self.input.value != self._shown_as
        return self.input.value.strip() if is_edited else self._opened_with

    def ask(
        self,
        title: str,
        accept: Callable[[str], None],
        value: str = "",
        placeholder: str = "",
        *,
        select: bool = False,
        on_quit: Callable[[str], None] | None = None,
        on_escape: Callable[[str], None] | None = None,
    ) -> None:
        """`on_quit` saves what is half typed if the app is quit, as by Ctrl+C.

        Text that is worth saving then is not lost to Esc: `on_escape` gets it, or else `accept`.
        """
        self._on_escape = on_escape or (accept if on_quit else None)
        self._accept, self._on_quit, self.display = accept, on_quit, True
        self._opened_with, self._shown_as = value.strip(), _on_one_line(value)
        self._label.update(inert(title))
        self.input.value, self.input.placeholder = self._shown_as, placeholder
        self.input.cursor_position = len(self._shown_as)
        if select:
            self.input.select_all()
        self.screen.set_focus(self.input, scroll_visible=False)

    def on_unmount(self) -> None:
        if self.is_open and self._on_quit and self.text:
            with suppress(GradetuiError):  # there is no screen left to tell of it
                self._on_quit(self.text)

    async def action_accept(self) -> None:
        await self._finish(self._accept)

    async def action_escape(self) -> None:
        await self._finish(self._on_escape)

    async def _finish(self, take_text: Callable[[str], None] | None) -> None:
        """Enter can overtake keys that came in the same read, so the Input catches up first."""
        caught_up = asyncio.Event()
        if self.input.call_later(caught_up.set):
            await caught_up.wait()
        assert isinstance(self.parent, Widget)
        self._accept = None
        self.screen.set_focus(self.parent, scroll_visible=False)
        self.display = False
        if take_text:
            take_text(self.text)


def _on_one_line(text: str) -> str:
    return visible(" ".join(text.splitlines()).replace("\t", " "))
