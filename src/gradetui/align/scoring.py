"""Opened labels as test cases, and the rule that says whether a change helps on them."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

from msgspec import Struct

from gradetui.model.items import Shown
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Reply

MISSED_FAILURE_WEIGHT = 2  # a false alarm weighs 1

ChangeKind = Literal["add", "reword", "remove", "answers", "cut-off"]
Replies = Mapping[str, Reply]  # by content hash


class OpenedCase(Struct, kw_only=True):
    content_hash: str
    item: int = 0  # the key of the first item with this content
    shown: Shown
    label: PassFail
    notes: list[str] = []  # the experts', without their names
    lead_remark: str = ""  # from `review`


class Halves(NamedTuple):
    """A change is made from one half of the cases, and tested on the other."""

    shown: list[OpenedCase]
    held_out: list[OpenedCase]


class Flips(Struct):
    """Content hashes on which a change went from wrong to right, and from right to wrong."""

    mended: list[str]
    broke: list[str]
    gain: int  # by weight

    @property
    def helps(self) -> bool:
        """The weights never buy a fall in agreement, or failing everything could win."""
        return self.gain > 0 and len(self.mended) >= len(self.broke)


class Trial(Struct, kw_only=True):
    """How one change did on labels that it was not made from."""

    change: ChangeKind
    text: str
    labels: int
    mended: int
    broke: int
    kept: bool
    own_mended: int = 0  # on balance, of those that it was made from, where that decided it

    @classmethod
    def of(cls, change: ChangeKind, text: str, labels: int, flips: Flips, *, kept: bool) -> Self:
        mended, broke = len(flips.mended), len(flips.broke)
        return cls(change=change, text=text, labels=labels, mended=mended, broke=broke, kept=kept)


def weight(case: OpenedCase) -> int:
    return MISSED_FAILURE_WEIGHT if case.label == "fail" else 1


def wrong_cases(cases: Sequence[OpenedCase], replies: Replies) -> list[OpenedCase]:
    """Missed failures first. An unknown verdict is wrong."""
    wrong = [case for case in cases if replies[case.content_hash].verdict != case.label]
    return sorted(wrong, key=weight, reverse=True)


def flips_between(cases: Sequence[OpenedCase], before: Replies, after: Replies) -> Flips:
    was, now = (
        {case.content_hash: weight(case) for case in wrong_cases(cases, replies)}
        for replies in (before, after)
    )
    return Flips(
        mended=[key for key in was if key not in now],
        broke=[key for key in now if key not in was],
        gain=sum(was.values()) - sum(now.values()),
    )


def both_splits(cases: Sequence[OpenedCase], replies: Replies) -> list[Halves]:
    """Two halves, each way round, with an equal share of each label and each kind of mistake."""
    ordered = sorted(
        cases, key=lambda case: (replies[case.content_hash].verdict == case.label, case.label)
    )
    return [Halves(ordered[::2], ordered[1::2]), Halves(ordered[1::2], ordered[::2])]
