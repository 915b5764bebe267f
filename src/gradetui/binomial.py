"""Exact tests on counts. They avoid scipy, whose import takes longer than most commands."""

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


def lower_bound(successes: int, trials: int) -> float:
    """The lower end of the exact 95% interval: the rate at which so many have a 2.5% chance."""
    low, high = 0.0, successes / trials
    while high - low > 1e-13:
        middle = (low + high) / 2
        low, high = (middle, high) if at_least(successes, trials, middle) < 0.025 else (low, middle)
    return low


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value for the pairs on which two judges or runs differ."""
    return min(1.0, 2 * at_least(max(only_first, only_second), only_first + only_second, 0.5))


def hypergeometric(inside: int, outside: int, drawn: int) -> dict[int, float]:
    """The chance of each number of the drawn items falling inside a group."""

    def log_ways(n: int, k: int) -> float:
        return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

    total = log_ways(inside + outside, drawn)
    return {
        k: exp(log_ways(inside, k) + log_ways(outside, drawn - k) - total)
        for k in range(max(0, drawn - outside), min(inside, drawn) + 1)
    }


def fisher_exact(a: int, b: int, c: int, d: int) -> float:
    """The two-sided p-value for the table [[a, b], [c, d]]."""
    chances = hypergeometric(a + b, c + d, a + c)
    seen = chances[a] * (1 + 1e-7)  # so that rounding loses no table that is just as likely
    return min(1.0, sum(chance for chance in chances.values() if chance <= seen))
