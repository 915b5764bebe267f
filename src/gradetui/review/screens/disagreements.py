"""The Disagreements tab: reading the opened items that the judge got wrong, and marking them."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.content import Content

from gradetui.model.text import plural
from gradetui.review.disagreements import DisagreementList, ListFilter, disagreements
from gradetui.review.rubric_examples import add_example
from gradetui.review.screens.browser import BrowserTab, opinion_boxes, reason_document
from gradetui.review.wording import BLAMES, MEANINGS
from gradetui.store.marks import Blame
from gradetui.ui.widgets.dialogs import errors_shown
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.item_view import Beside
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, inert_cell, preview

_KIND_STYLES = {"missed failure": "fail", "false alarm": "unsure", "no answer": "strong"}
_COLUMNS = [
    TableColumn("Kind", 14),
    TableColumn("Mark", 7),
    TableColumn("Item", 12, shown_from=110),
    TableColumn("Input", weight=2),
    TableColumn("Output", weight=3),
]


class DisagreementsTab(BrowserTab):
    HEADING = "Disagreements"
    LIST_KEYS = "i filter"
    CAN_SEARCH = True
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("1", "mark('judge')", "Judge wrong", "Mark this item: the judge is wrong"),
        key_binding("2", "mark('label')", "Label wrong", "Mark this item: the label is wrong"),
        key_binding("3", "mark('rubric')", "Unclear", "Mark this item: the rubric is unclear"),
        key_binding("n", "note", "Note", "Write a note on this item"),
        key_binding("a", "example", "Add example", "Make it an example", show=False),
        key_binding("u", "mark(None)", "Undo", "Take your mark back", show=False),
        key_binding("i", "filter", "Filter", "Show one kind, or one mark", show=False),
        Binding("escape", "clear_filters", show=False, priority=True),
    ]
    _shown: Sequence[str] = ()

    def has_content(self) -> bool:
        return bool(self.state.judge and disagreements(self.review, self.judge))

    def fill(self) -> str:
        self._list, self._filter = DisagreementList(self.review, self.judge), ListFilter()
        self._apply_filter()
        return ""

    def _apply_filter(self) -> None:
        """Stays on the chosen item if it is still listed."""
        chosen = self._chosen if self._shown else None
        self._shown = shown = self._list.filtered(self._filter)
        at = shown.index(chosen) if chosen in shown else 0
        self._browser.show(_COLUMNS, len(shown), self._cells, at)
        self._update_title()
        if not shown:
            self._browser.reader.say("No disagreement fits. Press Esc to see them all.", "bold")

    @property
    def _chosen(self) -> str:
        return self._shown[self._browser.at]

    def _update_title(self) -> None:
        chosen, parts = self._filter, []
        for kind, count in self._list.kind_counts().items():
            words = plural(count, kind, "with no answer" if kind == "no answer" else "")
            parts.append(inert(words, "reverse" if kind == chosen.only else ""))
        if chosen.only and chosen.only not in MEANINGS:
            parts.append(inert(BLAMES.get(chosen.only, chosen.only), "reverse"))
        if chosen.search:
            parts.append(inert(f"/{chosen.search}", "reverse"))
        if marks := self._list.blame_counts():
            tally = ", ".join(f"{count} {blame}" for blame, count in marks.items())
            parts.append(inert(f"marked: {tally}"))
        self._browser.set_title(Content(" · ").join(parts))

    def _cells(self, at: int) -> list[TableCell]:
        key = self._shown[at]
        item, kind = self._list.item(key), self._list.kinds[key]
        mark = "example" if key in self._list.examples else self._list.finding(key).blame or ""
        texts = [inert_cell(item.id, style="dim"), Text(preview(item.shown.input), "dim")]
        lead = [Text(kind, _KIND_STYLES[kind]), Text(mark, "heading")]
        return [*lead, *texts, preview(item.shown.output)]

    def _boxes(self, key: str) -> Beside:
        boxes = opinion_boxes(self._list.item(key), as_one=self._browser.is_compact)
        finding = self._list.finding(key)
        title = f"You: the {BLAMES[finding.blame]}" if finding.blame else "You"
        return boxes | {title: reason_document(finding.note)} if finding.note else boxes

    def _display(self, at: int) -> None:
        key, reader = self._shown[at], self._browser.reader
        item = self._list.item(key)
        reader.show(item.shown, self._boxes(key))
        self._browser.name_item(item.id)
        if self._filter.search:
            reader.find(self._filter.search)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not (self.body.children and self.body.display) or self._browser.is_typing:
            return False
        if action == "clear_filters":
            return self._filter != ListFilter()
        return bool(self._shown) if action in ("mark", "note", "example") else True

    def action_filter(self) -> None:
        """Go to the next kind or mark that some item has."""
        only = self._filter.only = _after(self._filter.only, self._list.filters())
        self._apply_filter()
        if meaning := next((words for kind, words in MEANINGS.items() if kind == only), None):
            self._browser.reader.say(f"{str(only).capitalize()}: {meaning}.")

    def ask_search(self) -> None:
        def search(words: str) -> None:
            self._filter.search = words
            self._apply_filter()

        self._browser.ask("Search", search, self._filter.search, select=True)

    def action_clear_filters(self) -> None:
        self._filter = ListFilter()
        self._apply_filter()

    def action_mark(self, blame: Blame | None) -> None:
        with errors_shown(self):
            self._list.blame(self._chosen, blame)
            words = f"Saved: the {BLAMES[blame]}." if blame else "Saved, with no mark."
            self._saved(f"{words} The label itself does not change." if blame == "label" else words)

    def action_note(self) -> None:
        save = partial(self._list.note, self._chosen)

        def accept(note: str) -> None:
            save(note)
            self._saved("Saved.")

        self._browser.ask("Note", accept, self._list.finding(self._chosen).note, on_quit=save)

    def _saved(self, words: str, style: str = "$success") -> None:
        self._browser.table.redraw_row()
        self._browser.reader.set_beside(self._boxes(self._chosen))
        self._browser.reader.say(words, style)
        self._update_title()

    def action_example(self) -> None:
        key = self._chosen
        if key in self._list.examples:
            self._browser.reader.say("This is already one of the rubric's examples.")
            return
        label = self._list.example_label(key)

        def add(why: str) -> None:
            added = add_example(self.review, key, label, why, self.state.rubric_file)
            self.state.added.append(added)
            self._list.examples = self.review.examples()
            self.post_message(self.Changed())
            if added.problem:
                words = f"Added to the session, but not to {added.path}: {added.problem}"
                self._saved(f"{words} You get the text to paste when you quit.", "$warning")
            else:
                self._saved(f"Added to {'the new ' if added.created else ''}{added.path}.")

        self.notify(
            "Reviewers and language model judges see the examples, so those judges will need "
            "calibrating again.",
            title=f"Enter adds an example of a {label}",
        )
        self._browser.ask(f"Why it is a {label}", add, self._list.finding(key).note)


def _after(current: str | None, choices: list[str]) -> str | None:
    """The next choice, with None before the first and after the last."""
    cycle = [None, *choices, None]
    return cycle[cycle.index(current) + 1] if current in cycle else None
