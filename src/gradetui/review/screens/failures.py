"""The Failures tab: reading the outputs that failed the criteria, and giving each a cause."""

from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.content import Content

from gradetui.errors import GradetuiError
from gradetui.gate.rules import causes_text
from gradetui.model.diff import word_diff
from gradetui.model.items import SHOWN_FIELDS
from gradetui.model.tags import parse_tag
from gradetui.model.text import one_line
from gradetui.review.screens.browser import BrowserTab, Reading, reason_document
from gradetui.review.triage import Triage, usual_criteria
from gradetui.ui.reading.contents import document_of
from gradetui.ui.widgets.dialogs import LineDialog, errors_shown
from gradetui.ui.widgets.help import key_binding
from gradetui.ui.widgets.table import TableCell, TableColumn
from gradetui.ui.widgets.text import inert, inert_cell, preview

_BY = {"check": "the check", "judge": "the judge", "people": "people"}
_BEFORE = "Before, when it passed"


class FailuresTab(BrowserTab[int]):
    """A row is an item's key."""

    HEADING, LIST_KEYS = "Failures", "u unmark"
    COLUMNS = (
        TableColumn("Failed", 12),
        TableColumn("Cause", 14),
        TableColumn("", 7),
        TableColumn("Item", 14, shown_from=100),
        TableColumn("Input", weight=2),
        TableColumn("Output", weight=3),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("1", "cause('prompt')", "Prompt", "The prompt caused this"),
        key_binding("2", "cause('retrieval')", "Retrieval", "Retrieval caused this"),
        key_binding("3", "cause('tool')", "Tool", "A tool caused this"),
        key_binding("4", "cause('unclear rule')", "Rule", "An unclear rule caused this"),
        key_binding("g", "tag", "Tag", "Give any tag as the cause"),
        key_binding("a", "add_case", "Add case", "Make it a regression case when you quit"),
        key_binding("u", "unmark", "Unmark", "Take back its cause and its case", show=False),
    ]

    @property
    def _triage(self) -> Triage:
        assert self.state.triage  # without one, the tab is hidden or holds a notice
        return self.state.triage

    def has_content(self) -> bool:
        return bool(self.state.triage) or usual_criteria(self.state.session).is_file()

    def notice(self) -> str:
        try:  # only now, as running the checks on a large session takes seconds
            triage = self.state.triage = self.state.triage or Triage(self.state.session)
        except GradetuiError as error:  # the other tabs still work
            return str(error)
        if triage.failures:
            return ""
        return f"No output is known to have failed under {triage.criteria.path}.\n{triage.caveat()}"

    def fill(self) -> None:
        super().fill()
        if caveat := self._triage.caveat():
            self.reader.say(caveat, "$warning")

    def rows(self) -> list[int]:
        return list(self._triage.failures)

    def list_title(self) -> Content:
        triage = self._triage
        waiting = len(triage.waiting())
        parts = [f"{waiting:,} to add" if waiting else "", causes_text(triage.causes())]
        return inert(" · ".join(filter(None, parts)) or f"failed under {triage.criteria.path}")

    def cells(self, row: int) -> list[TableCell]:
        failure, mark = self._triage.failures[row], self._triage.mark(row)
        item, more = failure.item, " +" if len(failure.faults) > 1 else ""
        is_new = "new " if failure.before else ""
        return [
            inert_cell(failure.faults[0].criterion + more, style="fail"),
            inert_cell(mark.cause or "·", style="heading" if mark.cause else "dim"),
            [Text(is_new, "unsure"), Text("add" if mark.regression else "", "heading")],
            inert_cell(item.id, style="dim"),
            Text(preview(item.input), "dim"),
            preview(item.output),
        ]

    def reading(self, row: int) -> Reading:
        failure, boxes = self._triage.failures[row], {}
        if failure.before:
            old = dict(failure.before.shown(["output"]).sections())
            boxes[_BEFORE] = document_of(old.get("output", ""), "output")
        for fault in failure.faults:
            title = f"✗ {one_line(fault.criterion, 30)}, by {_BY[fault.by]}"
            boxes[title] = reason_document(fault.reason)
        if reason := self._triage.mark(row).regression:
            boxes["To add as a regression case"] = reason_document(reason)
        return Reading(failure.item.id, failure.item.shown(SHOWN_FIELDS), boxes)

    def show_reading(self, reading: Reading) -> None:
        super().show_reading(reading)
        if (item := self.reader.item) and _BEFORE in reading.boxes:
            diff = word_diff(reading.boxes[_BEFORE].text, item.boxes["Output"].text)
            item.differences = {_BEFORE: diff.removed, "Output": diff.added}

    def action_cause(self, cause: str | None) -> None:
        if cause is not None:
            with errors_shown(self):
                self._triage.give_cause([self.chosen], cause)
                self.saved(f"Saved: {self._triage.mark(self.chosen).cause}.")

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
            self._triage.update([self.chosen], cause=None, regression=None)
            self.saved("Saved, with no mark.")

    def action_add_case(self) -> None:
        key, triage = self.chosen, self._triage

        def add(why: str) -> None:
            triage.update([key], regression=why or None)
            self.saved("It is added when you quit." if why else "Not added: it needs a reason.")

        reason = triage.mark(key).regression or triage.failures[key].faults[0].reason
        self.ask("Why add it", add, one_line(reason, 400), select=True)
