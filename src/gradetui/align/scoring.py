"""Opened labels as test cases, and the rule that says whether a change helps on them."""

from typing import Literal

from msgspec import Struct

from gradetui.files.tables.answer_rows import PassIf
from gradetui.judging.grader_source import Grader
from gradetui.judging.llm.judge import Llm
from gradetui.model.items import Shown
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Reply

MISSED_FAILURE_WEIGHT = 2  # a false alarm weighs 1

ChangeKind = Literal["add", "reword", "remove", "answers", "cut-off"]


class OpenedCase(Struct, kw_only=True, eq=False):
    content_hash: str = ""
    item: int = 0  # the key of the first item with this content
    shown: Shown
    label: PassFail
    notes: list[str] = []  # the experts', without their names
    lead_remark: str = ""  # from `review`

    @property
    def weight(self) -> int:
        return MISSED_FAILURE_WEIGHT if self.label == "fail" else 1


Cases = list[OpenedCase]
Replies = dict[OpenedCase, Reply]


class Trial(Struct):
    """How one change did on labels that it was not made from."""

    change: ChangeKind
    text: str
    labels: int
    mended: int
    broke: int
    kept: bool
    own_mended: int = 0  # on balance, of those that it was made from, where that decided it


class Flips(Struct):
    """The cases on which a change went from wrong to right, and from right to wrong."""

    tested: int
    mended: Cases
    broke: Cases

    @property
    def gain(self) -> int:
        return sum(case.weight for case in self.mended) - sum(case.weight for case in self.broke)

    @property
    def is_harmless(self) -> bool:
        """The weights never buy a fall in agreement, or failing everything could win."""
        return self.gain >= 0 and len(self.mended) >= len(self.broke)

    @property
    def helps(self) -> bool:
        return self.is_harmless and self.gain > 0

    def as_trial(self, change: ChangeKind, text: str) -> Trial:
        return Trial(change, text, self.tested, len(self.mended), len(self.broke), self.helps)


class Revision(Struct):
    """With neither an engine nor a cut-off, nothing helped, and the replies are as they were."""

    replies: Replies
    trials: list[Trial]
    doubted: set[OpenedCase]  # the labels that look like slips
    engine: Llm | Grader | None = None  # an imported judge has none
    cutoff: PassIf | None = None
    questions: dict[str, Cases] = {}
    refused: int = 0  # sentences that quoted an item or were too long, even when reworded


def wrong_cases(replies: Replies) -> Cases:
    """Missed failures first. An unknown verdict is wrong."""
    wrong = [case for case, reply in replies.items() if reply.verdict != case.label]
    return sorted(wrong, key=lambda case: -case.weight)


def flips_between(before: Replies, after: Replies) -> Flips:
    """On the cases that `after` has."""
    was_wrong = wrong_cases({case: before[case] for case in after})
    mended = [case for case in was_wrong if after[case].verdict == case.label]
    broke = [case for case in wrong_cases(after) if before[case].verdict == case.label]
    return Flips(len(after), mended, broke)


def both_splits(replies: Replies) -> list[tuple[Cases, Cases]]:
    """A half to learn from and a half to test on, each way round, alike in labels and mistakes."""
    ordered = sorted(replies, key=lambda case: (replies[case].verdict == case.label, case.label))
    return [(ordered[::2], ordered[1::2]), (ordered[1::2], ordered[::2])]
