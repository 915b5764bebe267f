"""The screens for grading, for reconfirming after a rewording, and for resolving."""

from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding, BindingType

from gradetui.labels import Given, Label
from gradetui.tui.grading.item_screen import FAIL, LAST_BINDINGS, PASS
from gradetui.tui.grading.keys import KeyPress
from gradetui.tui.grading.round_screen import RoundScreen
from gradetui.tui.grading.wording import GRADING_HELP, RESOLVING_HELP, answers_given, guidance
from gradetui.tui.reading.document import Document
from gradetui.workflows.labelling.grading import Grading
from gradetui.workflows.labelling.rounds import Round

_OWN_ANSWER_BINDINGS = [
    Binding("u,ctrl+z", "undo", "Undo", tooltip="Your last item comes back without its answer"),
    Binding("left", "revisit(-1)", "Back", show=False, tooltip="Revisit your last answer"),
    Binding("right", "revisit(1)", show=False),
    Binding("l", "list_answers", "List", tooltip="List your own answers"),
]
_GRADING_BINDINGS = [
    PASS,
    FAIL,
    Binding("s", "answer('unsure')", "Unsure", tooltip="Someone else will settle it"),
    Binding("n", "note", "Note", tooltip="Write a note, which is saved with your answer"),
    *_OWN_ANSWER_BINDINGS,
    *LAST_BINDINGS,
]


class _BlindScreen(RoundScreen):
    def handle_typing(self, typed: list[KeyPress]) -> None:
        """A second letter makes it a note, where no further key can do harm."""
        if self.round.card and len(typed) > 1:
            self.action_note("".join(press.character for press in typed).lstrip())
        else:
            self.refuse("that key does nothing here. Press n to write a note, or ? for help.")


class GradingScreen(_BlindScreen):
    BINDINGS: ClassVar[list[BindingType]] = [*_GRADING_BINDINGS]
    help_title = "Answer the question at the top. Each answer is saved at once."
    help_keys = GRADING_HELP


class ReconfirmScreen(_BlindScreen):
    """Shows the reviewer's own earlier answer, under today's wording."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "keep", "Keep", tooltip="Keep your earlier answer"),
        *[replace(one, show=False) if one.key == "l" else one for one in _GRADING_BINDINGS],
    ]
    help_title = "The question or its guidance was reworded. Does your answer still hold?"
    help_keys: ClassVar = {"y": "Yes: keep your earlier answer and its note", **GRADING_HELP}

    def __init__(self, grading: Grading, round: Round) -> None:
        super().__init__(grading, round)
        self.rubric_box = {"Rubric": guidance(round.rubric)}  # it is what has changed

    def boxes_beside(self) -> dict[str, Document]:
        if not self.round.card:
            return {}
        earlier = self.round.earlier[self.round.card.content_hash]
        box = Document(answers_given([Given(earlier.label, earlier.note)]).lines, "y keeps it")
        return {"Your earlier answer": box} | super().boxes_beside()

    def action_keep(self) -> None:
        assert self.round.card
        earlier = self.round.earlier[self.round.card.content_hash]
        self.action_answer(earlier.label, earlier.note)


class ResolveScreen(RoundScreen):
    """Settles conflicts and unsure items. A decision needs a reason."""

    BINDINGS: ClassVar[list[BindingType]] = [
        PASS,
        FAIL,
        Binding("s", "skip", "Skip", tooltip="Leave this item for next time"),
        Binding("n", "note", show=False),
        *_OWN_ANSWER_BINDINGS,
        *LAST_BINDINGS,
    ]
    help_title = "The reviewers were split or unsure. Your decision becomes the final label."
    help_keys = RESOLVING_HELP

    def boxes_beside(self) -> dict[str, Document]:
        answers = self.round.card.answers if self.round.card else []
        return {"Reviewers": answers_given(answers)} | super().boxes_beside()

    def action_answer(self, label: Label, usual_note: str = "") -> None:
        if (seconds := self.seconds_seen()) is None:
            return

        def ask(old: str, hint: str) -> None:
            on_quit = None if self.round.own_answer else self.round.save_draft
            self.reader.prompt.ask(f"{label.title()}, because", decide, old, hint, on_quit=on_quit)

        def decide(reason: str) -> None:
            if reason:
                self.save(label, reason, seconds)
            else:
                ask("", "A decision needs a reason.")

        ask(self.note, "your reason")

    def save(self, label: Label, note: str, seconds: float | None) -> None:
        if note:
            super().save(label, note, seconds)
        else:
            self.say("A decision needs a reason.", "bold $warning")

    def action_skip(self) -> None:
        if self.seconds_seen() is not None:
            self.round.skip()
            self.show_card("Skipped. It will be here next time.")


def screen_for(grading: Grading, round: Round) -> RoundScreen:
    if grading.queue == "resolve":
        return ResolveScreen(grading, round)
    return ReconfirmScreen(grading, round) if grading.reconfirm else GradingScreen(grading, round)
