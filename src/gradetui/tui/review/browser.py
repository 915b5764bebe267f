"""A list of items above the chosen one, with what was said of it beside it."""

from collections.abc import Sequence
from typing import NamedTuple

from gradetui.items import Content, Shown, as_text
from gradetui.text import one_line, plural
from gradetui.tui.document import Block, Document, document_of
from gradetui.tui.page import Hint, notice
from gradetui.tui.pane import Pane
from gradetui.tui.panes import TWO_COLUMNS_FROM, Panes, panes_of
from gradetui.tui.presses import Press
from gradetui.tui.review.tab import Sitting, Tab, step_of
from gradetui.tui.rows import (
    BAD,
    FAINT,
    GOOD,
    HEADING,
    PLAIN,
    STRONG,
    UNSURE,
    Row,
    fit,
    span,
    width_of,
)
from gradetui.workflows.reviewing.disagreements import OpenedItem, opened_item
from gradetui.workflows.reviewing.review import JudgeRevision

_ANSWERS = {
    "pass": ("✓ pass", GOOD),
    "fail": ("✗ fail", BAD),
    "unsure": ("? unsure", UNSURE),
    "unknown": ("? no answer", UNSURE),
}


class Listed(NamedTuple):
    id: str
    shown: Shown
    reason: str


class Listing(Tab):
    def __init__(self, sitting: Sitting) -> None:
        super().__init__(sitting)
        self.contents: list[str] = []
        self.at = self._top = self._listed = 0
        self.empty = self.search = ""
        self._whole_list = False
        self._laid_out: tuple[object, ...] = ()

    def summary(self, width: int) -> Row:
        """The line above the list."""
        raise NotImplementedError

    def lead(self, content: str) -> Row:
        """What stands first in an item's line of the list."""
        raise NotImplementedError

    def listed(self, content: str) -> Listed:
        raise NotImplementedError

    def answers(self, content: str) -> list[Pane]:
        raise NotImplementedError

    def show(self, contents: list[str]) -> None:
        """Stays on the chosen item if it is still listed."""
        chosen = self.contents[self.at] if self.contents else None
        self.at = contents.index(chosen) if chosen and chosen in contents else 0
        self.contents, self._laid_out = contents, ()

    def body(self, width: int, height: int) -> list[Row]:
        if not self.contents:
            self.panes = Panes()
            return [self.summary(width), *notice(width, height, (self.empty, PLAIN))]
        room = height - 1 if self._whole_list else max(1, height // (4 if height > 30 else 6))
        self._listed = 0 if self.panes.zoomed else min(room, len(self.contents))
        self._top = min(self.at, max(self._top, self.at - self._listed + 1))
        self._top = max(0, min(self._top, len(self.contents) - self._listed))
        rows = [self._line(at, width) for at in range(self._top, self._top + self._listed)]
        if not self._whole_list:
            self._lay_out(width)
            rows += self.panes.draw(width, height - 1 - self._listed)
        return [self.summary(width), *rows]

    def _line(self, at: int, width: int) -> Row:
        content, here = self.contents[at], at == self.at
        item = self.listed(content)
        row = [span(" ▸ " if here else "   ", HEADING), *self.lead(content)]
        cells = [(_last_said(item.shown.input), FAINT), (item.shown.output, PLAIN)]
        if item.shown.input is None or width >= TWO_COLUMNS_FROM:
            cells.append((item.reason, FAINT))
        cells = [cell for cell in cells if cell[0] is not None]
        room = max(4, (width - width_of(row)) // len(cells) - 2)
        for text, style in cells:
            cell = span(one_line(as_text(text), room), STRONG if here else style)
            row += [span(" "), *fit([cell], room), span(" ")]
        return row

    def _lay_out(self, width: int) -> None:
        content, wide = self.contents[self.at], width >= TWO_COLUMNS_FROM
        if self._laid_out == (content, wide):
            return
        self._laid_out = content, wide
        item, answers = self.listed(content), self.answers(content)
        given, output = panes_of(item.shown)
        output[0].title = f"Output · {one_line(item.id, 40)}"
        for pane in given:  # under its own title, it would be moved in among the answers
            pane.title = pane.title.replace("Expected", "Expected answer")
        self.panes = Panes(given + output, answers) if wide else Panes(given, output + answers)
        self.panes.find(self.search)

    def asides(self) -> list[str]:
        return [f"{self.at + 1:,} of {len(self.contents):,}"] * bool(self.contents)

    def own_hints(self) -> list[Hint]:
        return [Hint("Enter", "Read" if self._whole_list else "List", need=3)] * bool(self.contents)

    def move(self, press: Press) -> bool:
        if press.key == "enter" and not press.pasted:
            self._whole_list, self.panes.zoomed = not self._whole_list, False
            return True
        step = step_of(press, max(1, self._listed - 1))
        reading = self.panes.zoomed or press.command in ("space", "pagedown", "pageup")
        if step and (self._whole_list or not reading):
            self._choose(self.at + step)
            return True
        return not self._whole_list and super().move(press)

    def point_at_body(self, x: int, y: int, scroll: int) -> None:
        if 1 <= y <= self._listed:
            self._choose(self.at + (1 if scroll > 0 else -1) if scroll else self._top + y - 1)
        elif not self._whole_list:
            super().point_at_body(x, y - 1 - self._listed, scroll)

    def _choose(self, at: int) -> None:
        self.at = max(0, min(at, len(self.contents) - 1))
        self.say("")


class Browser(Listing):
    """Opened items, with people's and judges' answers."""

    def __init__(self, sitting: Sitting, judges: Sequence[JudgeRevision]) -> None:
        super().__init__(sitting)
        self.judges = judges

    def further_panes(self, content: str) -> list[Pane]:
        return []

    def listed(self, content: str) -> Listed:
        item = opened_item(self.review, content, self.judges)
        return Listed(item.id, item.shown, item.opinions[0].reason)

    def answers(self, content: str) -> list[Pane]:
        item = opened_item(self.review, content, self.judges)
        answers = [_people(item)]
        for said in item.opinions:
            words, tone = _ANSWERS[said.verdict]
            answers.append(Pane(f"{said.judge}: {words}", _or_remark(said.reason), tone))
        return answers + self.further_panes(content)


def _last_said(content: Content | None) -> Content | None:
    """A chat is known by its last turn."""
    document = document_of(content) if content else None
    return document.blocks[-1].text if document and document.is_chat else content


def _people(item: OpenedItem) -> Pane:
    words, tone = _ANSWERS[item.label]
    quiet = [f"{vote.reviewer} {_ANSWERS[vote.label][0]}" for vote in item.votes if not vote.note]
    blocks = [
        Block(
            f"{vote.reviewer}{' resolved' * vote.resolves} {_ANSWERS[vote.label][0]}: {vote.note}"
        )
        for vote in item.votes
        if vote.note
    ]
    blocks += [Block(f"{', '.join(quiet)} (no note)", "remark")] * bool(quiet)
    split = len({vote.label for vote in item.votes}) > 1
    shape = f"{plural(len(item.votes), 'answer')}, split" if split else ""
    withdrawn = [Block("(taken back since it was opened)", "remark")]
    return Pane(f"People: {words}", Document(blocks or withdrawn, shape), tone)


def _or_remark(reason: str) -> Document:
    return document_of(reason) if reason.strip() else Document([Block("(no reason)", "remark")])
