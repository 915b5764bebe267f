"""The labels that the lead has opened in a session."""

from collections.abc import Mapping

from msgspec import Struct

from gradetui.model.labels import PassFail
from gradetui.store.rubrics import SessionRubric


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
