"""The list of sessions, from which Enter starts grading."""

from collections.abc import Sequence

from gradetui.tui.app import run_app
from gradetui.tui.desk import Desk
from gradetui.tui.page import QUIT, Hint, Page
from gradetui.tui.presses import Press
from gradetui.tui.rows import (
    ACCENT,
    BAD,
    FAINT,
    GOOD,
    HEADING,
    REVERSE,
    STRONG,
    Row,
    bar,
    fit,
    span,
    width_of,
)
from gradetui.workflows.labelling.session_list import ListedSession


class HomePage(Page):
    def __init__(self, sessions: Sequence[ListedSession]) -> None:
        super().__init__()
        self._sessions = sessions
        self._at = next((at for at, one in enumerate(sessions) if one.done < one.cards), 0)
        self._top = 0
        self.chosen: str | None = None

    def heading(self, width: int, height: int) -> list[Row]:
        return [[], [span("  gradetui", HEADING), span(" · choose a session to grade", FAINT)], []]

    def body(self, width: int, height: int) -> list[Row]:
        self._top = min(self._at, max(self._top, self._at - height + 1))
        name_width = min(width // 3, max(width_of([span(one.name)]) for one in self._sessions))
        rows = []
        for at, one in list(enumerate(self._sessions))[self._top : self._top + height]:
            name = fit([span(one.name, STRONG + REVERSE if at == self._at else STRONG)], name_width)
            rows.append(
                [span("  ▸ " if at == self._at else "    "), *name, span("  "), *_state(one)]
            )
        return rows

    def asides(self) -> list[str]:
        return [f"{self._at + 1} of {len(self._sessions)}"]

    def hints(self) -> Sequence[Hint]:
        return [Hint("Enter", "Grade", need=9), Hint("↑↓", "Choose", key="down"), QUIT]

    def move(self, press: Press) -> bool:
        step = {"down": 1, "j": 1, "up": -1, "k": -1}.get(press.command, 0)
        self._at = (self._at + step) % len(self._sessions)
        return bool(step)

    def command(self, press: Press) -> None:
        if press.key == "enter":
            self.chosen = self._sessions[self._at].name
        if press.command in ("enter", "escape", "q"):
            self.successor = None

    def point_at_body(self, x: int, y: int, scroll: int) -> None:
        if scroll:
            self._at = min(len(self._sessions) - 1, max(0, self._at + (1 if scroll > 0 else -1)))
        elif 0 <= y < len(self._sessions) - self._top:
            self.chosen, self.successor = self._sessions[self._top + y].name, None


def _state(session: ListedSession) -> Row:
    if session.problem:
        return [span(f"cannot be opened: {session.problem}", BAD)]
    finished = session.done == session.cards
    count = f" {session.done:,} of {session.cards:,}{' ✓' * finished}"
    return [
        *bar(session.done, session.cards, 12, GOOD if finished else ACCENT),
        span(count.ljust(20)),
        span(", ".join(session.rubrics), FAINT),
    ]


def choose_session(sessions: Sequence[ListedSession]) -> str | None:
    page = HomePage(sessions)
    run_app(Desk(page))
    return page.chosen
