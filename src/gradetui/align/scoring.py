"""Opened labels as test cases, and the rule that says whether a change helps on them."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

from msgspec import Struct

from gradetui.judging.grader_source import Grader
from gradetui.judging.llm.judge import Llm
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
    def is_harmless(self) -> bool:
        """The weights never buy a fall in agreement, or failing everything could win."""
        return self.gain >= 0 and len(self.mended) >= len(self.broke)

    @property
    def helps(self) -> bool:
        return self.is_harmless and self.gain > 0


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


class Revision(Struct, kw_only=True):
    """With neither an engine nor a cut-off, nothing helped, and the replies are as they were."""

    replies: Replies
    trials: list[Trial]
    doubted: set[str]  # content hashes of the labels that look like slips
    engine: Llm | Grader | None = None  # an imported judge has none
    cutoff: str | None = None
    questions: dict[str, list[str]] = {}  # each with the content hashes behind it
    refused: int = 0  # sentences that quoted an item or were too long, even when reworded


def _weight(case: OpenedCase) -> int:
    return MISSED_FAILURE_WEIGHT if case.label == "fail" else 1


def wrong_cases(cases: Sequence[OpenedCase], replies: Replies) -> list[OpenedCase]:
    """Missed failures first. An unknown verdict is wrong."""
    wrong = [case for case in cases if replies[case.content_hash].verdict != case.label]
    return sorted(wrong, key=_weight, reverse=True)


def flips_between(cases: Sequence[OpenedCase], before: Replies, after: Replies) -> Flips:
    was, now = (
        {case.content_hash: _weight(case) for case in wrong_cases(cases, replies)}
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
