"""Changing the rubrics of a session that already has items. Call these inside a write."""

from msgspec.structs import replace

from gradetui.paging import in_pages, keyed_item_size
from gradetui.rubric import Rubric
from gradetui.store.cards import add_cards
from gradetui.store.earlier_answers import earlier_wordings
from gradetui.store.items import all_items
from gradetui.store.labels import refresh_wanted
from gradetui.store.rubrics import StoredRubric, add_rubric, rubric_by_hash
from gradetui.store.session import Session, to_json

_PAGE = 500


def retire_rubric(session: Session, stored: StoredRubric) -> None:
    """Stop asking this question. Its labels and verdicts stay with its text."""
    session.db.execute("UPDATE rubrics SET active = 0 WHERE key = ?", [stored.key])


def rename_earlier_wordings(session: Session, stored: StoredRubric, rubric_id: str) -> None:
    """Earlier wordings are found by id, so they follow a rubric that is renamed."""
    session.db.executemany(
        "UPDATE rubrics SET definition = ? WHERE key = ?",
        [
            (to_json(replace(old.rubric, id=rubric_id)), old.key)
            for old in earlier_wordings(session, stored)
        ],
    )


def put_rubric(session: Session, rubric: Rubric, *, rebuild_cards: bool) -> StoredRubric:
    """Store the rubric over any copy with its hash."""
    known = rubric_by_hash(session, rubric.sha256)
    stored = StoredRubric(known.key, rubric) if known else add_rubric(session, rubric)
    session.db.execute(
        "UPDATE rubrics SET definition = ?, active = 1 WHERE key = ?", [to_json(rubric), stored.key]
    )
    if rebuild_cards:
        _rebuild_cards(session, stored)
    return stored


def _rebuild_cards(session: Session, stored: StoredRubric) -> None:
    """No card is deleted, so its labels come back if the rubric covers it again."""
    session.db.execute("DELETE FROM item_cards WHERE rubric = ?", [stored.key])
    session.db.execute("UPDATE cards SET item = NULL, wanted = 0 WHERE rubric = ?", [stored.key])
    session.db.execute("UPDATE rubrics SET cards = 0 WHERE key = ?", [stored.key])
    for page in in_pages(all_items(session), _PAGE, keyed_item_size):
        add_cards(session, stored, page)
    refresh_wanted(session)


def count_labels(session: Session, stored: StoredRubric) -> int:
    """Current labels and resolutions, on cards that the rubric asks about."""
    query = """SELECT count(*) FROM answers CROSS JOIN cards ON cards.key = card
        WHERE rubric = ? AND label NOT NULL AND item NOT NULL"""
    return int(session.db.execute(query, [stored.key]).fetchone()[0])


def count_verdicts(session: Session, stored: StoredRubric) -> int:
    query = """SELECT count(*) FROM judges JOIN verdicts ON judge = judges.key
        WHERE rubric = ? AND repeat = 1"""
    return int(session.db.execute(query, [stored.key]).fetchone()[0])
