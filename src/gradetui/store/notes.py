"""The notes that reviewers wrote with their labels."""

from msgspec import Struct

from gradetui.labels import Label
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session


class ReviewerNote(Struct):
    item: int  # the item's key
    reviewer: str
    label: Label
    note: str


def reviewer_notes(session: Session, stored: StoredRubric) -> list[ReviewerNote]:
    """Notes on current answers: fails, then unsure, then passes, each in the seeded order.

    The disputed queue is chosen by verdict, so a note from it would hint at one. It is left out
    wherever the item also has a sealed label.
    """
    rows = session.db.execute(
        """SELECT item, trim(reviewer), answers.label, note FROM answers
        CROSS JOIN labels ON labels.key = event CROSS JOIN cards ON cards.key = answers.card
        WHERE rubric = ? AND item NOT NULL AND answers.label NOT NULL AND trim(note) != ''
        AND (
            answers.queue != 'disputed' OR cards.key IN (SELECT card FROM openings) OR NOT EXISTS (
                SELECT 1 FROM answers AS other WHERE other.card = cards.key
                AND other.queue IN ('sample', 'resolve') AND other.label NOT NULL
            )
        ) ORDER BY answers.label != 'fail', answers.label = 'pass', place, 2""",
        [stored.key],
    )
    return [ReviewerNote(*row) for row in rows]
