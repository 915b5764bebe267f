"""One item under its question: the base of every grading screen."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.dom import DOMNode
from textual.widget import Widget
from textual.widgets import Footer, Static

from gradetui.errors import StoreError
from gradetui.labelling.screens.keys import SEEN_AFTER, SEEN_AFTER_SAME_KEY, KeyHistory, KeyPress
from gradetui.labelling.screens.wording import BOXES_HELP, guidance
from gradetui.model.items import Shown
from gradetui.model.rubric import Wording
from gradetui.ui import clock
from gradetui.ui.app import KeyHandlingScreen
from gradetui.ui.reading.document import Document
from gradetui.ui.widgets.help import READING_HELP, HelpScreen
from gradetui.ui.widgets.reader import ItemView
from gradetui.ui.widgets.text import inert

# The top line of a grading screen: who is grading what, and how far they are.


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


# What the grading, resolving and practice screens share: one item under its question.

_LOOK_AHEAD_SECONDS = 0.004  # long enough to read the next key of a paste
_NOT_COUNTED = "bold $warning"
PASS = Binding("p", "answer('pass')", "Pass", tooltip="It passes")
FAIL = Binding("f", "answer('fail')", "Fail", tooltip="It fails")
LAST_BINDINGS = [
    Binding("r", "rubric", "Rubric", tooltip="Show or hide what counts as a pass and a fail"),
    Binding("question_mark,h,f1", "help", "Help", tooltip="Explain the keys and the boxes"),
    Binding("q", "leave", "Quit", tooltip="Your answers are saved"),
]


class ItemScreen(KeyHandlingScreen):
    """It runs bindings itself, strictly in the order of the keys, and knows when each came."""

    CSS_PATH = Path(__file__).with_name("grading.tcss")
    AUTO_FOCUS = "ItemView"
    VERTICAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-low"), (30, "-tall")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "first_evidence", show=False),
        Binding("escape", "back", show=False),
    ]
    help_title = ""
    help_keys: ClassVar[Mapping[str, str]] = {}

    def __init__(self, wording: Wording, title: str, reviewer: str) -> None:
        super().__init__()
        self._wording = wording
        self.top_bar, self.reader = TopBar(reviewer, title), ItemView()
        self.press: KeyPress | None = None  # the key being acted on; None in the palette
        self.pressed_at = clock.now()
        self._history = KeyHistory()
        self._beside: dict[str, Document] = {}
        self.rubric_box: dict[str, Document] = {}
        self._failed_at = float("-inf")

    def compose(self) -> ComposeResult:
        yield self.top_bar
        yield Static(inert(self._wording.question.strip()), id="question")
        yield self.reader
        yield Footer(compact=True, show_command_palette=False)

    def show(self, shown: Shown | None, beside: Mapping[str, Document]) -> None:
        self._beside = dict(beside)
        self.reader.show(shown, self._beside | self.rubric_box)

    def put_beside(self, beside: Mapping[str, Document]) -> None:
        self._beside = dict(beside)
        self.reader.set_beside(self._beside | self.rubric_box)

    def say(self, text: str, style: str = "") -> None:
        self.reader.say(text, style)

    def refuse(self, why: str) -> None:
        self.say(f"Not counted: {why}", _NOT_COUNTED)

    def fail(self, error: StoreError) -> None:
        self.say(f"NOT SAVED: {error.cause} {error.remedy}", "bold reverse $error")
        self._failed_at = clock.now()

    async def receive_key(self, event: events.Key) -> None:
        is_chord = any(name in event.key for name in ("ctrl+", "alt+", "super+", "meta+"))
        character = event.character if event.is_printable and not is_chord else ""
        press = KeyPress(event.key, character or "", event.time)
        self._history.arrive(press)
        if press.command in ("u", "n", "q") and len(press.burst) == 1:
            await asyncio.sleep(_LOOK_AHEAD_SECONDS)  # unlike a label, these cannot be taken back
        self.app.call_later(self._act_on, press)  # after the keys that have been read already

    async def _act_on(self, press: KeyPress) -> None:
        if not self.is_attached or self.app.screen is not self:
            event = events.Key(press.key, press.character or None)
            event.time = press.time
            self.app.post_message(event)  # for the screen that is on top now
            return
        self.press, self.pressed_at = press, press.time
        with self.store_errors_shown():
            if self.reader.prompt.is_open:
                await self._edit(press)
            elif not self._is_accident(press):
                await self._run_binding(press.command)
        self.press = None

    async def _edit(self, press: KeyPress) -> None:
        field = self.reader.prompt.input
        self._history.forget_typing()
        is_in_paste = press.key in ("enter", "ctrl+j", "tab") and press.is_pasted
        if press.character or (is_in_paste and press is not press.burst[-1]):
            field.replace(press.character or " ", *field.selection)
        elif press.key not in ("tab", "shift+tab"):
            await self._run_binding(press.key)

    async def _run_binding(self, key: str) -> None:
        if active := self.active_bindings.get(key):
            await self.run_command(active.binding.action, active.node)

    async def run_command(self, action: str, node: DOMNode) -> None:
        with self.store_errors_shown():
            await super().run_command(action, node)

    @contextmanager
    def store_errors_shown(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            self.fail(error)

    def _is_accident(self, press: KeyPress) -> bool:
        """Deal with a key that is part of a paste, a hold or a sentence, and say whether it was."""
        if press.is_pasted and (press.character or press.key in ("enter", "ctrl+j")):
            self.take_back(press.burst)
            self._history.forget_typing()
            self.say("Pasted text was ignored.", _NOT_COUNTED)
        elif press.repeats and self.take_back_repeat():
            self.refuse("that key was held down.")
        elif typed := self._history.typing(press):
            self.take_back(typed)
            self.handle_typing(typed)
        else:
            return False
        return True

    def take_back(self, presses: list[KeyPress]) -> bool:
        """Undo the answers that these keys gave, and say whether there were any."""
        return False

    def take_back_repeat(self) -> bool:
        """Undo the last answer if it came from a held key's first repeat."""
        return False

    def handle_typing(self, typed: list[KeyPress]) -> None:
        self.refuse("that looks like typing. Press ? to see the keys.")

    def on_paste(self) -> None:
        self.say("Pasted text was ignored.", _NOT_COUNTED)

    def seconds_seen(self) -> float | None:
        """How long the item has been on show, if this key may answer it. If not, it says why."""
        press, appeared_at = self.press or KeyPress("", "", clock.now()), self.reader.appeared_at
        if press.time < self._failed_at:
            return None  # pressed while we waited for the file, and the fault is still on show
        seconds = 0 if appeared_at is None else press.time - appeared_at
        if appeared_at is None and not self.reader.is_in_view("Output"):
            self.refuse("the item is out of view. Make the window larger.")
        elif press.repeats or (press.may_be_first_repeat and seconds < SEEN_AFTER_SAME_KEY):
            self.refuse("that key was held down, or came too fast.")
        elif seconds < SEEN_AFTER:
            self.refuse("too fast. This item has only just appeared.")
        else:
            return seconds
        return None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self.reader.prompt.is_open

    def action_first_evidence(self) -> None:
        self.reader.action_next_sentence(1)

    def action_rubric(self) -> None:
        self.rubric_box = {} if self.rubric_box else {"Rubric": guidance(self._wording)}
        self.reader.zoomed = False
        self.put_beside(self._beside)
        if self.rubric_box and self.reader.item:
            self.reader.choose("Rubric")

    def action_back(self) -> None:
        if self.rubric_box:
            self.action_rubric()

    def action_help(self) -> None:
        sections = {self.help_title: self.help_keys, "Reading": READING_HELP, "Boxes": BOXES_HELP}
        self.app.push_screen(HelpScreen(sections))

    def action_leave(self) -> None:
        self.dismiss(None)
