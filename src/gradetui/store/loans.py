"""Which cards go into a pack, and which are already out in one."""

import time
from collections.abc import Iterable
from typing import Literal

from gradetui.labels import reviewer_key
from gradetui.store.rubrics import HeldRubric
from gradetui.store.session import Session

LOAN_DAYS = 14

# needed: wants a label that no pack will bring. lent: other packs should bring all that it wants.
# labelled: has all the labels that it wants.
Need = Literal["needed", "lent", "labelled"]

_ANSWERED = """SELECT 1 FROM answers WHERE answers.card = cards.key AND queue = 'sample'
    AND label NOT NULL AND answers.reviewer_key"""
# How many labels other people's packs still owe the row of `cards`. Takes :me and :now.
OWED = f"""SELECT count(*) FROM loans WHERE loans.card = cards.key AND loans.reviewer_key != :me
    AND abs(:now - loans.at) < {LOAN_DAYS * 86_400}
    AND NOT EXISTS ({_ANSWERED} = loans.reviewer_key)"""
_HAS_NEED: dict[Need, str] = {
    "needed": f"wanted > 0 AND wanted > ({OWED})",
    "lent": "wanted > 0",
    "labelled": "item NOT NULL",
}


def cards_to_lend(session: Session, held: HeldRubric, reviewer: str, need: Need) -> list[str]:
    """Content that this reviewer has not answered, in the seeded order, with this need or more."""
    rows = session.db.execute(
        f"""SELECT content FROM cards WHERE rubric = :rubric AND {_HAS_NEED[need]}
        AND NOT EXISTS ({_ANSWERED} = :me) ORDER BY place""",
        {"rubric": held.key, "me": reviewer_key(reviewer), "now": time.time()},
    )
    return [content for (content,) in rows]


def lend(session: Session, held: HeldRubric, reviewer: str, contents: Iterable[str]) -> None:
    """Note these cards as out with the reviewer, in place of any that were."""
    me, now = reviewer_key(reviewer), time.time()
    with session.write():
        session.db.execute(
            """DELETE FROM loans WHERE reviewer_key = ?
            AND (SELECT rubric FROM cards WHERE key = card) = ?""",
            [me, held.key],
        )
        session.db.executemany(
            "INSERT INTO loans SELECT key, ?, ? FROM cards WHERE rubric = ? AND content = ?",
            [(me, now, held.key, content) for content in contents],
        )
