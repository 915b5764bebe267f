"""Sharing the work, rubrics in turn, training, resolving and chosen queues."""

import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import time_machine

from gradetui.errors import Exit, InputError
from gradetui.labelling.grading import (
    Grading,
    Reconfirming,
    Resolving,
)
from gradetui.labelling.packs.sending import pack
from gradetui.labelling.queue import CLAIM_SECONDS, RubricCards
from gradetui.labelling.selection import cards_to_check, disputed_cards, rubric_sources
from gradetui.labelling.target import label_target
from gradetui.model.items import Item
from gradetui.model.rubric import Example, Rubric
from gradetui.store.cards import hashes_by_item
from gradetui.store.rubrics import pick_rubric
from tests.labelling.screens.seat import labels, stored
from tests.support import (
    RUBRIC,
    cards_in_order,
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
)

POLITE = Rubric(id="polite", question="Is it polite?")
WORKER = """
import sys
from gradetui.labelling.selection import rubric_sources
from gradetui.labelling.grading import Grading
from gradetui.store.connect import open_session
with open_session("s") as session:
    round = Grading(rubric_sources([session]), sys.argv[1]).round
    round.deal()
    while round.card:
        round.answer("pass")
"""


def order(session):
    return [card.content_hash for card in cards_in_order(pick_rubric(session, None))]


def showing(seat):
    return seat.screen.round.card.content_hash


def test_reviewers_at_once_get_the_first_free_items_in_the_seeded_order(sit, connect):
    make_session("s", numbered_items(5))
    cards, ana, ben = order(connect()), sit("Ana"), sit("Ben")
    assert [showing(ana), showing(ben)] == cards[:2]
    ana.press("p")
    assert showing(ana) == cards[2]
    ben.grading.close()
    ana.press("p")
    assert showing(ana) == cards[1]


def test_two_reviews_share_an_item_and_show_nothing_of_each_other(sit):
    make_session("s", numbered_items(3), reviews=2)
    ana = sit("Ana")
    first, untouched = showing(ana), sit("Ben").text
    assert showing(sit("Cy")) != first
    ana.type("n", *"SECRET", "enter", "f")
    assert sit("Ben").text == untouched


def test_a_reviewer_who_comes_too_late_is_not_told_that_they_have_finished(sit):
    make_session("s", numbered_items(1))
    sit("Ana").press("p")
    text = sit("Ben").text
    assert "No item is waiting for you" in text
    assert "you have finished" not in text
    assert "0 of 0" not in text


def test_an_item_left_open_comes_back(sit):
    make_session("s", numbered_items(1))
    sit("Ana")
    ben = sit("Ben")
    assert "Nothing is free" in ben.text
    with time_machine.travel(time.time() + CLAIM_SECONDS + 1):
        assert "Answer 0." in ben.act(ben.screen.tick)


def test_the_last_item_can_be_taken_without_waiting(sit):
    make_session("s", numbered_items(1))
    sit("Ana")
    assert "All done" in sit("Ben").press("enter", "p")


def test_eight_processes_give_each_item_exactly_its_labels():
    reviews = 2
    make_session("s", numbered_items(80 // reviews), reviews=reviews)
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, f"r{n}"]) for n in range(8)]
    assert [worker.wait() for worker in workers] == [0] * 8
    counts = Counter(event.content_hash for event in stored(current=False))
    assert list(counts.values()) == [reviews] * (80 // reviews)


def test_the_name_is_asked_for_and_those_who_have_graded_are_offered(sit, monkeypatch):
    monkeypatch.setenv("LOGNAME", "SECRET")
    make_session("s", numbered_items(3))
    seat = sit(None)
    assert "SECRET" not in seat.text
    assert "Give a name first" in seat.press("enter")
    assert "Hello, Fay Poe" in seat.act(lambda: seat.pilot.press(*"Fay  Poe", "enter"))
    seat.press("p")
    again = sit(None)
    assert "Fay Poe" in again.text
    assert "Welcome back, Fay Poe" in again.press("down", "enter")


def test_a_pack_knows_its_reviewer(sit):
    pack(make_session("whole", numbered_items(1)), "Cy", "sessions/s.db")
    with pytest.raises(InputError, match="made for Cy"):
        sit("Ana")
    assert "send the same file back" in sit(None).press("p")
    assert stored()[0].reviewer == "Cy"


def test_an_items_questions_follow_one_another(sit):
    make_session("s", numbered_items(2), [RUBRIC, POLITE])
    seat = sit()
    first = showing(seat)
    assert POLITE.question in seat.press("p")
    assert showing(seat) == first
    assert RUBRIC.question in seat.press("f")
    assert (labels(rubric="correct"), labels(rubric="polite")) == (["pass"], ["fail"])


def test_the_next_question_keeps_the_readers_place_in_the_item(sit):
    long = "\n".join(f"line {number}." for number in range(99))
    narrower = Rubric(id="short", question="Is it short?", show=["output"])
    items = [Item(id=key, case=key, input=key, output=f"{key}\n{long}") for key in "ab"]
    make_session("s", items, [RUBRIC, POLITE, narrower])
    seat = sit()
    seat.press("end")
    for rubric in (POLITE, narrower):
        text = seat.press("p")
        assert all(words in text for words in ("Same item", rubric.question, "line 98."))
    assert "Input" not in seat.text
    assert "line 0." in seat.press("p")
    assert "Same item" not in seat.text


def test_a_rubric_can_be_picked(sit):
    make_session("s", numbered_items(1), [RUBRIC, POLITE])
    assert "All done" in sit(rubric_id="polite").press("p")
    assert labels(rubric="correct") == []


def test_training_explains_counts_for_nothing_and_is_given_once(sit):
    examples = [
        Example(output="Rude.", label="fail", why="It insults."),
        Example(output="Kind.", label="pass"),
    ]
    make_session("s", numbered_items(2), [Rubric(id="r", question="Polite?", examples=examples)])
    seat = sit()
    assert "Practice 1 of 2" in seat.text
    assert "It insults." not in seat.text
    assert "It insults." in seat.press("p")
    assert "✗ Fail is intended" in seat.text
    assert "0 of 2" in seat.press("enter", "p", "enter")
    assert "0 of 2" in sit("Ben").press("escape")
    assert "Practice" not in sit("ANA").text + sit("Ben").text
    assert stored(current=False) == []


def test_a_large_session_counts_towards_what_a_check_needs(sit):
    make_session("s", numbered_items(300))
    give_labels("s", {f"i{n}": ["pass", "fail"][n % 2] for n in range(48)})
    seat = sit()
    seat.press("p", "s")
    assert "2 done, about 11 to go" in seat.idle()
    assert sit("Ben").grading.close().lacking == 11
    seat.press("f")
    assert "That is enough" in seat.idle()
    assert "3 done, and that is enough" in seat.text


def test_the_target_grows_when_failures_are_rare(sit, connect):
    make_session("s", numbered_items(900))
    give_labels("s", {f"i{n}": "fail" if n < 2 else "pass" for n in range(50)})
    session = connect()
    lacking = label_target([pick_rubric(session, None)]).more
    seat = sit()
    assert lacking > 50
    assert f"0 done, about {lacking} to go" in seat.idle()
    assert seat.grading.close().lacking == lacking


@pytest.mark.parametrize(("is_right", "code"), [(True, 0), (False, 1)])
def test_the_screen_says_enough_just_when_calibrate_can_decide_and_not_which_way(
    sit, is_right, code
):
    truth = {f"i{n}": ["pass", "fail"][n % 2] for n in range(300)}
    make_session("s", numbered_items(300))
    give_verdicts("s", truth if is_right else dict.fromkeys(truth, "pass"))
    give_labels("s", dict(list(truth.items())[:47]))
    seat = sit()
    for _ in range(20):
        if "enough" in seat.idle():
            break
        run("calibrate", "s", code=Exit.NOT_KNOWN)
        seat.press("pf"[int(seat.screen.round.card.shown.output[7:-1]) % 2])
    assert "That is enough. Press q to stop, or go on if you like." in seat.text
    run("calibrate", "s", code=code)


def known_failures(count, **options):
    items = [Item(id=f"k{n}", case=f"k{n}", output=f"Known {n}.") for n in range(count)]
    make_session("known", items, **options)


def test_known_failures_are_spread_through_the_first_labels(connect):
    make_session("s", numbered_items(1500))
    known_failures(15)
    round = Grading(rubric_sources([connect(), connect("known")]), "Ana").round
    round.deal()
    places = []
    for place in range(70):
        is_known = round.card.shown.output.startswith("Known")
        places += [place] if is_known else []
        round.answer("fail" if is_known else "pass")
    assert (labels("known"), labels()) == (["fail"] * 15, ["pass"] * 55)
    assert 3 <= sum(place < 32 for place in places) <= 12
    round.update_target()
    assert round.lacking == 0


def test_mixed_sessions_show_no_name_and_ask_once_for_a_text_that_both_hold(sit, connect):
    make_session("s", numbered_items(2))
    make_session("SECRET", numbered_items(3))
    seat = sit(others=[connect("SECRET")])
    assert "SECRET" not in seat.text
    assert "All done" in seat.press("p", "p", "p")
    assert (labels(), labels("SECRET")) == (["pass"] * 2, ["pass"] * 3)
    seat.press("u", "u", "u")
    assert labels() == labels("SECRET") == []


def test_sessions_that_ask_different_questions_are_not_mixed():
    make_session("s", numbered_items(1))
    known_failures(1, rubrics=[POLITE])
    assert "lacks rubric 'correct'" in run("label", "s", "known", code=2).stderr


def test_reconfirming_shows_only_ones_own_earlier_answer_and_keeps_it_with_one_key(sit):
    make_session("s", numbered_items(3), reviews=2)
    sit("Ana").type("n", *"mine", "enter", "f")
    sit("Ana").press("p")
    sit("Ben").type("n", *"SECRET", "enter", "p")
    Path("r.yaml").write_text("id: correct\nquestion: Is it right?\npass: Newly said.\n")
    run("import", "rubric", "s", "r.yaml", "--yes")
    seat = sit("ana", Reconfirming)
    assert all(words in seat.text for words in ("Is it right?", "Newly said.", "✗ Fail", "mine"))
    assert "SECRET" not in seat.text
    assert "All done" in seat.press("y", "s")
    assert [(one.label, one.note) for one in stored()] == [("fail", "mine"), ("unsure", "")]
    assert "Nothing to reconfirm" in sit("Cy", Reconfirming).text


def test_resolving_shows_notes_without_names_and_needs_a_reason(sit):
    make_session("s", numbered_items(1), reviews=2)
    sit("Ana").type("n", *"sound", "enter", "p")
    sit("Ben").press("f")
    seat = sit("Lee", Resolving)
    assert all(words in seat.text for words in ("✓ Pass", "sound", "✗ Fail"))
    assert "Skip: leave this item" in seat.press("?")
    assert "Unsure: someone" not in seat.text
    seat.press("escape")
    assert "Ana" not in seat.text
    assert "needs a reason" in seat.press("f", "enter")
    assert "All done" in seat.burst(*"wrong sum", "enter")
    seat.press("left")
    *originals, decision = stored()
    assert [event.label for event in originals] == ["pass", "fail"]
    assert (decision.kind, decision.label, decision.note) == ("resolution", "fail", "wrong sum")
    assert not decision.blind
    assert "Nothing needs an answer" in sit("Mo", Resolving).text


def test_only_people_choose_what_is_resolved(sit):
    make_session("s", numbered_items(3))
    give_labels("s", {"i0": "pass", "i1": "unsure"})
    give_verdicts("s", {"i0": "fail", "i1": "pass", "i2": "fail"})
    seat = sit("Lee", Resolving)
    assert "0 of 1" in seat.text
    assert "Answer 1." in seat.text
    assert "1 item that you skipped" in seat.press("s")
    assert seat.grading.close().left == 1


def test_the_disputed_queue_mixes_in_as_many_passes_throughout(connect):
    make_session("s", numbered_items(600))
    give_verdicts(
        "s", {f"i{n}": "pass" if n >= 30 else ["fail", "unknown"][n % 2] for n in range(590)}
    )
    session = connect()
    session_rubric = pick_rubric(session, None)
    doubted = {content for key, content in hashes_by_item(session_rubric).items() if key <= 30}
    queue = [card.content_hash for card in disputed_cards([RubricCards(session_rubric)], None)]
    assert len(set(queue)) == 60
    assert doubted < set(queue)
    assert 9 <= len(doubted & set(queue[:30])) <= 21


def disputed(sources, reviewer):
    choose = partial(cards_to_check, sources, "disputed", None)
    return Grading(sources, reviewer, "disputed", choose)


def test_the_disputed_queue_resumes_and_its_items_are_not_asked_again(sit):
    make_session("s", numbered_items(6))
    give_verdicts("s", {f"i{n}": "fail" if n < 2 else "pass" for n in range(6)})
    seat = sit(workflow=disputed)
    seat.press("p")
    again = sit(workflow=disputed)
    assert showing(again) == showing(seat)
    assert "All done" in again.press("p", "p", "f")
    assert [event.queue for event in stored()] == ["disputed"] * 4
    assert "0 of 2" in sit().text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "needs a terminal"),
        (["--reviewer", " "], "reviewer's name"),
        (["--rubric", "corect"], "Did you mean 'correct'"),
        (["--judge", "j"], "goes with --second-look"),
        (["--disputed"], "no verdicts"),
        (["--reconfirm"], "nothing to reconfirm"),
        (["s", "--disputed"], "takes one session"),
    ],
)
def test_label_refuses_clearly(words, message):
    make_session("s", numbered_items(1))
    assert message in run("label", "s", *words, code=2).stderr


def test_resolve_with_nothing_to_settle_opens_no_screen():
    make_session("s", numbered_items(1))
    assert "no conflicts" in run("resolve", "s").stdout
