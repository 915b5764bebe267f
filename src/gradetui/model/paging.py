"""Cutting a stream into pages that stay small however long each text is."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from gradetui.model.items import Item, as_text

T = TypeVar("T")
_PAGE_CHARACTERS = 3_000_000


def batched(entries: Iterable[T], most: int) -> Iterator[list[T]]:
    """Pages of at most `most` entries. Python 3.11 has no `itertools.batched`."""
    stream = iter(entries)
    while page := list(islice(stream, most)):
        yield page


def in_pages(entries: Iterable[T], most: int, size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Pages of at most `most` entries, and of fewer where they are long."""
    page: list[T] = []
    size = 0
    for entry in entries:
        page.append(entry)
        size += size_of(entry)
        if len(page) == most or size > _PAGE_CHARACTERS:
            yield page
            page, size = [], 0
    if page:
        yield page


def keyed_item_size(keyed: tuple[int, Item]) -> int:
    _, item = keyed
    fields = (item.input, item.context, item.expected, item.output, item.metadata)
    return sum(map(len, map(as_text, filter(None, fields))))
