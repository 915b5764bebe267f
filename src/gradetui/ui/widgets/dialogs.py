"""Dialogs that ask for a line or a choice, and showing an error without leaving the screen."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from gradetui.errors import GradetuiError
from gradetui.model.text import visible
from gradetui.ui.widgets.prompt import LineInput
from gradetui.ui.widgets.text import inert

T = TypeVar("T")


def error_words(error: GradetuiError) -> str:
    words = str(error).replace("\n", " ")
    return words if error.file else words[:1].upper() + words[1:]


@contextmanager
def errors_shown(widget: Widget) -> Iterator[None]:
    """End the block with a notice if the session is locked, say, and let the user try again."""
    try:
        yield
    except GradetuiError as error:
        widget.notify(visible(error_words(error)), severity="error", timeout=10, markup=False)


class LineDialog(ModalScreen[T]):
    """Stays open until `accept` takes the text without an error, and returns what it returned."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(
        self,
        title: str,
        accept: Callable[[str], T],
        *,
        keys: str,
        value: str = "",
        about: str = "",
        effect: Callable[[str], str] = lambda _: "",
        suggestions: Sequence[str] = (),
    ) -> None:
        """`effect` says what accepting the text that has been typed so far would do."""
        super().__init__(classes="centred")
        self._heading, self._keys, self._about = title, keys, about
        self._accept, self._effect = accept, effect
        suggester = SuggestFromList(map(visible, suggestions), case_sensitive=False)
        self._input = LineInput(visible(value), suggester=suggester, compact=True)
        self._result = Static(classes="result")

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title, dialog.border_subtitle = inert(self._heading), inert(self._keys)
            yield Static(inert(self._about), classes="about")
            yield self._input
            yield self._result

    def on_input_changed(self, event: Input.Changed) -> None:
        try:
            self._result.update(inert(self._effect(event.value), "bold"))
        except GradetuiError:  # half typed, perhaps: Enter will say what is wrong
            self._result.update()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self.dismiss(self._accept(event.value))
        except GradetuiError as error:
            self._input.select_all()
            self._result.update(inert(error_words(error), "bold $error"))


class ChoiceDialog(ModalScreen[int]):
    """Returns the place of the option that was chosen."""

    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Cancel")]

    def __init__(self, title: str, about: str, options: Sequence[Content]) -> None:
        super().__init__(classes="centred")
        self._heading, self._about, self._options = title, about, options

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = inert(self._heading)
            dialog.border_subtitle = "Enter go ahead · Esc back"
            yield Static(inert(self._about), classes="about")
            yield OptionList(*self._options, compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)
