"""The lead's mark and note on each disagreement, and people's answers on its item."""

from typing import Literal, NamedTuple

from msgspec import Struct

from gradetui.labels import Label
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session

Blame = Literal["judge", "label", "rubric"]
_OPENED = "FROM cards CROSS JOIN openings ON openings.card = cards.key"


class Finding(Struct, frozen=True):
    blame: Blame | None = None
    note: str = ""


class Vote(NamedTuple):
    reviewer: str
    label: Label
    note: str
    resolves: bool


def findings(session: Session, stored: StoredRubric) -> dict[str, Finding]:
    rows = session.db.execute(
        """SELECT content_hash, blame, note FROM findings CROSS JOIN cards ON key = card
        WHERE rubric = ?""",
        [stored.key],
    )
    return {content_hash: Finding(blame, note) for content_hash, blame, note in rows}


def save_finding(
    session: Session, stored: StoredRubric, content_hash: str, finding: Finding
) -> None:
    with session.write():
        session.db.execute(
            f"""INSERT OR REPLACE INTO findings SELECT key, ?, ? {_OPENED}
            WHERE rubric = ? AND content_hash = ?""",
            [finding.blame, finding.note, stored.key, content_hash],
        )


def votes_on(session: Session, stored: StoredRubric, content_hash: str) -> list[Vote]:
    """People's current answers on an opened item. A sealed item gives none."""
    rows = session.db.execute(
        f"""SELECT reviewer, labels.label, note, labels.queue = 'resolve' {_OPENED}
        CROSS JOIN answers ON answers.card = cards.key CROSS JOIN labels ON labels.key = event
        WHERE rubric = ? AND content_hash = ? AND labels.label NOT NULL
            AND labels.queue IN ('sample', 'resolve')
        ORDER BY 4 DESC, reviewer""",
        [stored.key, content_hash],
    )
    return [Vote(name, label, note, bool(resolves)) for name, label, note, resolves in rows]
