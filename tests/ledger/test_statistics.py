"""The reported figures, against other libraries. Those are slow to load, so tests import them."""

import krippendorff
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.scripted_ledger import ScriptedLedger
from gradetui.ledger.reviewers import reviewer_agreement, work_by_reviewer
from gradetui.ledger.statistics import count, exact_interval, measure
from gradetui.model.exact_tests import at_least, mcnemar
from gradetui.model.text import percent
from tests.calibration.scenes import pairs

sizes = st.integers(0, 300)


def test_known_figures():
    metrics = measure(count(pairs(tp=118, fn=5, fp=2)))
    assert metrics.agreement == 0.944
    assert metrics.kappa == pytest.approx(-4 / 171)
    assert exact_interval(81, 263) == pytest.approx((0.2527, 0.3676), abs=5e-5)
    assert mcnemar(1, 7) == pytest.approx(9 / 128)


@pytest.mark.parametrize(
    ("part", "whole", "shown"),
    [(224, 249, "89.9%"), (29, 100, "29%"), (99_999, 100_000, "99.9%"), (1, 1, "100%")],
)
def test_percentages_round_down(part, whole, shown):
    assert percent(part, whole) == percent(part / whole) == shown


def test_an_unknown_is_a_miss_in_its_class_and_stays_out_of_kappa():
    metrics = measure(count(pairs(tp=8, unknown_on_pass=2, tn=3, unknown_on_fail=1)))
    assert (metrics.pass_recall, metrics.fail_recall, metrics.kappa) == (0.8, 0.75, 1)
    assert metrics.agreement == 11 / 14


def test_an_undefined_figure_is_null_with_a_reason():
    metrics = measure(count(pairs(tp=50)))
    assert (metrics.kappa, metrics.fail_recall, metrics.fail_precision) == (None, None, None)
    assert set(metrics.undefined) == {"kappa", "fail_recall", "fail_precision"}


@given(sizes, sizes, sizes, sizes)
def test_kappa_matches_scikit_learn(tp, fn, fp, tn):
    from sklearn.metrics import cohen_kappa_score

    assume(fn + fp or (tp and tn))
    rows = pairs(tp=tp, fn=fn, fp=fp, tn=tn)
    assert measure(count(rows)).kappa == pytest.approx(cohen_kappa_score(*zip(*rows, strict=True)))


@given(sizes, sizes)
def test_interval_and_mcnemar_match_statsmodels(first, second):
    from statsmodels.stats import contingency_tables, proportion

    assume(first + second)
    interval = proportion.proportion_confint(first, first + second, method="beta")
    assert exact_interval(first, first + second) == pytest.approx(interval, abs=1e-9)
    table = [[0, first], [second, 0]]
    assert mcnemar(first, second) == pytest.approx(contingency_tables.mcnemar(table).pvalue)


@given(st.integers(1, 200_000), st.floats(0, 1), st.floats(0.01, 0.99))
def test_binomial_tail_matches_scipy(trials, part, rate):
    from scipy import stats

    for successes in (round(trials * part), round(trials * rate)):
        expected = stats.binom.sf(successes - 1, trials, rate)
        assert at_least(successes, trials, rate) == pytest.approx(expected, abs=1e-8)


@given(st.lists(st.tuples(*[st.sampled_from(["pass", "fail", "unsure", None])] * 3), min_size=8))
def test_alpha_matches_the_krippendorff_package(units):
    ledger = ScriptedLedger()
    for reviewer in range(3):
        labels = {str(item): unit[reviewer] for item, unit in enumerate(units) if unit[reviewer]}
        ledger.label(labels, str(reviewer))
    people = reviewer_agreement(ledger.evidence.labels)
    assume(people.alpha is not None)
    codes = {"pass": 1, "fail": 0}
    table = [[codes.get(unit[reviewer], float("nan")) for unit in units] for reviewer in range(3)]
    expected = krippendorff.alpha(table, level_of_measurement="nominal")
    assert people.alpha == pytest.approx(expected, abs=1e-9)


def test_odd_habits_need_enough_labels():
    tally = {("few", "pass", 0.3): 19, ("odd", "pass", 0.3): 20}
    work = work_by_reviewer(tally | {("usual", "pass", 6.0): 15, ("usual", "fail", 6.0): 5})
    assert (work["few"], work["usual"]) == ((19, []), (20, []))
    fast, uniform = work["odd"].concerns
    assert "implausibly fast" in fast
    assert "one answer" in uniform
