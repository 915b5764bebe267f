"""Keeping account of many calls: their progress, and those that went wrong by cause."""

from collections.abc import Callable

from msgspec import Struct

from gradetui.execution.threads import CallFailure

Progress = Callable[[int, int, str], object]  # told the calls done, the total and a remark


class FailureCount(Struct):
    cause: str
    calls: int
    example: str = ""


class FailureCounter:
    def __init__(self) -> None:
        self.found: dict[str, FailureCount] = {}

    def add(self, failure: CallFailure, calls: int = 1) -> None:
        count = self.found.setdefault(failure.cause, FailureCount(failure.cause, 0, failure.detail))
        count.calls += calls

    def commonest(self) -> list[FailureCount]:
        return sorted(self.found.values(), key=lambda failure: (-failure.calls, failure.cause))
