import pytest

from benchmarks.simulate_rules import SCENARIOS, simulate, simulate_retries

EXPECTED = [(0.61, 0), (0.97, 0), (0.92, 0.06), (0.23, 0.23), (0.99, 0.98), (1, 0.97)]


@pytest.mark.parametrize(("scenario", "expected"), list(zip(SCENARIOS, EXPECTED, strict=True)))
def test_the_rules_stop_useless_judges_and_pass_good_ones(scenario, expected):
    assert simulate(scenario, runs=500)[:2] == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(
    ("right", "retries", "expected"), [(0.85, 4, (0.58, 0.09)), (0.95, 1, (0.95, 0.93))]
)
def test_the_luck_test_stops_shopping_for_a_judge_and_spares_a_good_one(right, retries, expected):
    assert simulate_retries(right, retries, runs=500)[:2] == pytest.approx(expected, abs=0.06)
