"""People's answers."""

import unicodedata
from typing import Literal, NamedTuple

from msgspec import Struct

PassFail = Literal["pass", "fail"]
Label = Literal["pass", "fail", "unsure"]
# How the item came to be asked. `disputed` picks by verdict.
Queue = Literal["sample", "resolve", "disputed", "spot-check", "second-look"]

_PASS_WORDS = {"pass", "passed", "yes", "y", "true", "1", "1.0", "correct", "✓", "✔", "✅"}
_FAIL_WORDS = {"fail", "failed", "no", "n", "false", "0", "0.0", "incorrect", "✗", "✘", "❌"}


def pass_or_fail(word: str) -> PassFail | None:
    """What a typed answer such as `PASS`, `no` or `✓` means, if it means either."""
    word = word.strip().casefold().removesuffix("\ufe0f")
    return "pass" if word in _PASS_WORDS else "fail" if word in _FAIL_WORDS else None


def reviewer_key(name: str) -> str:
    """The same for every spelling of one name, such as `Ana` and `ana `."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class NotedLabel(NamedTuple):
    """An answer and its note, with nothing that tells who gave it."""

    label: Label
    note: str


class LabelEvent(Struct, kw_only=True):
    """One thing that a person did. Events are never changed, so merging is a set union.

    The store fills in `uuid` and `at` where they are left out.
    """

    content_hash: str
    reviewer: str
    label: Label | None  # None takes the answer back
    source: str  # screen, import, demo, …
    blind: bool
    queue: Queue = "sample"
    note: str = ""
    seconds: float | None = None
    uuid: str = ""
    at: float = 0.0

    @property
    def kind(self) -> Literal["label", "undo", "resolution"]:
        if self.label is None:
            return "undo"
        return "resolution" if self.queue == "resolve" else "label"
