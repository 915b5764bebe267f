"""The project's sessions for the home screen: their progress, and the commands that apply.

It only looks: no session is migrated, and nothing is added to the ledger.
"""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gradetui.errors import GradetuiError, InputError
from gradetui.status.status import Status, session_status
from gradetui.store.connect import inspect_session, session_files, session_path
from gradetui.store.labels import cards_done
from gradetui.store.marks import count_explored
from gradetui.store.rubrics import active_rubrics
from gradetui.store.tallies import unsettled_cards
from gradetui.store.verdicts import named_judges

_LOCK_WAIT_SECONDS = 0.5


class ListedSession(Struct, kw_only=True):
    name: str  # as a command takes it
    questions: list[str] = []
    done: int = 0
    cards: int = 0
    unsettled: int = 0  # conflicts, and items on which everyone was unsure
    explored: int = 0
    commands: list[str] = []  # those that make sense for it, besides `label`
    problem: str = ""

    @property
    def is_finished(self) -> bool:
        return 0 < self.cards == self.done and not self.unsettled


def list_sessions() -> list[ListedSession]:
    """Those under sessions/, then any that lie loose here, as an emailed one may."""
    listed, files = [], session_files()
    for path in files:
        try:
            listed.append(_read(path))
        except GradetuiError as error:
            listed.append(ListedSession(name=path.stem, problem=error.cause))
    known = {path.resolve() for path in files}
    for path in sorted(Path().glob("*.db")):
        if path.resolve() not in known:
            with suppress(GradetuiError):  # some other program's database
                listed.append(_read(path))
    return listed


def _read(path: Path) -> ListedSession:
    with inspect_session(path, _LOCK_WAIT_SECONDS) as session:
        rubrics = active_rubrics(session)
        unsettled = sum(map(unsettled_cards, rubrics))
        has_judge = any(named_judges(session_rubric) for session_rubric in rubrics)
        applies = {
            "explore": True,
            "resolve": unsettled,
            "review": rubrics,
            "calibrate": has_judge,
            "spot-check": has_judge,
        }
        done, cards = cards_done(session)
        return ListedSession(
            name=session.name,
            questions=[session_rubric.rubric.question for session_rubric in rubrics],
            done=done,
            cards=cards,
            unsettled=unsettled,
            explored=count_explored(session),
            commands=[] if session.is_pack else [name for name in applies if applies[name]],
        )


def listed_status(listed: ListedSession) -> Status:
    with inspect_session(session_path(listed.name), _LOCK_WAIT_SECONDS) as session:
        return session_status(session, write=False)


def command_choices(listed: ListedSession, command: str) -> dict[str, list[str]]:
    """The words of each way to run a command on a session, by the rubric or judge that it names."""
    start = [command, listed.name]
    if command not in ("review", "calibrate", "spot-check"):
        return {command: start}
    rubrics = listed_status(listed).rubrics
    if command == "review":
        return {rubric.id: [*start, "--rubric", rubric.id] for rubric in rubrics}
    choices = {
        f"{judge.name} on {rubric.id}": [*start, "--rubric", rubric.id, "--judge", judge.name]
        for rubric in rubrics
        for judge in rubric.judges
        if judge.verdicts and (command == "calibrate" or judge.counts)
    }
    if not choices:
        kind = "judge" if command == "calibrate" else "certified judge"
        raise InputError(f"This session has no {kind} to {command}.")
    return choices
