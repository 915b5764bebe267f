"""Filling in the outputs of a replayed run."""

from collections.abc import Iterable

from gradetui.items import Item
from gradetui.store.cards import add_cards
from gradetui.store.rubrics import active_rubrics
from gradetui.store.session import Session, to_json


def has_outputs(session: Session) -> bool:
    return session.db.execute("SELECT 1 FROM items WHERE has_output").fetchone() is not None


def save_outputs(session: Session, items: Iterable[tuple[int, Item]]) -> None:
    """Store what each keyed item gained from its target. An output is never replaced."""
    filled = []
    with session.write():
        for key, item in sorted(items, key=lambda pair: pair[0]):
            if session.db.execute(
                "UPDATE items SET has_output = 1, latency_ms = ? WHERE key = ? AND NOT has_output",
                [item.latency_ms, key],
            ).rowcount:
                filled.append((key, item))
        session.db.executemany(
            "UPDATE item_texts SET output = ?, context = ?, metadata = ? WHERE item = ?",
            (
                (*map(to_json, (item.output, item.context, item.metadata or None)), key)
                for key, item in filled
            ),
        )
        for stored in active_rubrics(session):
            add_cards(session, stored, filled)
