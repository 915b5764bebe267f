"""The Tags tab, and the form that turns a tag into a rubric."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Label, OptionList, Static, TabPane

from gradetui.errors import GradetuiError
from gradetui.explore.exploration import SATURATION, Exploration, create_rubric, draft_rubric
from gradetui.model.rubric import Example
from gradetui.model.text import one_line, percent, plural, visible
from gradetui.ui.widgets.dialogs import LineDialog, error_words
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.prompt import LineInput
from gradetui.ui.widgets.table import RowTable, TableCell, TableColumn
from gradetui.ui.widgets.text import inert, inert_cell, preview


def _example_line(example: Example) -> Content:
    label = inert(example.label, "bold $error" if example.label == "fail" else "bold $success")
    why = inert(f" {one_line(example.why, 50)}" if example.why else "")
    return label + why + inert(f" {preview(example.output)}", "dim")


class RubricForm(ModalScreen[Path]):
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
        self._offered = draft.examples
        self._prompts = [_example_line(example) for example in draft.examples]
        # A SelectionList draws an X in every box, and tells the ticked ones by colour alone.
        self._examples, self._ticked = OptionList(*self._prompts, classes="box"), set[int]()
        self._problem = Static(classes="problem")

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = inert(f"A rubric from “{self._tag}”")
            dialog.border_subtitle = "Tab next · Ctrl+S save · Esc back"
            yield Static("Ask one question, to which yes means pass.", classes="about muted")
            for title, field in self._fields.items():
                yield Horizontal(Label(title), field, classes="field")
            self._examples.border_subtitle = "space ticks"
            yield self._examples
            save = Button("Save", "primary", compact=True, action="screen.save")
            yield Horizontal(self._problem, save, id="ending")

    def on_mount(self) -> None:
        self._show_ticks()

    def key_space(self) -> None:
        if self._examples.has_focus:
            self._examples.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._ticked ^= {event.option_index}
        self._show_ticks()

    def _show_ticks(self) -> None:
        ticked = self._ticked
        for at, prompt in enumerate(self._prompts):
            mark = Content("[✓] " if at in ticked else "[ ] ")
            self._examples.replace_option_prompt_at_index(at, mark + prompt)
        self._examples.border_title = f"Examples, copied into the file: {len(ticked)} ticked"

    def on_input_submitted(self) -> None:
        self.focus_next()

    def action_save(self) -> None:
        draft, typed = self._draft, (field.value.strip() for field in self._fields.values())
        draft.question, draft.pass_when, draft.fail_when, draft.id = typed
        draft.examples = [self._offered[at] for at in sorted(self._ticked)]
        try:
            self.dismiss(create_rubric(self._exploration, draft))
        except GradetuiError as error:
            self._problem.update(inert(error_words(error), "bold $error"))


_TAG_COLUMNS = [
    TableColumn("Tag", weight=3),
    TableColumn("Items", 5, right=True),
    TableColumn("Share", 5, right=True),
    TableColumn("", weight=2),
]
_NOTE_COLUMNS = [TableColumn("Note"), TableColumn("Output")]


class TagRow(NamedTuple):
    title: str
    keys: list[int]
    is_tag: bool = True  # False for the fine items, and those with a note alone


class TagsTab(TabPane):
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("r", "make_rubric", "Make a rubric", "Turn this tag into a rubric"),
        key_binding("m", "rename", "Rename or merge", "Rename it. Another tag's name merges them"),
        key_binding("enter", "open_row", "Open", "List a tag's notes, or go to one", show=False),
        Binding("escape,left", "app.focus('tag-counts')", show=False),
        Binding("right", "app.focus('tag-notes')", show=False),
    ]

    def __init__(self, exploration: Exploration, read_item: Callable[[int], None]) -> None:
        super().__init__("Tags", id="tags")
        self._exploration, self._read_item = exploration, read_item
        self.made: list[Path] = []  # the rubrics' files
        self._progress = Static(id="progress", classes="card")
        self.tags = RowTable(id="tag-counts", classes="box")
        self._notes = RowTable(id="tag-notes", classes="box")
        self._rows: list[TagRow] = []

    def compose(self) -> ComposeResult:
        yield self._progress
        yield Container(self.tags, self._notes, id="tag-tables")

    def fill(self, chosen: str | None = None) -> None:
        exploration = self._exploration
        tags = (tag for tag, _ in exploration.tag_counts().most_common())
        rows = [TagRow(tag, exploration.tagged(tag)) for tag in tags]
        rows.append(TagRow("(no tag)", exploration.untagged(), False))
        rows.append(TagRow("(fine)", exploration.fine(), False))
        self._rows = [row for row in rows if row.keys]
        at = next((at for at, row in enumerate(self._rows) if row.title == chosen), self.tags.at)
        self.tags.border_title, self.tags.border_subtitle = "Tags", "enter its notes"
        self.tags.show(_TAG_COLUMNS, len(self._rows), self._tag_cells, at)
        self._show_notes()
        run = exploration.since_anything_new()
        if exploration.is_saturated:
            words = f"✓ The last {run:,} items brought nothing new. You have probably seen enough."
            self._progress.update(inert(words, "bold $success"))
        elif self._rows:
            words = f"Read on until {SATURATION} items in a row bring nothing new: {run} so far."
            self._progress.update(inert(words))
        else:
            self._progress.update(inert("Nothing is tagged yet. Press t to read some outputs."))

    def _tag_cells(self, at: int) -> list[TableCell]:
        row, answered = self._rows[at], len(self._exploration.observations)
        count, most = len(row.keys), max(len(other.keys) for other in self._rows)
        title = inert_cell(row.title, style="strong" if row.is_tag else "dim")

        def bar(width: int) -> Text:
            return Text("━" * max(1, width * count // most), "fail" if row.is_tag else "dim")

        return [title, f"{count:,}", Text(percent(count, answered), "dim"), bar]

    @property
    def _row(self) -> TagRow:
        return self._rows[self.tags.at] if self._rows else TagRow("Notes", [], False)

    def _show_notes(self) -> None:
        row, exploration = self._row, self._exploration

        def cells(at: int) -> list[TableCell]:
            note = exploration.observations[row.keys[at]].note
            output = Text(preview(exploration.shown(row.keys[at]).output), "dim")
            return [inert_cell(note, 200) if note else Text("–", "dim"), output]

        self._notes.border_title = inert(row.title)
        self._notes.border_subtitle = "enter read the item"
        self._notes.show(_NOTE_COLUMNS, len(row.keys), cells)
        self.refresh_bindings()

    def on_row_table_moved(self, event: RowTable.Moved) -> None:
        if event.table is self.tags:
            self._show_notes()

    def on_data_table_row_selected(self) -> None:
        self.action_open_row()

    def action_open_row(self) -> None:
        if self.screen.focused is self.tags:
            self.screen.set_focus(self._notes)
        elif self._row.keys:
            self._read_item(self._row.keys[self._notes.at])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return (self._row.is_tag or None) if action in ("make_rubric", "rename") else True

    async def action_rename(self) -> None:
        exploration, old = self._exploration, self._row.title
        others = [tag for tag in exploration.tag_counts() if tag != old]

        def effect(typed: str) -> str:
            new = exploration.renamed(old, typed)
            items = plural(len(exploration.tagged(old)), "item")
            return f"That merges its {items} into “{new}”, for good." if new in others else ""

        dialog = LineDialog(
            f"Rename “{old}”",
            lambda typed: exploration.rename_tag(old, typed),
            keys="→ complete · Enter save · Esc back",
            value=old,
            about="Give it another tag's name to merge the two.",
            effect=effect,
            suggestions=others,
        )
        await self.app.push_screen(dialog, lambda new: self.fill(new or old))

    async def action_make_rubric(self) -> None:
        await self.app.push_screen(RubricForm(self._exploration, self._row.title), self._tell_of)

    def _tell_of(self, path: Path | None) -> None:
        if path:
            self.made.append(path)
            words = f"✓ Wrote {path}, and added it to the session. Press q when you are done."
            self._progress.update(inert(words, "bold $success"))
