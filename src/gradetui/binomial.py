"""Exact binomial tests. They avoid scipy, which `gate` and `verify` must not wait for."""

from math import exp, lgamma, log


def at_least(successes: int, trials: int, rate: float) -> float:
    """The chance of so many successes or more, where each trial succeeds at `rate`."""
    if successes <= 0 or rate >= 1:
        return 1.0
    if successes > trials or rate <= 0:
        return 0.0
    if successes < trials * rate:
        return 1 - at_least(trials - successes + 1, trials, 1 - rate)
    failures = trials - successes
    ways = lgamma(trials + 1) - lgamma(successes + 1) - lgamma(failures + 1)
    term = exp(ways + successes * log(rate) + failures * log(1 - rate))
    total = 0.0
    for count in range(successes, trials + 1):
        if total + term == total:  # past the mean, terms only shrink
            break
        total += term
        term *= (trials - count) / (count + 1) * rate / (1 - rate)
    return total


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value for the pairs on which two judges or runs differ."""
    return min(1.0, 2 * at_least(max(only_first, only_second), only_first + only_second, 0.5))
