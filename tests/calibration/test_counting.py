"""Which labels a decision counts, and at what value."""

import pytest
from msgspec.structs import replace

from gradetui.ledger.sample import count_labels
from tests.calibration.in_memory import (
    DAY,
    FAIR,
    JUDGE,
    OTHER,
    POOR,
    START,
    Project,
    answer,
    labelled,
    pooled,
    set_cards,
)

FALSE_ALARMS, MISSES = range(30, 34), range(34, 36)  # of POOR


def counted(project, pool, judge=JUDGE):
    return count_labels(pool, project.history(judge))


def row(project, pool, number, judge=JUDGE):
    return next(one for one in counted(project, pool, judge).evidence if one.item == f"i{number}")


def changed_to_agree(blind):
    pool = answer(labelled(**POOR), FALSE_ALARMS, "fail", blind=blind)
    return answer(pool, MISSES, "pass", blind=blind)


def test_a_decision_on_another_judge_does_not_clear_labels_changed_in_a_judges_favour():
    project = Project()
    project.calibrate(labelled(**POOR))
    disagreeing = set_cards(changed_to_agree(blind=False), FALSE_ALARMS, verdict="pass")
    project.calibrate(set_cards(disagreeing, MISSES, verdict="fail"), OTHER)
    record = project.calibrate(changed_to_agree(blind=False))
    assert (record.outcome, record.sample.relabelled) == ("rejected", 6)


def test_a_label_changed_against_the_judge_counts_and_only_a_blind_one_changes_it_back():
    project, pool = Project(), labelled(**FAIR)
    project.calibrate(pool)
    record = project.calibrate(answer(pool, [0], "fail", blind=False))
    assert (record.counts.agree, record.sample.relabelled) == (46, 0)
    restored = row(project, answer(pool, [0], "pass", blind=False), 0)
    assert (restored.human, restored.blind) == ("fail", False)
    assert project.calibrate(answer(pool, [0], "pass")).counts.agree == 47
    # Once a decision has the blind label, a resolver may confirm it.
    confirmed = answer(pool, [0], "pass", reviewer="", blind=False, queue="resolve")
    assert row(project, confirmed, 0).human == "pass"


def test_over_a_tenth_of_answers_being_unsure_stops_a_decision():
    assert Project().calibrate(labelled(tp=39, tn=15, unsure=6)).outcome == "certified"
    record = Project().calibrate(labelled(tp=39, tn=15, unsure=7))
    assert (record.outcome, record.sample.unsure, record.sample.answered) == ("insufficient", 7, 61)
    assert record.reasons[0].endswith("resolve at least 1.")


@pytest.mark.parametrize("queue", ["disputed", "spot-check"])
def test_answers_from_other_queues_have_no_vote(queue):
    pool = answer(labelled(**POOR), FALSE_ALARMS, "fail", reviewer="second", queue=queue)
    record = Project().calibrate(pool)
    assert (record.counts.agree, record.sample.conflicts) == (44, 0)
    assert record.sample.left_out == ({"chosen_by_verdict": 4} if queue == "disputed" else {})


@pytest.mark.parametrize(
    ("answers", "blind"),
    [
        ([("sample", True), ("sample", True)], True),
        ([("sample", False), ("sample", True)], False),
        ([("sample", True), ("sample", False)], False),
        ([("sample", True), ("resolve", False)], False),
        ([("sample", False), ("resolve", True)], True),
    ],
)
def test_a_final_label_is_blind_only_if_all_who_decided_it_were(answers, blind):
    pool = labelled(unsure=1)
    for reviewer, (queue, was_blind) in enumerate(answers):
        answer(pool, [0], "pass", str(reviewer), was_blind, queue)
    assert row(Project(), pool, 0).blind is blind


def test_a_reviewer_votes_once_with_their_latest_answer_in_whatever_order_it_is_read():
    pool = answer(labelled(tp=1), [0], "fail")
    assert row(Project(), pool, 0).human == "fail"
    pool.answers.reverse()
    assert row(Project(), pool, 0).human == "fail"


def test_a_resolution_outweighs_votes_that_are_read_after_it():
    pool = answer(labelled(unsure=1), [0], "fail", "", queue="resolve")
    answer(answer(pool, [0], "pass", "second"), [0], "pass", "third")
    assert row(Project(), pool, 0).human == "fail"


@pytest.mark.parametrize(
    ("fields", "left_out"),
    [
        ({"model": "M"}, {"own_model": 2}),
        ({"model": "behind-a-deployment", "answered_by": "behind-a-deployment"}, {"own_model": 2}),
        ({"has_metric": False}, {"no_metric": 2}),
        ({"model": "another"}, {}),
    ],
)
def test_an_output_that_cannot_test_the_judge_is_left_out(fields, left_out):
    sample = counted(Project(), set_cards(labelled(tp=3), [0, 1], **fields)).sample
    assert (sample.left_out, sample.labels) == (left_out, 1 if left_out else 3)


def test_every_label_needs_a_verdict_from_the_model_that_gave_the_most():
    pool = set_cards(labelled(tp=10), [0, 1], answered_by="usual")
    set_cards(pool, [2], answered_by="other")
    set_cards(pool, [3, 4, 5], answered_by="other", verdict=None)
    found = counted(Project(), pool)
    assert (found.answered_by, len(found.evidence), found.sample.labels) == ("usual", 6, 10)
    assert (found.sample.without_verdict, found.sample.other_model) == (4, 1)


def test_a_record_expires_with_its_oldest_counted_verdict():
    pool = set_cards(labelled(**FAIR, unsure=1), [7], verdict_at=(START - 5 * DAY).timestamp())
    set_cards(pool, [50], verdict_at=(START - 9 * DAY).timestamp())
    assert Project().calibrate(pool).expires_at == START + 85 * DAY


def test_evidence_carried_from_a_rejection_keeps_its_age():
    project = Project()
    project.calibrate(labelled(**POOR))
    project.now += 30 * DAY
    record = project.calibrate(labelled(session="new", start=100, at=project.now, tp=70, tn=30))
    assert (record.counts.n, record.expires_at) == (150, START + 90 * DAY)


@pytest.mark.parametrize(("days", "labels"), [(89.9, 60), (90, 10)])
def test_a_rejections_evidence_is_carried_until_its_verdicts_expire(days, labels):
    project = Project()
    project.calibrate(labelled(**POOR))
    project.now = START + days * DAY
    assert counted(project, labelled(session="new", start=100, tp=10)).sample.labels == labels


def test_judging_again_in_the_same_session_does_not_reroll_a_rejection():
    project = Project()
    project.calibrate(labelled(**POOR))
    assert project.calibrate(labelled(tp=34, tn=16)).counts.agree == 44


def test_a_label_that_rejected_a_judge_needs_no_new_verdict():
    project = Project()
    project.calibrate(labelled(**POOR))
    sample = counted(project, set_cards(labelled(**POOR), MISSES, verdict=None)).sample
    assert (sample.labels, sample.without_verdict) == (50, 0)


@pytest.mark.parametrize(("session", "agree"), [("s", 50), ("copy", 44)])
def test_only_the_session_that_rejected_a_judge_can_correct_those_labels(session, agree):
    project = Project()
    project.calibrate(labelled(**POOR))
    corrected = labelled(session=session, tp=30, tn=4)
    corrected = pooled(corrected, labelled(session=session, start=34, tp=2, tn=14))
    assert project.calibrate(corrected).counts.agree == agree


def test_a_conflict_over_a_label_that_rejected_a_judge_counts_once():
    project, pool = Project(), labelled(**POOR)
    project.calibrate(pool)
    sample = counted(project, answer(pool, MISSES, "pass", "second")).sample
    assert (sample.labels, sample.conflicts) == (48, 2)


def test_carried_evidence_keeps_its_text_key_and_stays_carried():
    project, pool = Project(), set_cards(labelled(**POOR), [34], content_hash="with-crlf")
    project.calibrate(pool)
    project.calibrate(labelled(session="new", start=100, **POOR))
    evidence = counted(project, labelled(session="new", start=100, **POOR)).evidence
    [miss] = (one for one in evidence if one.item == "with-crlf")
    assert (miss.text_key, miss.carried, len(evidence)) == ("i34", True, 100)


@pytest.mark.parametrize(("start", "days", "dropped"), [(40, 0, 40), (100, 0, 0), (40, 90, 0)])
def test_labels_count_as_dropped_beside_others_of_a_recent_rejection(start, days, dropped):
    project = Project()
    project.calibrate(labelled(**POOR), OTHER)
    project.now = START + days * DAY
    assert counted(project, labelled(start=start, tn=10)).sample.dropped == dropped


def test_a_spot_check_that_revoked_a_judge_counts_as_given_even_if_changed_or_opened():
    project = Project()
    project.spot_check(OTHER, start=0, fp=10)
    project.open(range(5), "pass")
    found = counted(project, labelled(tp=8))
    assert [one.human for one in found.evidence] == ["fail"] * 8
    assert found.sample.spot_checked_missing == 2


def test_only_labels_opened_after_a_judges_first_decision_are_held_against_it():
    project = Project()
    project.open([50, 51], "fail")
    pool = pooled(labelled(**FAIR), labelled(start=50, fp=2))
    project.calibrate(pool)
    project.open([52, 53, 54], "fail")
    pool = set_cards(pooled(pool, labelled(start=52, fp=3)), [54], verdict=None)
    sample = counted(project, pool).sample
    assert (sample.opened_since.n, sample.opened_since.fp) == (2, 2)
    assert sample.left_out == {"opened": 5}


def test_a_label_opened_under_another_wording_is_opened_and_gives_no_answer():
    project = Project()
    project.open([0, 1], "fail")
    project.rubric = replace(project.rubric, question="Is it right?")
    pool = labelled(tp=1, unsure=1)
    assert counted(project, pool).sample.left_out == {"opened": 1}


def test_a_label_opened_twice_stands_as_it_first_did():
    project, pool = Project(), labelled(**POOR)
    project.calibrate(pool)
    project.open([34], "fail")
    project.open([34], "pass")
    project.entries.opened.reverse()
    assert row(project, pool, 34).human == "fail"


@pytest.mark.parametrize(("relabelled", "human"), [(0, "pass"), (1, "fail")])
def test_a_format_1_record_sets_a_labels_value_unless_it_took_changed_ones(relabelled, human):
    project = Project()
    record = project.calibrate(labelled(**POOR))
    record.format, record.sample.relabelled = "gradetui.calibration/1", relabelled
    assert row(project, changed_to_agree(blind=False), 30).human == human


def test_an_item_is_known_by_its_text_whatever_its_line_endings():
    project = Project()
    project.calibrate(set_cards(labelled(**POOR), [34], content_hash="with-crlf"))
    assert len(counted(project, labelled(session="copy", **POOR)).evidence) == 50


def test_conflicts_are_among_the_items_answered():
    pool = answer(labelled(tp=3, unsure=1), [0], "fail", "second")
    assert counted(Project(), pool).sample.answered == 4


def test_passing_a_judge_on_one_set_of_labels_drops_none_from_another():
    project = Project()
    project.calibrate(labelled(**FAIR), OTHER)
    assert counted(project, labelled(tp=10)).sample.dropped == 0


def test_a_session_cannot_correct_labels_that_its_rejection_only_carried():
    project = Project()
    project.calibrate(labelled(**POOR))
    copy = pooled(labelled(session="b", tp=30, tn=4), labelled(session="b", start=34, tp=2, tn=14))
    project.calibrate(copy)
    del project.entries.records[0]
    assert project.calibrate(copy).counts.agree == 44


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ({"tp": 40, "tn": 7, "fp": 3}, "It catches 7 of 10 failures"),
        ({"tn": 40, "tp": 7, "fn": 3}, "It passes 7 of 10 sound outputs"),
    ],
)
def test_a_rejection_names_the_class_that_the_judge_misses(cells, said):
    [reason] = Project().calibrate(labelled(**cells)).reasons
    assert reason.startswith(said)
