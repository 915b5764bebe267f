"""One item under its question: the base of every grading screen."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.dom import DOMNode
from textual.widgets import Static

from gradetui.errors import StoreError
from gradetui.labelling.screens import keys
from gradetui.labelling.screens.bars import KeyBar, TopBar
from gradetui.labelling.screens.keys import KeyHistory, KeyPress, TypingDetector
from gradetui.model.items import Shown
from gradetui.model.labels import Label
from gradetui.model.rubric import Wording
from gradetui.ui import clock
from gradetui.ui.app import KeyHandlingScreen
from gradetui.ui.reading.contents import led_by, text_lines
from gradetui.ui.reading.document import Document, Line
from gradetui.ui.reading.wording import BOXES, LABEL_NAMES, MARKS, answer_names
from gradetui.ui.widgets.help import READING_HELP, HelpScreen, explain_keys
from gradetui.ui.widgets.item_view import ItemView
from gradetui.ui.widgets.text import inert

_GUIDANCE = "Guidance"
_LONGEST_UNCUT_QUESTION = 160  # characters
# A binding's tooltip is also its line in the help.
ANSWER_KEYS = [
    Binding("p", "answer('pass')", "Pass", tooltip="It passes"),
    Binding("f", "answer('fail')", "Fail", tooltip="It fails"),
]
GUIDANCE_KEY = Binding("r", "guidance", "Guidance", tooltip="Show what counts as a pass and a fail")
LAST_KEYS = [
    Binding("question_mark,f1", "help", "Help", tooltip="Explain the keys and the boxes"),
    Binding("q", "leave", "Quit", tooltip="Quit. You will carry on from here next time"),
]


def answers_given(answers: Iterable[tuple[Label, str]]) -> Document:
    lines: list[Line] = []
    for label, note in answers:
        lines.append(Line(LABEL_NAMES[label], label))
        lines += led_by(text_lines(note), "  ") if note else []
    return Document(lines)


def _guidance(wording: Wording) -> Document:
    """What counts as a pass and a fail, and the question too if the top line may cut it."""
    passes = wording.pass_when.strip() or "Your answer to the question is yes."
    fails = wording.fail_when.strip() or "Your answer to the question is no."
    question = wording.question.strip()
    may_be_cut = len(question) > _LONGEST_UNCUT_QUESTION or "\n" in question
    parts = {"Pass  ": passes, "Fail  ": fails, "Asks  ": question if may_be_cut else ""}
    return Document(
        line for lead, text in parts.items() if text for line in led_by(text_lines(text), lead)
    )


class ItemScreen(KeyHandlingScreen):
    """It runs bindings itself, strictly in the order of the keys, and knows when each came."""

    CSS_PATH = Path(__file__).with_name("grading.tcss")
    AUTO_FOCUS = "ItemView"
    VERTICAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(30, "-tall")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "back", show=False)]
    help_title = ""

    def __init__(self, reviewer: str) -> None:
        super().__init__()
        self.top_bar, self.reader, self._key_bar = TopBar(reviewer), ItemView(), KeyBar()
        self.reader.optional = _GUIDANCE
        self.press: KeyPress | None = None  # the key being acted on; None in the palette
        self.pressed_at = clock.now()
        self._question, self._heading = Static(id="question"), Content()
        self._wording, self._guidance = Wording(question=""), Document([])
        self._history, self._typing = KeyHistory(), TypingDetector()
        self._beside: Mapping[str, Document] = {}
        self._failed_at = float("-inf")
        self._was_told_to_read_on = False

    def compose(self) -> ComposeResult:
        yield from (self.top_bar, self._question, self.reader, self._key_bar)

    def ask(self, wording: Wording, lead: str = "") -> None:
        """Put a question at the top. `lead` stands out before it."""
        if wording is not self._wording:
            self._wording, self._guidance = wording, _guidance(wording)
            names = answer_names(wording)
            self._key_bar.names = {f"answer('{label}')": name for label, name in names.items()}
            self._key_bar.refresh()
        heading = inert(wording.question.strip())
        if lead:
            heading = Content.assemble((f" {lead} ", "reverse $accent"), " ", heading)
        if heading != self._heading:
            self._heading = heading
            self._question.update(heading)

    def show(
        self, shown: Shown | None, beside: Mapping[str, Document], *, keep_place: bool = False
    ) -> None:
        self._beside = beside
        if not keep_place:
            self._was_told_to_read_on = False
            self.reader.start_over()
        self.reader.show(shown, self._further_boxes(), keep_place=keep_place)

    def put_beside(self, beside: Mapping[str, Document]) -> None:
        self._beside = beside
        self.reader.set_beside(self._further_boxes())

    @property
    def has_guidance(self) -> bool:
        return bool((self._wording.pass_when + self._wording.fail_when).strip())

    def _further_boxes(self) -> Mapping[str, Document]:
        is_wanted = self.has_guidance or self.reader.chosen == _GUIDANCE
        return {**self._beside, _GUIDANCE: self._guidance} if is_wanted else self._beside

    def say(self, text: str, style: str = "") -> None:
        self.reader.say(text, style)

    def warn(self, text: str) -> None:
        self.say(text, "bold $warning")

    def fail(self, error: StoreError) -> None:
        self.say(f"NOT SAVED: {error.cause} {error.remedy}", "bold reverse $error")
        self._failed_at = clock.now()

    async def receive_key(self, event: events.Key) -> None:
        is_chord = any(name in event.key for name in ("ctrl+", "alt+", "super+", "meta+"))
        character = event.character if event.is_printable and not is_chord else ""
        press = KeyPress(event.key, character or "", event.time)
        self._history.arrive(press)
        if press.look_ahead and not self.reader.prompt.is_open:
            await asyncio.sleep(press.look_ahead)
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
        if letter := self._typing.first_letter(press):
            field.value = field.value[:-1] + letter + field.value[-1:]
            field.cursor_position = len(field.value)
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
            self._typing.forget()
            self.on_paste()
        elif self.take_back(press.withdraws):
            self.warn("That key was held down, so it counted only once.")
        elif len(typed := self._typing.sentence(press)) >= keys.SHORTEST_SENTENCE:
            self.handle_typing(typed, withdrew=self.take_back(typed))
        elif typed:  # it may be a slip, which must cost no answer
            self.take_back([earlier for earlier in typed if earlier.command == "u"])
            stray = "That key does nothing here. Press n to write a note, or ? for help."
            foreign = "Switch your keyboard to Latin letters, or click the keys below."
            self.warn(stray if press.command.isascii() else foreign)
        else:
            return press.is_called_off
        return True

    def take_back(self, presses: list[KeyPress]) -> bool:
        """Undo the answers that these keys gave, and say whether there were any."""
        return False

    def handle_typing(self, typed: list[KeyPress], *, withdrew: bool) -> None:
        self.warn("That looks like typing, so it was ignored. Press ? to see the keys.")

    def on_paste(self) -> None:
        self.warn("Pasted text was ignored.")

    def seconds_seen(self, label: Label | None = None) -> float | None:
        """How long the item has been on show, if this key may answer it. If not, it says why."""
        press, appeared_at = self.press or KeyPress("", "", clock.now()), self.reader.appeared_at
        if press.time < self._failed_at:
            return None  # pressed while we waited for the file, and the fault is still on show
        seconds = 0 if appeared_at is None else press.time - appeared_at
        if appeared_at is None and not self.reader.is_in_view("Output"):
            self.warn("The Output is out of view. Press Esc, or make the window larger.")
        elif press.repeats or (press.may_be_first_repeat and seconds < keys.SEEN_AFTER_SAME_KEY):
            self.warn("That key was held down or pressed twice, so it counted only once.")
        elif seconds < keys.SEEN_AFTER:
            self.warn("That was too fast for this item, which has only just appeared.")
        elif label != "pass" or not self._reads_on():
            return seconds
        return None

    def _reads_on(self) -> bool:
        """The first attempt to pass an output that is cut off turns its page instead."""
        output = self.reader.panes["Output"]
        if output.end_was_shown or self._was_told_to_read_on:
            return False
        self._was_told_to_read_on = True
        self.reader.turn_page("Output")
        more = " Space reads on." if output.has_more else ""
        self.warn(f"Not passed yet: there was more to read.{more} Press p again to pass.")
        return True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self.reader.prompt.is_open

    def action_guidance(self) -> None:
        if self.reader.item:
            is_open = self.reader.chosen == _GUIDANCE
            self.reader.zoomed = False
            self.reader.chosen = "" if is_open else _GUIDANCE
            self.put_beside(self._beside)

    def action_back(self) -> None:
        if self.reader.chosen == _GUIDANCE:
            self.action_guidance()

    def action_help(self) -> None:
        sections = {
            self.help_title: explain_keys(self, self.BINDINGS),
            "Marks compare words only. They say where to look, never what to answer.": MARKS,
            "Reading": READING_HELP,
            "Boxes": BOXES,
        }
        self.app.push_screen(HelpScreen(sections))

    def action_leave(self) -> None:
        self.dismiss(False)
