"""A session's items."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from msgspec.json import encode

from gradetui.model.items import Item
from gradetui.model.paging import batched, in_pages, keyed_item_size
from gradetui.store.cards import add_cards
from gradetui.store.rubrics import active_rubrics
from gradetui.store.session import LISTED, Session, from_json, to_json, write_rows

_PAGE = 500
# JSON is written and read as bytes, which spares long text a round trip through `str`.
_SELECT = """SELECT key, id, case_id, repeat, model, group_name, latency_ms, criteria,
    CAST(metadata AS BLOB), CAST(output AS BLOB), CAST(input AS BLOB), CAST(expected AS BLOB),
    CAST(context AS BLOB) FROM (SELECT value FROM json_each(?))
    CROSS JOIN items ON key = value CROSS JOIN item_texts ON item = key"""


def add_items(session: Session, items: Iterable[Item]) -> int:
    """Add items whose ids the session lacks, give them cards, and say how many there were."""
    with session.write():
        rubrics = active_rubrics(session)
        first = last = last_item_key(session)
        for page in in_pages(enumerate(items, start=first + 1), _PAGE, keyed_item_size):
            _insert(session, page)
            for session_rubric in rubrics:
                add_cards(session_rubric, page)
            last += len(page)
    return last - first


def _insert(session: Session, page: list[tuple[int, Item]]) -> None:
    rows, texts = [], []
    for key, item in page:
        criteria = to_json(item.criteria) if item.criteria else None
        facts = item.id, item.case, item.repeat, item.model, item.group, criteria, item.latency_ms
        rows.append((key, *facts, item.output is not None))
        fields = item.metadata or None, item.output, item.input, item.expected, item.context
        texts.append((key, *[None if text is None else encode(text) for text in fields]))
    # OR FAIL spares SQLite a journal for each statement. The transaction is undone as a whole.
    names = "key id case_id repeat model group_name criteria latency_ms has_output"
    write_rows(session, "INSERT OR FAIL INTO items SELECT * FROM {given}", names, rows)
    query = """INSERT OR FAIL INTO item_texts SELECT item, CAST(metadata AS TEXT),
        CAST(output AS TEXT), CAST(input AS TEXT), CAST(expected AS TEXT), CAST(context AS TEXT)
        FROM {given}"""
    write_rows(session, query, "item metadata output input expected context", texts)


def _item(row: tuple[Any, ...]) -> Item:
    _, id, case, repeat, model, group, latency_ms, *texts = row
    criteria, metadata, output, input, expected, context = [
        text and from_json(text) for text in texts
    ]
    return Item(
        id=id,
        case=case,
        repeat=repeat,
        model=model,
        group=group,
        criteria=criteria or [],
        latency_ms=latency_ms,
        metadata=metadata or {},
        output=output,
        input=input,
        expected=expected,
        context=context,
    )


def item_by_key(session: Session, key: int) -> Item:
    return _item(session.db.execute(_SELECT, [to_json([key])]).fetchone())


def all_items(session: Session) -> Iterator[tuple[int, Item]]:
    """Keyed items in the order of import."""
    keys = [key for (key,) in session.db.execute("SELECT key FROM items ORDER BY key")]
    return items_by_key(session, keys)


def items_by_key(session: Session, keys: Iterable[int]) -> Iterator[tuple[int, Item]]:
    """Keyed items in the order of these keys, which must all be the session's."""
    for unread in batched(keys, _PAGE):
        while page := _page(session, unread):
            yield from ((row[0], _item(row)) for row in page)
            del unread[: len(page)]


def _page(session: Session, keys: list[int]) -> list[tuple[Any, ...]]:
    """The first rows, fewer where they are long. No lock is held while they are used."""
    with closing(session.db.execute(_SELECT, [to_json(keys)])) as rows:
        return next(in_pages(rows, _PAGE, lambda row: sum(map(len, filter(None, row[-5:])))), [])


def outputs_by_key(session: Session, keys: Iterable[int]) -> Iterator[tuple[int, Any]]:
    """The outputs of these items, read a page at a time."""
    query = f"SELECT item, CAST(output AS BLOB) FROM item_texts WHERE item IN {LISTED}"
    for page in batched(keys, _PAGE):
        for key, output in session.db.execute(query, {"listed": to_json(page)}).fetchall():
            yield key, from_json(output)


def items_by_model(session: Session) -> dict[str | None, int]:
    """How many items each tested model has."""
    return dict(session.db.execute("SELECT model, count(*) FROM items GROUP BY model"))


def item_keys(session: Session) -> dict[str, int]:
    """The key of each item id."""
    return dict(session.db.execute("SELECT id, key FROM items"))


def last_item_key(session: Session) -> int:
    """New items take the keys after this one, in the order in which they come."""
    return session.count("SELECT coalesce(max(key), 0) FROM items")


def keys_with_output(session: Session) -> list[int]:
    rows = session.db.execute("SELECT key FROM items WHERE has_output ORDER BY key")
    return [key for (key,) in rows]


def keys_without_output(session: Session) -> set[int]:
    return {key for (key,) in session.db.execute("SELECT key FROM items WHERE NOT has_output")}


def save_outputs(session: Session, items: Iterable[tuple[int, Item]]) -> None:
    """Store what each keyed item gained from its target. An output is never replaced."""
    fill = "UPDATE items SET has_output = 1, latency_ms = ? WHERE key = ? AND NOT has_output"
    store = "UPDATE item_texts SET output = ?, context = ?, metadata = ? WHERE item = ?"
    filled = []
    with session.write():
        for key, item in sorted(items, key=lambda pair: pair[0]):
            if session.db.execute(fill, [item.latency_ms, key]).rowcount:
                texts = item.output, item.context, item.metadata or None
                session.db.execute(store, [*map(to_json, texts), key])
                filled.append((key, item))
        for session_rubric in active_rubrics(session):
            add_cards(session_rubric, filled)
