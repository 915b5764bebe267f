"""Counts for `status`."""

from collections import Counter
from collections.abc import Iterable

from gradetui.model.labels import Label
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session
from gradetui.store.verdicts import StoredJudge, verdict_cutoff


def cards_wanting_labels(session: Session, stored: StoredRubric) -> int:
    query = "SELECT count(*) FROM cards WHERE rubric = ? AND wanted > 0"
    return int(session.db.execute(query, [stored.key]).fetchone()[0])


def reviewers_work(
    session: Session, stored: StoredRubric
) -> Counter[tuple[str, str, Label, float | None]]:
    """The current labels, counted by reviewer's key and name, label, and the seconds it took."""
    rows = session.db.execute(
        """SELECT labels.reviewer_key, reviewer, labels.label, seconds
        FROM answers CROSS JOIN labels ON labels.key = event
        CROSS JOIN cards ON cards.key = answers.card
        WHERE rubric = ? AND item NOT NULL AND answers.queue = 'sample' AND answers.label NOT NULL
        """,
        [stored.key],
    )
    return Counter(rows)


def cards_by_model(session: Session, stored: StoredRubric) -> dict[str | None, int]:
    """How many cards each tested model wrote. Empty where no item names its model."""
    if not session.db.execute("SELECT 1 FROM items WHERE model NOT NULL").fetchone():
        return {}
    query = """SELECT model, count(*) FROM cards CROSS JOIN items ON items.key = item
        WHERE +rubric = ? GROUP BY model"""
    return dict(session.db.execute(query, [stored.key]))


def verdict_count(session: Session, judge: StoredJudge) -> int:
    query = "SELECT count(*) FROM verdicts WHERE judge = ? AND repeat = 1"
    return int(session.db.execute(query, [judge.key]).fetchone()[0])


def answered_without_verdict(
    session: Session, stored: StoredRubric, judge: StoredJudge
) -> dict[str, str | None]:
    """The tested model of each answered content that has no recent verdict from this judge."""
    return dict(
        session.db.execute(
            """SELECT content_hash, model FROM answers CROSS JOIN cards ON cards.key = card
            CROSS JOIN items ON items.key = cards.item
            WHERE rubric = ?1 AND label NOT NULL AND NOT EXISTS (
                SELECT 1 FROM verdicts
                WHERE judge = ?2 AND repeat = 1 AND item = cards.item AND verdicts.at > ?3
            ) AND NOT EXISTS (SELECT 1 FROM metric_gaps WHERE judge = ?2 AND item = cards.item)""",
            [stored.key, judge.key, verdict_cutoff(stored)],
        )
    )


def ids_of(session: Session, stored: StoredRubric, content_hashes: Iterable[str]) -> list[str]:
    query = (
        "SELECT id FROM cards JOIN items ON items.key = item WHERE rubric = ? AND content_hash = ?"
    )
    return [
        session.db.execute(query, [stored.key, content_hash]).fetchone()[0]
        for content_hash in content_hashes
    ]
