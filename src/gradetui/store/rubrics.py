"""A session's copies of its rubrics, and the files that they came from."""

from collections.abc import Iterable
from pathlib import Path
from sqlite3 import Connection, Cursor
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.model.project import relative
from gradetui.model.rubric import Rubric, Wording
from gradetui.model.text import shell_word
from gradetui.store.session import Session, from_json, to_json

SourceKind = Literal["rubric", "judge"]


class SessionRubric(Struct, frozen=True):
    """One rubric of an open session: the handle for its cards, labels and verdicts."""

    session: Session
    key: int
    rubric: Rubric

    @property
    def db(self) -> Connection:
        return self.session.db

    def execute(self, sql: str, **values: object) -> Cursor:
        """In the SQL, `:rubric` is this rubric's key. `+rubric` prefers a scan to index hops."""
        return self.db.execute(sql, {"rubric": self.key, **values})

    def count(self, sql: str, **values: object) -> int:
        return int(self.execute(sql, **values).fetchone()[0])


def _select(session: Session, clause: str, *values: object) -> list[SessionRubric]:
    rows = session.db.execute(f"SELECT key, definition FROM rubrics {clause}", values)
    return [SessionRubric(session, key, from_json(text, Rubric)) for key, text in rows]


def active_rubrics(session: Session) -> list[SessionRubric]:
    return _select(session, "WHERE active ORDER BY key")


def retired_rubrics(session: Session) -> list[SessionRubric]:
    """Wordings that were replaced. Each keeps its labels, notes and verdicts."""
    return _select(session, "WHERE NOT active ORDER BY key")


def all_rubrics(session: Session) -> list[SessionRubric]:
    return _select(session, "ORDER BY active DESC, key")


def rubric_by_hash(session: Session, sha256: str) -> SessionRubric | None:
    """The copy with exactly this text, in use or retired."""
    return next(iter(_select(session, "WHERE sha256 = ?", sha256)), None)


def rubric_by_wording(session: Session, wording: Wording) -> SessionRubric | None:
    """The session's copy of this wording, white space aside. An active copy comes first."""
    copies = all_rubrics(session)
    return next((copy for copy in copies if copy.rubric.wording_key == wording.wording_key), None)


def rubric_copies(sessions: Iterable[Session], wording: Wording) -> list[SessionRubric]:
    return [copy for session in sessions if (copy := rubric_by_wording(session, wording))]


def with_stored_text(session: Session, rubric: Rubric) -> Rubric:
    """The rubric, spaced as the session's copy of its wording is, so that its hash is the same."""
    if (copy := rubric_by_wording(session, rubric)) is None:
        return rubric
    old = copy.rubric
    return replace(rubric, question=old.question, pass_when=old.pass_when, fail_when=old.fail_when)


def require_rubrics(session: Session) -> list[SessionRubric]:
    """The active rubrics, for a command that can do nothing without one."""
    if rubrics := active_rubrics(session):
        return rubrics
    remedy = f"Read the outputs and write one: gradetui explore {shell_word(session.name)}"
    raise InputError("it has no rubric yet.", remedy, file=session.path)


def pick_rubric(session: Session, rubric_id: str | None) -> SessionRubric:
    """The rubric with this id, or the only one there is."""
    rubrics = {active.rubric.id: active for active in require_rubrics(session)}
    if rubric_id is None and len(rubrics) == 1:
        return next(iter(rubrics.values()))
    if rubric_id in rubrics:
        return rubrics[rubric_id]
    if rubric_id is None:
        remedy = f"Add --rubric with one of: {', '.join(rubrics)}."
        raise InputError(f"it has {len(rubrics)} rubrics.", remedy, file=session.path)
    remedy = suggest(rubric_id, rubrics)
    raise InputError(f"it has no rubric '{rubric_id}'.", remedy, file=session.path)


def add_rubric(session: Session, rubric: Rubric) -> SessionRubric:
    """Add a rubric to a session that has no items yet."""
    for other in (active.rubric for active in active_rubrics(session)):
        if other.id == rubric.id or other.wording_key == rubric.wording_key:
            raise InputError(
                f"rubrics '{other.id}' and '{rubric.id}' have the same id or wording.",
                "Give each rubric once, with its own id and question.",
            )
    query = "INSERT INTO rubrics (sha256, definition) VALUES (?, ?)"
    with session.write():
        key = session.db.execute(query, [rubric.sha256, to_json(rubric)]).lastrowid
    assert key is not None
    return SessionRubric(session, key, rubric)


def note_source_file(session: Session, kind: SourceKind, name: str, path: Path) -> None:
    """So that later edits are noticed. `name` is the rubric's id or the judge's name."""
    row = kind, name, relative(path.resolve(), session.project.resolve()).as_posix()
    with session.write():
        session.db.execute("INSERT OR REPLACE INTO source_files VALUES (?, ?, ?)", row)


def forget_source_file(session: Session, kind: SourceKind, name: str) -> None:
    with session.write():
        session.db.execute("DELETE FROM source_files WHERE kind = ? AND name = ?", [kind, name])


def source_file(session: Session, kind: SourceKind, name: str) -> Path | None:
    """The file that was noted, from the working folder. It may be gone."""
    query = "SELECT path FROM source_files WHERE kind = ? AND name = ?"
    row = session.db.execute(query, [kind, name]).fetchone()
    return relative(session.project / row[0]) if row else None
