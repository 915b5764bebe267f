"""Second looks and spot checks, on the screen and in packs. All labels are scripted."""

import re
import time
from pathlib import Path

import pytest
import time_machine

from gradetui.store.connect import open_session
from gradetui.store.items import add_items
from tests.labelling.answering import answer_pack
from tests.labelling.scenes import contents, ledger_labels
from tests.support import (
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    run_json,
    scripted_judge,
)

SLIPS = {1, 2, 3, 5, 6, 7, 9, 10}  # which Ana fails by mistake


def number(shown):
    return int(re.search(r"\d+", shown.output)[0])


def truth(shown):
    return "fail" if number(shown) % 4 == 0 else "pass"


def judged_session(name, count, start=0, slips=None):
    """With a judge that is always right, and Ana's labels unless `slips` is None."""
    items = numbered_items(count, start)
    give_verdicts(make_session(name, items), {item.id: truth(item) for item in items})
    if slips is not None:
        labels = {item.id: "fail" if number(item) in slips else truth(item) for item in items}
        give_labels(name, labels, "Ana")


def tomorrow(days=1):
    return time_machine.travel(time.time() + days * 86_400)


@pytest.fixture
def rejected():
    judged_session("a", 6, slips=SLIPS)
    judged_session("b", 64, 6, slips=SLIPS)
    run("calibrate", "a", "b", code=1)


@pytest.fixture
def certified():
    judged_session("cal", 60, slips=())
    run("calibrate", "cal")
    judged_session("week", 40, 100)


def test_a_second_and_a_third_look_undo_a_rejection_that_slips_caused(rejected, screen):
    screen.answer = truth
    run("label", "a", "b", "--second-look", "--reviewer", "Ben")
    asked = [number(card.shown) for card in screen.seen]
    assert len(set(asked)) == len(asked) == 58
    assert set(asked) > SLIPS
    assert not set(asked[:20]) >= SLIPS and not set(asked[-20:]) >= SLIPS
    assert not any([screen.round.answers, screen.round.earlier, *(c.draft for c in screen.seen)])
    run("calibrate", "a", "b", code=3)
    screen.seen.clear()
    run("label", "a", "b", "--second-look", "--reviewer", "Cy")
    assert {number(card.shown) for card in screen.seen} >= SLIPS
    run("calibrate", "a", "b")


def test_its_conflicts_can_be_resolved_in_several_sessions(rejected, screen):
    screen.answer = truth
    run("label", "a", "b", "--second-look", "--reviewer", "Ben")
    screen.seen.clear()
    run("resolve", "a", "b", "--reviewer", "Di")
    assert {number(card.shown) for card in screen.seen} == SLIPS
    assert {tuple(given.label for given in some) for some in screen.round.answers.values()} == {
        ("fail", "pass")
    }
    run("calibrate", "a", "b")


def test_a_lone_expert_needs_another_day_for_each_look(rejected, screen):
    screen.answer = truth
    look = ["a", "b", "--second-look", "--reviewer", "ana"]
    assert "come back tomorrow" in run("label", *look, code=2).stderr
    assert "come back tomorrow" in run("pack", *look, "--out", "a.html", code=2).stderr
    for day in (1, 2):
        with tomorrow(day):
            run("label", *look)
            run("calibrate", "a", "b", code=3 if day == 1 else 0)


def test_a_look_that_was_left_half_done_carries_on(rejected, screen):
    screen.answer = lambda shown: truth(shown) if len(screen.seen) < 20 else None
    said = run("label", "a", "b", "--second-look", "--reviewer", "Ben").stdout
    assert "gradetui label a b --second-look --reviewer Ben" in said
    screen.answer = truth
    run("label", "a", "b", "--second-look", "--reviewer", "Ben")
    assert len({card.key for card in screen.seen}) == len(screen.seen) == 58


def test_a_session_that_is_not_at_hand_blocks_nothing(rejected, screen):
    screen.answer = truth
    Path("sessions/a.db").unlink()
    run("label", "b", "--second-look", "--reviewer", "Ben")
    assert {number(card.shown) for card in screen.seen} & SLIPS == {6, 7, 9, 10}


def test_new_labels_make_up_for_the_agreements_of_a_lost_session(screen):
    def step():
        return run_json("status", "b")["next"]

    judged_session("a", 40, 100, slips=())
    judged_session("b", 30, slips=SLIPS)
    run("calibrate", "a", "b", code=1)
    Path("sessions/a.db").unlink()
    screen.answer = truth
    for reviewer in ("Ben", "Cy"):
        run("label", "b", "--second-look", "--reviewer", reviewer)
    assert "import items b" in step()
    items = numbered_items(28, 200)
    with open_session("b") as session:
        add_items(session, items)
    assert "label b" in step()
    run("label", "b", "--reviewer", "Ana")
    assert "import verdicts b" in step()
    give_verdicts("b", {item.id: truth(item) for item in items})
    assert "--second-look" in step()
    run("label", "b", "--second-look", "--reviewer", "Ben")
    assert "calibrate b" in step()
    run("calibrate", "b")


@pytest.mark.parametrize("kind", ["html", "xlsx", "db"])
def test_both_looks_can_go_out_in_packs(rejected, kind):
    for reviewer, sessions in (("Ben", ["a", "b"]), ("Cy", [])):
        out = f"{reviewer}.{kind}"
        run("pack", "a", "b", "--second-look", "--reviewer", reviewer, "--out", out)
        run("merge", *sessions, answer_pack(out, truth))
    run("calibrate", "a", "b")
    assert (
        "no second look"
        in run(
            "pack", "a", "b", "--second-look", "--reviewer", "Di", "--out", "di.html", code=2
        ).stderr
    )


def test_a_spot_check_asks_about_ten_and_one_more_for_an_unsure(certified, screen):
    screen.answer = lambda shown: truth(shown) if screen.seen else "unsure"
    [outcome] = run_json("spot-check", "week", "--reviewer", "Ana")["judges"]
    assert (len(screen.seen), outcome["checked"], outcome["agree"]) == (11, 10, 10)
    assert {card.content_hash for card in screen.seen} == set(contents("week")[:11])  # as seeded
    assert "STILL COUNTS" in run("spot-check", "week", "--reviewer", "Ana").stdout
    assert len(screen.seen) == 11


def test_a_spot_check_passes_over_what_is_labelled_already(certified, screen):
    give_labels("week", {item.id: truth(item) for item in numbered_items(30, 100)}, "Ben")
    screen.answer = truth
    run("spot-check", "week", "--reviewer", "Ana")
    assert sorted(number(card.shown) for card in screen.seen) == [*range(130, 140)]


def test_a_spot_check_does_not_ask_again_what_its_reviewer_answered_today(certified, screen):
    screen.answer = lambda shown: truth(shown) if len(screen.seen) < 30 else None
    run("spot-check", "cal", "--reviewer", "Ana")
    assert not screen.seen
    with tomorrow():
        assert run_json("spot-check", "cal", "--reviewer", "Ana")["judges"][0]["checked"] == 10


def test_last_weeks_disagreements_ride_along_among_as_many_agreements(certified, screen):
    slipped = []

    def slip_twice(shown):
        if truth(shown) == "fail" and len(slipped) < 2:
            slipped.append(number(shown))
            return "pass"
        return truth(shown)

    screen.answer = slip_twice
    run("spot-check", "week", "--reviewer", "Ana", "--count", 20)
    screen.answer, screen.seen = truth, []
    with tomorrow(7):
        judged_session("next", 40, 200)
        run("spot-check", "next", "week", "--reviewer", "Ana")
    old = {number(card.shown) for card in screen.seen if number(card.shown) < 200}
    assert (len(screen.seen), len(old), len(slipped)) == (14, 4, 2)
    assert old > set(slipped)
    assert [label.final for label in ledger_labels().values()].count("conflict") == 2


def test_a_finished_spot_check_says_that_it_wrote_no_pack(certified):
    answers = {item.id: truth(item) for item in numbered_items(10, 100)}
    give_labels("week", answers, "Ana", queue="spot-check")
    said = run("spot-check", "week", "--reviewer", "Ben", "--out", "b.html").stdout
    assert "b.html was not written" in said


def test_an_unfinished_spot_check_counts_as_far_as_it_got(certified, screen):
    screen.answer = lambda shown: truth(shown) if len(screen.seen) < 3 else None
    assert "not finished" in run("spot-check", "week", "--reviewer", "Ana", code=3).stdout
    screen.answer = lambda shown: "fail" if len(screen.seen) < 19 else None
    said = run("spot-check", "week", "--reviewer", "Ana", "--count", 20, code=1).stdout
    assert "NO LONGER COUNTS" in said


@pytest.mark.parametrize("sessions", [["week"], []])
def test_a_merged_spot_check_counts_at_once(certified, sessions):
    assert "--reviewer" in run("spot-check", "week", "--out", "a.html", code=2).stderr
    run("spot-check", "week", "--reviewer", "Ana", "--count", 20, "--out", "a.html")
    said = run("merge", *sessions, answer_pack("a.html", lambda shown: "fail")).stdout
    if sessions:  # with none, the ledger has no verdict on these texts yet
        assert "revoke the certificate of scripted on correct" in said
        run("verify", "calibrations/correct.scripted.json", code=1)
    assert "NO LONGER COUNTS" in run("spot-check", "week", "--count", 20, code=1).stdout


def test_a_spot_check_needs_a_certificate(rejected):
    assert "no certificate to spot-check" in run("spot-check", "b", code=2).stderr


def test_a_spot_check_leaves_out_the_judges_own_outputs(certified, screen):
    own = numbered_items(20, 200, model=scripted_judge().model)
    items = own + numbered_items(3, 300, model="other")
    give_verdicts(make_session("mixed", items), {item.id: truth(item) for item in items})
    screen.answer = truth
    run("spot-check", "mixed", "--reviewer", "Ana")
    assert sorted(number(card.shown) for card in screen.seen) == [300, 301, 302]
