"""What earlier decisions, openings and spot checks mean for the next decision."""

import pytest
from msgspec.structs import replace

from gradetui.ledger.history import PRACTICE_FORMAT, PracticeRun
from gradetui.ledger.rules import labels_for_new_judge, labels_to_rule_out_luck
from gradetui.ledger.spot_checks import revoking_check
from gradetui.model.rubric import Policy
from tests.calibration.in_memory import (
    DAY,
    FAIR,
    JUDGE,
    MINUTE,
    OTHER,
    POOR,
    START,
    Project,
    judge,
    labelled,
    pooled,
)
from tests.support import RUBRIC

REWORDED = replace(RUBRIC, question="Is it right?")
RENAMED = replace(RUBRIC, id="renamed")
UNRELATED = replace(REWORDED, id="unrelated")


def rejections(project, judge=JUDGE):
    return project.history(judge).earlier_rejections(project.now)


@pytest.mark.parametrize(
    ("successor", "is_retry"),
    [
        (judge(wording="new"), False),
        (judge("other", wording="new"), True),
        (judge(provider="openai"), True),
        (judge(endpoint="http://127.0.0.1:9"), True),
        (judge(prompt="v3"), True),
    ],
)
def test_only_a_change_of_gradetuis_own_wording_is_no_retry(successor, is_retry):
    project = Project()
    project.calibrate(labelled(**FAIR))
    project.calibrate(labelled(**POOR), OTHER)
    assert rejections(project, successor) == is_retry


def test_new_wording_of_gradetuis_does_not_clear_a_revocation():
    project = Project()
    project.calibrate(labelled(**FAIR))
    project.spot_check(fp=10)
    assert rejections(project, judge(wording="new")) == 1


def test_a_judge_is_a_retry_again_once_it_has_been_rejected():
    project = Project()
    project.calibrate(labelled(**FAIR))
    project.calibrate(labelled(**POOR), OTHER)
    project.calibrate(labelled(tp=42, fn=2, fp=1, tn=15))
    assert rejections(project) == 0
    project.calibrate(labelled(**POOR))
    assert rejections(project) == 2


def test_a_judge_that_was_rejected_twice_counts_once():
    project = Project()
    for start in (0, 100):
        project.calibrate(labelled(start=start, **POOR), OTHER)
    assert rejections(project) == 1


def test_a_rejection_that_only_a_later_record_lists_still_counts():
    project = Project()
    project.calibrate(labelled(**POOR), OTHER)
    project.calibrate(labelled(tp=35, tn=15), judge(prompt="v3"))
    del project.entries.records[0]
    assert rejections(project) == 1


@pytest.mark.parametrize(("age", "weighs"), [(90 * DAY - MINUTE, True), (90 * DAY, False)])
def test_a_revocation_weighs_for_ninety_days(age, weighs):
    project = Project()
    project.now = project.spot_check(OTHER, fp=10).created_at + age
    assert rejections(project) == len(project.of_rubric().revoking_checks(project.now)) == weighs


def test_only_the_spot_checks_up_to_a_revocation_bind_later_decisions():
    project = Project()
    project.spot_check(start=0, tp=10)
    before = [project.spot_check(OTHER, 10, tp=10), project.spot_check(OTHER, 20, fp=10)]
    revoked_at = project.now
    project.spot_check(OTHER, 30, fp=10)
    assert project.of_rubric().revoking_checks(revoked_at) == before
    assert project.of_rubric().revoking_checks(project.now) == before
    assert project.of_rubric().revoking_checks(revoked_at - MINUTE) == []


def test_loosening_the_bar_undoes_no_revocation():
    project = Project(replace(RUBRIC, calibration=Policy(agreement=1)))
    project.calibrate(labelled(tp=35, tn=15))
    project.rubric = RUBRIC
    project.calibrate(labelled(tp=35, tn=15))
    for checked in (JUDGE, OTHER):
        project.spot_check(checked, tp=9, fn=1)
    assert list(project.of_rubric().revocations) == [JUDGE.fingerprint]


def test_checking_the_same_outputs_again_adds_nothing():
    project = Project()
    for _ in range(5):
        project.spot_check(tp=7, fn=3)
    found = project.of_rubric().spot_check_tally(JUDGE.fingerprint)
    assert (found.checks, found.n, found.agree, found.revoked) == (5, 10, 7, None)


@pytest.mark.parametrize(
    ("checks", "bar", "revoked_by"),
    [
        ([(6, 10)], 0.9, None),
        ([(5, 10)], 0.9, 1),
        ([(81, 100)], 0.9, None),
        ([(80, 100)], 0.9, 1),
        ([(7, 10)] * 9, 0.9, 3),
        ([(8, 10)] * 30, 0.9, 9),
        ([(10, 10)] * 10 + [(8, 10)] * 30, 0.9, 27),
        ([(17, 20)] * 50, 0.9, 48),
        ([(10, 10), (10, 10), (9, 10)], 1, 3),
    ],
)
def test_which_spot_check_revokes(checks, bar, revoked_by):
    assert revoking_check(checks, bar) == revoked_by


@pytest.mark.parametrize(("misses", "revoked"), [(4, False), (5, True)])
def test_spot_checks_hold_recall_on_fail_to_80_percent(misses, revoked):
    project = Project()
    project.spot_check(tp=95, fp=misses)
    assert bool(project.of_rubric().revocations) is revoked


def test_a_revocation_dates_from_the_first_test_that_failed():
    project = Project()
    first = project.spot_check(start=0, fn=10)
    project.spot_check(start=10, fp=10)
    assert project.of_rubric().revocations == {JUDGE.fingerprint: first.created_at}


def test_an_output_is_spot_checked_once_whatever_its_line_endings():
    project = Project()
    for start in (0, 1):
        project.spot_check(start=start, tp=1).evidence[0].text_key = "same text"
    assert project.of_rubric().spot_check_tally(JUDGE.fingerprint).n == 1


def test_a_rejection_before_a_judges_first_certificate_still_counts_after_it():
    project = Project()
    project.calibrate(labelled(**POOR), OTHER)
    assert project.calibrate(labelled(tp=35, tn=15)).outcome == "certified"
    assert rejections(project) == 1


def test_a_label_opened_under_todays_wording_comes_before_an_older_one():
    project = Project()
    project.open([0], "fail")
    project.rubric = REWORDED
    project.open([0], "pass")
    assert labelled().openings(project.of_rubric())["i0"].label.label == "pass"


@pytest.mark.parametrize(("rubric", "kept"), [(REWORDED, 1), (RENAMED, 1), (UNRELATED, 0)])
@pytest.mark.parametrize("event", ["rejection", "revocation", "opening"])
def test_history_follows_a_rubrics_id_or_wording_and_no_further(event, rubric, kept):
    project = Project()
    if event == "rejection":
        project.calibrate(labelled(**POOR))
    elif event == "revocation":
        project.spot_check(fp=10)
    else:
        project.open([0], "pass")
    project.rubric = rubric
    assert rejections(project) + len(list(project.of_rubric().opened_labels())) == kept


@pytest.mark.parametrize(
    ("first", "cells", "rubric", "successor", "usable"),
    [
        (JUDGE, FAIR, RUBRIC, judge("new"), 50),
        (JUDGE, POOR, RUBRIC, judge("new"), 0),
        (JUDGE, FAIR, REWORDED, judge("new"), 0),
        (judge(kind="imported"), FAIR, RUBRIC, judge("new", kind="imported"), 0),
        (judge(kind="imported"), FAIR, RUBRIC, judge("new"), 0),
        (JUDGE, FAIR, RUBRIC, JUDGE, 50),
    ],
)
def test_only_a_certified_llm_judge_passes_its_opened_labels_on(
    first, cells, rubric, successor, usable
):
    project = Project()
    project.calibrate(labelled(**cells), first)
    project.rubric = rubric
    assert len(project.history(successor).usable_when_opened()) == usable


def test_a_certificate_passes_nothing_on_once_it_has_expired_or_been_replaced():
    project = Project()
    project.now = project.calibrate(labelled(**FAIR)).expires_at
    assert project.history(judge("new")).usable_when_opened() == []
    project.now = START + DAY
    project.calibrate(labelled(**POOR))
    assert project.history(judge("new")).usable_when_opened() == []


@pytest.mark.parametrize(("rubric", "usable"), [("correct", 0), ("unrelated", 50)])
def test_practice_on_this_rubric_bars_a_successor_from_opened_labels(rubric, usable):
    project, successor = Project(), judge("new")
    project.calibrate(labelled(**FAIR))
    names = {"rubric": rubric, "wording_key": "", "fingerprint": successor.fingerprint}
    project.entries.practice.append(PracticeRun(format=PRACTICE_FORMAT, **names))
    assert len(project.history(successor).usable_when_opened()) == usable


def test_a_successor_is_held_to_labels_opened_since_its_forerunners_first_decision():
    project = Project()
    project.calibrate(labelled(tp=35, tn=15), OTHER)
    first = project.calibrate(labelled(**FAIR))
    assert project.history(judge("new")).first_decided_at() == first.created_at


def test_a_later_decision_is_the_latest_although_the_clock_has_gone_back():
    project = Project()
    project.calibrate(labelled(**FAIR))
    project.now -= DAY
    project.calibrate(labelled(**POOR))
    assert project.history().latest.outcome == "rejected"


@pytest.mark.parametrize(
    ("first", "session", "cells", "latest"),
    [
        (FAIR, "s", {"tp": 50}, "insufficient"),
        (FAIR, "s", {"tp": 10}, "certified"),
        (FAIR, "another", {"tp": 50}, "certified"),
        (POOR, "s", {"tp": 30, "fn": 4, "fp": 2, "tn": 24}, "rejected"),
    ],
)
def test_insufficient_replaces_only_a_certificate_that_its_own_sessions_no_longer_support(
    first, session, cells, latest
):
    project = Project()
    project.calibrate(labelled(**first))
    assert project.calibrate(labelled(session=session, **cells)).outcome == "insufficient"
    assert project.history().latest.outcome == latest


def test_an_insufficient_record_gives_no_score_away():
    project = Project()
    project.calibrate(labelled(**FAIR))
    project.open([100], "fail")
    picked = labelled(unlabelled=(0, 1000), **FAIR)
    record = project.calibrate(pooled(picked, labelled(session="known", start=100, tn=10)))
    sample = record.sample
    assert (record.outcome, record.evidence) == ("insufficient", [])
    assert {record.counts, record.metrics, sample.opened_since, sample.reweighted} == {None}
    assert sample.known_failures is None


def test_a_record_lists_its_own_judges_attempts_however_many_others_follow():
    project = Project()
    project.calibrate(labelled(tp=35, tn=15))
    for n in range(21):
        project.calibrate(labelled(tp=35, tn=15), judge(f"judge-{n}"))
    listed = [attempt.judge for attempt in project.calibrate(labelled(tp=36, tn=15)).attempts]
    assert listed == ["m", *(f"judge-{n}" for n in range(1, 21))]


def test_a_record_lists_each_attempt_once():
    project = Project()
    project.calibrate(labelled(tp=35, tn=15))
    assert len(project.calibrate(labelled(tp=36, tn=15)).attempts) == 1


def test_the_labels_that_a_retry_is_told_to_expect():
    assert [labels_for_new_judge(k, Policy()) for k in (0, 1, 4)] == [50, 80, 130]
    assert [labels_for_new_judge(4, Policy(), rate) for rate in (0.5, 0.95, 1)] == [130, 80, 50]
    assert labels_to_rule_out_luck(50, 50, 1, Policy()) == 0
    assert labels_to_rule_out_luck(0, 0, 40, Policy(), rate=1) == 70
