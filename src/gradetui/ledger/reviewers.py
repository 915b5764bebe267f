"""How far people agree with each other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from math import comb

from msgspec import Struct

from gradetui.model.consensus import votes_by_hash
from gradetui.model.labels import Answer, PassFail

# Fewer labels than this say little about a reviewer's habits.
HABIT_LABELS = 20
FASTEST_PLAUSIBLE_SECONDS = 1.0
MOST_REVIEWERS_PAIRED = 20  # past this, nobody would read a line for each pair


class Pair(Struct):
    first: str
    second: str
    agree: int
    n: int


class ReviewerAgreement(Struct):
    """Taken over pass and fail labels, before any resolution."""

    labels: dict[str, int] = {}  # by reviewer, unsure ones too
    alpha: float | None = None
    alpha_undefined: str | None = None
    pairs: list[Pair] = []
    split: list[str] = []  # content hashes
    # Over every two labels on one item. Format 1 records have only `pairs`.
    both_pass: int = 0
    both_fail: int = 0
    differ: int = 0

    @property
    def pooled(self) -> tuple[int, int]:
        """How many pairs of labels agree, and how many there are."""
        agree = self.both_pass + self.both_fail
        if agree or self.differ:
            return agree, agree + self.differ
        return sum(pair.agree for pair in self.pairs), sum(pair.n for pair in self.pairs)

    def on_class(self, label: PassFail) -> tuple[int, int]:
        """Where one reviewer gave this label, how often another gave it too, and out of what."""
        both = 2 * (self.both_pass if label == "pass" else self.both_fail)
        return both, both + self.differ

    @property
    def under_ninety_percent(self) -> bool:
        agree, n = self.pooled
        return 10 * agree < 9 * n


def reviewer_agreement(answers: Iterable[Answer]) -> ReviewerAgreement:
    own = [answer for answer in answers if answer.queue == "sample"]
    labels = dict(sorted(Counter([answer.reviewer for answer in own]).items()))
    units: dict[str, list[tuple[str, PassFail]]] = {}
    for content_hash, votes in votes_by_hash(own if len(labels) > 1 else []).items():
        decided = sorted((name, v.label) for name, v in votes.items() if v.label != "unsure")
        if len(decided) > 1:
            units[content_hash] = decided
    tallies = {
        content_hash: (sum(label == "pass" for _, label in unit), len(unit))
        for content_hash, unit in units.items()
    }
    return ReviewerAgreement(
        labels,
        *_krippendorff_alpha(list(tallies.values())),
        pairs=_pairs(units) if len(labels) <= MOST_REVIEWERS_PAIRED else [],
        both_pass=sum(comb(passes, 2) for passes, _ in tallies.values()),
        both_fail=sum(comb(size - passes, 2) for passes, size in tallies.values()),
        differ=sum(passes * (size - passes) for passes, size in tallies.values()),
        split=sorted(
            content_hash for content_hash, (passes, size) in tallies.items() if 0 < passes < size
        ),
    )


def _pairs(units: dict[str, list[tuple[str, PassFail]]]) -> list[Pair]:
    met: Counter[tuple[str, str]] = Counter()
    agreed: Counter[tuple[str, str]] = Counter()
    for unit in units.values():
        for (first, first_label), (second, second_label) in combinations(unit, 2):
            met[first, second] += 1
            agreed[first, second] += first_label == second_label
    return [Pair(*names, agreed[names], n) for names, n in sorted(met.items())]


def _krippendorff_alpha(units: list[tuple[int, int]]) -> tuple[float | None, str | None]:
    """Nominal alpha from each item's (passes, labels), or why there is none."""
    if not units:
        return None, "no item has two labels"
    passes, total = (sum(column) for column in zip(*units, strict=True))
    if passes in (0, total):
        return None, "every label is the same"
    observed = sum(k * (size - k) / (size - 1) for k, size in sorted(units))
    return 1 - observed * (total - 1) / (passes * (total - passes)), None


def habits(labels: Counter[str], seconds: Sequence[float]) -> list[str]:
    """What is odd about one reviewer's work, given their answers and the time that each took."""
    odd = []
    usual = sorted(seconds)[len(seconds) // 2] if len(seconds) >= HABIT_LABELS else None
    if usual is not None and usual < FASTEST_PLAUSIBLE_SECONDS:
        odd.append(f"is implausibly fast: {usual:.1f} s for a typical item")
    if labels.total() >= HABIT_LABELS and len(labels) == 1:
        odd.append(f"gave one answer to all {labels.total():,} items")
    return odd
