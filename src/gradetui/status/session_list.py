"""The project's sessions for the home screen: their progress, and the commands that apply."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gradetui.errors import GradetuiError, InputError
from gradetui.model.consensus import final_labels
from gradetui.status.status import Status, session_status
from gradetui.store.connect import open_session, session_files
from gradetui.store.labels import cards_done, contested_answers
from gradetui.store.marks import count_explored
from gradetui.store.rubrics import active_rubrics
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


class CommandChoice(Struct):
    title: str
    words: list[str]  # after `gradetui`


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
    with open_session(path, _LOCK_WAIT_SECONDS) as session, session.read():
        rubrics = active_rubrics(session)
        votes = (contested_answers(session_rubric) for session_rubric in rubrics)
        unsettled = sum(len(one.conflicts) + len(one.unsure) for one in map(final_labels, votes))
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
    with open_session(listed.name, _LOCK_WAIT_SECONDS) as session:
        return session_status(session)


def command_choices(listed: ListedSession, command: str) -> list[CommandChoice]:
    """The ways to run a command on a session: one for each rubric or judge that it must be told."""
    start = [command, listed.name]
    if command not in ("review", "calibrate", "spot-check"):
        return [CommandChoice(command, start)]
    rubrics = listed_status(listed).rubrics
    if command == "review":
        return [CommandChoice(one.id, [*start, "--rubric", one.id]) for one in rubrics]
    choices = [
        CommandChoice(
            f"{judge.name} on {one.id}", [*start, "--rubric", one.id, "--judge", judge.name]
        )
        for one in rubrics
        for judge in one.judges
        if judge.kind != "check" and (command == "calibrate" or judge.counts)
    ]
    if not choices:
        kind = "judge" if command == "calibrate" else "certified judge"
        raise InputError(f"This session has no {kind} to {command}.")
    return choices
