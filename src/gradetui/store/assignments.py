"""Which cards go into a pack, and which are already out in one."""

import time
from collections.abc import Iterable
from typing import Literal

from gradetui.labels import reviewer_key
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session

ASSIGNMENT_DAYS = 14

# Why a card is packed; `pack --json` prints these words. needed: no other pack will bring the
# label that it lacks. lent: it is in other people's packs. labelled: it lacks no label.
Need = Literal["needed", "lent", "labelled"]

_ANSWERED = """SELECT 1 FROM answers WHERE answers.card = cards.key AND queue = 'sample'
    AND label NOT NULL AND answers.reviewer_key"""
# How many labels other people's packs will bring for a row of `cards`. Takes :me and :now.
LABELS_OUT_IN_PACKS = f"""SELECT count(*) FROM assignments WHERE assignments.card = cards.key
    AND assignments.reviewer_key != :me
    AND abs(:now - assignments.at) < {ASSIGNMENT_DAYS * 86_400}
    AND NOT EXISTS ({_ANSWERED} = assignments.reviewer_key)"""
_HAS_NEED: dict[Need, str] = {
    "needed": f"wanted > 0 AND wanted > ({LABELS_OUT_IN_PACKS})",
    "lent": "wanted > 0",
    "labelled": "item NOT NULL",
}


def cards_to_assign(session: Session, stored: StoredRubric, reviewer: str, need: Need) -> list[str]:
    """Content that this reviewer has not answered, in the seeded order, with this need or more."""
    rows = session.db.execute(
        f"""SELECT content_hash FROM cards WHERE rubric = :rubric AND {_HAS_NEED[need]}
        AND NOT EXISTS ({_ANSWERED} = :me) ORDER BY place""",
        {"rubric": stored.key, "me": reviewer_key(reviewer), "now": time.time()},
    )
    return [content_hash for (content_hash,) in rows]


def assign_cards(
    session: Session, stored: StoredRubric, reviewer: str, content_hashes: Iterable[str]
) -> None:
    """Record these cards as the reviewer's pack, in place of their earlier one."""
    me, now = reviewer_key(reviewer), time.time()
    with session.write():
        session.db.execute(
            """DELETE FROM assignments WHERE reviewer_key = ?
            AND (SELECT rubric FROM cards WHERE key = card) = ?""",
            [me, stored.key],
        )
        session.db.executemany(
            """INSERT INTO assignments SELECT key, ?, ? FROM cards
            WHERE rubric = ? AND content_hash = ?""",
            [(me, now, stored.key, content_hash) for content_hash in content_hashes],
        )
