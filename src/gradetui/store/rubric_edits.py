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
from gradetui.store.session import Session, to_json

_PAGE = 500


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
    wordings = [old.key for old in earlier_wordings(session_rubric)]
    rows = session_rubric.db.execute(
        f"""SELECT 1 FROM item_cards AS before
        CROSS JOIN answers AS old ON old.card = before.card AND old.queue = 'sample'
            AND old.label NOT NULL
        CROSS JOIN item_cards AS now ON now.rubric = ? AND now.item = before.item
        CROSS JOIN cards AS today ON today.key = now.card AND today.wanted > 0
        WHERE before.rubric IN ({", ".join("?" * len(wordings))}) AND NOT EXISTS (
            SELECT 1 FROM answers WHERE card = now.card AND queue = 'sample'
            AND reviewer_key = old.reviewer_key AND label NOT NULL)
        LIMIT 1""",
        [session_rubric.key, *wordings],
    )
    return rows.fetchone() is not None


def earlier_answers(session_rubric: SessionRubric, reviewer: str) -> dict[str, EarlierAnswer]:
    """One reviewer's latest answers under earlier wordings, in the seeded order.

    The keys are content hashes under today's wording. Cards are matched through their items,
    because a change to `show` changes the hashes.
    """
    wordings = {old.key: old.rubric for old in earlier_wordings(session_rubric)}
    rows = session_rubric.db.execute(
        f"""SELECT today.content_hash, answers.label, note, answers.blind, before.rubric
        FROM item_cards AS before
        CROSS JOIN answers ON answers.card = before.card AND answers.queue = 'sample'
            AND answers.reviewer_key = ? AND answers.label NOT NULL
        CROSS JOIN labels ON labels.key = event
        CROSS JOIN item_cards AS now ON now.rubric = ? AND now.item = before.item
        CROSS JOIN cards AS today ON today.key = now.card
        WHERE before.rubric IN ({", ".join("?" * len(wordings))})
        ORDER BY today.place, answers.at""",
        [reviewer_key(reviewer), session_rubric.key, *wordings],
    )
    return {
        content_hash: EarlierAnswer(label, note, bool(blind), wordings[key])
        for content_hash, label, note, blind, key in rows
    }


def retire_rubric(session_rubric: SessionRubric) -> None:
    """Stop asking this question. Its labels and verdicts stay with its text."""
    session_rubric.db.execute("UPDATE rubrics SET active = 0 WHERE key = ?", [session_rubric.key])


def rename_earlier_wordings(session_rubric: SessionRubric, rubric_id: str) -> None:
    """Earlier wordings are found by id, so they follow a rubric that is renamed."""
    session_rubric.db.executemany(
        "UPDATE rubrics SET definition = ? WHERE key = ?",
        [
            (to_json(replace(old.rubric, id=rubric_id)), old.key)
            for old in earlier_wordings(session_rubric)
        ],
    )


def put_rubric(session: Session, rubric: Rubric, *, rebuild_cards: bool) -> SessionRubric:
    """Store the rubric over any copy with its hash."""
    known = rubric_by_hash(session, rubric.sha256)
    session_rubric = (
        SessionRubric(session, known.key, rubric) if known else add_rubric(session, rubric)
    )
    session.db.execute(
        "UPDATE rubrics SET definition = ?, active = 1 WHERE key = ?",
        [to_json(rubric), session_rubric.key],
    )
    if rebuild_cards:
        _rebuild_cards(session_rubric)
    return session_rubric


def _rebuild_cards(session_rubric: SessionRubric) -> None:
    """No card is deleted, so its labels come back if the rubric covers it again."""
    db, key = session_rubric.db, session_rubric.key
    db.execute("DELETE FROM item_cards WHERE rubric = ?", [key])
    db.execute("UPDATE cards SET item = NULL, wanted = 0 WHERE rubric = ?", [key])
    db.execute("UPDATE rubrics SET cards = 0 WHERE key = ?", [key])
    for page in in_pages(all_items(session_rubric.session), _PAGE, keyed_item_size):
        add_cards(session_rubric, page)
    refresh_wanted(session_rubric.session)


def count_labels(session_rubric: SessionRubric) -> int:
    """Current labels and resolutions, on cards that the rubric asks about."""
    query = """SELECT count(*) FROM answers CROSS JOIN cards ON cards.key = card
        WHERE rubric = ? AND label NOT NULL AND item NOT NULL"""
    return int(session_rubric.db.execute(query, [session_rubric.key]).fetchone()[0])


def count_verdicts(session_rubric: SessionRubric) -> int:
    query = """SELECT count(*) FROM judges JOIN verdicts ON judge = judges.key
        WHERE rubric = ? AND repeat = 1"""
    return int(session_rubric.db.execute(query, [session_rubric.key]).fetchone()[0])
