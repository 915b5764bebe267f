"""Experts' notes, on sealed and opened labels alike. Nothing here reads a verdict."""

from msgspec import Struct

from gradetui.items import Shown
from gradetui.labels import Label
from gradetui.store.items import item_by_key
from gradetui.store.notes import reviewer_notes
from gradetui.workflows.reviewing.review import Review


class ExpertNote(Struct):
    reviewer: str
    label: Label
    note: str


class NotedItem(Struct):
    key: int
    notes: list[ExpertNote]

    def mentions(self, words: str) -> bool:
        wanted = words.casefold()
        return any(wanted in f"{one.reviewer}\n{one.note}".casefold() for one in self.notes)


def noted_items(review: Review) -> list[NotedItem]:
    """The items that have a note, those with a failing one first."""
    by_key: dict[int, NotedItem] = {}
    for one in reviewer_notes(review.session, review.stored):
        item = by_key.setdefault(one.item, NotedItem(one.item, []))
        item.notes.append(ExpertNote(one.reviewer, one.label, one.note))
    return list(by_key.values())


def shown_item(review: Review, key: int) -> tuple[str, Shown]:
    """An item's id, and what reviewers saw of it."""
    item = item_by_key(review.session, key)
    return item.id, item.shown(review.stored.rubric.show)
