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


def has_answers_to_reconfirm(session: Session, stored: StoredRubric) -> bool:
    """Whether an item that wants a label has an answer that its reviewer has not given again."""
    wordings = [old.key for old in earlier_wordings(session, stored)]
    found = session.db.execute(
        f"""SELECT 1 FROM item_cards AS before
        CROSS JOIN answers AS old ON old.card = before.card AND old.queue = 'sample'
            AND old.label NOT NULL
        CROSS JOIN item_cards AS now ON now.rubric = ? AND now.item = before.item
        CROSS JOIN cards AS today ON today.key = now.card AND today.wanted > 0
        WHERE before.rubric IN ({", ".join("?" * len(wordings))}) AND NOT EXISTS (
            SELECT 1 FROM answers WHERE card = now.card AND queue = 'sample'
            AND reviewer_key = old.reviewer_key AND label NOT NULL)
        LIMIT 1""",
        [stored.key, *wordings],
    )
    return found.fetchone() is not None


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
