"""A page that shows one item under its question, with the rubric, Find and help a key away."""

import time
from collections.abc import Sequence

from gradetui.errors import StoreError
from gradetui.items import Shown
from gradetui.labels import Label
from gradetui.rubric import Wording
from gradetui.tui.editor import Editor
from gradetui.tui.page import Hint, Page, notice
from gradetui.tui.pane import Pane
from gradetui.tui.panes import MOST_MATCHES, Panes, panes_of
from gradetui.tui.presses import Press
from gradetui.tui.rows import BAD, FAINT, GOOD, STRONG, UNSURE, Row, paragraph, span, spread
from gradetui.tui.wording import HELP, guidance

SEEN_AFTER_SECONDS = 0.2
GRADE_KEYS: dict[str, Label] = {"p": "pass", "f": "fail", "s": "unsure"}
PASS_FAIL_HINTS = [Hint("p", "Pass", GOOD, 9), Hint("f", "Fail", BAD, 9)]
UNSURE_HINT = Hint("s", "Unsure", UNSURE, 7)
READING_HINTS = [Hint("r", "Rubric", need=4), Hint("/", "Find", need=2), Hint("?", "Help", need=8)]
_NEVER = float("inf")


class ItemPage(Page):
    def __init__(self, wording: Wording, title: str, reviewer: str) -> None:
        super().__init__()
        self._wording, self._title, self._reviewer = wording, title, reviewer
        self._given: list[Pane] = []
        self._output: list[Pane] = []
        self._beside: list[Pane] = []
        self._rubric: list[Pane] = []
        self._under_help: Panes | None = None
        self._finding = ""
        self.appeared_at = self._failed_at = _NEVER

    def show(self, shown: Shown | None, beside: Sequence[Pane] = ()) -> None:
        self._given, self._output = panes_of(shown) if shown else ([], [])
        self.panes, self._under_help, self.appeared_at = Panes(), None, _NEVER
        self.put_beside(beside)

    def put_beside(self, panes: Sequence[Pane]) -> None:
        self._beside, self._finding = list(panes), ""
        if self._output:
            self.panes.set(self._given, [*self._output, *self._beside, *self._rubric])

    def progress(self, width: int) -> Row:
        return []

    def heading(self, width: int, height: int) -> list[Row]:
        who = [span(f" {self._reviewer}", STRONG), span(f" · {self._title}", FAINT)]
        question = paragraph(self._wording.question.strip(), width - 2, STRONG)
        if len(question) > (most := max(1, height // 4)):
            question[most - 1 :] = [[span("… press r for the whole question", FAINT)]]
        air: list[Row] = [[]] * (height >= 30)
        top = spread(who, self.progress(width), width)
        return [top, *air, *([span(" "), *row] for row in question), *air]

    def body(self, width: int, height: int) -> list[Row]:
        rows = super().body(width, height)
        if self._output and self.panes.is_in_view(self._output[0]):
            self.appeared_at = min(self.appeared_at, time.perf_counter())
        return rows if any(rows) else notice(width, height, ("Make the window larger.", STRONG))

    def is_meant(self, press: Press) -> bool:
        """Whether a grade key can be an answer to this item. If not, the page says why."""
        if self._failed_at != _NEVER and press.time < self._failed_at:
            return False  # pressed while we waited for the file, and the fault is still on show
        if self._under_help or (self.appeared_at == _NEVER and self.panes.zoomed):
            self.say("Not counted: the item is out of view. Press Esc to see it.")
        elif press.repeats:
            self.say("Not counted: that key is being held down, or came too fast.")
        elif press.time < self.appeared_at + SEEN_AFTER_SECONDS:
            self.say("Not counted: too fast. This item has only just appeared.")
        else:
            return True
        return False

    def fail(self, error: StoreError) -> None:
        super().fail(error)
        self._failed_at = time.perf_counter()

    def item_hints(self) -> Sequence[Hint]:
        raise NotImplementedError

    def hints(self) -> Sequence[Hint]:
        if self._under_help:
            return [Hint("Esc", "Back to the item", key="escape")]
        if self.panes.matches:
            search = [
                Hint("Enter", "Next match", need=8),
                Hint("Esc", "Clear", need=8, key="escape"),
            ]
            return [*search, *self.item_hints()]
        return self.item_hints()

    def asides(self) -> list[str]:
        if self.panes.zoomed:
            return ["↑↓ scroll · Tab box · z back"]
        scrolls = any(pane.has_more or pane.top for pane in self.panes.all)
        return ["↑↓ scroll · Tab box · z zoom"] * scrolls

    def command(self, press: Press) -> None:
        key = press.command
        if self._under_help:
            if key in GRADE_KEYS:
                self.is_meant(press)
            else:
                self.panes, self._under_help = self._under_help, None
                self.say("")
        elif not self._output:
            self.item_command(press)
        elif key in ("?", "h", "f1"):
            self._under_help, self.panes = self.panes, Panes([Pane("Help", HELP)])
        elif key == "r" or (key == "escape" and self._rubric and not self._finding):
            self._rubric = [] if self._rubric else [Pane("Rubric", guidance(self._wording))]
            self.panes.zoomed = False
            self.put_beside(self._beside)
            for pane in self._rubric:
                self.panes.choose(pane)
        elif key in ("/", "ctrl+f"):
            self.editor = Editor("Find", self._finding, self._find, replace=True)
            self.say("")
        elif key == "enter" and self.panes.matches:
            self.panes.next_match()
            self._tell_match()
        elif key == "escape" and (self._finding or self.panes.zoomed):
            self.panes.zoomed = False
            self._find("", press)
        else:
            self.item_command(press)

    def item_command(self, press: Press) -> None:
        super().command(press)

    def _find(self, text: str, press: Press) -> None:
        self._finding = text
        self.panes.find(text)
        self._tell_match()

    def _tell_match(self) -> None:
        count, text = len(self.panes.matches), self._finding
        if count:
            more = "+" * (count == MOST_MATCHES)
            self.say(f"“{text}”: match {self.panes.match_number + 1} of {count:,}{more}")
        else:
            self.say(f"“{text}” is not in this item." if text else "")
