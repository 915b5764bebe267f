"""A batch of items that several checks look at, so that each text is prepared only once."""

from collections.abc import Iterable
from copy import copy

from gradetui.items import Item
from gradetui.judges.checks.values import Searchable


class Page:
    """Items that have an output."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.items = list(items)
        self.searchable = Searchable()

    def only(self, indexes: Iterable[int]) -> "Page":
        """Some of the items, sharing the prepared text."""
        page = copy(self)
        page.items = [self.items[index] for index in indexes]
        return page
