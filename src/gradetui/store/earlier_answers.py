"""Labels that were given before a rubric was reworded."""

from typing import NamedTuple

from gradetui.labels import Label, reviewer_key
from gradetui.rubric import Rubric
from gradetui.store.rubrics import StoredRubric, retired_rubrics
from gradetui.store.session import Session


class EarlierAnswer(NamedTuple):
    label: Label
    note: str
    blind: bool
    rubric: Rubric  # as it was worded then


def earlier_wordings(session: Session, stored: StoredRubric) -> list[StoredRubric]:
    """The retired wordings of this rubric's id."""
    return [old for old in retired_rubrics(session) if old.rubric.id == stored.rubric.id]


def earlier_answers(
    session: Session, stored: StoredRubric, reviewer: str
) -> dict[str, EarlierAnswer]:
    """One reviewer's latest answers under earlier wordings, in the seeded order.

    The keys are content hashes under today's wording. Cards are matched through their items,
    because a change to `show` changes the hashes.
    """
    wordings = {old.key: old.rubric for old in earlier_wordings(session, stored)}
    rows = session.db.execute(
        f"""SELECT today.content_hash, answers.label, note, answers.blind, before.rubric
        FROM item_cards AS before
        CROSS JOIN answers ON answers.card = before.card AND answers.queue = 'sample'
            AND answers.reviewer_key = ? AND answers.label NOT NULL
        CROSS JOIN labels ON labels.key = event
        CROSS JOIN item_cards AS now ON now.rubric = ? AND now.item = before.item
        CROSS JOIN cards AS today ON today.key = now.card
        WHERE before.rubric IN ({", ".join("?" * len(wordings))})
        ORDER BY today.place, answers.at""",
        [reviewer_key(reviewer), stored.key, *wordings],
    )
    return {
        content_hash: EarlierAnswer(label, note, bool(blind), wordings[key])
        for content_hash, label, note, blind, key in rows
    }
