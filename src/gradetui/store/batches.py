"""The Message Batches that a session is waiting for."""

import time

from msgspec import Struct

from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session, from_json, to_json


class Batch(Struct):
    key: int
    id: str | None
    sent_at: float
    sending: bool
    requests: list[str]


def open_batches(session: Session, stored: StoredRubric, fingerprint: str) -> list[Batch]:
    rows = session.db.execute(
        """SELECT key, id, sent_at, sending, requests FROM batches
        WHERE rubric = ? AND fingerprint = ? AND requests NOT NULL ORDER BY key""",
        [stored.key, fingerprint],
    )
    return [Batch(key, id, at, bool(busy), from_json(ids)) for key, id, at, busy, ids in rows]


def open_requests(session: Session, stored: StoredRubric, fingerprint: str) -> set[str]:
    return {id for batch in open_batches(session, stored, fingerprint) for id in batch.requests}


def known_batch_ids(session: Session) -> set[str]:
    return {id for (id,) in session.db.execute("SELECT id FROM batches WHERE id NOT NULL")}


def reserve_batch(
    session: Session, stored: StoredRubric, fingerprint: str, requests: list[str]
) -> int | None:
    """The key of a batch about to be sent, or None if another run has some of its requests."""
    with session.write():
        if not open_requests(session, stored, fingerprint).isdisjoint(requests):
            return None
        return session.db.execute(
            "INSERT INTO batches VALUES (NULL, ?, ?, NULL, ?, 1, ?)",
            [stored.key, fingerprint, time.time(), to_json(requests)],
        ).lastrowid


def mark_sent(session: Session, key: int, batch_id: str | None) -> None:
    """The upload is over. Without an id, nobody knows whether it arrived."""
    with session.write():
        session.db.execute(
            "UPDATE batches SET id = coalesce(?, id), sending = 0 WHERE key = ?", [batch_id, key]
        )


def close_batch(session: Session, key: int) -> None:
    """Stop waiting for it. Only a batch that reached the API leaves a trace."""
    with session.write():
        session.db.execute("UPDATE batches SET requests = NULL WHERE key = ?", [key])
        session.db.execute("DELETE FROM batches WHERE key = ? AND id IS NULL", [key])
