"""How far people agree with each other."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec import Struct

from gradetui.ledger.labels import Answer, TextLabel
from gradetui.model.labels import Label, PassFail

_HABIT_LABELS = 20  # fewer say little about a reviewer's habits
_FASTEST_SECONDS = 1.0  # in which anyone could read an item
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
    # Over every two labels on one item, but a tie-breaker's. Format 1 records have only `pairs`.
    both_pass: int = 0
    both_fail: int = 0
    differ: int = 0
    names: dict[str, str] = {}  # as they were typed
    resolved: dict[str, int] = {}  # how many labels each resolver decided

    @property
    def pooled(self) -> tuple[int, int]:
        """How many pairs of labels agree, and how many there are."""
        agree = self.both_pass + self.both_fail
        return agree, agree + self.differ

    def on_class(self, label: PassFail) -> tuple[int, int]:
        """Where one reviewer gave this label, how often another gave it too, and out of what."""
        both = 2 * (self.both_pass if label == "pass" else self.both_fail)
        return both, both + self.differ


def reviewer_agreement(labels: Mapping[str, TextLabel]) -> ReviewerAgreement:
    """Only ordinary labels are compared, as second looks and resolutions go to the hard items."""
    counts, split = Counter(labels.values()), set()
    left_out = tie_breakers((label.votes, n) for label, n in counts.items())
    given: Counter[str] = Counter()
    resolved: Counter[str] = Counter()
    pooled: Counter[str | None] = Counter()
    tallies: Counter[tuple[int, int]] = Counter()
    alike: defaultdict[tuple[str, str], Counter[bool]] = defaultdict(Counter)
    for label, n in counts.items():
        given.update({vote.reviewer: n for vote in label.votes if vote.reviewer})
        if (last := label.resolution) and last.reviewer and last.label != "unsure":
            resolved[last.reviewer] += n
        ordinary = {vote.reviewer: vote.label for vote in label.votes if vote.queue == "sample"}
        answers = sorted((name, answer) for name, answer in ordinary.items() if answer != "unsure")
        for (first, answer), (second, other) in combinations(answers, 2):
            alike[first, second][answer == other] += n
            if left_out.isdisjoint((first, second)):
                pooled[answer if answer == other else "differ"] += n
        if len(answers) > 1:
            passes = sum(answer == "pass" for _, answer in answers)
            tallies[passes, len(answers) - passes] += n
            if 0 < passes < len(answers):
                split.add(label)
    pairs = [Pair(*names, met[True], met.total()) for names, met in sorted(alike.items())]
    return ReviewerAgreement(
        dict(sorted(given.items())),
        *_krippendorff_alpha(tallies),
        pairs=pairs if len(given) <= MOST_REVIEWERS_PAIRED else [],
        both_pass=pooled["pass"],
        both_fail=pooled["fail"],
        differ=pooled["differ"],
        split=sorted(text for text, label in labels.items() if label in split) if split else [],
        resolved=dict(sorted(resolved.items())),
    )


def tie_breakers(items: Iterable[tuple[Sequence[Answer], int]]) -> set[str]:
    """Who sees mostly items that split the others, from sets of answers and how often each came.

    They agree with few, through no fault of theirs or of the rubric.
    """
    lead: Counter[str] = Counter()
    for answers, n in items:
        for answer in answers:
            others = {other.label for other in answers if other is not answer}
            lead[answer.reviewer] += n if {"pass", "fail"} <= others else -n
    return set(+lead)


def _krippendorff_alpha(tallies: Counter[tuple[int, int]]) -> tuple[float | None, str | None]:
    """Nominal alpha from how many items had each (passes, fails), or why there is none."""
    if not tallies:
        return None, "no item has two labels"
    all_passes = sum(n * passes for (passes, _), n in tallies.items())
    all_fails = sum(n * fails for (_, fails), n in tallies.items())
    if not (all_passes and all_fails):
        return None, "every label is the same"
    observed = sum(
        n * passes * fails / (passes + fails - 1) for (passes, fails), n in sorted(tallies.items())
    )
    return 1 - observed * (all_passes + all_fails - 1) / (all_passes * all_fails), None


class Work(NamedTuple):
    labels: int
    concerns: list[str]


def work_by_reviewer(tally: Mapping[tuple[str, Label, float | None], int]) -> dict[str, Work]:
    """From how often each reviewer gave each label in each number of seconds."""
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    seconds: defaultdict[str, list[float]] = defaultdict(list)
    for (key, label, taken), count in tally.items():
        labels[key][label] += count
        if taken is not None:
            seconds[key] += [taken] * count
    return {key: _work(labels[key], sorted(seconds[key])) for key in sorted(labels)}


def _work(labels: Counter[str], seconds: Sequence[float]) -> Work:
    concerns = []
    if len(seconds) >= _HABIT_LABELS and (usual := seconds[len(seconds) // 2]) < _FASTEST_SECONDS:
        concerns.append(f"is implausibly fast: {usual:.1f} s for a typical item")
    if labels.total() >= _HABIT_LABELS and len(labels) == 1:
        concerns.append(f"gave one answer to all {labels.total():,} items")
    return Work(labels.total(), concerns)
