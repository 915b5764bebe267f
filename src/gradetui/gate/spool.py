"""Items parked in a temporary file, so that their text need not stay in memory."""

from collections.abc import Iterator, Mapping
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
        self._size = 0

    def add(self, items: Mapping[Key, Item]) -> None:
        lines = [msgspec.json.encode(item) + b"\n" for item in items.values()]
        self._file.seek(self._size)
        self._file.write(b"".join(lines))
        for key, line in zip(items, lines, strict=True):
            self._offsets[key] = self._size
            self._size += len(line)

    def __getitem__(self, key: Key) -> Item:
        self._file.seek(self._offsets[key])
        return _decode(self._file.readline())

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[Key]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)
