"""A run beside its baseline."""

import pytest

from gradetui.gate.cases import question_hash
from gradetui.gate.falls import Baseline, case_results
from gradetui.gate.reports.view import change
from gradetui.model.items import Item
from tests.gate.in_memory import assessed, evidence, release_of, reviewed


def held(before, now, max_drop=0.25, first=None, **more):
    before, now = (evidence(run) if isinstance(run, str) else run for run in (before, now))
    baseline = Baseline(last=release_of(before), first=first and release_of(evidence(first)))
    return assessed(now, baseline=baseline, threshold=0.01, max_drop=max_drop, **more)


def asking(words, **fields):
    item = Item(id="i", case="c0", **fields)
    return evidence(words, {0: {"question": question_hash(item)}})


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
        ("p p p p p", "p p", "unknown"),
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
    assert held(before, now).baseline.new_cases == 1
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
    for baseline in [Baseline(problem="there is none")]:
        result = assessed(evidence("p"), baseline=baseline, max_drop=0)
        assert result.status == "unknown"
        assert not (result.baseline and result.baseline.comparable)
        assert assessed(evidence("p"), baseline=baseline).status == "pass"


def test_a_case_that_the_baselines_criterion_did_not_cover_is_new():
    baseline = Baseline(last=release_of(evidence("p")))
    baseline.last.results = case_results(evidence("p p").rows, {"C": evidence("p")})
    assert assessed(evidence("p f"), baseline=baseline).baseline.new_cases == 1


def test_a_case_that_the_run_lacked_is_not_kept_for_the_next_baseline():
    found = evidence("p u")
    found.rows[1].key = None
    assert case_results(found.rows, {"C": found}).criteria["C"].letters == "p"


def test_a_question_is_the_same_as_far_as_both_runs_have_its_fields():
    assert held(asking("p", input="Q"), asking("p", input="Q", expected="E")).status == "pass"


@pytest.mark.parametrize(
    ("before", "now", "drop"),
    [
        ("ffpppppppp", "ppffpppppp", 0),  # as many false alarms on each side
        ("OOpppppppp", "ppffpppppp", 0),  # which labels on the baseline alone do not unbalance
        ("OOpppppppp", "ppFFpppppp", 0.2),  # but false alarms excuse no confirmed fail
        ("OOpppppppp", "ppFfpppppp", 0.1),
        ("ffpppppppp", "ppFFpppppp", 0),  # where the old fails may be as real
        ("pppppppppp", "ppMMpppppp", 0),  # and the baseline's misses were not looked for
        ("ffpppppppp", "ppOOffpppp", 0.2),  # labels on the run hide no fall
        ("ffpppppppp", "ppOOOOpppp", 0),  # though a fall that people overturned is none
        ("FFpppppppp", "ppOOFFpppp", 0),  # and a gain counts once the old fail is confirmed
        ("MMpppppppp", "ppffpppppp", 0.2),  # but not where the judge missed it, and may do again
        ("MMpppppppp", "PPffpppppp", 0),
        ("PPpppppppp", "MMpppppppp", 0.2),  # where both have a label, those are compared
    ],
)
def test_verdict_is_compared_with_verdict_unless_both_have_a_label(before, now, drop):
    assert held(reviewed(before), reviewed(now)).baseline.drop == (drop, drop)


def test_old_false_alarms_are_no_gain_for_a_run_that_only_people_graded():
    now = reviewed("PPFFPPPPPP")
    now.as_judged = evidence("u " * 10).outcomes
    assert held(reviewed("ffpppppppp"), now).baseline.drop == (0.2, 0.2)


@pytest.mark.parametrize(
    ("now", "status"),
    [("f" * 5, "pass"), ("f" * 6, "fail"), ("f" * 5 + "u", "unknown"), ("f" * 4 + "u", "pass")],
)
def test_small_falls_do_not_add_up_beyond_chance(now, status):
    def words(start):
        return " ".join(start.ljust(100, "p"))

    assert held(words("ffff"), words(now), max_drop=0.02, first=words("")).status == status


def test_the_reason_says_when_labels_and_verdicts_tell_different_stories():
    result = held(reviewed("OOpp"), reviewed("ppff"))
    assert (result.status, result.baseline.change) == ("pass", -0.5)
    assert "50 points under old, but verdict for verdict" in result.reason
    assert len(result.to_check) == 2
    assert held(reviewed("ffpp"), reviewed("ppff")).to_check == []


def test_the_table_and_the_reason_round_a_fall_alike():
    result = held("p " * 12, "f " + "p " * 11, max_drop=0)
    assert "fell 8.4 points" in result.reason
    assert (change(result.baseline.change).plain, change(1 / 12).plain) == ("▼ 8.4", "▲ 8.3")
