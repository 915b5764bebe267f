"""Keeping account of many calls: their progress, and those that went wrong by cause."""

from collections.abc import Callable

from msgspec import Struct

from gradetui.judges.lanes import Failure

Progress = Callable[[int, int, str], object]  # told the calls done, the total and a remark


class Trouble(Struct):
    cause: str
    calls: int
    example: str = ""


class Troubles:
    def __init__(self) -> None:
        self.found: dict[str, Trouble] = {}

    def add(self, failure: Failure, calls: int = 1) -> None:
        trouble = self.found.setdefault(failure.cause, Trouble(failure.cause, 0, failure.detail))
        trouble.calls += calls

    def commonest(self) -> list[Trouble]:
        return sorted(self.found.values(), key=lambda trouble: (-trouble.calls, trouble.cause))
