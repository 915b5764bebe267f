"""Counts and lists that say how far a session has come."""

from collections import Counter
from collections.abc import Iterable

from gradetui.model.labels import Label
from gradetui.store.rubrics import SessionRubric

_JUDGE = "SELECT key FROM judges WHERE rubric = ?1 AND fingerprint = ?2"


def cards_wanting_labels(session_rubric: SessionRubric) -> int:
    query = "SELECT count(*) FROM cards WHERE rubric = ? AND wanted > 0"
    return int(session_rubric.db.execute(query, [session_rubric.key]).fetchone()[0])


def unsettled_cards(session_rubric: SessionRubric) -> int:
    """Those on which people tie or are all unsure, by the answers in this session alone."""
    query = """SELECT count(*) FROM (
        SELECT 1 FROM answers CROSS JOIN cards ON cards.key = card
        WHERE rubric = ? AND item NOT NULL AND label NOT NULL GROUP BY card
        HAVING total(label = 'pass') = total(label = 'fail')
            AND NOT total(queue = 'resolve' AND label != 'unsure')
    )"""
    return int(session_rubric.db.execute(query, [session_rubric.key]).fetchone()[0])


def answered_texts(session_rubric: SessionRubric) -> dict[str, str]:
    """The content hash of each text that someone has answered here, in the seeded order."""
    query = """SELECT coalesce(text_key, content_hash), content_hash FROM cards
        WHERE key IN (SELECT card FROM answers WHERE label NOT NULL)
            AND +rubric = ? AND item NOT NULL ORDER BY place"""
    return dict(session_rubric.db.execute(query, [session_rubric.key]))


def reviewers_work(session_rubric: SessionRubric) -> Counter[tuple[str, Label, float | None]]:
    """The current labels, counted by reviewer's key, label, and the seconds it took."""
    rows = session_rubric.db.execute(
        """SELECT labels.reviewer_key, labels.label, seconds
        FROM answers CROSS JOIN labels ON labels.key = event
        CROSS JOIN cards ON cards.key = answers.card
        WHERE rubric = ? AND item NOT NULL AND answers.queue != 'resolve' AND answers.label NOT NULL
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


def verdict_count(session_rubric: SessionRubric, fingerprint: str) -> int:
    query = f"SELECT count(*) FROM verdicts WHERE judge = ({_JUDGE}) AND repeat = 1"
    return int(session_rubric.db.execute(query, [session_rubric.key, fingerprint]).fetchone()[0])


def unjudged_models(
    session_rubric: SessionRubric, fingerprint: str, coming: int | None = None
) -> list[str | None]:
    """The tested model of each labelled card that has no verdict from this judge.

    With `coming`, of so many of the next cards to be labelled instead.
    """
    cards = "key IN (SELECT card FROM answers WHERE label NOT NULL)"
    if coming is not None:
        cards = f"wanted > 0 ORDER BY place LIMIT {coming:d}"
    rows = session_rubric.db.execute(
        f"""SELECT model FROM (SELECT item FROM cards WHERE rubric = ?1 AND {cards}) AS card
        CROSS JOIN items ON items.key = card.item
        WHERE NOT EXISTS (
            SELECT 1 FROM verdicts WHERE judge = ({_JUDGE}) AND repeat = 1 AND item = card.item
        ) AND card.item NOT IN (SELECT item FROM metric_gaps WHERE judge = ({_JUDGE}))""",
        [session_rubric.key, fingerprint],
    )
    return [model for (model,) in rows]


def item_of(session_rubric: SessionRubric, content_hash: str) -> int | None:
    """The key of the first item with this content."""
    query = "SELECT item FROM cards WHERE rubric = ? AND content_hash = ?"
    row = session_rubric.db.execute(query, [session_rubric.key, content_hash]).fetchone()
    return row[0] if row else None


def ids_of(session_rubric: SessionRubric, content_hashes: Iterable[str]) -> list[str]:
    query = (
        "SELECT id FROM cards JOIN items ON items.key = item WHERE rubric = ? AND content_hash = ?"
    )
    return [
        session_rubric.db.execute(query, [session_rubric.key, content_hash]).fetchone()[0]
        for content_hash in content_hashes
    ]
