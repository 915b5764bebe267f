"""Counts for `status`."""

from collections import Counter
from collections.abc import Iterable

from gradetui.model.labels import Label
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session
from gradetui.store.verdicts import StoredJudge, verdict_cutoff


def cards_wanting_labels(session_rubric: SessionRubric) -> int:
    query = "SELECT count(*) FROM cards WHERE rubric = ? AND wanted > 0"
    return int(session_rubric.db.execute(query, [session_rubric.key]).fetchone()[0])


def reviewers_work(session_rubric: SessionRubric) -> Counter[tuple[str, str, Label, float | None]]:
    """The current labels, counted by reviewer's key and name, label, and the seconds it took."""
    rows = session_rubric.db.execute(
        """SELECT labels.reviewer_key, reviewer, labels.label, seconds
        FROM answers CROSS JOIN labels ON labels.key = event
        CROSS JOIN cards ON cards.key = answers.card
        WHERE rubric = ? AND item NOT NULL AND answers.queue = 'sample' AND answers.label NOT NULL
        """,
        [session_rubric.key],
    )
    return Counter(rows)


def cards_by_model(session_rubric: SessionRubric) -> dict[str | None, int]:
    """How many cards each tested model wrote. Empty where no item names its model."""
    if not session_rubric.db.execute("SELECT 1 FROM items WHERE model NOT NULL").fetchone():
        return {}
    query = """SELECT model, count(*) FROM cards CROSS JOIN items ON items.key = item
        WHERE +rubric = ? GROUP BY model"""
    return dict(session_rubric.db.execute(query, [session_rubric.key]))


def verdict_count(session: Session, judge: StoredJudge) -> int:
    query = "SELECT count(*) FROM verdicts WHERE judge = ? AND repeat = 1"
    return int(session.db.execute(query, [judge.key]).fetchone()[0])


def answered_without_verdict(
    session_rubric: SessionRubric, judge: StoredJudge
) -> dict[str, str | None]:
    """The tested model of each answered content that has no recent verdict from this judge."""
    return dict(
        session_rubric.db.execute(
            """SELECT content_hash, model FROM answers CROSS JOIN cards ON cards.key = card
            CROSS JOIN items ON items.key = cards.item
            WHERE rubric = ?1 AND label NOT NULL AND NOT EXISTS (
                SELECT 1 FROM verdicts
                WHERE judge = ?2 AND repeat = 1 AND item = cards.item AND verdicts.at > ?3
            ) AND NOT EXISTS (SELECT 1 FROM metric_gaps WHERE judge = ?2 AND item = cards.item)""",
            [session_rubric.key, judge.key, verdict_cutoff(session_rubric)],
        )
    )


def ids_of(session_rubric: SessionRubric, content_hashes: Iterable[str]) -> list[str]:
    query = (
        "SELECT id FROM cards JOIN items ON items.key = item WHERE rubric = ? AND content_hash = ?"
    )
    return [
        session_rubric.db.execute(query, [session_rubric.key, content_hash]).fetchone()[0]
        for content_hash in content_hashes
    ]
