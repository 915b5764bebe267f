"""How far people agree, and whose fault a rejection is: the judge, the labels or the question."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from math import sqrt
from statistics import fmean
from typing import Literal, NamedTuple

from msgspec import Struct

from gradetui.ledger.labels import Answer, TextLabel
from gradetui.ledger.reviewers import tie_breakers
from gradetui.ledger.rules import MISSES_IN_A_CLASS
from gradetui.ledger.standing import Scoring
from gradetui.model.exact_tests import at_least, fisher_exact
from gradetui.model.text import percent, plural, share
from gradetui.model.verdicts import Verdict

Cause = Literal["judge", "labels", "question"]
FEWEST_ITEMS = 20  # under this, a reviewer's or a team's agreement says little
_APART = 0.05  # how seldom chance may give so one-sided a result, to blame a reviewer
_EVEN = 0.2  # how often it must, to rule that out
_ONE_SIDED = 2.5  # the odds from which a difference matters, however many items show it
_TOO_CLOSE = 0.3  # standard errors around the bar
_OVERSAMPLED = 1.01  # past this, weighting shows in the figure
_HOPELESS = 0.75  # people who follow a rubric at all agree with a sound judge more than this


class Agreement(NamedTuple):
    agree: int
    n: int


class ReviewerScore(Struct):
    name: str
    labels: int
    with_people: Agreement
    with_judge: Agreement
    breaks_ties: bool  # sees mostly items that split the others, so is in no figure


class Ceiling(Struct):
    """On items that several people labelled: how often one agrees with another, and the judge."""

    items: int
    people: float
    judge: float | None
    is_estimate: bool  # for all items, from ones with more or less than their share of its misses
    counted: Agreement  # over every two answers on one item, with no weighting
    is_of_scored: bool = False  # the items are only those that score a judge


class Diagnosis(Struct):
    cause: Cause | None  # None while the evidence cannot tell
    reason: str


class _Items(NamedTuple):
    """Items that have the same independent answers and the same verdict."""

    answers: list[Answer]
    verdict: Verdict | None
    n: int

    @property
    def disagreed(self) -> bool:
        return self.verdict is not None and self.answers[0].label != self.verdict

    @property
    def alike(self) -> list[bool]:
        """For every two answers, whether they are the same."""
        return [first.label == second.label for first, second in combinations(self.answers, 2)]


class _Outlier(NamedTuple):
    chance: float  # of evidence this strong, were the reviewer like the others
    name: str
    evidence: str


class Panel:
    """People's independent answers, beside a judge's verdicts if there are any."""

    def __init__(
        self, counts: Iterable[tuple[TextLabel, Verdict | None, int]], names: Mapping[str, str]
    ) -> None:
        self._names, self._labels, groups = names, Counter[str](), []
        for label, verdict, n in counts:
            groups.append(_Items(_own_answers(label), verdict, n))
            self._labels.update({own.reviewer: n for own in label.answers if _is_decided(own)})
        left_out = tie_breakers((answers, n) for answers, _, n in groups)
        self._groups = [
            group._replace(answers=answers)
            for group in groups
            if (answers := [a for a in group.answers if a.reviewer not in left_out])
        ]
        self._shared = [group for group in self._groups if len(group.answers) > 1]
        self._people = {answer.reviewer for group in self._groups for answer in group.answers}
        # Shared items stand for their own sessions only, or a judge that declines later would
        # seem to show that people had come to agree less.
        sessions = {group.answers[0].session for group in self._shared}
        self._sampled = [group for group in self._groups if group.answers[0].session in sessions]
        # The share of the judge's agreements, and disagreements, that several people labelled.
        shared, sampled = _by_disagreement(self._shared), _by_disagreement(self._sampled)
        self._rates = {True: 1.0, False: 1.0} | {key: n / sampled[key] for key, n in shared.items()}

    @classmethod
    def of_labels(cls, labels: Mapping[str, TextLabel], names: Mapping[str, str]) -> "Panel":
        return cls(((label, None, n) for label, n in Counter(labels.values()).items()), names)

    @classmethod
    def of_scoring(cls, scoring: Scoring, names: Mapping[str, str]) -> "Panel":
        groups = scoring.groups.items()
        return cls(((label, pair.verdict, n) for (label, _), (pair, n) in groups), names)

    def _name(self, reviewer: str) -> str:
        return self._names.get(reviewer, reviewer)

    def ceiling(self) -> Ceiling | None:
        """A second look takes every disagreement and only some agreements, so those weigh more."""
        if not (shared := self._shared):
            return None
        rates = {self._rates[group.disagreed] for group in shared}
        weights = [group.n * len(group.alike) / self._rates[group.disagreed] for group in shared]
        judge = (fmean(a.label == group.verdict for a in group.answers) for group in shared)
        alike = sum(group.n * sum(group.alike) for group in shared)
        return Ceiling(
            sum(group.n for group in shared),
            fmean((fmean(group.alike) for group in shared), weights),
            fmean(judge, weights) if shared[0].verdict else None,
            is_estimate=max(rates) > _OVERSAMPLED * min(rates),
            counted=Agreement(alike, sum(group.n * len(group.alike) for group in shared)),
            is_of_scored=shared[0].verdict is not None,
        )

    def speaks_for_misses(self) -> bool:
        """Whether most of the judge's misses are in sessions in which people were compared."""
        return 2 * _by_disagreement(self._sampled)[True] >= _by_disagreement(self._groups)[True]

    def undisputed_misses(self) -> str | None:
        """Evidence that the judge errs where people do not, which a clearer question cannot mend.

        A judge like any reviewer would be the odd one out as often as the first to answer is.
        """
        cells: Counter[tuple[str | None, ...]] = Counter()
        for (first, second, *_), verdict, n in self._shared:
            cells[first.label, second.label, verdict] += n
        for label, other in (("fail", "pass"), ("pass", "fail")):
            missed, outvoted = cells[label, label, other], cells[other, label, label]
            agreed_on = sum(
                group.n / self._rates[group.disagreed]
                for group in self._shared
                if group.answers[0].label == group.answers[1].label == label
            )
            is_too_many = missed / self._rates[True] > MISSES_IN_A_CLASS * agreed_on
            is_odd = missed > _ONE_SIDED * outvoted
            if is_too_many and is_odd and at_least(missed, missed + outvoted, 0.5) < _APART:
                return f"it {other}ed {plural(missed, 'output')} that two people both {label}ed"
        return None

    def reviewers(self) -> list[ReviewerScore]:
        people: defaultdict[str, Counter[bool]] = defaultdict(Counter)
        judge: defaultdict[str, Counter[bool]] = defaultdict(Counter)
        for answers, verdict, n in self._groups:
            for answer in answers:
                if verdict:
                    judge[answer.reviewer][answer.label == verdict] += n
                for other in answers:
                    if other is not answer:
                        people[answer.reviewer][answer.label == other.label] += n
        return [
            ReviewerScore(
                self._name(name),
                labels,
                Agreement(people[name][True], people[name].total()),
                Agreement(judge[name][True], judge[name].total()),
                name not in self._people,
            )
            for name, labels in sorted(self._labels.items())
        ]

    def outliers(self) -> Iterator[_Outlier]:
        """Each reviewer who may stand apart, whether on shared items or on their own."""
        for name in sorted(self._people):
            yield from self._outvoted(name, self._rates[True] / sum(self._rates.values()))
            yield from self._apart_on_own_items(name)

    def _outvoted(self, name: str, first_loses: float) -> Iterator[_Outlier]:
        """Where people split, the judge breaks a tie. Neither side should lose most of the time.

        `first_loses` is how often the first to answer would, given which items were seen twice.
        """
        lost, splits, expected = 0, 0, 0.0
        for answers, verdict, n in self._shared:
            labels = [answer.label for answer in answers]
            own = next((answer for answer in answers if answer.reviewer == name), None)
            if own and len(set(labels)) > 1 and verdict != "unknown":
                splits += n
                lost += n * (2 * [*labels, verdict].count(own.label) <= len(labels))
                expected += n * (first_loses if own is answers[0] else 1 - first_loses)
        if lost and lost * (splits - expected) >= _ONE_SIDED * expected * (splits - lost):
            evidence = (
                f"where people split, {self._name(name)} was against both a colleague and "
                f"the judge on {lost:,} of {splits:,}"
            )
            yield _Outlier(at_least(lost, splits, expected / splits), name, evidence)

    def _apart_on_own_items(self, name: str) -> Iterator[_Outlier]:
        """Items are dealt at random, so a judge should do as well on one person's as on any."""
        own = _by_disagreement(group for group in self._groups if group.answers[0].reviewer == name)
        rest = _by_disagreement(self._groups) - own
        is_worse = own[True] * rest[False] > _ONE_SIDED * rest[True] * own[False]
        if is_worse and min(own.total(), rest.total()) >= FEWEST_ITEMS:
            evidence = (
                f"the judge agrees with {self._name(name)} on {share(own[False], own.total())}, "
                f"and with the others on {share(rest[False], rest.total())}"
            )
            chance = fisher_exact(own[True], own[False], rest[True], rest[False])
            yield _Outlier(chance * len(self._people), name, evidence)


def _by_disagreement(groups: Iterable[_Items]) -> Counter[bool]:
    """How many items the judge disagreed on, and did not."""
    counts: Counter[bool] = Counter()
    for group in groups:
        counts[group.disagreed] += group.n
    return counts


def _is_decided(answer: Answer) -> bool:
    return bool(answer.reviewer) and answer.label != "unsure"


def _own_answers(label: TextLabel) -> list[Answer]:
    """Each person's first pass or fail. A third look, like a resolution, sees only hard items."""
    answers: dict[str, Answer] = {}
    for vote in sorted(label.votes, key=lambda vote: vote.step):
        is_third_look = vote.queue == "second-look" and len(answers) > 1
        if _is_decided(vote) and not is_third_look:
            answers.setdefault(vote.reviewer, vote)
    return list(answers.values())


def diagnose(panel: Panel, scoring: Scoring, bar: float, *, could_reverse: bool) -> Diagnosis:
    """`could_reverse` says that a second look could plausibly bring the judge to the line."""
    ceiling, outlier = panel.ceiling(), min(panel.outliers(), default=_Outlier(1, "", ""))
    is_unsettled = could_reverse or any(pair.final == "conflict" for pair in scoring.tally)
    if outlier.chance < _APART and (is_unsettled or _rests_on(scoring, outlier.name)):
        return _points_to("labels", outlier.evidence)
    if not (ceiling and ceiling.items >= FEWEST_ITEMS and panel.speaks_for_misses()):
        return _with_no_ceiling(scoring, could_reverse)
    basis = "by an estimate from" if ceiling.is_estimate else "on the same"
    figures = (
        f"{basis} {plural(ceiling.items, 'item')} people agree with each other "
        f"{percent(ceiling.people)} of the time, and with the judge {percent(ceiling.judge or 0)}"
    )
    is_even = outlier.chance > _EVEN or not is_unsettled
    margin = _TOO_CLOSE * sqrt(bar * (1 - bar) / ceiling.items)
    is_clear = is_even and ceiling.people > bar + margin  # the question, to people
    is_unclear = is_even and ceiling.people <= bar - margin
    if is_clear and not could_reverse:
        return _points_to("judge", figures)
    if evidence := panel.undisputed_misses():
        also = f". The question may be unclear too: {figures}" if is_unclear else ""
        return _points_to("judge", evidence + also)
    if is_unclear:
        return _points_to("question", figures)
    if is_clear:
        return Diagnosis(None, f"It may be the judge, or slips in the labels: {figures}.")
    return Diagnosis(None, f"The evidence cannot yet tell whose fault it is: {figures}.")


def _points_to(cause: Cause, evidence: str) -> Diagnosis:
    return Diagnosis(cause, f"The evidence points to the {cause}: {evidence}.")


def _rests_on(scoring: Scoring, name: str) -> bool:
    """Whether some of the judge's misses are against this person's word alone."""
    return any(
        pair.final != pair.verdict and [answer.reviewer for answer in label.answers] == [name]
        for (label, _), (pair, _) in scoring.groups.items()
    )


def _with_no_ceiling(scoring: Scoring, could_reverse: bool) -> Diagnosis:
    counts, misses = scoring.counts, [pair for pair in scoring.tally if pair.final != pair.verdict]
    if not (counts.tn and counts.tp):
        return _points_to("judge", f"it never got a {'pass' if counts.tn else 'fail'} right")
    if not could_reverse and all(pair.looked_again or pair.verdict == "unknown" for pair in misses):
        return _points_to("judge", "its misses stand, whatever people may have got wrong")
    if at_least(counts.n - counts.agree, counts.n, 1 - _HOPELESS) < _APART:
        return _points_to("judge", "it is too far from people for their slips to explain")
    causes = "the judge, the labels or the question"
    return Diagnosis(None, f"One look at each item cannot tell whether {causes} is at fault.")
