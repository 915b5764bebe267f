"""Counts and lists that say how far a session has come."""

from collections import Counter
from collections.abc import Iterable

from gradetui.model.labels import Label
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import LISTED, to_json

_JUDGE = "(SELECT key FROM judges WHERE rubric = :rubric AND fingerprint = :fingerprint)"
_ANSWERED = "key IN (SELECT card FROM answers WHERE label NOT NULL)"


def cards_wanting_labels(session_rubric: SessionRubric) -> int:
    return session_rubric.count("SELECT count(*) FROM cards WHERE rubric = :rubric AND wanted > 0")


def unsettled_cards(session_rubric: SessionRubric) -> int:
    """Those on which people tie or are all unsure, by the answers in this session alone."""
    query = """SELECT 1 FROM answers CROSS JOIN cards ON cards.key = card
        WHERE rubric = :rubric AND item NOT NULL AND label NOT NULL GROUP BY card
        HAVING total(label = 'pass') = total(label = 'fail')
            AND NOT total(queue = 'resolve' AND label != 'unsure')"""
    return session_rubric.count(f"SELECT count(*) FROM ({query})")


def answered_texts(session_rubric: SessionRubric) -> dict[str, str]:
    """The content hash of each text that someone has answered here, in the seeded order."""
    query = f"""SELECT coalesce(text_key, content_hash), content_hash FROM cards
        WHERE {_ANSWERED} AND +rubric = :rubric AND item NOT NULL ORDER BY place"""
    return dict(session_rubric.execute(query))


def reviewers_work(session_rubric: SessionRubric) -> Counter[tuple[str, Label, float | None]]:
    """The current labels, counted by reviewer's key, label, and the seconds it took."""
    query = """SELECT labels.reviewer_key, labels.label, seconds FROM answers
        CROSS JOIN labels ON labels.key = event CROSS JOIN cards ON cards.key = answers.card
        WHERE rubric = :rubric AND item NOT NULL AND labels.kind = 'label'"""
    return Counter(session_rubric.execute(query))


def cards_by_model(session_rubric: SessionRubric) -> dict[str | None, int]:
    """How many cards each tested model wrote. Empty where no item names its model."""
    if not session_rubric.execute("SELECT 1 FROM items WHERE model NOT NULL").fetchone():
        return {}
    query = """SELECT model, count(*) FROM cards CROSS JOIN items ON items.key = item
        WHERE +rubric = :rubric GROUP BY model"""
    return dict(session_rubric.execute(query))


def verdict_count(session_rubric: SessionRubric, fingerprint: str | None = None) -> int:
    """Of one judge, or of all."""
    query = """SELECT count(*) FROM judges JOIN verdicts ON judge = judges.key AND repeat = 1
        WHERE rubric = :rubric AND (:only IS NULL OR fingerprint = :only)"""
    return session_rubric.count(query, only=fingerprint)


def unjudged_models(
    session_rubric: SessionRubric, fingerprint: str, coming: int | None = None
) -> list[str | None]:
    """The tested model of each labelled card that has no verdict from this judge.

    With `coming`, of so many of the next cards to be labelled instead.
    """
    cards = _ANSWERED if coming is None else f"wanted > 0 ORDER BY place LIMIT {coming:d}"
    query = f"""SELECT model FROM (SELECT item FROM cards WHERE rubric = :rubric AND {cards}) card
        CROSS JOIN items ON items.key = card.item WHERE NOT EXISTS (
            SELECT 1 FROM verdicts WHERE judge = {_JUDGE} AND repeat = 1 AND item = card.item
        ) AND card.item NOT IN (SELECT item FROM metric_gaps WHERE judge = {_JUDGE})"""
    return [model for (model,) in session_rubric.execute(query, fingerprint=fingerprint)]


def item_of(session_rubric: SessionRubric, content_hash: str) -> int | None:
    """The key of the first item with this content."""
    query = "SELECT item FROM cards WHERE rubric = :rubric AND content_hash = :hash"
    return next((item for (item,) in session_rubric.execute(query, hash=content_hash)), None)


def ids_of(session_rubric: SessionRubric, content_hashes: Iterable[str]) -> list[str]:
    query = f"""SELECT id FROM cards JOIN items ON items.key = item
        WHERE rubric = :rubric AND content_hash IN {LISTED} ORDER BY id"""
    return [id for (id,) in session_rubric.execute(query, listed=to_json([*content_hashes]))]
