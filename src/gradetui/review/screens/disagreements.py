"""The Disagreements tab: reading the opened items that the judge got wrong, and marking them."""

from collections import Counter
from typing import ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual.binding import BindingType
from textual.content import Content

from gradetui.ledger.session_steps import example_texts
from gradetui.model.labels import PassFail
from gradetui.model.text import plural
from gradetui.review.review import disagreements
from gradetui.review.rubric_examples import add_example
from gradetui.review.screens.browser import BrowserTab, Reading, reason_document
from gradetui.review.wording import BLAMES, MEANINGS
from gradetui.store.marks import Blame
from gradetui.ui.widgets.dialogs import errors_shown
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, inert_cell, preview

_KIND_STYLES = {"missed failure": "fail", "false alarm": "unsure", "no answer": "strong"}
_UNMARKED = "unmarked"


class DisagreementsTab(BrowserTab[str]):
    """A row is an opened text."""

    HEADING, LIST_KEYS, SEARCH_TITLE = "Disagreements", "i filter", "Search"
    COLUMNS = (
        TableColumn("Kind", 14),
        TableColumn("Mark", 7),
        TableColumn("Item", 12, shown_from=110),
        TableColumn("Input", weight=2),
        TableColumn("Output", weight=3),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("1", "mark('judge')", "Judge wrong", "Mark it: the judge is wrong"),
        key_binding("2", "mark('label')", "Label wrong", "Mark it: the label is wrong"),
        key_binding("3", "mark('rubric')", "Unclear", "Mark it: the rubric is unclear"),
        key_binding("n", "note", "Note", "Write a note on it"),
        key_binding("u", "mark(None)", "Undo", "Undo your mark. None changes a label", show=False),
        key_binding("a", "example", "Add example", "Add it to the rubric's examples", show=False),
        key_binding("i", "filter", "Filter", "Show only one kind, or one mark", show=False),
    ]

    def has_content(self) -> bool:
        return bool(self.state.judge and disagreements(self.judge))

    def rows(self) -> list[str]:
        self._kinds = disagreements(self.judge)
        return list(filter(self._fits, self._kinds))

    def _fits(self, text: str) -> bool:
        finding = self.review.finding(text)
        return self.only in ("", self._kinds[text], finding.blame or _UNMARKED) and (
            self.search.casefold() in finding.note.casefold()
            or self.review.opened_item(text, [self.judge]).mentions(self.search)
        )

    def _blames(self) -> Counter[Blame]:
        return Counter(filter(None, (self.review.finding(text).blame for text in self._kinds)))

    def list_title(self) -> Content:
        parts = []
        for kind, count in Counter(self._kinds.values()).items():
            words = plural(count, kind, "with no answer" if kind == "no answer" else "")
            parts.append(inert(words, "reverse" if kind == self.only else ""))
        if self.only and self.only not in MEANINGS:
            parts.append(inert(BLAMES.get(self.only, self.only), "reverse"))
        if marks := [f"{count} {blame}" for blame, count in self._blames().items()]:
            parts.append(inert(f"marked: {', '.join(marks)}"))
        return Content(" · ").join(parts)

    def _is_example(self, text: str) -> bool:
        return text in example_texts(self.review.session_rubric.rubric)

    def cells(self, row: str) -> list[TableCell]:
        item, kind = self.review.opened_item(row, []), self._kinds[row]
        mark = "example" if self._is_example(row) else self.review.finding(row).blame or ""
        texts = [inert_cell(item.id, style="dim"), Text(preview(item.shown.input), "dim")]
        lead = [Text(kind, _KIND_STYLES[kind]), Text(mark, "heading")]
        return [*lead, *texts, preview(item.shown.output)]

    def reading(self, row: str) -> Reading:
        reading = self.with_opinions(self.review.opened_item(row, [self.judge]))
        if (finding := self.review.finding(row)).note:
            title = f"You: the {BLAMES[finding.blame]}" if finding.blame else "You"
            reading.boxes[title] = reason_document(finding.note)
        return reading

    def action_filter(self) -> None:
        """Go to the next kind or mark that some item has, and after the last to them all."""
        blames = self._blames()
        marks = [_UNMARKED, *blames] if blames else []
        cycle = ["", *dict.fromkeys(self._kinds.values()), *marks, ""]
        self.only = cycle[cycle.index(self.only) + 1] if self.only in cycle else ""
        self.fill()
        if self.only in MEANINGS:
            self.reader.say(f"{self.only.capitalize()}: {MEANINGS[self.only]}.")

    def action_mark(self, blame: Blame | None) -> None:
        with errors_shown(self):
            self.review.mark(self.chosen, replace(self.review.finding(self.chosen), blame=blame))
            words = f"Saved: the {BLAMES[blame]}." if blame else "Saved, with no mark."
            self.saved(f"{words} The label itself does not change." if blame == "label" else words)

    def action_note(self) -> None:
        text, finding = self.chosen, self.review.finding(self.chosen)

        def save(note: str) -> None:
            self.review.mark(text, replace(finding, note=note))

        def accept(note: str) -> None:
            save(note)
            self.saved("Saved.")

        self.ask("Note", accept, finding.note, on_quit=save)

    def action_example(self) -> None:
        text, finding = self.chosen, self.review.finding(self.chosen)
        if self._is_example(text):
            self.reader.say("This is already one of the rubric's examples.")
            return
        label: PassFail = self.review.state.opened[text]
        if finding.blame == "label":
            label = "fail" if label == "pass" else "pass"

        def add(why: str) -> None:
            added = add_example(self.review, text, label, why, self.state.rubric_file)
            self.state.added.append(added)
            self.post_message(self.Changed())
            if added.problem:
                words = f"Added to the session, but not to {added.path}: {added.problem}"
                self.saved(f"{words} You get the text to paste when you quit.", "$warning")
            else:
                self.saved(f"Added to {'the new ' if added.created else ''}{added.path}.")

        self.notify(
            "Reviewers and language model judges see the examples, so those judges will need "
            "calibrating again.",
            title=f"Enter adds an example of a {label}",
        )
        self.ask(f"Why it is a {label}", add, finding.note)
