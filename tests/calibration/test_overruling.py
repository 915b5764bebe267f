"""Labels that a certificate does not rest on can stop it from counting."""

import pytest
from msgspec.structs import replace

from gradetui.ledger.overruling import overruled
from gradetui.ledger.pool import PooledLabels
from gradetui.model.rubric import Policy
from tests.calibration.in_memory import DAY, FAIR, POOR, Project, answer, labelled, set_cards
from tests.support import RUBRIC


def certified(pool=None, rubric=RUBRIC):
    """By default at 47 of 50, where i32 and i33 are false alarms and i34 is a miss."""
    project = Project(rubric)
    record = project.calibrate(pool or labelled(**FAIR))
    assert record.outcome == "certified"
    return project, record


def later(**cells):
    return labelled(session="run", start=1000, **cells)


@pytest.mark.parametrize(("changed", "remedy"), [(2, None), (3, "calibrate")])
def test_labels_changed_against_a_judge_count_whether_or_not_they_are_opened(changed, remedy):
    project, record = certified()
    pool = answer(labelled(**FAIR), range(changed), "fail")
    assert project.objection(record, pool) == remedy
    project.open(range(changed), "fail")
    assert project.objection(record, pool) == remedy


def test_labels_changed_in_its_favour_do_not_make_up_for_those_changed_against_it():
    project, record = certified()
    pool = answer(answer(labelled(**FAIR), range(3), "fail"), [32, 33], "fail")
    assert project.objection(record, pool) == "calibrate"


def test_a_resolution_counts_and_an_answer_in_the_disputed_queue_does_not():
    project, record = certified()
    for queue, remedy in (("resolve", "calibrate"), ("disputed", None)):
        pool = answer(labelled(**FAIR), range(3), "fail", "second", queue=queue)
        assert project.objection(record, pool) == remedy


@pytest.mark.parametrize(("conflicts", "remedy"), [(2, None), (3, "resolve")])
@pytest.mark.parametrize("first", [0, 50], ids=["on its evidence", "on further items"])
def test_conflicts_count_as_disagreements(first, conflicts, remedy):
    project, record = certified()
    pool = labelled(**FAIR, unknown_on_pass=conflicts if first else 0)
    answer(pool, range(first, first + conflicts), "fail", "second")
    assert project.objection(record, pool) == remedy


def test_a_conflict_that_arises_after_a_label_was_opened_changes_nothing():
    project, record = certified()
    project.open(range(3), "pass")
    assert project.objection(record, answer(labelled(**FAIR), range(3), "fail", "second")) is None


def test_labels_opened_before_its_first_decision_are_practice():
    project = Project()
    project.open(range(1000, 1005), "fail")
    record = project.calibrate(labelled(**FAIR))
    assert project.objection(record, later(fp=5)) is None
    assert project.objection(record, later(fp=8)) == "calibrate"


def test_labels_opened_since_count_as_they_stood():
    project, record = certified()
    project.open(range(1000, 1003), "fail")
    assert project.objection(record, later(tp=3)) == "calibrate"


@pytest.mark.parametrize(
    ("measured", "fields", "remedy"),
    [
        ("snapshot-1", {"answered_by": "snapshot-1"}, "calibrate"),
        ("snapshot-1", {}, "calibrate"),
        (None, {"answered_by": "snapshot-2"}, "calibrate"),
        ("snapshot-1", {"answered_by": "snapshot-2"}, None),
        (None, {"verdict": None}, None),
        (None, {"model": "m"}, None),
    ],
)
def test_it_is_held_to_the_verdicts_that_a_decision_could_count(measured, fields, remedy):
    project, record = certified(set_cards(labelled(**FAIR), range(50), answered_by=measured))
    assert project.objection(record, set_cards(later(fp=3), range(1000, 1003), **fields)) == remedy


@pytest.mark.parametrize(
    ("bar", "cells", "remedy"),
    [
        (0.9, {"tp": 41, "fn": 9}, None),
        (0.9, {"tp": 40, "fn": 10}, "calibrate"),
        (0.95, {"tp": 45, "fn": 5}, None),
        (0.95, {"tp": 44, "fn": 6}, "calibrate"),
        (0.9, {"tp": 50, "tn": 6, "fp": 4}, None),
        (0.9, {"tp": 50, "tn": 5, "fp": 5}, "calibrate"),
        (0.9, {"tp": 50, "tn": 5, "unknown_on_fail": 5}, "calibrate"),
    ],
)
def test_further_labels_alone_overrule_at_95_percent_confidence(bar, cells, remedy):
    rubric = replace(RUBRIC, calibration=Policy(agreement=bar))
    project, record = certified(labelled(tp=100, tn=50), rubric)
    assert project.objection(record, later(**cells)) == remedy


def test_a_rejection_from_another_branch_counts_without_its_session():
    project, record = certified()
    branch = Project()
    branch.now -= DAY
    project.entries.records.append(branch.calibrate(later(tp=35, fn=5, fp=3, tn=7)))
    assert project.objection(record, PooledLabels()) == "calibrate"


def test_a_rejection_that_the_record_knew_of_is_not_counted_again():
    project = Project()
    project.calibrate(labelled(**POOR))
    pool = answer(labelled(**POOR), range(30, 36), "pass", "second")
    pool.cards |= (more := later(tp=70, tn=30)).cards
    pool.answers += more.answers
    record = project.calibrate(pool)
    assert (record.outcome, project.objection(record, PooledLabels())) == ("certified", None)


@pytest.mark.parametrize(
    ("unlabelled", "remedy"), [((300, 700), None), ((0, 1000), "label"), ((0, 40), None)]
)
def test_verdicts_gained_since_can_show_that_its_labels_were_picked(unlabelled, remedy):
    project, record = certified()
    assert project.objection(record, labelled(unlabelled=unlabelled, **FAIR)) == remedy


def test_an_item_that_people_were_unsure_of_is_no_conflict_and_no_label():
    project, record = certified()
    pool = answer(labelled(**FAIR, unsure=3), range(3), "unsure")
    assert project.objection(record, pool) is None


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [
        ({"tp": 28, "fn": 6, "fp": 1, "tn": 15}, "calibrate"),
        ({"fp": 12, "tp": 20, "fn": 2, "tn": 16}, None),
    ],
    ids=["other verdicts", "other labels"],
)
def test_another_branch_cannot_reroll_the_verdicts_that_rejected_a_judge(cells, remedy):
    project, record = certified()
    branch = Project()
    branch.now -= DAY
    rejection = branch.calibrate(labelled(**cells))
    project.entries.records.append(rejection)
    assert (rejection.outcome, project.objection(record, PooledLabels())) == ("rejected", remedy)


def test_opened_labels_are_practice_for_a_judge_that_the_project_has_not_decided_on():
    _, record = certified()
    project = Project()
    project.open(range(1000, 1005), "fail")
    assert project.objection(record, later(fp=5)) is None


def test_the_reason_counts_changed_and_further_labels_together():
    project, record = certified()
    pool = answer(labelled(**FAIR, unknown_on_pass=3), range(2), "fail")
    assert "on 5 labels" in overruled(record, pool, project.history()).reason


@pytest.mark.parametrize(("conflicts", "remedy"), [(1, None), (2, "resolve")])
def test_conflicts_over_failures_that_it_caught_can_put_its_recall_under_the_line(
    conflicts, remedy
):
    cells = {"tn": 13, "fp": 3, "tp": 84}
    project, record = certified(labelled(**cells))
    pool = answer(labelled(**cells), range(conflicts), "pass", "second")
    assert project.objection(record, pool) == remedy
    assert (project.calibrate(pool).outcome == "certified") is (remedy is None)
