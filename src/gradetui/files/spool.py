"""Keeping a file's rows out of memory."""

from array import array
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Generic, TypeVar
from weakref import finalize

import msgspec

T = TypeVar("T")


class Spool(Generic[T]):
    """Values that wait on disk, for a reader that must see every row before it gives the first."""

    def __init__(self, kind: type[T]) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        finalize(self, self._file.close)
        self._decode = msgspec.json.Decoder(kind).decode
        self._ends = array("q", [0])

    def add(self, value: T) -> int:
        """Returns its index. Add every value before reading any."""
        self._ends.append(self._ends[-1] + self._file.write(msgspec.json.encode(value)))
        return len(self._ends) - 2

    def __getitem__(self, index: int) -> T:
        self._file.seek(start := self._ends[index])
        value: T = self._decode(self._file.read(self._ends[index + 1] - start))
        return value

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self._ends) - 1))
