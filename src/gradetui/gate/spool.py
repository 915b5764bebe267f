"""Items parked in a temporary file, so that their text need not stay in memory."""

from collections import UserDict
from os import SEEK_END
from tempfile import SpooledTemporaryFile
from typing import Any
from weakref import finalize

import msgspec

from gradetui.model.items import Item

_BYTES_IN_MEMORY = 8 * 2**20


class ItemSpool(UserDict[Any, Any]):
    """A dict of items, whose `data` holds only where each one starts in the file."""

    def __init__(self) -> None:
        super().__init__()
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        finalize(self, self._file.close)

    def __setitem__(self, key: str | int, item: Item) -> None:
        self.data[key] = self._file.seek(0, SEEK_END)
        self._file.write(msgspec.json.encode(item) + b"\n")

    def __getitem__(self, key: str | int) -> Item:
        self._file.seek(self.data[key])
        return msgspec.json.decode(self._file.readline(), type=Item)
