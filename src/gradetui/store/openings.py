"""A session's opened labels, practice runs and past decisions."""

import time
from collections.abc import Container, Iterator, Mapping
from datetime import datetime

from msgspec import Struct

from gradetui.ledger.history import OpenedLabel
from gradetui.ledger.record import Record
from gradetui.model.labels import PassFail
from gradetui.store.rubrics import StoredRubric, all_rubrics
from gradetui.store.session import Session

# Labels that the lead has opened, and the judges that have practised on them.


class Opening(Struct, gc=False):
    """A final label as it stood when it was opened."""

    label: PassFail
    blind: bool
    at: float


def openings(session: Session, stored: StoredRubric) -> dict[str, Opening]:
    rows = session.db.execute(
        """SELECT content_hash, label, blind, at FROM openings CROSS JOIN cards ON cards.key = card
        WHERE rubric = ? ORDER BY place""",
        [stored.key],
    )
    return {
        content_hash: Opening(label, bool(blind), at) for content_hash, label, blind, at in rows
    }


def opened_labels(session: Session, stored: StoredRubric) -> list[OpenedLabel]:
    """The opened labels, each under every hash that its item has in this session.

    An item has another hash under a wording that shows other fields, and is opened there too.
    """
    if not session.db.execute("SELECT 1 FROM openings").fetchone():
        return []
    same_id = [one.key for one in all_rubrics(session) if one.rubric.id == stored.rubric.id]
    rows = session.db.execute(
        f"""SELECT DISTINCT other.content_hash, label, blind, at, other.text_key FROM openings
        CROSS JOIN cards ON cards.key = openings.card AND cards.rubric = ?
        LEFT JOIN item_cards ON item_cards.item = cards.item
            AND item_cards.rubric IN ({", ".join(map(str, same_id))})
        CROSS JOIN cards AS other ON other.key = coalesce(item_cards.card, cards.key)
        ORDER BY cards.place, other.key""",
        [stored.key],
    )
    return [OpenedLabel(item, label, bool(blind), at, key) for item, label, blind, at, key in rows]


def add_openings(session: Session, stored: StoredRubric, opened: Mapping[str, Opening]) -> int:
    """Open labels by content hash, and count those that were sealed. A first opening stands."""
    with session.write():
        return session.db.executemany(
            """INSERT OR IGNORE INTO openings
            SELECT key, ?, ?, ? FROM cards WHERE rubric = ? AND content_hash = ?""",
            [
                (o.label, o.blind, o.at, stored.key, content_hash)
                for content_hash, o in opened.items()
            ],
        ).rowcount


def practised(session: Session, stored: StoredRubric) -> list[str]:
    """The fingerprints that have been scored on opened labels, the latest last."""
    rows = session.db.execute(
        "SELECT fingerprint FROM practices WHERE rubric = ? ORDER BY at", [stored.key]
    )
    return [fingerprint for (fingerprint,) in rows]


def note_practice(session: Session, stored: StoredRubric, fingerprint: str) -> None:
    with session.write():
        session.db.execute(
            "INSERT OR IGNORE INTO practices VALUES (?, ?, ?)",
            [stored.key, fingerprint, time.time()],
        )


# The session's copies of the records that were decided on its labels.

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
