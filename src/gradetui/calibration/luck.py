"""After a rejection, luck must be ruled out: a likelihood-ratio test that holds at every look."""

from math import ceil, inf, log

from gradetui.rubric import Policy

_ODDS_PER_REJECTION = 10


def rules_out_luck(agree: int, n: int, rejections: int, policy: Policy) -> bool:
    """Whether the labels are 10k times likelier from a good judge than from a poor one."""
    return _shortfall(agree, n, rejections, policy) <= 0


def labels_to_rule_out_luck(
    agree: int, n: int, rejections: int, policy: Policy, rate: float | None = None
) -> int:
    """About how many more labels it takes, in tens.

    The judge is taken to be right at `rate`, and never less often than the test's good judge.
    """
    rate = max(rate or 0, _good(policy))
    gain = _log_ratio(rate, 1 - rate, policy)
    return 10 * ceil(max(0, _shortfall(agree, n, rejections, policy)) / gain / 10)


def labels_for_new_judge(rejections: int, policy: Policy, rate: float | None = None) -> int:
    """About how many sealed labels a judge that has not been decided on will need."""
    return max(policy.min_labels, labels_to_rule_out_luck(0, 0, rejections, policy, rate))


def _good(policy: Policy) -> float:
    return policy.agreement + 0.3 * (1 - policy.agreement)


def _shortfall(agree: int, n: int, rejections: int, policy: Policy) -> float:
    if not rejections:
        return 0
    return log(_ODDS_PER_REJECTION * rejections) - _log_ratio(agree, n - agree, policy)


def _log_ratio(agreed: float, disagreed: float, policy: Policy) -> float:
    good, poor = _good(policy), policy.agreement - 0.05
    if not disagreed:
        return agreed * log(good / poor)
    if good == 1:
        return -inf
    return agreed * log(good / poor) + disagreed * log((1 - good) / (1 - poor))
