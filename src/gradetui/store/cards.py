"""Cards: the distinct things that a rubric asks about, in the seeded order."""

from collections.abc import Iterable

from msgspec import Struct

from gradetui.hashing import place_in_order
from gradetui.items import SHOWN_FIELDS, Item, Shown
from gradetui.store.bulk import write_rows
from gradetui.store.rubrics import HeldRubric
from gradetui.store.session import Session, from_json


class Card(Struct, gc=False):
    content: str
    item: int  # the key of the first item with this content
    model: str | None


class Coverage(Struct):
    """How a session's items fall under one rubric."""

    items: int
    no_output: int
    not_covered: int
    repeated: int
    cards: int


def deal_cards(session: Session, held: HeldRubric, items: Iterable[tuple[int, Item]]) -> None:
    """Give a card to each of these keyed items that the rubric asks about."""
    rubric, seed = held.rubric, session.settings.seed
    contents = [
        (key, item.shown(rubric.show).content_hash())
        for key, item in items
        if item.output is not None and (not rubric.applies_to or rubric.covers(item))
    ]
    dealt = write_rows(
        session,
        f"""INSERT OR FAIL INTO cards (rubric, item, content, place, wanted)
        SELECT {held.key}, item, content, place, {session.settings.reviews} FROM {{given}}
        WHERE true ON CONFLICT DO UPDATE SET item = excluded.item, wanted = excluded.wanted
        WHERE cards.item IS NULL""",
        "item content place",
        [(key, content, place_in_order(seed, content)) for key, content in contents],
    )
    write_rows(
        session,
        f"""INSERT OR FAIL INTO item_cards SELECT rubric, given.item, key
        FROM {{given}} CROSS JOIN cards ON rubric = {held.key} AND cards.content = given.content""",
        "item content",
        contents,
    )
    session.db.execute("UPDATE rubrics SET cards = cards + ? WHERE key = ?", [dealt, held.key])


def cards_in_order(session: Session, held: HeldRubric, *, answered: bool = False) -> list[Card]:
    """All of a rubric's cards, or only those that someone has ever answered."""
    only = "AND cards.key IN (SELECT card FROM answers)" if answered else ""
    rows = session.db.execute(
        f"""SELECT content, item, model FROM cards JOIN items ON items.key = item
        WHERE +rubric = ? {only} ORDER BY place""",  # `+` prefers a table scan to index hops
        [held.key],
    )
    return [Card(*row) for row in rows]


def content_by_item(session: Session, held: HeldRubric) -> dict[int, str]:
    """The content hash for each item key that the rubric asks about, repeats included."""
    return dict(
        session.db.execute(
            """SELECT item_cards.item, content FROM item_cards JOIN cards ON cards.key = card
            WHERE item_cards.rubric = ?""",
            [held.key],
        )
    )


def shown_content(session: Session, held: HeldRubric, content: str) -> Shown:
    """Reads only the fields that the rubric shows."""
    columns = ", ".join(name if name in held.rubric.show else "NULL" for name in SHOWN_FIELDS)
    row = session.db.execute(
        f"""SELECT {columns} FROM cards JOIN item_texts USING (item)
        WHERE rubric = ? AND content = ?""",
        [held.key, content],
    ).fetchone()
    return Shown(*map(from_json, row))


def coverage(session: Session, held: HeldRubric) -> Coverage:
    items, with_output, covered, cards = session.db.execute(
        """SELECT count(*), coalesce(sum(has_output), 0),
            (SELECT count(*) FROM item_cards WHERE rubric = ?1),
            (SELECT cards FROM rubrics WHERE key = ?1)
        FROM items""",
        [held.key],
    ).fetchone()
    return Coverage(items, items - with_output, with_output - covered, covered - cards, cards)
