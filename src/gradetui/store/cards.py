"""Cards: the distinct things that a rubric asks about, in the seeded order."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from gradetui.model.hashing import place_in_order
from gradetui.model.items import SHOWN_FIELDS, Item, Shown
from gradetui.model.rubric import Rubric
from gradetui.model.text_keys import text_key
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session, from_json, write_rows


class Coverage(Struct):
    """How a session's items fall under one rubric."""

    items: int
    no_output: int
    not_covered: int
    repeated: int
    cards: int


def add_cards(session_rubric: SessionRubric, items: Iterable[tuple[int, Item]]) -> None:
    """Give a card to each of these keyed items that the rubric asks about."""
    session, rubric = session_rubric.session, session_rubric.rubric
    cards = []
    for key, item in items:
        if item.output is not None and (not rubric.applies_to or rubric.covers(item)):
            shown = item.shown(rubric.show)
            content_hash = shown.content_hash()
            place = place_in_order(session.settings.seed, content_hash)
            cards.append((key, content_hash, place, text_key(shown)))
    query = """INSERT OR FAIL INTO cards (rubric, wanted, item, content_hash, place, text_key)
        SELECT ?1, ?2, * FROM {given} WHERE true ON CONFLICT (rubric, content_hash)
        DO UPDATE SET item = excluded.item, wanted = excluded.wanted, text_key = excluded.text_key
        WHERE cards.item IS NULL"""
    own = [session_rubric.key, session.settings.reviews]
    added = write_rows(session, query, "item content_hash place text_key", cards, own)
    query = """INSERT OR FAIL INTO item_cards SELECT ?1, given.item, key FROM {given}
        CROSS JOIN cards ON rubric = ?1 AND cards.content_hash = given.content_hash"""
    write_rows(session, query, "item content_hash", (card[:2] for card in cards), own[:1])
    session_rubric.execute("UPDATE rubrics SET cards = cards + :n WHERE key = :rubric", n=added)


@contextmanager
def queue_indexed_last(session: Session) -> Iterator[None]:
    """For filling a new session: one sort is quicker than keeping the queue in order throughout."""
    with session.write():
        query = "SELECT sql FROM sqlite_master WHERE name = 'cards_wanted'"
        [(create,)] = session.db.execute(query)
        session.db.execute("DROP INDEX cards_wanted")
        yield
        session.db.execute(create)


def hashes_by_item(session_rubric: SessionRubric) -> dict[int, str]:
    """The content hash for each item key that the rubric asks about, repeats included."""
    query = """SELECT item_cards.item, content_hash FROM item_cards JOIN cards ON cards.key = card
        WHERE item_cards.rubric = :rubric"""
    return dict(session_rubric.execute(query))


def shown_columns(rubric: Rubric) -> str:
    """The columns of `item_texts` that make a `Shown`. A field that is not shown is never read."""
    return ", ".join(name if name in rubric.show else "NULL" for name in SHOWN_FIELDS)


def shown_content(session_rubric: SessionRubric, content_hash: str) -> Shown:
    query = f"""SELECT {shown_columns(session_rubric.rubric)} FROM cards JOIN item_texts
        USING (item) WHERE rubric = :rubric AND content_hash = :hash"""
    return Shown(*map(from_json, session_rubric.execute(query, hash=content_hash).fetchone()))


def coverage(session_rubric: SessionRubric) -> Coverage:
    query = "SELECT count(*), coalesce(sum(has_output), 0) FROM items"
    items, with_output = session_rubric.execute(query).fetchone()
    covered = session_rubric.count("SELECT count(*) FROM item_cards WHERE rubric = :rubric")
    cards = session_rubric.count("SELECT cards FROM rubrics WHERE key = :rubric")
    return Coverage(items, items - with_output, with_output - covered, covered - cards, cards)
