"""What every screen shares: the terminal's own colours, and a crash that shows no data."""

import gc
import signal
from typing import Any, ClassVar, TypeVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.reactive import Reactive
from textual.worker import WorkerFailed

Result = TypeVar("Result")


class BaseApp(App[Result]):
    """Draws in the terminal's palette on its own background, so light and dark both suit it."""

    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]
    theme: Reactive[str] = Reactive("ansi-dark")
    fault: BaseException | None = None

    def panic(self, *renderables: Any) -> None:
        self.fault = self.fault or RuntimeError("the terminal's input could not be read")
        super().panic()

    def _handle_exception(self, error: Exception) -> None:
        self.fault = self.fault or (error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Textual's own report lists local variables, and so item text."""
        self._exit_renderables.clear()


def run_app(app: BaseApp[Result]) -> Result | None:
    """Run a screen. A fault in it is raised here, once the terminal is itself again."""

    def stop(*_: object) -> None:
        app.fault = KeyboardInterrupt()
        app.exit()

    gc.freeze()  # or the collector would walk all of Textual between a key and its paint
    gc.enable()
    before = signal.signal(signal.SIGTERM, stop)
    try:
        result = app.run()
    finally:
        signal.signal(signal.SIGTERM, before)
    if app.fault:
        raise app.fault
    return result
