"""Items parked in a temporary file, so that their text need not stay in memory."""

from collections.abc import Iterator, Mapping
from os import SEEK_END
from tempfile import SpooledTemporaryFile
from typing import TypeVar
from weakref import finalize

import msgspec

from gradetui.model.items import Item

Key = TypeVar("Key")
_BYTES_IN_MEMORY = 8 * 2**20
_decode = msgspec.json.Decoder(Item).decode


class ItemSpool(Mapping[Key, Item]):
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        finalize(self, self._file.close)
        self._offsets: dict[Key, int] = {}

    def add(self, key: Key, item: Item) -> None:
        self._offsets[key] = self._file.seek(0, SEEK_END)
        self._file.write(msgspec.json.encode(item) + b"\n")

    def __getitem__(self, key: Key) -> Item:
        self._file.seek(self._offsets[key])
        return _decode(self._file.readline())

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[Key]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)
