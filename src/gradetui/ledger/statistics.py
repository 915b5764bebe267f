"""Counts, and the figures that are reported beside a decision."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from gradetui.model.exact_tests import lower_bound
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


def count(pairs: Iterable[tuple[str, Verdict]]) -> Counts:
    """Tally (human, judge) pairs, or a Counter of them, less those whose label is a conflict.

    An unknown verdict is a disagreement, and a miss in its class.
    """
    cells = Counter(pairs)
    tp, fn, unknown_on_pass = (cells["pass", judge] for judge in get_args(Verdict))
    fp, tn, unknown_on_fail = (cells["fail", judge] for judge in get_args(Verdict))
    passes, fails = tp + fn + unknown_on_pass, fp + tn + unknown_on_fail
    unknown = unknown_on_pass + unknown_on_fail
    return Counts(passes + fails, tp + tn, tp, fn, fp, tn, unknown, passes, fails)


def exact_interval(successes: int, trials: int) -> Interval | None:
    """The Clopper-Pearson 95% interval."""
    if not trials:
        return None
    low, high = lower_bound(successes, trials), 1 - lower_bound(trials - successes, trials)
    # Rounded so that a record is the same on machines whose last digits differ.
    return round(low, 10), round(high, 10)


def measure(counts: Counts) -> Metrics:
    """Kappa is Cohen's, over the readable verdicts."""
    tp, fn, fp, tn = counts.tp, counts.fn, counts.fp, counts.tn
    metrics = Metrics(
        agreement=_ratio(counts.agree, counts.n),
        interval=exact_interval(counts.agree, counts.n),
        kappa=_ratio(2 * (tp * tn - fn * fp), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        pass_recall=_ratio(tp, counts.human_pass),
        pass_recall_interval=exact_interval(tp, counts.human_pass),
        fail_recall=_ratio(tn, counts.human_fail),
        fail_recall_interval=exact_interval(tn, counts.human_fail),
        fail_precision=_ratio(tn, tn + fn),
    )
    reasons = {name: why for name, why in _WHY_UNDEFINED.items() if getattr(metrics, name) is None}
    return replace(metrics, undefined=reasons)


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
