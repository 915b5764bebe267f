"""The group, model, length and metadata of each labelled item, for slices and bias tests."""

from gradetui.calibration.slices import Traits
from gradetui.items import as_text
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session, from_json


def traits_by_hash(session: Session, stored: StoredRubric) -> dict[str, Traits]:
    rows = session.db.execute(
        """SELECT content_hash, group_name, model, output, metadata FROM cards
        CROSS JOIN items ON items.key = cards.item CROSS JOIN item_texts USING (item)
        WHERE +rubric = ? AND cards.key IN (SELECT card FROM answers)""",
        [stored.key],
    )
    return {
        content_hash: Traits(
            group, model, len(as_text(from_json(output))), from_json(metadata) or {}
        )
        for content_hash, group, model, output, metadata in rows
    }
