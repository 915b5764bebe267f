"""What `align` found, as its JSON gives it."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from gradetui.calibration.record import Evidence
from gradetui.calibration.statistics import Counts
from gradetui.calibration.summary import score_of
from gradetui.chat import plain_text
from gradetui.labels import PassFail
from gradetui.store.items import item_by_key
from gradetui.text import one_line
from gradetui.workflows.aligning.guidelines import HeldOutTest
from gradetui.workflows.aligning.scoring import OpenedCase, Replies
from gradetui.workflows.reviewing.review import Review
from gradetui.workflows.steps import NextStep

AlignOutcome = Literal["revised", "nothing helped", "stopped", "dry run"]


class ListedLabel(Struct):
    id: str
    label: PassFail
    output: str  # its start


class Alignment(Struct, kw_only=True):
    outcome: AlignOutcome
    rubric: str
    judge: str
    opened: int  # labels that it learnt from
    opened_now: int = 0  # that it opened, or in a dry run would offer to
    calls: int = 0  # made, or in a dry run the most that it would make
    writer: str | None = None
    stopped: str | None = None
    path: Path | None = None
    guidelines: list[str] = []
    dropped_guidelines: list[str] = []  # that the judge had before
    discarded: int = 0  # proposed guidelines that quoted an item or were over a limit
    cutoff: str | None = None
    tests: list[HeldOutTest] = []
    before: Counts | None = None
    after: Counts | None = None
    mended: list[ListedLabel] = []
    broke: list[ListedLabel] = []
    doubtful: list[ListedLabel] = []
    labels_needed: int | None = None
    sealed: int | None = None
    next: NextStep | None = None


def counts_of(cases: list[OpenedCase], replies: Replies) -> Counts | None:
    rows = [
        Evidence(case.content_hash, case.label, replies[case.content_hash].verdict, True)
        for case in cases
    ]
    score = score_of(rows, "practice")
    return score.counts if score else None


def listed_label(review: Review, content_hash: str) -> ListedLabel:
    item = item_by_key(review.session, review.cards[content_hash].item)
    output = one_line(plain_text(item.output))
    return ListedLabel(item.id, review.opened[content_hash].label, output)
