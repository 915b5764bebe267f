"""Which file each rubric and judge of a session came from, so that later edits are noticed."""

from pathlib import Path
from typing import Literal

from gradetui.project import relative
from gradetui.store.session import Session

SourceKind = Literal["rubric", "judge"]


def note_source_file(session: Session, kind: SourceKind, name: str, path: Path) -> None:
    """`name` is the rubric's id or the judge's name."""
    from_project = relative(path.resolve(), session.project.resolve())
    with session.write():
        session.db.execute(
            "INSERT OR REPLACE INTO source_files VALUES (?, ?, ?)",
            [kind, name, from_project.as_posix()],
        )


def forget_source_file(session: Session, kind: SourceKind, name: str) -> None:
    with session.write():
        session.db.execute("DELETE FROM source_files WHERE kind = ? AND name = ?", [kind, name])


def source_file(session: Session, kind: SourceKind, name: str) -> Path | None:
    """The file that was noted, from the working folder. It may be gone."""
    query = "SELECT path FROM source_files WHERE kind = ? AND name = ?"
    row = session.db.execute(query, [kind, name]).fetchone()
    return relative(session.project / row[0]) if row else None
