"""The sessions in this folder, and how far each has come."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from gradetui.errors import GradetuiError
from gradetui.store.connect import open_session, session_files
from gradetui.store.queue import cards_done
from gradetui.store.rubrics import active_rubrics

_LOCK_WAIT_SECONDS = 0.5


class ListedSession(Struct):
    name: str  # as a command takes it
    rubrics: list[str] = []
    done: int = 0
    cards: int = 0
    problem: str = ""


def list_sessions() -> list[ListedSession]:
    """Those under sessions/, then any that lie loose here, as an emailed one may."""
    listed = []
    for path in session_files():
        try:
            listed.append(_read(path))
        except GradetuiError as error:
            listed.append(ListedSession(path.stem, problem=error.cause))
    for path in sorted(Path().glob("*.db")):
        with suppress(GradetuiError):  # some other program's database
            listed.append(_read(path))
    return listed


def _read(path: Path) -> ListedSession:
    with open_session(path, _LOCK_WAIT_SECONDS) as session:
        rubrics = [stored.rubric.id for stored in active_rubrics(session)]
        return ListedSession(session.name, rubrics, *cards_done(session))
