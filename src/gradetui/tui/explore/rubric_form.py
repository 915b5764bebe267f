"""The form that turns a tag into a rubric."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Label, SelectionList, Static

from gradetui.errors import GradetuiError
from gradetui.text import one_line, visible
from gradetui.tui.widgets.dialogs import error_words
from gradetui.tui.widgets.inert import inert
from gradetui.tui.widgets.previews import preview
from gradetui.tui.widgets.prompt import LineInput
from gradetui.workflows.exploring.exploration import Exploration
from gradetui.workflows.exploring.new_rubric import (
    ExampleChoice,
    NewRubric,
    RubricDraft,
    create_rubric,
    draft_rubric,
)


class RubricForm(ModalScreen[NewRubric]):
    AUTO_FOCUS = "#question"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save"),
        Binding("escape", "dismiss", "Cancel"),
    ]

    def __init__(self, exploration: Exploration, tag: str) -> None:
        super().__init__(classes="centred")
        self._exploration, self._tag = exploration, tag
        self._draft = draft = draft_rubric(exploration, tag)
        self._fields = {
            "Question": LineInput(visible(draft.question), id="question", compact=True),
            "Pass when": LineInput(placeholder="what a good output does", compact=True),
            "Fail when": LineInput(placeholder="what a bad one does", compact=True),
            "Name": LineInput(draft.id, compact=True),
        }
        self._prompts = [self._prompt(choice) for choice in draft.examples]
        options = [(prompt, at) for at, prompt in enumerate(self._prompts)]
        self._examples = SelectionList[int](*options, classes="box")
        self._problem = Static(classes="problem")

    def _prompt(self, choice: ExampleChoice) -> Content:
        label = inert(choice.label, "bold $error" if choice.label == "fail" else "bold $success")
        why = inert(f" {one_line(choice.why, 50)}" if choice.why else "")
        return label + why + inert(f" {preview(self._exploration.shown(choice.key).output)}", "dim")

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = inert(f"A rubric from “{self._tag}”")
            dialog.border_subtitle = "Tab next · Ctrl+S save · Esc back"
            yield Static("Ask one question, to which yes means pass.", classes="about muted")
            for title, field in self._fields.items():
                yield Horizontal(Label(title), field, classes="field")
            self._examples.border_subtitle = "space ticks"
            yield self._examples
            yield Horizontal(self._problem, Button("Save", "primary", compact=True), id="ending")

    def on_mount(self) -> None:
        self.on_selection_list_selected_changed()

    def on_selection_list_selected_changed(self) -> None:
        """The box of a ticked option differs in colour alone, so its text gets a ✓ as well."""
        ticked = self._examples.selected
        for at, prompt in enumerate(self._prompts):
            mark = Content("✓ " if at in ticked else "  ")
            self._examples.replace_option_prompt_at_index(at, mark + prompt)
        self._examples.border_title = f"Examples, copied into the file: {len(ticked)} ticked"

    def on_input_submitted(self) -> None:
        self.focus_next()

    def on_button_pressed(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        question, pass_when, fail_when, name = (field.value for field in self._fields.values())
        examples = [self._draft.examples[at] for at in sorted(self._examples.selected)]
        draft = RubricDraft(
            id=name, question=question, pass_when=pass_when, fail_when=fail_when, examples=examples
        )
        try:
            self.dismiss(create_rubric(self._exploration, draft))
        except GradetuiError as error:
            self._problem.update(inert(error_words(error), "bold $error"))
