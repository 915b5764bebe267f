"""Cards: the distinct things that a rubric asks about, in the seeded order."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from gradetui.model.hashing import place_in_order
from gradetui.model.items import SHOWN_FIELDS, Item, Shown
from gradetui.model.text_keys import text_key
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session, from_json, write_rows


class Card(Struct, gc=False):
    content_hash: str
    item: int  # the key of the first item with this content
    model: str | None


class Coverage(Struct):
    """How a session's items fall under one rubric."""

    items: int
    no_output: int
    not_covered: int
    repeated: int
    cards: int


def add_cards(session_rubric: SessionRubric, items: Iterable[tuple[int, Item]]) -> None:
    """Give a card to each of these keyed items that the rubric asks about."""
    rubric, seed = session_rubric.rubric, session_rubric.session.settings.seed
    covered = [
        (key, item.shown(rubric.show))
        for key, item in items
        if item.output is not None and (not rubric.applies_to or rubric.covers(item))
    ]
    content_hashes = [(key, shown.content_hash()) for key, shown in covered]
    added = write_rows(
        session_rubric.session,
        f"""INSERT OR FAIL INTO cards (rubric, item, content_hash, place, text_key, wanted)
        SELECT {session_rubric.key}, item, content_hash, place, text_key,
            {session_rubric.session.settings.reviews}
        FROM {{given}} WHERE true ON CONFLICT (rubric, content_hash)
        DO UPDATE SET item = excluded.item, wanted = excluded.wanted, text_key = excluded.text_key
        WHERE cards.item IS NULL""",
        "item content_hash place text_key",
        [
            (key, content_hash, place_in_order(seed, content_hash), text_key(shown))
            for (key, content_hash), (_, shown) in zip(content_hashes, covered, strict=True)
        ],
    )
    write_rows(
        session_rubric.session,
        f"""INSERT OR FAIL INTO item_cards SELECT rubric, given.item, key
        FROM {{given}} CROSS JOIN cards
        ON rubric = {session_rubric.key} AND cards.content_hash = given.content_hash""",
        "item content_hash",
        content_hashes,
    )
    session_rubric.db.execute(
        "UPDATE rubrics SET cards = cards + ? WHERE key = ?", [added, session_rubric.key]
    )


@contextmanager
def queue_indexed_last(session: Session) -> Iterator[None]:
    """For filling a new session: one sort is quicker than keeping the queue in order throughout."""
    with session.write():
        query = "SELECT sql FROM sqlite_master WHERE name = 'cards_wanted'"
        [(create,)] = session.db.execute(query)
        session.db.execute("DROP INDEX cards_wanted")
        yield
        session.db.execute(create)


def cards_in_order(session_rubric: SessionRubric, *, answered: bool = False) -> list[Card]:
    """All of a rubric's cards, or only those that someone has ever answered."""
    only = "AND cards.key IN (SELECT card FROM answers)" if answered else ""
    rows = session_rubric.db.execute(
        f"""SELECT content_hash, item, model FROM cards JOIN items ON items.key = item
        WHERE +rubric = ? {only} ORDER BY place""",  # `+` prefers a table scan to index hops
        [session_rubric.key],
    )
    return [Card(*row) for row in rows]


def hashes_by_item(session_rubric: SessionRubric) -> dict[int, str]:
    """The content hash for each item key that the rubric asks about, repeats included."""
    return dict(
        session_rubric.db.execute(
            """SELECT item_cards.item, content_hash FROM item_cards JOIN cards ON cards.key = card
            WHERE item_cards.rubric = ?""",
            [session_rubric.key],
        )
    )


def shown_content(session_rubric: SessionRubric, content_hash: str) -> Shown:
    """Reads only the fields that the rubric shows."""
    columns = ", ".join(
        name if name in session_rubric.rubric.show else "NULL" for name in SHOWN_FIELDS
    )
    row = session_rubric.db.execute(
        f"""SELECT {columns} FROM cards JOIN item_texts USING (item)
        WHERE rubric = ? AND content_hash = ?""",
        [session_rubric.key, content_hash],
    ).fetchone()
    return Shown(*map(from_json, row))


def coverage(session_rubric: SessionRubric) -> Coverage:
    items, with_output, covered, cards = session_rubric.db.execute(
        """SELECT count(*), coalesce(sum(has_output), 0),
            (SELECT count(*) FROM item_cards WHERE rubric = ?1),
            (SELECT cards FROM rubrics WHERE key = ?1)
        FROM items""",
        [session_rubric.key],
    ).fetchone()
    return Coverage(items, items - with_output, with_output - covered, covered - cards, cards)
