"""Reading the judge's disagreements on opened labels, and saying who was wrong."""

from collections import Counter
from typing import TypeVar

from msgspec.structs import replace

from gradetui.calibration.summary import MISSES, Miss, miss_of
from gradetui.labels import PassFail
from gradetui.reports.review_words import BLAMES, MEANINGS
from gradetui.store.findings import Blame, Finding, findings, save_finding
from gradetui.text import plural
from gradetui.tui.editor import Editor
from gradetui.tui.page import Hint
from gradetui.tui.pane import Pane
from gradetui.tui.presses import Press
from gradetui.tui.review.browser import Browser
from gradetui.tui.review.tab import Sitting
from gradetui.tui.rows import ACCENT, BAD, FAINT, PLAIN, REVERSE, STRONG, UNSURE, Row, span
from gradetui.workflows.reviewing.disagreements import disagreements, opened_item
from gradetui.workflows.reviewing.rubric_examples import add_example

T = TypeVar("T")
_BLAME_KEYS: dict[str, Blame] = {"w": "judge", "l": "label", "r": "rubric"}
_KIND_STYLES = {"missed failure": BAD, "false alarm": UNSURE, "no answer": STRONG}
_UNMARKED = "unmarked"
_ROOM_FOR_EVERY_HINT = 124


class DisagreementsTab(Browser):
    title = "Disagreements"

    def __init__(self, sitting: Sitting) -> None:
        super().__init__(sitting, [sitting.judge] if sitting.judge else [])
        rows = disagreements(self.review, self.judge) if self.judge else []
        self._kinds = {row.item: kind for row in rows if (kind := miss_of(row))}
        self._counts = Counter(self._kinds.values())
        self._findings = findings(self.review.session, self.review.stored)
        self._examples = self.review.examples()
        self._kind: Miss | None = None
        self._mark: str | None = None
        self._cramped = False
        self._filter()

    def _finding(self, content: str) -> Finding:
        return self._findings.get(content, Finding())

    def _filter(self) -> None:
        self.show([content for content in self._kinds if self._passes_filters(content)])
        if self._kinds:
            self.empty = "No disagreement fits. Press Esc to see them all."
        elif self.judge and not self.stock.opened:
            self.empty = (
                "Every label is sealed, so which items the judge got wrong is hidden. Press o to "
                "open some. You will be told the cost first."
            )
        else:
            self.empty = self.lacking_score() or (
                f"No verdict differs from the {plural(self.stock.opened, 'opened label')}."
            )

    def _passes_filters(self, content: str) -> bool:
        finding = self._finding(content)
        return (
            self._kind in (None, self._kinds[content])
            and self._mark in (None, finding.blame or _UNMARKED)
            and (
                self.search.casefold() in finding.note.casefold()
                or opened_item(self.review, content, self.judges).mentions(self.search)
            )
        )

    def summary(self, width: int) -> Row:
        row = [span(" ")]
        for kind in MISSES:
            if count := self._counts[kind]:
                style = _KIND_STYLES[kind] + (REVERSE if kind == self._kind else PLAIN)
                words = plural(count, kind, "with no answer" if kind == "no answer" else "")
                row += [span(words, style), span("  ")]
        filters = [BLAMES.get(self._mark, self._mark)] if self._mark else []
        filters += [f"/{self.search}"] * bool(self.search)
        for words in filters:
            row += [span(words, ACCENT + REVERSE), span("  ")]
        marks = Counter(f.blame for key, f in self._findings.items() if key in self._kinds)
        tally = ", ".join(
            f"{marks[blame]} {blame}" for blame in _BLAME_KEYS.values() if marks[blame]
        )
        return [*row, span(f"marked: {tally}", FAINT)] if tally else row

    def lead(self, content: str) -> Row:
        kind, finding = self._kinds[content], self._finding(content)
        mark = "example" if content in self._examples else finding.blame or ""
        return [span(kind.ljust(15), _KIND_STYLES[kind]), span(mark.ljust(7), ACCENT)]

    def further_panes(self, content: str) -> list[Pane]:
        finding = self._finding(content)
        title = f"You: the {BLAMES[finding.blame]}" if finding.blame else "You"
        return [Pane(title, finding.note, ACCENT)] * bool(finding.note)

    def own_hints(self) -> list[Hint]:
        marking = [
            Hint("w", "Judge wrong", need=6),
            Hint("l", "Label wrong", need=6),
            Hint("r", "Unclear", need=6),
            Hint("n", "Note", need=2),
            Hint("e", "Example", need=2),
        ]
        finding = [Hint("f", "Filter", need=2), Hint("m", "By mark"), Hint("/", "Search", need=2)]
        return marking * bool(self.contents) + super().own_hints() + finding * bool(self._kinds)

    def message_rows(self, width: int) -> list[Row]:
        self._cramped = width < _ROOM_FOR_EVERY_HINT
        return super().message_rows(width)

    def asides(self) -> list[str]:
        crowded_out = ["e Example   f Filter   / Search"] * (self._cramped and bool(self.contents))
        return crowded_out + super().asides()

    def command(self, press: Press) -> None:
        key = press.command
        if key == "f":
            self._kind = _after(self._kind, [kind for kind in MISSES if self._counts[kind]])
            self._filter()
            self.say(f"{self._kind.capitalize()}: {MEANINGS[self._kind]}." if self._kind else "")
        elif key == "m":
            self._mark = _after(self._mark, [_UNMARKED, *BLAMES])
            self._filter()
        elif key == "/":
            self.editor = Editor("Search", self.search, self._find, replace=True)
        elif key == "escape":
            self._kind = self._mark = None
            self._find("", press)
        elif key in (*_BLAME_KEYS, "u", "n", "e"):
            if self.contents and not press.repeats:
                self._triage(key, self.contents[self.at])
        else:
            super().command(press)

    def _find(self, text: str, press: Press) -> None:
        self.search = text
        self._filter()
        self.say("")

    def _triage(self, key: str, content: str) -> None:
        finding = self._finding(content)
        if key == "e":
            self._ask_for_example(content, finding)
        elif key == "n":
            self.editor = Editor(
                "Note",
                finding.note,
                lambda note, _: self._save(content, replace(finding, note=note)),
            )
        else:
            self._save(content, replace(finding, blame=_BLAME_KEYS.get(key)))

    def _save(self, content: str, finding: Finding) -> None:
        save_finding(self.review.session, self.review.stored, content, finding)
        self._findings[content] = finding
        self.show(self.contents)
        words = f"Saved: the {BLAMES[finding.blame]}." if finding.blame else "Saved, with no mark."
        self.say(words + " The label itself does not change." * (finding.blame == "label"))

    def _ask_for_example(self, content: str, finding: Finding) -> None:
        if content in self._examples:
            self.say("This is already one of the rubric's examples.")
            return
        label: PassFail = self.review.opened[content].label
        if finding.blame == "label":
            label = "fail" if label == "pass" else "pass"
        self.say(
            f"Enter adds this to the rubric as an example of a {label}. Reviewers and language "
            "model judges see the examples, so those judges will need calibrating again.",
            PLAIN,
        )
        self.editor = Editor(
            f"Why it is a {label}", finding.note, lambda why, _: self._add(content, label, why)
        )

    def _add(self, content: str, label: PassFail, why: str) -> None:
        added = add_example(self.review, content, label, why, self.sitting.rubric_file)
        self.sitting.added.append(added)
        self.sitting.forget(besides=self)
        self._examples = self.review.examples()
        if added.problem:
            self.say(
                f"Added to the session, but not to {added.path}: {added.problem} "
                "You will be given the text to paste when you quit.",
                UNSURE,
            )
        else:
            self.say(f"Added to the session and to {'the new ' * added.created}{added.path}.")


def _after(current: T | None, choices: list[T]) -> T | None:
    """The next choice, with None before the first and after the last."""
    cycle = [None, *choices, None]
    return cycle[cycle.index(current) + 1]
