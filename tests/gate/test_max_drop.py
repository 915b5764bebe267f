"""A run beside its baseline."""

import pytest
from msgspec.structs import replace

from gradetui.gate.cases import question_mark
from gradetui.gate.falls import Baseline, case_results, left_out
from gradetui.model.items import Item
from tests.gate.in_memory import RUN, assessed, baseline_of, evidence

PINNED = {"cases": "cases.jsonl"}


def held(before, now, max_drop=0.25, **more):
    before, now = (evidence(one) if isinstance(one, str) else one for one in (before, now))
    return assessed(now, baseline=baseline_of(before), threshold=0.01, max_drop=max_drop, **more)


def asking(words, **fields):
    item = Item(id="i", case="c0", **fields)
    return evidence(words, {0: {"question": question_mark(item)}})


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        ("p p p p", "p p p f", "pass"),
        ("p p p p", "p p f f", "fail"),
        ("p p p p", "p p f u", "unknown"),
        ("p p p p", "p p p u", "pass"),
        ("p p p u", "p p f f", "unknown"),
        ("p p p u", "p f f f", "fail"),
        ("p p", "p f p p", "fail"),
        ("p p", "p p f f", "pass"),
        ("p p", "p p p p p", "unknown"),
        ("p p", "pppppp f", "fail"),
    ],
)
def test_a_drop_is_taken_by_shared_case_and_no_unknown_hides_it(before, now, status):
    assert held(before, now).status == status


def test_a_max_drop_of_zero_allows_none():
    assert held("p p p f", "f p p p", max_drop=0).status == "pass"
    assert held("p p p p", "p p p f", max_drop=0).status == "fail"


def test_a_case_flips_only_between_a_clean_pass_and_a_fail():
    found = held("pp pu pf pf p f ff", "pf f pp pu u f pp p").baseline
    assert (found.newly_failing, found.newly_passing) == (["c0"], ["c2", "c6"])
    assert found.comparable
    assert held("p u", "p p").baseline.newly_passing == []
    assert (found.new_cases, found.before.total, found.after.total) == (1, 12, 11)


@pytest.mark.parametrize("field", ["input", "expected"])
def test_a_changed_question_is_never_compared(field):
    before, now = asking("f p", **{field: "old"}), asking("f p", **{field: "new"})
    assert not held(before, now).baseline.comparable
    pinned = held(before, now, top=PINNED)
    assert (pinned.status, pinned.baseline.drop) == ("unknown", (0, 0.5))
    assert held(before, asking("f p", **{field: " old\n"})).status == "pass"
    assert held(before, asking("f p")).status == "pass"


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        ({"judge": "a"}, {"judge": "a"}, "pass"),
        ({"judge": "a"}, {"judge": "b"}, "unknown"),
        ({}, {"judge": "a"}, "unknown"),
        ({"judge": "a"}, {}, "unknown"),
        ({"check": None}, {}, "pass"),
    ],
)
def test_runs_compare_only_where_the_same_check_and_judge_gave_the_results(before, now, status):
    assert held(evidence("p", instruments=before), evidence("p", instruments=now)).status == status


def test_max_drop_is_unknown_without_a_baseline_to_compare_with():
    result = held("p", "p", id="new")
    assert (result.status, result.baseline.comparable) == ("unknown", False)
    assert not held("p", "").baseline.comparable
    for baseline in (Baseline(problem="there is none"), Baseline(facts=RUN, problem="the same")):
        result = assessed(evidence("p"), baseline=baseline, max_drop=0)
        assert result.status == "unknown"
        assert not (result.baseline and result.baseline.comparable)
        assert assessed(evidence("p"), baseline=baseline).status == "pass"


def test_a_case_that_the_baselines_criterion_did_not_cover_is_new():
    baseline = baseline_of(evidence("p"))
    baseline.results = case_results(evidence("p p").rows, {"C": evidence("p")})
    assert assessed(evidence("p f"), baseline=baseline).baseline.new_cases == 1


def test_each_output_of_a_case_that_the_run_dropped_is_owed_to_the_criteria_that_covered_it():
    whole = evidence("p ppf p")
    results = case_results(whole.rows, {"C": whole, "D": evidence("p p"), "E": evidence("p")})
    owed = left_out(Baseline(results=results), evidence("p").rows, ["C", "D", "E", "new"])
    assert [row.criteria for row in owed] == [{"C", "D"}] * 3 + [{"C"}]
    assert left_out(Baseline(results=results), evidence("p").rows, ["E"]) == []


def test_a_dropped_case_takes_no_result_or_latency_from_a_baseline_run():
    whole = evidence("p pp", {1: {"latency_ms": 1}})
    owed = left_out(replace(baseline_of(whole), rows=whole.rows), evidence("p").rows, ["C"])
    assert [(row.case, row.key, row.latency_ms) for row in owed] == [("c1", None, None)] * 2
    assert all(row.gap for row in owed)


def test_a_dropped_case_that_is_known_only_by_its_hash_may_be_a_drop():
    baseline, now = baseline_of(evidence("p p")), evidence("p u")
    now.rows[1:] = left_out(baseline, now.rows[:1], ["C"])
    assert assessed(now, baseline=baseline, threshold=0.5, max_drop=0.25).status == "unknown"


def test_a_case_that_the_run_lacked_is_not_kept_for_the_next_baseline():
    found = evidence("p u")
    found.rows[1].key = None
    assert list(case_results(found.rows, {"C": found}).letters_of("C").values()) == ["p"]


def test_a_question_is_the_same_as_far_as_both_runs_have_its_fields():
    assert held(asking("p", input="Q"), asking("p", input="Q", expected="E")).status == "pass"
