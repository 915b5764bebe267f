"""Counts, and the figures that are reported beside a decision."""

from collections import Counter
from collections.abc import Iterable
from operator import add
from typing import get_args

from msgspec import Struct
from msgspec.structs import astuple

from gradetui.model.exact_tests import lower_bound
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Verdict

Interval = tuple[float, float]


class Counts(Struct, frozen=True):
    """`tp` is both pass, and `fp` a judge's pass where people said fail."""

    n: int
    agree: int
    tp: int
    fn: int
    fp: int
    tn: int
    unknown: int
    human_pass: int
    human_fail: int

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(add, astuple(self), astuple(other)))


class Metrics(Struct, kw_only=True):
    """Intervals are exact and 95%. `undefined` gives the reason for each null."""

    agreement: float | None
    interval: Interval | None
    kappa: float | None
    pass_recall: float | None
    pass_recall_interval: Interval | None
    fail_recall: float | None
    fail_recall_interval: Interval | None
    fail_precision: float | None
    undefined: dict[str, str] = {}


_WHY_UNDEFINED = {
    "agreement": "there are no labels",
    "kappa": "the readable verdicts and their labels hold one answer only",
    "pass_recall": "people passed nothing",
    "fail_recall": "people failed nothing",
    "fail_precision": "the judge failed nothing",
}


def count(pairs: Iterable[tuple[PassFail, Verdict]]) -> Counts:
    """Tally (human, judge) pairs, or a Counter of them.

    An unknown verdict is a disagreement, and a miss in its class.
    """
    cells = Counter(pairs)
    tp, fn, unknown_on_pass = (cells["pass", judge] for judge in get_args(Verdict))
    fp, tn, unknown_on_fail = (cells["fail", judge] for judge in get_args(Verdict))
    return Counts(
        *(cells.total(), tp + tn, tp, fn, fp, tn, unknown_on_pass + unknown_on_fail),
        human_pass=tp + fn + unknown_on_pass,
        human_fail=fp + tn + unknown_on_fail,
    )


def exact_interval(successes: int, trials: int) -> Interval | None:
    """The Clopper-Pearson 95% interval."""
    if not trials:
        return None
    low, high = lower_bound(successes, trials), 1 - lower_bound(trials - successes, trials)
    # Rounded so that a record is the same on machines whose last digits differ.
    return round(low, 10), round(high, 10)


def kappa(counts: Counts) -> float | None:
    """Cohen's kappa over the readable verdicts."""
    tp, fn, fp, tn = counts.tp, counts.fn, counts.fp, counts.tn
    return _ratio(2 * (tp * tn - fn * fp), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def measure(counts: Counts) -> Metrics:
    metrics = Metrics(
        agreement=_ratio(counts.agree, counts.n),
        interval=exact_interval(counts.agree, counts.n),
        kappa=kappa(counts),
        pass_recall=_ratio(counts.tp, counts.human_pass),
        pass_recall_interval=exact_interval(counts.tp, counts.human_pass),
        fail_recall=_ratio(counts.tn, counts.human_fail),
        fail_recall_interval=exact_interval(counts.tn, counts.human_fail),
        fail_precision=_ratio(counts.tn, counts.tn + counts.fn),
    )
    metrics.undefined = {
        name: why for name, why in _WHY_UNDEFINED.items() if getattr(metrics, name) is None
    }
    return metrics


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
