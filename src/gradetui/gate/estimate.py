"""What a judge's known errors mean for a run's true pass rate and noise. Neither decides."""

from collections.abc import Mapping
from fractions import Fraction
from math import floor, sqrt
from typing import NamedTuple

from gradetui.gate.decision import Corrected
from gradetui.ledger.statistics import Counts
from gradetui.model.exact_tests import at_least, beta_binomial
from gradetui.model.labels import PassFail
from gradetui.model.verdicts import Verdict

_Z = 1.959963984540054
Count = tuple[int, int]  # so many, out of so many
_FEWEST_LABELS = 10


class Stratum(NamedTuple):
    """The outputs that a judge passed, or those that it did not, and people's labels on them."""

    size: int
    labelled: int
    passed: int  # by people


def true_rate(
    verdicts: Mapping[int, Verdict], labels: Mapping[int, PassFail], counts: Counts
) -> Corrected | None:
    """From the run's own labels where it has enough, and otherwise from the certificate."""
    strata = []
    for judge_passed in (True, False):
        keys = [key for key, verdict in verdicts.items() if (verdict == "pass") == judge_passed]
        given = [labels[key] for key in keys if key in labels]
        strata.append(Stratum(len(keys), len(given), given.count("pass")))
    # As a test of passing, an unknown verdict is one more that is not a pass.
    recalls = (counts.tp, counts.human_pass), (counts.human_fail - counts.fp, counts.human_fail)
    return labelled_rate(*strata) or corrected_rate((strata[0].size, len(verdicts)), *recalls)


def labelled_rate(passes: Stratum, others: Stratum) -> Corrected | None:
    """From the run's own labels: each stratum is estimated apart, and the two are added up.

    A labelled output is known. The rest follow their stratum's Jeffreys posterior.
    None where the labels are too few to say more than the certificate does.
    """
    strata = (passes, others)
    size, labels, known = map(sum, zip(*strata, strict=True))
    is_unseen = any(stratum.size and not stratum.labelled for stratum in strata)
    if is_unseen or not size or labels < min(size, _FEWEST_LABELS):
        return None
    from numpy.fft import irfft, rfft  # slow to load

    # The chance of each number of passes among the unlabelled: the convolution of the strata's.
    totals, expected, spectra = size - labels + 1, float(known), []
    for outputs, labelled, passed in strata:
        expected += (outputs - labelled) * (passed + 0.5) / (labelled + 1)
        chances = beta_binomial(outputs - labelled, passed + 0.5, labelled - passed + 0.5)
        spectra.append(rfft(chances, totals))
    up_to = irfft(spectra[0] * spectra[1], totals).cumsum()
    low, high = ((known + int(up_to.searchsorted(tail))) / size for tail in (0.025, 0.975))
    return Corrected(passes.size / size, expected / size, (low, high), labels)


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


def chance_closed_by_noise(
    cases: int, false_alarms: float, threshold: Fraction, max_drop: Fraction | None
) -> float:
    """How often a flawless run misses a bar, where the judge fails each case with this chance.

    The baseline is taken to be another such run.
    """
    allowed = floor((1 - threshold) * cases)
    if max_drop is None:
        return at_least(allowed + 1, cases, false_alarms)
    tails = [at_least(fails, cases, false_alarms) for fails in range(allowed + 2)]
    fall = floor(max_drop * cases)
    return 1 - sum((tails[n] - tails[n + 1]) * tails[max(0, n - fall)] for n in range(allowed + 1))
