"""No view may give away what sealed labels say about a judge."""

from datetime import UTC, datetime, timedelta

import time_machine

from gradetui.model.verdicts import Judge
from gradetui.review.disagreements import compare_judges, disagreements, flips
from gradetui.review.review import open_review
from gradetui.store.cards import cards_in_order
from gradetui.store.marks import Finding, save_finding, votes_on
from tests.calibration.scenes import scene
from tests.support import give_labels, give_verdicts, run, run_json, scripted_judge


def llm(name):
    return Judge(name=name, kind="llm", model=name, parts={"prompt": "Grade it."})


def test_an_undecided_or_insufficient_judge_has_no_score_anywhere():
    scene(tp=30, tn=7, fp=3)
    run("calibrate", "s", code=3)
    run("review", "s", "--open", 10)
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
    scene(fp=15)
    overview = run_json("review", "s")
    [judge] = overview["judges"]
    assert (judge["score"]["counts"]["n"], judge["newer_labels"]) == (60, 15)
    assert overview["next"]["step"] == "calibrate"
    assert run_json("report", "s")["judges"][0]["sliced"] == 60


def test_opening_follows_the_seeded_order_and_skips_items_with_no_final_label():
    scene(tp=10, fp=10, unsure=10)
    assert run_json("review", "s", "--open", 5)["count"] == 5
    run("review", "s", "--open", 4)
    with open_review("s") as review:
        cards = cards_in_order(review.session_rubric)
        assert list(review.opened) == [card.content_hash for card in cards if card.item <= 20][:9]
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
        assert disagreements(review, judge) == []
        assert flips(review, judge, perfect) == ([], [])
        assert votes_on(review.session_rubric, judge.decision[0].item) == []
        assert compare_judges(review, judge, perfect).second.alone_right == 20
        review.open_labels(30)
        rows = disagreements(review, judge)
        assert rows
        assert {row.item for row in rows} <= review.opened.keys()
        assert [row.human for row in rows] == sorted(row.human for row in rows)
        assert len(flips(review, judge, perfect)[1]) == len(rows)
        assert review.practised == set()


def test_scoring_a_decided_judge_on_other_opened_labels_is_practice():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    scene(fp=5)
    run("review", "s", "--open", 65)
    assert run_json("report", "s")["judges"][0]["disagreements"] == 5
    with open_review("s") as review:
        assert review.practised == {scripted_judge().fingerprint}


def test_an_opened_label_keeps_its_value_whatever_is_changed_or_marked():
    labels = scene(tp=35, tn=15, fp=10)
    first = run_json("calibrate", "s", code=1)
    run("review", "s", "--open", 60)
    give_labels("s", dict.fromkeys(list(labels)[50:], "pass"))
    with open_review("s") as review:
        for row in disagreements(review, review.pick(None)):
            save_finding(review.session_rubric, row.item, Finding("label"))
    assert run_json("calibrate", "s", "--practice")["counts"] == first["counts"]
    assert run_json("calibrate", "s", code=1)["counts"] == first["counts"]


def test_looking_costs_a_change_of_model_nothing_but_practice_does():
    labels = scene(judge=llm("first"), tp=40, tn=20)
    run("calibrate", "s")
    run("review", "s", "--open", 60)
    for name in ("looked-at", "practised"):
        give_verdicts("s", labels, llm(name))
    run("review", "s")
    run("report", "s")
    with open_review("s") as review:
        assert review.practice_forfeits(review.pick("practised"))
    run("calibrate", "s", "--judge", "practised", "--practice")
    run("calibrate", "s", "--judge", "practised", code=3)
    run("calibrate", "s", "--judge", "looked-at")


def test_a_certificate_is_not_shown_as_one_once_expired_or_overturned_elsewhere():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    with time_machine.travel(datetime.now(UTC) + timedelta(days=91)):
        assert run_json("review", "s")["judges"][0]["outcome"] == "insufficient"
    scene("later", start=100, tp=30, fp=30)
    run("calibrate", "later", code=1)
    assert run_json("review", "s")["judges"][0]["outcome"] == "rejected"


def test_practice_pools_sessions_and_refuses_a_record():
    scene(tp=10)
    scene("t", start=10, fp=5)
    run("review", "s", "--open", 10)
    run("review", "t", "--open", 5)
    practice = run_json("calibrate", "s", "t", "--practice")
    assert (practice["counts"]["agree"], practice["counts"]["n"]) == (10, 15)
    assert "no record" in run("calibrate", "s", "--practice", "--out", "r.json", code=2).stderr
