"""A session's opened labels, practice runs and past decisions."""

import time
from collections.abc import Container, Iterator, Mapping
from datetime import datetime

from msgspec import Struct

from gradetui.ledger.history import OpenedLabel
from gradetui.ledger.record import Record
from gradetui.model.labels import PassFail
from gradetui.store.rubrics import SessionRubric, all_rubrics
from gradetui.store.session import Session

# Labels that the lead has opened, and the judges that have practised on them.


class Opening(Struct, gc=False):
    """A final label as it stood when it was opened."""

    label: PassFail
    blind: bool
    at: float


def openings(session_rubric: SessionRubric) -> dict[str, Opening]:
    rows = session_rubric.db.execute(
        """SELECT content_hash, label, blind, at FROM openings CROSS JOIN cards ON cards.key = card
        WHERE rubric = ? ORDER BY place""",
        [session_rubric.key],
    )
    return {
        content_hash: Opening(label, bool(blind), at) for content_hash, label, blind, at in rows
    }


def opened_labels(session_rubric: SessionRubric) -> list[OpenedLabel]:
    """The opened labels, each under every hash that its item has in this session.

    An item has another hash under a wording that shows other fields, and is opened there too.
    """
    if not session_rubric.db.execute("SELECT 1 FROM openings").fetchone():
        return []
    same_id = [
        one.key
        for one in all_rubrics(session_rubric.session)
        if one.rubric.id == session_rubric.rubric.id
    ]
    rows = session_rubric.db.execute(
        f"""SELECT DISTINCT other.content_hash, label, blind, at, other.text_key FROM openings
        CROSS JOIN cards ON cards.key = openings.card AND cards.rubric = ?
        LEFT JOIN item_cards ON item_cards.item = cards.item
            AND item_cards.rubric IN ({", ".join(map(str, same_id))})
        CROSS JOIN cards AS other ON other.key = coalesce(item_cards.card, cards.key)
        ORDER BY cards.place, other.key""",
        [session_rubric.key],
    )
    return [OpenedLabel(item, label, bool(blind), at, key) for item, label, blind, at, key in rows]


def add_openings(session_rubric: SessionRubric, opened: Mapping[str, Opening]) -> int:
    """Open labels by content hash, and count those that were sealed. A first opening stands."""
    with session_rubric.session.write():
        return session_rubric.db.executemany(
            """INSERT OR IGNORE INTO openings
            SELECT key, ?, ?, ? FROM cards WHERE rubric = ? AND content_hash = ?""",
            [
                (o.label, o.blind, o.at, session_rubric.key, content_hash)
                for content_hash, o in opened.items()
            ],
        ).rowcount


def practised(session_rubric: SessionRubric) -> list[str]:
    """The fingerprints that have been scored on opened labels, the latest last."""
    rows = session_rubric.db.execute(
        "SELECT fingerprint FROM practices WHERE rubric = ? ORDER BY at", [session_rubric.key]
    )
    return [fingerprint for (fingerprint,) in rows]


def note_practice(session_rubric: SessionRubric, fingerprint: str) -> None:
    with session_rubric.session.write():
        session_rubric.db.execute(
            "INSERT OR IGNORE INTO practices VALUES (?, ?, ?)",
            [session_rubric.key, fingerprint, time.time()],
        )


# The session's copies of the records that were decided on its labels.

AttemptKey = tuple[datetime, str]  # when it was decided, and the judge's fingerprint


def save_attempt(session_rubric: SessionRubric, record: Record, written: bytes) -> None:
    created_at = record.created_at.isoformat(timespec="microseconds")
    with session_rubric.session.write():
        session_rubric.db.execute(
            """INSERT INTO attempts VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (rubric, fingerprint, created_at)
            DO UPDATE SET record = excluded.record WHERE record != excluded.record""",
            [session_rubric.key, record.judge.fingerprint, created_at, record.outcome, written],
        )


def attempt_records(session: Session, known: Container[AttemptKey] = ()) -> Iterator[bytes]:
    """The JSON of each record that is not known already. A known one is never read."""
    rows = session.db.execute("SELECT rowid, created_at, fingerprint FROM attempts").fetchall()
    for rowid, created_at, fingerprint in rows:
        if (datetime.fromisoformat(created_at), fingerprint) not in known:
            query = "SELECT CAST(record AS BLOB) FROM attempts WHERE rowid = ?"
            yield session.db.execute(query, [rowid]).fetchone()[0]
