"""What labelled items can be sliced by."""

from gradetui.calibration.slices import Traits
from gradetui.items import as_text
from gradetui.store.rubrics import HeldRubric
from gradetui.store.session import Session, from_json


def traits_by_content(session: Session, held: HeldRubric) -> dict[str, Traits]:
    rows = session.db.execute(
        """SELECT content, group_name, model, output, metadata FROM cards
        CROSS JOIN items ON items.key = cards.item CROSS JOIN item_texts USING (item)
        WHERE +rubric = ? AND cards.key IN (SELECT card FROM answers)""",
        [held.key],
    )
    return {
        content: Traits(group, model, len(as_text(from_json(output))), from_json(metadata) or {})
        for content, group, model, output, metadata in rows
    }
