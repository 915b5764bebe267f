"""The opened items on which a judge differs, with the lead's marks."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from gradetui.calibration.rubric_state import JudgeState
from gradetui.ledger.record import Evidence
from gradetui.model.chat import plain_text
from gradetui.model.items import Shown
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Reply, Verdict
from gradetui.review.comparison import (
    Basis,
    EvidencePair,
    JudgeComparison,
    compare,
    flipped,
    paired,
)
from gradetui.review.review import Miss, Review, miss_of
from gradetui.store.items import item_by_key
from gradetui.store.marks import Blame, Finding, Vote, findings, save_finding, votes_on


class Opinion(Struct):
    judge: str
    verdict: Verdict
    reason: str


class OpenedItem(Struct):
    id: str
    shown: Shown
    label: PassFail
    votes: list[Vote]
    opinions: list[Opinion]

    def mentions(self, words: str) -> bool:
        texts = [self.id, *(plain_text(value) for _, value in self.shown.sections())]
        texts += [vote.note for vote in self.votes] + [said.reason for said in self.opinions]
        return any(words.casefold() in text.casefold() for text in texts)


def disagreements(review: Review, judge: JudgeState) -> list[Evidence]:
    """Missed failures first, and each kind in the seeded order."""
    rows = review.on_opened(judge, examples=True)
    return [row for kind in get_args(Miss) for row in rows if miss_of(row) == kind]


def opened_item(review: Review, content_hash: str, judges: Sequence[JudgeState]) -> OpenedItem:
    label, key = review.opened[content_hash], review.cards[content_hash].item
    item = item_by_key(review.session, key)
    replies = [  # a verdict that was given in another session has no reason here
        (
            judge.name,
            review.replies(judge).get(key) or Reply(verdict=review.verdict(judge, content_hash)),
        )
        for judge in judges
    ]
    return OpenedItem(
        item.id,
        item.shown(review.rubric.show),
        label,
        votes_on(review.session_rubric, content_hash),
        [Opinion(name, reply.verdict, reply.reason or reply.raw or "") for name, reply in replies],
    )


def compare_judges(review: Review, first: JudgeState, second: JudgeState) -> JudgeComparison | None:
    """On the labels that both were decided on, or failing that on the opened ones."""
    basis: Basis = "decision"
    pairs = paired(review.decided_rows(first), review.decided_rows(second))
    if not pairs:
        basis, pairs = "practice", _opened_pairs(review, first, second)
    if not pairs:
        return None
    keys = [review.cards[row.item].item for row, _ in pairs if row.item in review.cards]
    by_judge = [review.replies(first), review.replies(second)]
    replies = [[own[key] for key in keys if key in own] for own in by_judge]
    return compare([first.name, second.name], pairs, replies, basis)


def flips(
    review: Review, first: JudgeState, second: JudgeState
) -> tuple[list[EvidencePair], list[EvidencePair]]:
    """The opened items that only the first got right, and those that only the second did."""
    return flipped(_opened_pairs(review, first, second))


def _opened_pairs(review: Review, first: JudgeState, second: JudgeState) -> list[EvidencePair]:
    return paired(review.on_opened(first), review.on_opened(second))


UNMARKED = "unmarked"


class ListFilter(Struct):
    only: str | None = None  # a kind of disagreement, a blame, or UNMARKED
    search: str = ""


class DisagreementList:
    """Items are known by their content hashes. No mark changes a label or a decision."""

    def __init__(self, review: Review, judge: JudgeState) -> None:
        self._review, self._judge = review, judge
        rows = disagreements(review, judge)
        self.kinds = {row.item: kind for row in rows if (kind := miss_of(row))}
        self.examples = review.examples()
        self._findings = findings(review.session_rubric)

    def item(self, content_hash: str) -> OpenedItem:
        return opened_item(self._review, content_hash, [self._judge])

    def finding(self, content_hash: str) -> Finding:
        return self._findings.get(content_hash, Finding())

    def kind_counts(self) -> Counter[Miss]:
        return Counter(self.kinds.values())

    def blame_counts(self) -> Counter[Blame]:
        return Counter(blame for key in self.kinds if (blame := self.finding(key).blame))

    def filters(self) -> list[str]:
        """The kinds and marks that some item has."""
        blames = self.blame_counts()
        return [*self.kind_counts(), *([UNMARKED, *blames] if blames else [])]

    def filtered(self, chosen: ListFilter) -> list[str]:
        return [key for key in self.kinds if self._fits(key, chosen)]

    def _fits(self, content_hash: str, chosen: ListFilter) -> bool:
        finding = self.finding(content_hash)
        return chosen.only in (None, self.kinds[content_hash], finding.blame or UNMARKED) and (
            chosen.search.casefold() in finding.note.casefold()
            or self.item(content_hash).mentions(chosen.search)
        )

    def blame(self, content_hash: str, blame: Blame | None) -> None:
        self._save(content_hash, replace(self.finding(content_hash), blame=blame))

    def note(self, content_hash: str, note: str) -> None:
        self._save(content_hash, replace(self.finding(content_hash), note=note))

    def _save(self, content_hash: str, finding: Finding) -> None:
        save_finding(self._review.session_rubric, content_hash, finding)
        self._findings[content_hash] = finding

    def example_label(self, content_hash: str) -> PassFail:
        """People's label, or its opposite if the lead has marked that label as wrong."""
        label = self._review.opened[content_hash]
        if self.finding(content_hash).blame == "label":
            return "fail" if label == "pass" else "pass"
        return label
