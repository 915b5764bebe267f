"""What the tabs share: the chosen judge, the heading, and the keys that work everywhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from rich.console import Console

from gradetui.reports.terminal import THEME, Line, as_rich
from gradetui.text import one_line, plural
from gradetui.tui.page import QUIT, Hint, Page, notice
from gradetui.tui.presses import Press
from gradetui.tui.review.dialogs import HelpPage, OpeningPage, turn_to
from gradetui.tui.rows import (
    FAINT,
    HEADING,
    PLAIN,
    REVERSE,
    STRONG,
    Row,
    span,
    spread,
    width_of,
)
from gradetui.workflows.reviewing.review import JudgeRevision, Review
from gradetui.workflows.reviewing.rubric_examples import AddedExample
from gradetui.workflows.reviewing.triage import USUAL_CRITERIA, Triage

_CONSOLE = Console(theme=THEME)
FAR = 10**9


def row_of(line: Line) -> Row:
    return [span(part.text, part.style or PLAIN) for part in as_rich(line).render(_CONSOLE)]


def step_of(press: Press, page: int) -> int:
    """How many rows a key moves, or 0."""
    moves = {"down": 1, "j": 1, "up": -1, "k": -1, "home": -FAR, "end": FAR}
    return (moves | {"pagedown": page, "space": page, "pageup": -page}).get(press.command, 0)


class Sitting:
    """One visit to the screen. A tab is worked out when it is first asked for."""

    def __init__(
        self,
        review: Review,
        judge: JudgeRevision | None,
        rubric_file: Path | None = None,
        criteria: Path | None = None,
    ):
        self.review, self.judge, self.rubric_file = review, judge, rubric_file
        self.criteria = criteria  # as the user named it
        self.has_criteria = bool(criteria) or USUAL_CRITERIA.is_file()
        self.triaged: Triage | None = None  # once the failures have been looked at
        self.rival: JudgeRevision | None = None  # whom the judge is compared with
        self.tabs: Sequence[type[Tab]] = ()
        self.added: list[AddedExample] = []
        self._pages: dict[type[Tab], Tab] = {}

    def page(self, tab: "type[Tab]") -> "Tab":
        if tab not in self._pages:
            self._pages[tab] = tab(self)
        return self._pages[tab]

    def triage(self) -> Triage:
        self.triaged = self.triaged or Triage(self.review.session, self.criteria)
        return self.triaged

    def forget(self, besides: "Tab | None" = None) -> None:
        """Call it after a change to the judge, the opened labels or the rubric."""
        self._pages = {tab: page for tab, page in self._pages.items() if page is besides}


class Tab(Page):
    title: ClassVar[str]

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self.sitting, self.review, self.judge = sitting, sitting.review, sitting.judge
        self.stock = self.review.stock()
        self._place = [tab.title for tab in sitting.tabs].index(self.title)
        self._titles: list[range] = []
        self._warned = False

    def title_row(self, width: int) -> Row:
        where = f" · {self.review.session.name} · {self.review.stored.rubric.id}"
        who = one_line(self.judge.name, 40) if self.judge else "no judge"
        counts = f" {self.stock.sealed:,} sealed · {self.stock.opened:,} opened "
        return spread([span(f" {who}", HEADING), span(where, FAINT)], [span(counts)], width)

    def heading(self, width: int, height: int) -> list[Row]:
        strip: Row = []
        self._titles = []
        for number, tab in enumerate(self.sitting.tabs, start=1):
            here, start = tab.title == self.title, width_of(strip)
            strip += [
                span(f" {number} ", HEADING + REVERSE if here else HEADING),
                span(f"{tab.title} ", HEADING + REVERSE if here else PLAIN),
            ]
            self._titles.append(range(start, width_of(strip)))
        return [self.title_row(width), strip]

    def own_hints(self) -> list[Hint]:
        return []

    def hints(self) -> Sequence[Hint]:
        hints = self.own_hints()
        if self.stock.opened and self.to_practise():
            hints.append(Hint("p", "Practise", need=7))
        if self.stock.sealed:
            hints.append(Hint("o", "Open", need=2 if self.stock.opened else 7))
        if len(self.review.judges) > 1:
            hints.append(Hint("c", "Change judge", need=1))
        return [*hints, Hint("?", "Help", need=9), QUIT]

    def command(self, press: Press) -> None:
        key, tabs = press.command, self.sitting.tabs
        places = {str(number + 1): number for number in range(len(tabs))}
        places |= {"left": self._place - 1, "right": (self._place + 1) % len(tabs)}
        if key in places:
            turn_to(self, self.sitting.page(tabs[places[key]]))
        elif key == "c" and self.judge:
            judges = self.review.judges
            self.sitting.judge = judges[(judges.index(self.judge) + 1) % len(judges)]
            self.redo()
        elif key == "o" and self.stock.sealed:
            turn_to(self, OpeningPage(self, self.review, self._opened))
        elif key == "o":
            self.say("There are no sealed labels to open.")
        elif key == "p" and not press.repeats and (judge := self.to_practise()):
            self._practise(judge)
        elif key == "?":
            turn_to(self, HelpPage(self))
        else:
            super().command(press)

    def point(self, x: int, y: int, time: float, scroll: int = 0) -> None:
        for number, across in enumerate(self._titles, start=1):
            if y == 1 and x in across and not scroll and not self.editor:
                self.command(Press(str(number), "", time))
                return
        super().point(x, y, time, scroll)

    def redo(self, tab: "type[Tab] | None" = None) -> "Tab":
        """Work out a tab afresh, this one unless another is named, and turn to it."""
        self.sitting.forget()
        page = self.sitting.page(tab or self.sitting.tabs[self._place])
        turn_to(self, page)
        return page

    def to_practise(self) -> JudgeRevision | None:
        return self.judge if self.judge and not self.review.is_scored(self.judge) else None

    def _practise(self, judge: JudgeRevision) -> None:
        if not self.stock.opened:
            self.say("Practice needs opened labels. Press o to open some.")
        elif self.review.practice_forfeits(judge) and not self._warned:
            self._warned = True
            self.say(
                f"{judge.name} differs from a certified judge in its model alone, so it can be "
                "calibrated on that judge's labels. After practice it cannot use the opened ones. "
                "Press p again to practise anyway."
            )
        elif self.review.on_opened(judge):
            self.redo()
        else:
            self.say(f"{judge.name} has no verdicts on the opened labels.")

    def lacking_score(self, judge: JudgeRevision | None = None) -> str:
        """Why a judge has no figures, if it has none. It is the chosen one unless given."""
        judge = judge or self.judge
        if judge is None:
            return "There are no verdicts yet. Get some with `gradetui judge`, or import them."
        if self.review.is_scored(judge):
            return ""
        practice = "press p" if self.stock.opened else "open some labels with o and press p"
        return (
            f"{judge.name} has not been decided on, so it has no score. Run `gradetui "
            f"calibrate`, or {practice} to practise on the opened labels."
        )

    def _opened(self, count: int) -> Page:
        overview, disagreements, *_ = self.sitting.tabs
        page = self.redo(disagreements if isinstance(self, overview) else None)
        page.say(f"Opened {plural(count, 'label')}.")
        return page


class TextTab(Tab):
    """A tab of lines that scroll, or of one notice where `empty` says why there are none."""

    def __init__(self, sitting: Sitting) -> None:
        super().__init__(sitting)
        self.empty = ""
        self._rows: list[Row] = []
        self._width = self._height = self._top = 0

    def lines(self, width: int) -> list[Line]:
        raise NotImplementedError

    def body(self, width: int, height: int) -> list[Row]:
        if self.empty:
            return notice(width, height, (self.empty, PLAIN))
        if width != self._width:
            self._width, self._rows = width, [[], *map(row_of, self.lines(width))]
        self._height = height
        self._top = max(0, min(self._top, len(self._rows) - height))
        rows = self._rows[self._top : self._top + height]
        if rows and self._top + height < len(self._rows):
            rows[-1] = spread([], [span(" ▼ more below ", STRONG + REVERSE), span(" ")], width)
        return rows

    def move(self, press: Press) -> bool:
        step = step_of(press, max(1, self._height - 2))
        self._top += step
        return bool(step)

    def point_at_body(self, x: int, y: int, scroll: int) -> None:
        self._top += scroll
