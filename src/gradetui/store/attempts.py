"""The session's copies of the records that were decided on its labels."""

from collections.abc import Container, Iterator
from datetime import datetime

from gradetui.calibration.record import Record
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session

AttemptKey = tuple[datetime, str]  # when it was decided, and the judge's fingerprint


def save_attempt(session: Session, stored: StoredRubric, record: Record, written: bytes) -> None:
    created_at = record.created_at.isoformat(timespec="microseconds")
    with session.write():
        session.db.execute(
            """INSERT INTO attempts VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (rubric, fingerprint, created_at)
            DO UPDATE SET record = excluded.record WHERE record != excluded.record""",
            [stored.key, record.judge.fingerprint, created_at, record.outcome, written],
        )


def attempt_records(session: Session, known: Container[AttemptKey] = ()) -> Iterator[bytes]:
    """The JSON of each record that is not known already. A known one is never read."""
    rows = session.db.execute("SELECT rowid, created_at, fingerprint FROM attempts").fetchall()
    for rowid, created_at, fingerprint in rows:
        if (datetime.fromisoformat(created_at), fingerprint) not in known:
            query = "SELECT CAST(record AS BLOB) FROM attempts WHERE rowid = ?"
            yield session.db.execute(query, [rowid]).fetchone()[0]
