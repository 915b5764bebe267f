import shutil

import pytest

from gradetui.calibration.calibrate import calibrate
from gradetui.calibration.verify import verify
from gradetui.model.verdicts import Judge
from gradetui.review.review import open_review
from gradetui.store.cards import hashes_by_item
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.openings import note_practice
from gradetui.store.rubrics import pick_rubric
from tests.calibration.scenes import scene
from tests.support import give_labels, give_verdicts, run, scripted_judge

POOR = {"tp": 30, "fn": 4, "fp": 2, "tn": 14}
FAIR = {"tp": 32, "fn": 2, "fp": 1, "tn": 15}


def outcome(session="s", judge=None):
    result = calibrate(session, judge=judge)
    assert verify(result.path).valid if result.record.outcome == "certified" else True
    return result.record.outcome


def judge_with_misses(labels, misses, judge):
    wrong = [id for id, label in labels.items() if label == "pass"][:misses]
    give_verdicts("s", labels | dict.fromkeys(wrong, "fail"), judge)


def open_labels(labels):
    with open_review("s") as review:
        keys, hashes = item_keys(review.session), hashes_by_item(review.session_rubric)
        review.open_these(hashes[keys[id]] for id in labels)


def llm(model, prompt="v1"):
    return Judge(name=model, kind="llm", model=model, parts={"prompt": prompt})


@pytest.mark.parametrize(("misses", "expected"), [(2, "certified"), (3, "insufficient")])
def test_a_second_judge_must_rule_out_luck(misses, expected):
    labels = scene(**POOR)
    assert outcome() == "rejected"
    judge_with_misses(labels, misses, scripted_judge("second"))
    assert outcome(judge="second") == expected


def test_a_retry_says_how_many_more_labels_and_every_sealed_one_counts():
    labels = scene(**POOR)
    outcome()
    second = scripted_judge("second")
    judge_with_misses(labels, 3, second)
    assert "label about 20 more" in calibrate("s", judge="second").record.reasons[0]
    scene(judge=second, tp=4)
    assert outcome(judge="second") == "insufficient"
    scene(judge=second, tp=1)
    assert outcome(judge="second") == "certified"
    [attempt] = calibrate("s", judge="second").record.attempts
    assert (attempt.judge, attempt.outcome, attempt.agree) == ("scripted", "rejected", 44)


def test_labelling_on_until_the_share_creeps_over_does_not_certify():
    scene(**POOR)
    outcome()
    scene(tp=10)
    assert outcome() == "insufficient"


def test_a_later_rejection_of_another_judge_leaves_a_certificate_alone():
    labels = scene(**FAIR)
    first = calibrate("s").record
    judge_with_misses(labels, 10, scripted_judge("second"))
    assert outcome(judge="second") == "rejected"
    assert calibrate("s", judge="scripted").record == first
    scene(tp=2)
    assert outcome(judge="scripted") == "certified"


def test_deleting_the_records_is_no_clean_slate():
    labels = scene(**POOR)
    outcome()
    shutil.rmtree("calibrations")
    judge_with_misses(labels, 3, scripted_judge("second"))
    assert outcome(judge="second") == "insufficient"


def test_a_new_session_of_the_same_labels_is_no_clean_slate():
    scene(**POOR)
    outcome()
    scene("again", judge=scripted_judge("second"), **FAIR)
    assert outcome("again") == "insufficient"


def test_a_new_session_cannot_reroll_the_verdicts_that_rejected_a_judge():
    scene(**POOR)
    outcome()
    scene("again", tp=34, tn=16)
    assert calibrate("again").record.counts.agree == 44


def test_a_judges_own_rejection_counts_with_a_new_sessions_labels():
    scene(**POOR)
    outcome()
    scene("new", start=100, tp=33, fn=1, tn=16)
    text = run("calibrate", "new").stdout
    assert "93/100" in text
    assert "50 labels from this judge's earlier rejection" in text
    assert run("calibrate", "new").stdout == text
    scene("third", start=200, tp=30, fn=3, fp=2, tn=15)
    assert calibrate("third").record.counts.agree == 89


def test_undoing_the_labels_that_a_judge_missed_does_not_drop_them():
    scene(**POOR)
    outcome()
    give_labels("s", {f"i{n}": None for n in range(30, 36)})
    scene(tp=6)
    record = calibrate("s").record
    assert (record.outcome, record.counts.agree, record.counts.n) == ("rejected", 50, 56)


def test_opened_labels_do_not_certify_a_revised_judge():
    labels = scene(**POOR)
    outcome()
    open_labels(labels)
    give_verdicts("s", labels, scripted_judge("second"))
    record = calibrate("s", judge="second").record
    assert (record.outcome, record.sample.left_out) == ("insufficient", {"opened": 50})


def test_a_judge_keeps_its_opened_labels_as_they_stood():
    labels = scene(**POOR)
    first = calibrate("s").record
    open_labels(labels)
    give_labels("s", {f"i{n}": "fail" for n in range(30, 34)})
    assert calibrate("s").record.evidence == first.evidence


@pytest.mark.parametrize(
    ("successor", "practised", "expected"),
    [
        (llm("new"), False, "certified"),
        (llm("new"), True, "insufficient"),
        (llm("new", prompt="v2"), False, "insufficient"),
    ],
)
def test_a_change_of_model_alone_may_use_the_certificates_opened_labels(
    successor, practised, expected
):
    labels = scene(judge=llm("old"), **FAIR)
    outcome()
    open_labels(labels)
    judge_with_misses(labels, 3, successor)
    if practised:
        with open_session("s") as session:
            note_practice(pick_rubric(session, None), successor.fingerprint)
    assert outcome(judge="new") == expected


def test_labels_opened_in_one_session_certify_no_tuned_judge_in_another():
    labels = scene(**POOR)
    assert outcome() == "rejected"
    open_labels(labels)
    scene("copy", judge=scripted_judge("tuned"), tp=34, tn=16)
    record = calibrate("copy").record
    assert (record.outcome, record.sample.left_out) == ("insufficient", {"opened": 50})


def test_opening_new_labels_does_not_hide_them_from_a_certificate():
    first = scene(tp=40, tn=20)
    path = calibrate("s").path
    open_labels(first | scene(tp=25, fp=20, tn=15))
    assert outcome() == "insufficient"
    assert not verify(path)


def test_opened_labels_that_it_agrees_with_leave_a_certificate_alone():
    first = scene(tp=40, tn=20)
    assert calibrate("s")
    open_labels(first | scene(tp=25, tn=15))
    assert calibrate("s").record.counts.n == 60


def test_a_rejection_that_was_filed_elsewhere_still_counts():
    scene(**POOR)
    assert not calibrate("s", out="elsewhere/try.json")
    scene("easy", tp=30)
    scene("easy", start=36, tn=20)
    assert outcome("easy") == "rejected"


def test_a_certificate_says_what_became_of_the_labels_that_rejected():
    scene(**POOR)
    assert outcome() == "rejected"
    scene("easy", judge=scripted_judge("second"), tp=30)
    scene("easy", judge=scripted_judge("second"), start=36, tn=20)
    assert "lack 6 of the labels that rejected" in run("calibrate", "easy").stdout
    give_labels("s", {f"i{n}": "fail" if n < 34 else "pass" for n in range(30, 36)})
    assert "6 labels changed to agree" in run("calibrate", "s").stdout


def test_status_knows_of_a_later_rejection_in_another_session():
    scene(tp=35, tn=15)
    assert outcome() == "certified"
    scene("later", start=100, **POOR)
    assert outcome("later") == "rejected"
    assert "rejected" in run("status", "s").stdout


def test_a_folder_is_no_place_for_a_record():
    scene(**FAIR)
    assert "is a folder" in run("calibrate", "s", "--out", "calibrations/", code=2).stderr


def test_labels_opened_before_a_judge_was_decided_on_change_nothing_the_second_time():
    open_labels(scene(**POOR))
    scene(tp=35, tn=15)
    assert calibrate("s").record == calibrate("s").record


def test_a_second_rejection_is_the_same_record_the_second_time():
    scene(**POOR)
    assert outcome() == "rejected"
    scene("later", judge=scripted_judge("second"), start=100, **POOR)
    assert calibrate("later").record == calibrate("later").record
