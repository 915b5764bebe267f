"""The opened items on which a judge differs from people, or from another judge."""

from collections.abc import Sequence

from msgspec import Struct

from gradetui.calibration.comparison import EvidencePair, JudgeComparison, compare, flipped, paired
from gradetui.calibration.record import Evidence
from gradetui.calibration.summary import MISSES, Basis, miss_of
from gradetui.chat import plain_text
from gradetui.items import Shown
from gradetui.labels import PassFail
from gradetui.store.findings import Vote, votes_on
from gradetui.store.items import item_by_key
from gradetui.verdicts import Verdict
from gradetui.workflows.reviewing.review import JudgeRevision, Review


class Opinion(Struct):
    judge: str
    verdict: Verdict
    reason: str


class OpenedItem(Struct):
    id: str
    shown: Shown
    label: PassFail  # as it stood when it was opened
    votes: list[Vote]
    opinions: list[Opinion]

    def mentions(self, words: str) -> bool:
        texts = [self.id, *(plain_text(value) for _, value in self.shown.sections())]
        texts += [vote.note for vote in self.votes] + [said.reason for said in self.opinions]
        return any(words.casefold() in text.casefold() for text in texts)


def disagreements(review: Review, judge: JudgeRevision) -> list[Evidence]:
    """Missed failures first, and each kind in the seeded order."""
    rows = review.on_opened(judge, examples=True) if review.is_scored(judge) else []
    return [row for kind in MISSES for row in rows if miss_of(row) == kind]


def opened_item(review: Review, content_hash: str, judges: Sequence[JudgeRevision]) -> OpenedItem:
    label, key = review.opened[content_hash].label, review.cards[content_hash].item
    item = item_by_key(review.session, key)
    replies = [(judge.name, review.replies(judge)[key]) for judge in judges]
    return OpenedItem(
        item.id,
        item.shown(review.stored.rubric.show),
        label,
        votes_on(review.session, review.stored, content_hash),
        [Opinion(name, reply.verdict, reply.reason or reply.raw or "") for name, reply in replies],
    )


def compare_judges(
    review: Review, first: JudgeRevision, second: JudgeRevision
) -> JudgeComparison | None:
    """On the labels that both were decided on, or failing that on the opened ones."""
    basis: Basis = "decision"
    pairs = paired(first.decision, second.decision)
    if not pairs:
        basis, pairs = "practice", _opened_pairs(review, first, second)
    if not pairs:
        return None
    keys = [review.cards[row.item].item for row, _ in pairs if row.item in review.cards]
    by_judge = [review.replies(first), review.replies(second)]
    replies = [[own[key] for key in keys if key in own] for own in by_judge]
    return compare([first.name, second.name], pairs, replies, basis)


def flips(
    review: Review, first: JudgeRevision, second: JudgeRevision
) -> tuple[list[EvidencePair], list[EvidencePair]]:
    """The opened items that only the first got right, and those that only the second did."""
    return flipped(_opened_pairs(review, first, second))


def _opened_pairs(
    review: Review, first: JudgeRevision, second: JudgeRevision
) -> list[EvidencePair]:
    if not (review.is_scored(first) and review.is_scored(second)):
        return []
    return paired(review.on_opened(first), review.on_opened(second))
