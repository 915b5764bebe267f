import pytest

from benchmarks.simulate_rules import SCENARIOS, simulate, simulate_retries

EXPECTED = [(0.61, 0), (0.97, 0), (0.92, 0.06), (0.23, 0.23), (0.99, 0.98), (1, 0.97)]


@pytest.mark.parametrize(("scenario", "expected"), list(zip(SCENARIOS, EXPECTED, strict=True)))
def test_the_rules_stop_useless_judges_and_pass_good_ones(scenario, expected):
    assert simulate(scenario, runs=500)[:2] == pytest.approx(expected, abs=0.06)


def test_the_retry_rule_stops_shopping_for_a_lucky_judge():
    assert simulate_retries(100, remember=False) > 0.8
    assert simulate_retries(100, remember=True) < 0.4
