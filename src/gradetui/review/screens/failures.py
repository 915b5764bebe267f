"""The Failures tab: reading the outputs that failed the criteria, and giving each a cause."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType

from gradetui.errors import GradetuiError
from gradetui.gate.rules import causes_text
from gradetui.model.diff import word_diff
from gradetui.model.items import SHOWN_FIELDS
from gradetui.model.tags import parse_tag
from gradetui.model.text import one_line
from gradetui.review.screens.browser import BrowserTab, reason_document
from gradetui.review.triage import Triage
from gradetui.ui.reading.contents import document_of
from gradetui.ui.reading.document import Document
from gradetui.ui.widgets.dialogs import LineDialog, errors_shown
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, inert_cell, preview

_BY = {"check": "the check", "judge": "the judge", "people": "people"}
_BEFORE = "Before, when it passed"


class FailuresTab(BrowserTab):
    HEADING = "Failures"
    LIST_KEYS = "u unmark"
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("1", "cause('prompt')", "Prompt", "The prompt caused this"),
        key_binding("2", "cause('retrieval')", "Retrieval", "Retrieval caused this"),
        key_binding("3", "cause('tool')", "Tool", "A tool caused this"),
        key_binding("4", "cause('unclear rule')", "Rule", "An unclear rule caused this"),
        key_binding("g", "tag", "Tag", "Give any tag as the cause"),
        key_binding("a", "add_case", "Add case", "Make it a regression case when you quit"),
        key_binding("u", "unmark", "Unmark", "Take back its cause and its case", show=False),
    ]
    _keys: Sequence[int] = ()

    def _load(self) -> Triage:
        assert self.state.load_triage
        self.state.triage = self.state.triage or self.state.load_triage()
        return self.state.triage

    def has_content(self) -> bool:
        if self.state.load_triage is None:
            return False
        try:
            return bool(self._load().failures or self._load().caveat()) or not self.state.review
        except GradetuiError:  # the tab says what is wrong
            return True

    def fill(self) -> str:
        self._triage = triage = self._load()
        self._keys = list(triage.failures)
        if not self._keys:
            none = f"No output is known to have failed under {triage.criteria.path}."
            return f"{none}\n{triage.caveat()}"
        longest_id = max(len(one.id) for one in triage.criteria.written.criteria)
        columns = [
            TableColumn("Failed", max(6, min(14, longest_id + 2))),
            TableColumn("Cause", 14),
            TableColumn("", 7),
            TableColumn("Item", 14, shown_from=100),
            TableColumn("Input", weight=2),
            TableColumn("Output", weight=3),
        ]
        self._browser.show(columns, len(self._keys), self._cells, self._browser.at)
        self._update_title()
        if caveat := triage.caveat():
            self._browser.reader.say(caveat, "$warning")
        return ""

    def _update_title(self) -> None:
        triage = self._triage
        waiting = len(triage.waiting())
        parts = [f"{waiting:,} to add" if waiting else "", causes_text(triage.causes())]
        title = " · ".join(filter(None, parts)) or f"failed under {triage.criteria.path}"
        self._browser.set_title(inert(title))

    def _cells(self, at: int) -> list[TableCell]:
        key = self._keys[at]
        failure, mark = self._triage.failures[key], self._triage.mark(key)
        item, more = failure.item, " +" if len(failure.faults) > 1 else ""
        return [
            inert_cell(failure.faults[0].criterion + more, style="fail"),
            inert_cell(mark.cause or "·", style="heading" if mark.cause else "dim"),
            [
                Text("new " if failure.before else "", "unsure"),
                Text("add" if mark.regression else "", "heading"),
            ],
            inert_cell(item.id, style="dim"),
            Text(preview(item.input), "dim"),
            preview(item.output),
        ]

    def _boxes(self, key: int) -> dict[str, Document]:
        failure, boxes = self._triage.failures[key], {}
        if failure.before:
            old = dict(failure.before.shown(["output"]).sections())
            boxes[_BEFORE] = document_of(old.get("output", ""), "output")
        for fault in failure.faults:
            title = f"✗ {one_line(fault.criterion, 30)}, by {_BY[fault.by]}"
            boxes[title] = reason_document(fault.reason)
        if reason := self._triage.mark(key).regression:
            boxes["To add as a regression case"] = reason_document(reason)
        return boxes

    def _display(self, at: int) -> None:
        key, reader = self._keys[at], self._browser.reader
        item, boxes = self._triage.failures[key].item, self._boxes(key)
        reader.show(item.shown(SHOWN_FIELDS))
        if reader.item and _BEFORE in boxes:
            diff = word_diff(boxes[_BEFORE].text, reader.item.boxes["Output"].text)
            reader.item.differences = {_BEFORE: diff.removed, "Output": diff.added}
        reader.set_beside(boxes)
        self._browser.name_item(item.id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self._keys) and not self._browser.is_typing

    @property
    def _chosen(self) -> int:
        return self._keys[self._browser.at]

    def _saved(self, words: str) -> None:
        self._browser.table.redraw_row()
        self._browser.reader.set_beside(self._boxes(self._chosen))
        self._browser.reader.say(words, "$success")
        self._update_title()

    def action_cause(self, cause: str | None) -> None:
        if cause is not None:
            with errors_shown(self):
                self._triage.give_cause([self._chosen], cause)
                self._saved(f"Saved: {self._triage.mark(self._chosen).cause}.")

    async def action_tag(self) -> None:
        known = self._triage.known_causes()
        dialog = LineDialog(
            "What caused it?",
            lambda typed: parse_tag(typed, known),
            keys="→ complete · Enter save · Esc back",
            about=f"A new tag, or one of: {', '.join(known[:20])}.",
            suggestions=known,
        )
        await self.app.push_screen(dialog, self.action_cause)

    def action_unmark(self) -> None:
        with errors_shown(self):
            self._triage.give_cause([self._chosen], None)
            self._triage.want_regression([self._chosen], None)
            self._saved("Saved, with no mark.")

    def action_add_case(self) -> None:
        key, triage = self._chosen, self._triage

        def add(why: str) -> None:
            triage.want_regression([key], why or None)
            self._saved("It is added when you quit." if why else "Not added: it needs a reason.")

        reason = triage.mark(key).regression or triage.failures[key].faults[0].reason
        self._browser.ask("Why add it", add, one_line(reason, 400), select=True)
