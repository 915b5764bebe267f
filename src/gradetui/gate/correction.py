"""A pass rate corrected for a judge's known errors."""

from math import sqrt

from gradetui.gate.decision import Corrected

_Z = 1.959963984540054
Count = tuple[int, int]  # so many, out of so many


def corrected_rate(passes: Count, on_passes: Count, on_fails: Count) -> Corrected | None:
    """The Rogan-Gladen estimate with the Lang-Reiczigel 95% interval.

    `passes` is what the judge passed in this run. `on_passes` is what it passed of the outputs
    that people passed, and `on_fails` what it withheld a pass from of those that they failed.
    """
    if not (passes[1] and on_passes[1] and on_fails[1]):
        return None
    observed, sensitivity, specificity = (k / n for k, n in (passes, on_passes, on_fails))
    if sensitivity + specificity <= 1:
        return None
    rate = (observed + specificity - 1) / (sensitivity + specificity - 1)
    return Corrected(observed, _clip(rate), _interval(passes, on_passes, on_fails))


def _interval(passes: Count, on_passes: Count, on_fails: Count) -> tuple[float, float]:
    seen, seen_variance = _adjusted(passes, _Z**2)
    sensitivity, sensitivity_variance = _adjusted(on_passes, 2)
    specificity, specificity_variance = _adjusted(on_fails, 2)
    skill = sensitivity + specificity - 1
    if skill <= 0:
        return 0.0, 1.0
    rate = (seen + specificity - 1) / skill
    shift = 2 * _Z**2 * (rate * sensitivity_variance - (1 - rate) * specificity_variance)
    variance = seen_variance + rate**2 * sensitivity_variance
    variance += (1 - rate) ** 2 * specificity_variance
    reach = _Z * sqrt(variance) / skill
    return _clip(rate + shift - reach), _clip(rate + shift + reach)


def _adjusted(count: Count, added: float) -> tuple[float, float]:
    """A share and its variance, after adding trials of which half succeed."""
    trials = count[1] + added
    share = (count[0] + added / 2) / trials
    return share, share * (1 - share) / trials


def _clip(share: float) -> float:
    return min(1.0, max(0.0, share))
