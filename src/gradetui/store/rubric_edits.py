"""Changing the rubrics of a session that already has items. Call the changes inside a write."""

from typing import NamedTuple

from msgspec.structs import replace

from gradetui.model.labels import Label, reviewer_key
from gradetui.model.paging import in_pages, keyed_item_size
from gradetui.model.rubric import Rubric
from gradetui.store.cards import add_cards
from gradetui.store.items import all_items
from gradetui.store.labels import refresh_wanted
from gradetui.store.rubrics import SessionRubric, add_rubric, retired_rubrics, rubric_by_hash
from gradetui.store.session import LISTED, Session, to_json

_PAGE = 500
# Cards are matched through their items, because a change to `show` changes the hashes.
_EARLIER_ANSWERS = f"""FROM item_cards AS before
    CROSS JOIN answers AS old ON before.rubric IN {LISTED} AND old.card = before.card
        AND old.queue = 'sample' AND old.label NOT NULL
    CROSS JOIN item_cards AS now ON now.rubric = :rubric AND now.item = before.item
    CROSS JOIN cards AS today ON today.key = now.card"""


class EarlierAnswer(NamedTuple):
    label: Label
    note: str
    blind: bool
    rubric: Rubric  # as it was worded then


def earlier_wordings(session_rubric: SessionRubric) -> list[SessionRubric]:
    """The retired wordings of this rubric's id."""
    retired = retired_rubrics(session_rubric.session)
    return [old for old in retired if old.rubric.id == session_rubric.rubric.id]


def has_answers_to_reconfirm(session_rubric: SessionRubric) -> bool:
    """Whether an item that wants a label has an answer that its reviewer has not given again."""
    wordings = to_json([old.key for old in earlier_wordings(session_rubric)])
    query = f"""SELECT 1 {_EARLIER_ANSWERS} WHERE today.wanted > 0 AND NOT EXISTS (
        SELECT 1 FROM answers WHERE card = now.card AND queue = 'sample'
        AND reviewer_key = old.reviewer_key AND label NOT NULL) LIMIT 1"""
    return session_rubric.execute(query, listed=wordings).fetchone() is not None


def earlier_answers(session_rubric: SessionRubric, reviewer: str) -> dict[str, EarlierAnswer]:
    """One reviewer's latest under earlier wordings, by today's content hash in the seeded order."""
    wordings = {old.key: old.rubric for old in earlier_wordings(session_rubric)}
    query = f"""SELECT today.content_hash, old.label, note, old.blind, before.rubric
        {_EARLIER_ANSWERS} CROSS JOIN labels ON labels.key = old.event
        WHERE old.reviewer_key = :who ORDER BY today.place, old.at"""
    rows = session_rubric.execute(query, listed=to_json([*wordings]), who=reviewer_key(reviewer))
    return {
        content_hash: EarlierAnswer(label, note, bool(blind), wordings[key])
        for content_hash, label, note, blind, key in rows
    }


def retire_rubric(session_rubric: SessionRubric) -> None:
    """Stop asking this question. Its labels and verdicts stay with its text."""
    session_rubric.execute("UPDATE rubrics SET active = 0 WHERE key = :rubric")


def rename_earlier_wordings(session_rubric: SessionRubric, rubric_id: str) -> None:
    """Earlier wordings are found by id, so they follow a rubric that is renamed."""
    for old in earlier_wordings(session_rubric):
        renamed = to_json(replace(old.rubric, id=rubric_id))
        old.execute("UPDATE rubrics SET definition = :text WHERE key = :rubric", text=renamed)


def put_rubric(session: Session, rubric: Rubric, *, rebuild_cards: bool) -> SessionRubric:
    """Store the rubric over any copy with its hash."""
    stored = rubric_by_hash(session, rubric.sha256) or add_rubric(session, rubric)
    query = "UPDATE rubrics SET definition = :text, active = 1 WHERE key = :rubric"
    stored.execute(query, text=to_json(rubric))
    session_rubric = replace(stored, rubric=rubric)
    if rebuild_cards:  # none is deleted, so its labels come back if the rubric covers it again
        stored.execute("DELETE FROM item_cards WHERE rubric = :rubric")
        stored.execute("UPDATE cards SET item = NULL, wanted = 0 WHERE rubric = :rubric")
        stored.execute("UPDATE rubrics SET cards = 0 WHERE key = :rubric")
        for page in in_pages(all_items(session), _PAGE, keyed_item_size):
            add_cards(session_rubric, page)
        refresh_wanted(session)
    return session_rubric


def count_labels(session_rubric: SessionRubric) -> int:
    """Current labels and resolutions, on cards that the rubric asks about."""
    query = """SELECT count(*) FROM answers CROSS JOIN cards ON cards.key = card
        WHERE rubric = :rubric AND label NOT NULL AND item NOT NULL"""
    return session_rubric.count(query)
