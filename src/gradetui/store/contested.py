"""Finding the few cards that may lack a final label, without reading every answer."""

from gradetui.labels import Answer
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session

_COUNTED = "queue IN ('sample', 'resolve') AND label NOT NULL"


def contested_answers(session: Session, stored: StoredRubric) -> list[Answer]:
    """The current answers on each card whose answers differ, or include an unsure."""
    rows = session.db.execute(
        f"""SELECT content_hash, queue, reviewer_key, label, blind, at FROM (
            SELECT card FROM answers WHERE {_COUNTED}
            GROUP BY card HAVING min(label) != max(label) OR max(label) = 'unsure'
        ) CROSS JOIN cards ON cards.key = card CROSS JOIN answers USING (card)
        WHERE rubric = ? AND item NOT NULL AND {_COUNTED}""",
        [stored.key],
    )
    return [Answer(*row) for row in rows]
