"""The app that shows pages, and hands them keys, pastes and clicks in the order they came."""

import time
from collections.abc import Callable

from rich.segment import Segment
from textual import events
from textual._compositor import LayoutUpdate
from textual.app import ComposeResult
from textual.driver import Driver
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from gradetui.errors import StoreError
from gradetui.tui.app import GradetuiApp
from gradetui.tui.page import Page
from gradetui.tui.panes import WHEEL_ROWS
from gradetui.tui.presses import Press, Presses
from gradetui.tui.rows import fit

TICK_SECONDS = 3.0
# Long enough for the reading thread to see the next key of a paste. A label only gives that
# thread a turn, as it can still be taken back.
_LOOK_AHEAD_SECONDS = 0.004


class _Sheet(Widget):
    """The only widget. It draws its own rows, so that a new item costs no layout pass."""

    ALLOW_SELECT = False

    def __init__(self, desk: "Desk") -> None:
        super().__init__()
        self._desk = desk
        self.styles.height = "100%"

    def render_lines(self, crop: Region) -> list[Strip]:
        width, height = self.outer_size
        rows = self._desk.page.draw(width, height)
        self._desk.presses.drawn_at = time.perf_counter()
        rows += [[]] * (crop.bottom - len(rows))
        strips = []
        for row in rows[crop.y : crop.bottom]:
            segments = fit(row, width)
            if self._desk.no_color:
                segments = list(Segment.remove_color(segments))
            strips.append(Strip(segments, width).crop(crop.x, crop.right))
        return strips


class Desk(GradetuiApp):
    def __init__(self, page: Page) -> None:
        self.page = page
        self.presses = Presses()
        super().__init__()
        self.theme = "ansi-dark"
        self._sheet = _Sheet(self)
        self._painted: list[list[Strip]] = []

    def get_driver_class(self) -> type[Driver]:
        """Times each key in the thread that reads it, which a slow commit does not hold up."""
        presses, driver = self.presses, super().get_driver_class()

        def send_message(self: Driver, message: Message) -> None:
            if isinstance(message, events.Key):
                presses.arrive(_press_of(message))
            driver.send_message(self, message)

        return type("TimedDriver", (driver,), {"send_message": send_message})

    def compose(self) -> ComposeResult:
        yield self._sheet

    def on_mount(self) -> None:
        self.set_interval(TICK_SECONDS, lambda: self._act(self.page.tick))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            self._on_press(
                self.presses.waiting.popleft() if self.presses.waiting else _press_of(event)
            )
        elif isinstance(event, events.Paste):
            self._act(lambda: self.page.paste(event.text))
        elif isinstance(event, events.MouseDown) and event.button == 1:
            self._act(lambda: self.page.point(event.x, event.y, time.perf_counter()))
        elif isinstance(event, events.MouseScrollDown | events.MouseScrollUp):
            rows = WHEEL_ROWS if isinstance(event, events.MouseScrollDown) else -WHEEL_ROWS
            self._act(lambda: self.page.point(event.x, event.y, time.perf_counter(), rows))
        elif not isinstance(event, events.MouseEvent):
            await super().on_event(event)

    def _on_press(self, press: Press) -> None:
        if press.key in ("ctrl+c", "ctrl+q"):
            self.exit()
            return
        if not (press.pasted or press.repeats or self.page.editor):
            grades = press.command in ("p", "f", "s")
            time.sleep(0 if grades else _LOOK_AHEAD_SECONDS)
        self._act(lambda: self.page.press(press))

    def _act(self, action: Callable[[], None]) -> None:
        try:
            action()
        except StoreError as error:
            self.page.fail(error)
        if self.page.successor is None:
            self.exit()
        else:
            self.page = self.page.successor
            self._paint()

    def _paint(self) -> None:
        """At once. `refresh` would first pass through three queues and a timer."""
        region = self._sheet.region
        lines = [[strip] for strip in self._sheet.render_lines(region)]
        if lines != self._painted:  # a needless paint would clear the user's selection
            self._painted = lines
            self._display(self.screen, LayoutUpdate(list(lines), region))


def _press_of(key: events.Key) -> Press:
    character = key.character if key.character and key.character >= " " else ""
    return Press(key.key, character.replace("\x7f", ""), time.perf_counter())
