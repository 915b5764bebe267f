"""The Disagreements tab: reading the opened items that the judge got wrong, and marking them."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.content import Content

from gradetui.ledger.summary import MISSES
from gradetui.model.text import plural
from gradetui.review.disagreements import UNMARKED, Blame, DisagreementList, ListFilter
from gradetui.review.rubric_examples import add_example
from gradetui.review.screens.browser import BrowserTab, opinion_boxes, reason_document
from gradetui.review.wording import BLAMES, MEANINGS
from gradetui.ui.widgets.dialogs import errors_shown
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.reader import Beside
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, inert_cell, preview

T = TypeVar("T")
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
    LIST_KEYS = "f kind · m mark · / search"
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("w", "mark('judge')", "Judge wrong", "Mark this item: the judge is wrong"),
        key_binding("l", "mark('label')", "Label wrong", "Mark this item: the label is wrong"),
        key_binding("r", "mark('rubric')", "Unclear", "Mark this item: the rubric is unclear"),
        key_binding("n", "note", "Note", "Write a note on this item"),
        Binding("e", "example", "Example", tooltip="Make this item an example in the rubric"),
        key_binding("u", "mark(None)", "Unmark", "Take your mark back", show=False),
        key_binding(
            "f", "filter_kind", "Filter by kind", "Show one kind of disagreement", show=False
        ),
        key_binding(
            "m", "filter_mark", "Filter by mark", "Show the items with one mark", show=False
        ),
        key_binding("slash", "search", "Search", "Search the items, notes and reasons", show=False),
        Binding("escape", "clear_filters", show=False, priority=True),
    ]
    _shown: Sequence[str] = ()

    def fill(self) -> str:
        judge, opened = self.state.judge, len(self.review.opened)
        if judge and not opened:
            return (
                "Every label is sealed, so which items the judge got wrong is hidden.\n"
                "Press o to open some. You will be told the cost first."
            )
        if (why := self.state.why_no_score(judge)) or judge is None:
            return why
        self._list, self._filter = DisagreementList(self.review, judge), ListFilter()
        if not self._list.kinds:
            return f"No verdict differs from the {plural(opened, 'opened label')}."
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
            parts.append(inert(words, "reverse" if kind == chosen.kind else ""))
        if chosen.mark:
            parts.append(inert(BLAMES.get(chosen.mark, chosen.mark), "reverse"))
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

    def action_filter_kind(self) -> None:
        counts = self._list.kind_counts()
        self._filter.kind = kind = _after(self._filter.kind, [k for k in MISSES if k in counts])
        self._apply_filter()
        if kind and self._shown:
            self._browser.reader.say(f"{kind.capitalize()}: {MEANINGS[kind]}.")

    def action_filter_mark(self) -> None:
        self._filter.mark = _after(self._filter.mark, [UNMARKED, *BLAMES])
        self._apply_filter()

    def action_search(self) -> None:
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


def _after(current: T | None, choices: list[T]) -> T | None:
    """The next choice, with None before the first and after the last."""
    cycle = [None, *choices, None]
    return cycle[cycle.index(current) + 1]
