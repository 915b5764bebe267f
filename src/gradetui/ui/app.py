"""The app that runs every screen: themes, shared styles, the palette and crash handling."""

import signal
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from rich.console import Console, RenderableType
from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.screen import Screen

from gradetui.ui.keyboard import latin_key
from gradetui.ui.themes import DARK, LIGHT, PLAIN, remember_theme, starting_theme


class KeyHandlingScreen(Screen[Any]):
    """A screen that is handed each key as it arrives, before any widget or binding."""

    async def receive_key(self, event: events.Key) -> None:
        raise NotImplementedError

    async def run_command(self, action: str, node: DOMNode) -> None:
        """Run a binding's action, for a key or for the palette."""
        await self.app.run_action(action, node)


APP_STYLES = Path(__file__).with_name("app.tcss")
LEAD_STYLES = Path(__file__).with_name("lead.tcss")


class GradetuiApp(App[Any]):
    """Shows one screen, and exits with that screen's result when it is dismissed."""

    TITLE = "gradetui"
    HORIZONTAL_BREAKPOINTS = [(100, "-wide")]  # noqa: RUF012
    CSS_PATH = [APP_STYLES]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "copy_or_quit", show=False, priority=True)
    ]

    def __init__(self, first_screen: Screen[Any] | None = None) -> None:
        super().__init__(ansi_color=True if starting_theme() == PLAIN.name else None)
        self._first_screen = first_screen
        self.fault: BaseException | None = None
        self.error_console = Console(quiet=True)  # Textual's crash report lists local variables
        self.animation_level = "none"
        for theme in (DARK, LIGHT, PLAIN):
            self.register_theme(theme)
        # Before any stylesheet is read, so that none has to be read twice.
        self.set_reactive(App.theme, (self.get_theme(starting_theme()) or DARK).name)
        self.stylesheet.set_variables(self.get_css_variables())

    def on_mount(self) -> None:
        self.watch(self, "theme", remember_theme, init=False)
        if self._first_screen is not None:
            self.push_screen(self._first_screen, self.exit)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            if isinstance(self.screen, KeyHandlingScreen):
                self.app_focus = True
                await self.screen.receive_key(event)
                return
            is_typed = self.focused and self.focused.check_consume_key(event.key, event.character)
            if not is_typed and (key := latin_key(event.character or "")):
                event = events.Key(key, None)
        await super().on_event(event)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """The palette lists each binding that has a tooltip, so screens need add nothing."""
        listed = set()
        run = screen.run_command if isinstance(screen, KeyHandlingScreen) else self.run_action
        for node, binding, enabled, tooltip in screen.active_bindings.values():
            if enabled and tooltip and node is not self and binding.action not in listed:
                listed.add(binding.action)
                title = f"{binding.description}  ({self.get_key_display(binding)})"
                yield SystemCommand(title, tooltip, partial(run, binding.action, node))
        yield SystemCommand("Light or dark", "Switch between the two themes", self._switch_theme)
        yield SystemCommand("Theme", "Choose from all the themes", self.action_change_theme)

    def _switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    async def action_copy_or_quit(self) -> None:
        if selected := self.screen.get_selected_text():
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
            self.notify("Copied.", timeout=2)
        else:
            await self.action_quit()

    def bell(self) -> None:
        """Textual rings while it handles a crash, which is the one public sight of the error."""
        if self.return_code:
            self.fault = self.fault or sys.exception()
        else:
            super().bell()

    def panic(self, *renderables: RenderableType) -> None:
        self.fault = self.fault or sys.exception() or RuntimeError("the screen stopped")
        super().panic()


def run_app(app: GradetuiApp) -> Any:
    """Run an app. A fault in it is raised here, once the terminal has been restored."""

    def stop(*_: object) -> None:
        app.fault = KeyboardInterrupt()
        app.exit()

    before = signal.signal(signal.SIGTERM, stop)
    try:
        result = app.run()
    finally:
        signal.signal(signal.SIGTERM, before)
    if app.fault or app.return_code:
        raise app.fault or RuntimeError("the screen stopped")
    return result
