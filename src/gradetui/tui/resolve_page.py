"""The page where conflicts and unsure items are settled. A decision needs a reason."""

from collections.abc import Sequence
from dataclasses import replace

from gradetui.labels import Label
from gradetui.tui.editor import Editor
from gradetui.tui.item_page import PASS_FAIL_HINTS
from gradetui.tui.page import Hint
from gradetui.tui.presses import Press
from gradetui.tui.round_page import RoundPage
from gradetui.tui.rows import UNSURE


class ResolvePage(RoundPage):
    def grade(self, label: Label, press: Press) -> None:
        if label == "unsure":
            self.round.skip()
            self.show_card("Skipped. It will be here next time.")
            return

        def decide(reason: str, entered: Press) -> None:
            if not reason:
                self.editor = editor
                self.say("A decision needs a reason.")
                return
            self.hold_note(reason)
            # A copy, as the Enter that ends a pasted reason is meant.
            RoundPage.grade(self, label, replace(entered, disowned=False))

        editor = self.editor = Editor(f"{label.title()}, because", self.note, decide)
        self.say("")

    def keep_note(self, text: str, press: Press) -> None:
        if text or not self.round.own_answer:
            super().keep_note(text, press)
        else:
            self.say("A decision needs a reason.")

    def grade_hints(self) -> Sequence[Hint]:
        return [*PASS_FAIL_HINTS, Hint("s", "Skip", UNSURE, 7)]
