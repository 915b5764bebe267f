"""How many labels to ask people for, so that they are asked only once."""

from collections import Counter
from math import sqrt
from typing import NamedTuple

from gradetui.ledger.rules import Pair, Pairs, decide
from gradetui.model.rubric import Policy

_STEP = 10  # totals are round, so that the number counts down steadily
_MOST_ASKED = 10  # times the rubric's min_labels; past that, other outputs are needed
# How much bad luck to allow for, in standard deviations. Together they suffice four times in five.
_FEWER_FAILS, _MORE_MISSES = 0.6, 1.3
# Until labels show how often outputs fail, it is as if one in four had.
_ASSUMED_FAILS, _ASSUMED_LABELS = 1, 4


class Tally(NamedTuple):
    """A number of final labels, and how many of them are fails."""

    labels: int = 0
    fails: int = 0


NO_LABELS = Tally()


def labels_needed(
    policy: Policy,
    *,
    setbacks: int = 0,
    scored: Pairs | None = None,
    unscored: Tally = NO_LABELS,
    seen: Tally = NO_LABELS,
    at_least: int = 0,
) -> int:
    """How many more labels certify a good judge four times in five.

    A good judge makes half of the misses that the bar allows. It has `scored` behind it, and
    `unscored` labels that will count. `seen` is every label so far, which shows the share of fails.
    """
    scored = scored or Counter()
    counted = unscored.labels + sum(n for pair, n in scored.items() if pair.final != "conflict")
    if 0 < seen.labels < policy.min_labels:  # so few would make the number jump about
        return labels_needed(policy, setbacks=setbacks) - counted
    known = seen.labels + _ASSUMED_LABELS
    fail_rate, miss_rate = (seen.fails + _ASSUMED_FAILS) / known, (1 - policy.agreement) / 2
    step = max((pair.step for pair in scored), default=0) + 1

    def suffices(more: int) -> bool:
        # The share of fails is itself an estimate.
        doubt = sqrt(1 + more / max(known, policy.min_labels / 2))
        labels = unscored.labels + more
        fails = unscored.fails + _count(more, fail_rate, -_FEWER_FAILS * doubt)
        missed_fails = _count(fails, miss_rate, _MORE_MISSES)
        false_alarms = min(labels - fails, _count(labels, miss_rate, _MORE_MISSES) - missed_fails)
        coming = {
            Pair(step, "fail", "fail", "fail"): fails - missed_fails,
            Pair(step, "fail", "fail", "pass"): missed_fails,
            Pair(step, "pass", "pass", "pass"): labels - fails - false_alarms,
            Pair(step, "pass", "pass", "fail"): false_alarms,
        }
        return decide(scored + Counter(coming), policy, setbacks=setbacks).outcome == "certified"

    if not at_least and suffices(0):
        return 0
    first = max(1, at_least, policy.min_labels - counted)
    first += -(counted + first) % _STEP
    choices = range(first, max(first, _MOST_ASKED * policy.min_labels) + 1, _STEP)
    return next(filter(suffices, choices), choices[-1])


def _count(trials: int, rate: float, deviations: float) -> int:
    """The number of events that lies so many standard deviations from the expected one."""
    events = trials * rate + deviations * sqrt(trials * rate * (1 - rate))
    return max(0, min(trials, round(events)))
