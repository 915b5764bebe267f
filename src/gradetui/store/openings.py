"""Labels that the lead has opened, and the judges that have practised on them."""

import time
from collections.abc import Mapping

from msgspec import Struct

from gradetui.labels import PassFail
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session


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
