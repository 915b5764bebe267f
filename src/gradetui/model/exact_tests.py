"""Exact intervals and tests on counts. scipy is slow to load, so each loads it only when called."""


def at_least(successes: int, trials: int, rate: float) -> float:
    """The chance of so many successes or more, where each trial succeeds at `rate`."""
    if not 0 < successes <= trials:
        return float(successes <= 0)
    from scipy.special import betainc

    return float(betainc(successes, trials - successes + 1, rate))


def lower_bound(successes: int, trials: int) -> float:
    """The lower end of the exact (Clopper-Pearson) 95% interval."""
    if not successes:
        return 0.0
    from scipy.special import betaincinv

    return float(betaincinv(successes, trials - successes + 1, 0.025))


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value for the pairs on which two judges or runs differ."""
    if abs(only_first - only_second) <= 1:
        return 1.0
    return min(1.0, 2 * at_least(max(only_first, only_second), only_first + only_second, 0.5))


def hypergeometric(inside: int, outside: int, drawn: int) -> dict[int, float]:
    """The chance of each number of the drawn items falling inside a group."""
    import numpy
    from scipy.special import betaln, softmax

    counts = numpy.arange(max(0, drawn - outside), min(inside, drawn) + 1)
    rest = drawn - counts
    log_ways = -betaln(counts + 1, inside - counts + 1) - betaln(rest + 1, outside - rest + 1)
    return dict(zip(counts.tolist(), softmax(log_ways).tolist(), strict=True))


def beta_binomial(trials: int, a: float, b: float) -> list[float]:
    """The chance of each number of successes, where their rate follows Beta(a, b)."""
    import numpy
    from scipy.special import betaln, softmax

    counts = numpy.arange(trials + 1)
    rest = trials - counts
    log_chances = betaln(counts + a, rest + b) - betaln(counts + 1, rest + 1)
    return list(map(float, softmax(log_chances)))


def fisher_exact(a: int, b: int, c: int, d: int) -> float:
    """The two-sided p-value for the table [[a, b], [c, d]]."""
    chances = hypergeometric(a + b, c + d, a + c)
    seen = chances[a] * (1 + 1e-7)  # so that rounding loses no table that is just as likely
    return min(1.0, sum(chance for chance in chances.values() if chance <= seen))
