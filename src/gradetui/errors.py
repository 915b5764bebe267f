"""Faults that a user can mend, and the exit codes."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    NOT_KNOWN = 3
    OUR_FAULT = 70
    INTERRUPTED = 130
    CLOSED_PIPE = 141


class GradetuiError(Exception):
    """Says where the trouble is, its cause and its remedy."""

    def __init__(
        self, cause: str, remedy: str = "", *, file: object = None, place: int | str | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.file = file
        self.place = f"line {place}" if isinstance(place, int) else place

    def __str__(self) -> str:
        where = ", ".join(str(part) for part in (self.file, self.place) if part)
        problem = f"{where}: {self.cause}" if where else self.cause
        return f"{problem}\n{self.remedy}" if self.remedy else problem


class InputError(GradetuiError):
    """A file, name or option cannot be used as given."""


class StoreError(GradetuiError):
    """A session file cannot be read or written."""


class TryAgain(Exception):
    """Raised by a Python grader that has no verdict for now, for example at a rate limit."""


def from_os_error(error: OSError) -> InputError:
    remedy = "Check the path, its permissions and the space on the disk."
    return InputError(f"{error.strerror or error}.", remedy, file=error.filename)


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A remedy for a name that is not among the choices."""
    names = list(choices)
    close = get_close_matches(wrong, names, n=1)
    listed = f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}."
    return f"Did you mean '{close[0]}'? {listed}" if close else listed
