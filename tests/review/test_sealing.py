"""No view may give away what sealed labels say about a judge."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from gradetui.calibration.rubric_state import right_alone
from gradetui.errors import InputError
from gradetui.review.comparison import compare_judges
from gradetui.review.review import disagreements
from gradetui.store.marks import Finding, votes_on
from tests.calibration.scenes import scene
from tests.review.driver import open_review
from tests.support import cards_in_order, give_labels, give_verdicts, run, run_json, scripted_judge


def test_an_undecided_or_insufficient_judge_has_no_score_anywhere():
    scene(tp=30, tn=7, fp=3)
    run("calibrate", "s", code=3)
    [judge] = run_json("review", "s")["judges"]
    assert (judge["outcome"], judge["score"]) == ("undecided", None)
    [part] = run_json("report", "s")["judges"]
    assert (part["standing"]["score"], part["slices"], part["bias"], part["quoted"]) == (
        None,
        [],
        [],
        [],
    )


def test_practice_scores_the_opened_labels_alone():
    scene(tp=40, tn=20, fp=10)
    run("review", "s", "--open", 25)
    assert run_json("calibrate", "s", "--practice")["counts"]["n"] == 25
    [part] = run_json("report", "s")["judges"]
    score = part["standing"]["score"]
    assert (score["basis"], score["counts"]["n"], part["sliced"]) == ("practice", 25, 25)


def test_labels_given_after_a_decision_stay_out_of_its_figures():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    scene(fn=3)
    overview = run_json("review", "s")
    [judge] = overview["judges"]
    assert (judge["score"]["counts"]["n"], judge["newer_labels"]) == (60, 3)
    assert run_json("report", "s")["judges"][0]["sliced"] == 60


def test_opening_follows_the_seeded_order_and_skips_items_with_no_final_label():
    scene(tp=10, fp=10, unsure=10)
    assert run_json("review", "s", "--open", 5)["count"] == 5
    run("review", "s", "--open", 4)
    with open_review("s") as review:
        cards = cards_in_order(review.session_rubric)
        opened = [review.state.content_hashes[text] for text in review.state.opened]
        assert opened == [card.content_hash for card in cards if card.item <= 20][:9]
    assert run_json("review", "s", "--open", 999)["count"] == 11
    assert "no sealed labels" in run("review", "s", "--open", 1).stdout
    run("review", "s", "--open", 0, code=2)


def test_only_opened_items_are_named():
    labels = scene(tp=30, tn=10, fp=10, fn=10)
    give_verdicts("s", labels, scripted_judge("perfect"))
    run("calibrate", "s", "--judge", "scripted", code=1)
    run("calibrate", "s", "--judge", "perfect")
    with open_review("s") as review:
        judge, perfect = review.pick("scripted"), review.pick("perfect")
        assert disagreements(judge) == judge.on_opened() == perfect.on_opened() == {}
        sealed = review.state.sealed[0]
        assert votes_on(review.session_rubric, review.state.content_hashes[sealed]) == []
        with pytest.raises(KeyError):
            review.opened_item(sealed, [judge])
        assert compare_judges(judge, perfect).second.alone_right == 20
        review.open_labels(30)
        missed = disagreements(judge)
        assert missed
        assert missed.keys() <= review.state.opened.keys()
        assert list(missed.values()) == sorted(missed.values(), reverse=True)
        assert set(right_alone(perfect.on_opened(), judge.on_opened())) == missed.keys()


def test_a_mark_changes_no_label():
    scene(tp=35, tn=15, fp=10)
    first = run_json("calibrate", "s", code=1)
    run("review", "s", "--open", 60)
    with open_review("s") as review:
        for text in disagreements(review.pick(None)):
            review.mark(text, Finding("label"))
    assert run_json("calibrate", "s", "--practice")["counts"] == first["counts"]


def test_no_label_is_opened_unless_the_ledger_is_told(monkeypatch):
    def full(*_):
        raise InputError("the disk is full.")

    scene(tp=40, tn=20)
    run("status", "s")
    with monkeypatch.context() as patch:
        patch.setattr("gradetui.ledger.sessions.write_steps", full)
        assert "cannot be written" in run("review", "s", "--open", 5, code=2).stderr
    assert run_json("review", "s")["labels"]["opened"] == 0


def test_a_certificate_is_not_shown_as_one_once_expired_or_overturned_elsewhere():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    with time_machine.travel(datetime.now(UTC) + timedelta(days=91)):
        assert run_json("review", "s")["judges"][0]["outcome"] == "insufficient"
    scene("later", start=100, tp=30, fp=30)
    run("status", "later")
    assert run_json("review", "s")["judges"][0]["outcome"] == "revoked"


def test_practice_pools_sessions_and_refuses_a_record():
    scene(tp=10)
    scene("t", start=10, fp=5)
    run("review", "s", "--open", 10)
    run("review", "t", "--open", 5)
    practice = run_json("calibrate", "s", "t", "--practice")
    assert (practice["counts"]["agree"], practice["counts"]["n"]) == (10, 15)
    assert "no record" in run("calibrate", "s", "--practice", "--out", "r.json", code=2).stderr


def test_the_slices_and_bias_tests_do_not_add_up_to_all_but_one_sealed_item():
    scene(model="a", tp=20, tn=10)
    scene(model="b", tp=15, tn=10)
    scene(model="lone", tp=3, fp=1)
    run("calibrate", "s")
    [part] = run_json("report", "s")["judges"]
    [models] = [column["slices"] for column in part["slices"] if column["name"] == "model"]
    tested = [test for test in part["bias"] if test["toward"] == "model"]
    expected = {"a": 30, "b + (rarer values)": 29}
    assert {each["value"]: each["counts"]["n"] for each in models} == expected
    assert tested
    assert all(expected[test["value"]] == test["counts"]["n"] for test in tested)


@pytest.mark.parametrize(("count", "with_judge"), [(4, [0, 0]), (5, [4, 5])])
def test_a_reviewer_of_a_few_items_does_not_show_the_judges_score_on_them(count, with_judge):
    labels = scene(fp=1, tp=40, tn=20)
    give_labels("s", dict([*labels.items()][:count]), "Ben")
    run("calibrate", "s")
    overview, report = run_json("review", "s"), run_json("report", "s")
    assert overview["reviewers"][0]["with_judge"] == with_judge
    assert (overview["ceiling"]["judge"] is None) == (count == 4)
    assert (report["by_reviewer"], report["ceiling"]) == (
        overview["reviewers"],
        overview["ceiling"],
    )
