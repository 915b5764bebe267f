"""Reading the outputs that failed the criteria, and saying what caused each."""

from collections.abc import Sequence

from gradetui.errors import InputError
from gradetui.gate.rules import causes_text
from gradetui.items import SHOWN_FIELDS
from gradetui.text import one_line, plural
from gradetui.tui.editor import Editor
from gradetui.tui.page import QUIT, Hint
from gradetui.tui.pane import Pane
from gradetui.tui.presses import Press
from gradetui.tui.review.browser import Listed, Listing
from gradetui.tui.review.tab import Sitting
from gradetui.tui.rows import ACCENT, BAD, FAINT, HEADING, PLAIN, UNSURE, Row, fit, span
from gradetui.workflows.reviewing.triage import USUAL_CRITERIA, Triage

_CAUSE_KEYS: dict[str, str] = {"p": "prompt", "r": "retrieval", "t": "tool", "c": "unclear rule"}
_BY = {"check": "the check", "judge": "the judge", "people": "people"}


class FailuresTab(Listing):
    title = "Failures"
    _triage: Triage

    def __init__(self, sitting: Sitting) -> None:
        super().__init__(sitting)
        try:
            self._triage = triage = sitting.triage()
        except InputError as error:  # the other tabs need no criteria
            self.empty = str(error)
            return
        self._keys = {failure.row.item.id: key for key, failure in triage.failures.items()}
        self._id_width = min(12, max(len(one.id) for one in triage.criteria.written.criteria))
        self.show(list(self._keys))
        self.empty = f"No output is known to have failed under {triage.criteria.path}."
        self.say(triage.caveat(), UNSURE)

    def title_row(self, width: int) -> Row:
        where = f" · {self.sitting.criteria or USUAL_CRITERIA}"
        return [span(f" {self.review.session.name}", HEADING), span(where, FAINT)]

    def summary(self, width: int) -> Row:
        if not self.contents:
            return []
        row = [span(f" {plural(len(self.contents), 'failed output')}  ", BAD)]
        if waiting := len(self._triage.waiting()):
            row.append(span(f"{waiting:,} to add  ", ACCENT))
        return fit([*row, span(causes_text(self._triage.causes()), FAINT)], width)

    def lead(self, content: str) -> Row:
        key = self._keys[content]
        mark, faults = self._triage.mark(key), self._triage.failures[key].faults
        return [
            *fit([span(faults[0].criterion, BAD)], self._id_width),
            span("+ " if len(faults) > 1 else "  ", BAD),
            span((mark.cause or "·").ljust(13), ACCENT if mark.cause else FAINT),
            span("add" if mark.regression else "   ", HEADING),
        ]

    def listed(self, content: str) -> Listed:
        failure = self._triage.failures[self._keys[content]]
        return Listed(content, failure.row.item.shown(SHOWN_FIELDS), failure.faults[0].reason)

    def answers(self, content: str) -> list[Pane]:
        key = self._keys[content]
        panes = [
            Pane(f"✗ {one_line(one.criterion, 30)}, by {_BY[one.by]}", one.reason, BAD)
            for one in self._triage.failures[key].faults
        ]
        reason = self._triage.mark(key).regression
        return [*panes, Pane("To add as a regression case", reason, ACCENT)] if reason else panes

    def hints(self) -> Sequence[Hint]:
        marking = [Hint(key, cause.capitalize(), need=7) for key, cause in _CAUSE_KEYS.items()]
        marking += [Hint("a", "Add case", need=6), Hint("u", "Unmark", need=4)]
        return [*marking * bool(self.contents), *self.own_hints(), Hint("?", "Help", need=9), QUIT]

    def command(self, press: Press) -> None:
        if press.command not in (*_CAUSE_KEYS, "a", "u", "o"):
            super().command(press)
        elif self.contents and not press.repeats and press.command != "o":
            self._mark(press.command, self._keys[self.contents[self.at]])

    def _mark(self, pressed: str, key: int) -> None:
        triage = self._triage
        if pressed == "a":
            self.say("It goes into a new version of the cases when you quit.", PLAIN)
            reason = triage.mark(key).regression or triage.failures[key].faults[0].reason
            self.editor = Editor(
                "Why add it",
                one_line(reason, 400),
                lambda why, _: self._add(key, why),
                replace=True,
            )
        elif pressed == "u":
            triage.give_cause([key], None)
            self._add(key, "")
            self.say("Saved, with no mark.")
        else:
            triage.give_cause([key], _CAUSE_KEYS[pressed])
            self.say(f"Saved: {_CAUSE_KEYS[pressed]}.")

    def _add(self, key: int, reason: str) -> None:
        self._triage.want_regression([key], reason or None)
        self.show(self.contents)
        self.say("Saved. It is added when you quit." if reason else "Not added: it needs a reason.")
