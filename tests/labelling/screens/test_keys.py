"""No label lands on an item that the reviewer has not seen, and no deliberate one is lost."""

from importlib import import_module
from inspect import isclass
from pkgutil import iter_modules

import pytest
from textual.events import Paste

from gradetui.labelling.screens.grading import ReconfirmScreen
from gradetui.labelling.screens.keys import KeyHistory, KeyPress
from gradetui.model.items import Item
from gradetui.review import screens as review
from gradetui.ui.widgets.item_view import ItemView
from tests.labelling.screens.seat import labels, stored
from tests.support import make_session, numbered_items


@pytest.fixture
def seat(sit):
    make_session("s", numbered_items(12))
    return sit()


def test_each_key_gives_its_label_whatever_caps_lock_says(seat):
    seat.press("p", "F", "s")
    assert labels() == ["pass", "fail", "unsure"]
    assert {(event.blind, event.source, event.seconds) for event in stored()} == {
        (True, "screen", 2)
    }
    assert "3 of 12" in seat.text


def test_the_keys_work_by_their_place_on_other_layouts(sit):
    make_session("s", numbered_items(15))
    sit().press(*"заы", *"ЗАІ", *"πφσ", *"פכד", *"حبس")
    assert labels() == ["pass", "fail", "unsure"] * 5


def test_an_unknown_layout_is_told_why_its_keys_do_nothing(seat):
    assert "Switch your keyboard to Latin letters" in seat.press("ย")


@pytest.mark.parametrize(("keys", "closing"), [("nwrong dose", "escape"), ("wrong dose", "enter")])
def test_a_note_straight_after_an_answer_is_about_that_answer(seat, keys, closing):
    first = seat.screen.round.card
    assert "press n within 4 seconds" in seat.press("f")
    second = seat.screen.round.card
    assert "Note on your ✗ Fail" in seat.type(*keys)
    assert first.shown.output in seat.text
    assert second.shown.output in seat.press(closing)
    seat.press("p")
    assert [(event.label, event.note) for event in stored()] == [
        ("fail", "wrong dose"),
        ("pass", ""),
    ]


def test_a_note_straight_after_a_noted_answer_adds_to_that_note(seat):
    seat.press("n"), seat.type(*"wrong"), seat.press("enter"), seat.press("f")
    assert "Note on your ✗ Fail" in seat.press("n")


@pytest.mark.parametrize(
    ("sentence", "pause"), [("fails, p", 1.5), ("unsupported", 1.5), ("harmful", 0.6)]
)
def test_a_sentence_after_an_answer_is_its_note_whatever_its_letters_mean(seat, sentence, pause):
    seat.press("f")
    seat.press(sentence[0], every=pause)
    seat.press(*sentence[1:], "enter", every=0.15)
    assert [(event.label, event.note) for event in stored()] == [("fail", sentence)]


@pytest.mark.parametrize("every", [0.1, 0.4])
def test_no_first_letter_of_an_explanation_is_lost_or_acts(seat, every):
    sentences = ["not so", "no", "Needs more", "n/a", "looks off", "quite off", "ends early"]
    sentences += ["flawed", "5 mg", "так себе"]
    for sentence in sentences:
        seat.press("f")
        seat.type(*sentence, "enter", every=every)
    assert [(event.label, event.note) for event in stored()] == [("fail", s) for s in sentences]


def test_an_n_inside_a_sentence_is_written_once(seat):
    for sentence in ["cannot be", "is not so"]:
        seat.press("f")
        seat.type(*sentence, "enter")
        assert stored()[-1].note == sentence


def test_a_held_key_waits_for_no_word_after_it():
    history, presses = KeyHistory(), [KeyPress("l", "l", at / 30) for at in range(30)]
    for press in presses:
        history.arrive(press)
    assert [press for press in presses if press.look_ahead] == presses[:1]


def test_the_n_that_asks_for_a_note_is_no_part_of_it(seat):
    for pause, note in [(0.1, "wrong"), (0.1, "not so"), (0.1, "Odd"), (0.3, "odd")]:
        seat.press("f", "n")
        seat.press(note[0], every=pause)
        seat.press(*note[1:], "enter", every=0.1)
        assert stored()[-1].note == note


def test_the_last_answer_can_be_explained_too(sit):
    make_session("s", numbered_items(1))
    seat = sit()
    seat.press("f")
    assert "All done" in seat.type("n", *"why", "enter")
    assert [event.note for event in stored()] == ["why"]


@pytest.mark.parametrize(("between", "every"), [([], 5), ([" "], 1)])
def test_a_note_after_a_pause_or_some_reading_is_about_the_item_on_show(seat, between, every):
    seat.press("f")
    assert "Note on this unanswered item" in seat.press(*between, "n", every=every)
    assert "for your last answer: Esc, ←, n" in seat.text
    seat.type(*"odd", "enter")
    seat.press("p")
    assert [event.note for event in stored()] == ["", "odd"]


def test_escape_keeps_a_note(seat):
    seat.press("n")
    assert "no answer yet" in seat.type(*"ask Lee", "escape")
    seat.press("s")
    assert [event.note for event in stored()] == ["ask Lee"]


def test_a_stray_letter_and_escape_leave_the_answer_standing(seat):
    seat.press("p")
    seat.press("o", "escape", every=0.2)
    assert labels() == ["pass"]
    assert "1 of 12" in seat.text


def test_an_answer_that_began_a_word_is_not_withdrawn_in_silence(seat):
    seat.press("p")
    assert "not an answer" in seat.press(*"oor", every=0.2)
    assert "no answer yet" in seat.press("escape")
    assert labels() == []


def test_the_first_p_on_an_output_that_is_cut_off_scrolls(sit):
    long = "\n".join(f"line {number}." for number in range(25))
    make_session("s", [Item(id=key, case=key, input=key, output=long) for key in "abc"])
    seat = sit()
    assert "line 24." not in seat.text
    assert "line 24." in seat.press("p")
    assert ("Not passed yet" in seat.text, labels()) == (True, [])
    seat.press("p", "f", "end", "p")
    assert labels() == ["pass", "fail", "pass"]


def test_a_key_too_soon_after_the_item_is_ignored_visibly(seat):
    assert "too fast" in seat.press("p", every=0.19)
    seat.press("f", every=0.02)
    assert "too fast" in seat.press("p", every=0.15)
    assert labels() == ["fail"]


def test_a_held_key_leaves_one_label_and_shows_the_next_item(seat):
    holds = [(30, 0.5, 30), (30, 0.25, 30), (30, 0.66, 25), (30, 0.5, 11), (30, 1, 60)]
    holds += [(1, 0.25, 30), (1, 0.49, 30), (2, 0.49, 30), (2, 0.66, 30)]
    for count, (repeats, delay, rate) in enumerate(holds, start=1):
        card = seat.screen.round.card
        assert "held down" in seat.hold("p", repeats, delay, rate)
        assert (len(stored()), stored()[-1].content_hash) == (count, card.content_hash)
        assert f"{count} of 12" in seat.text


def test_a_press_soon_after_a_hold_counts(seat):
    seat.hold("p")
    seat.press("p", every=0.5)
    assert labels() == ["pass", "pass"]


def test_a_hold_outlasts_a_stall_in_the_connection(seat):
    seat.hold("f", repeats=15)
    seat.press("f", every=0.28)
    assert labels() == ["fail"]


@pytest.mark.parametrize(("keys", "every"), [("pppp", 0.5), ("pfsp", 0.25)])
def test_steady_presses_all_count(seat, keys, every):
    seat.press(*keys, every=every)
    assert len(labels()) == 4


def test_keys_that_a_busy_machine_bunched_give_the_one_label_that_was_meant(seat):
    for count, keys in enumerate([" p", "jjp", "pp", "pf", "] p"], start=1):
        seat.burst(*keys)
        assert labels() == ["pass"] * count, keys


@pytest.mark.parametrize(
    ("sentence", "every"), [("this is f", 0.3), ("fails, p", 0.08), ("seems so", 0.3)]
)
def test_a_sentence_typed_without_n_becomes_the_note(seat, sentence, every):
    first = seat.screen.round.card.content_hash
    seat.press(sentence[0])
    seat.press(*sentence[1:], "enter", every=every)
    assert labels() == []
    seat.press("f")
    assert [(event.content_hash, event.note) for event in stored()] == [(first, sentence)]


def test_a_sentence_that_begins_like_undo_leaves_the_last_answer(seat):
    seat.press("f")
    sentences = ["unsupported", "uses it", "sure it is", "upside", "yes it is"]
    for count, sentence in enumerate(sentences, start=1):
        card = seat.screen.round.card
        seat.press(" ", sentence[0])
        seat.press(*sentence[1:], "enter", every=0.25)
        assert labels() == ["fail"] * count
        seat.press("f")
        assert (stored()[-1].content_hash, stored()[-1].note) == (card.content_hash, sentence)


def test_one_wrong_key_does_no_harm(seat):
    assert "does nothing here" in seat.press("p", "o")
    seat.press("f")
    assert labels() == ["pass", "fail"]


@pytest.mark.parametrize("leaving", [["enter", "q"], ["ctrl+c"]])
def test_a_note_outlasts_quitting(seat, sit, leaving):
    seat.press("n")
    seat.type(*"ask Lee")
    seat.press(*leaving)
    assert seat.has_quit
    seat.close()
    again = sit()
    assert "ask Lee" in again.text
    assert "ask Lee" not in again.press("p")
    assert [event.note for event in stored()] == ["ask Lee"]


def test_the_list_of_answers_filters_and_leads_to_an_item(seat):
    seat.press("p")
    second = seat.screen.round.card
    seat.press("s", " ")
    seat.type("n", *"[/b] odd", "enter")
    assert "All 3" in seat.press("f", "l")
    assert all(words in seat.text for words in ("✓ Pass", "? Unsure", "[/b] odd"))
    assert "✗ Fail" in seat.press("n")
    assert "✓ Pass" not in seat.text
    assert "[/b] odd" not in seat.press("u")
    assert "You answered ? Unsure" in seat.press("enter")
    assert seat.screen.round.card.content_hash == second.content_hash


def test_the_palette_lists_the_keys_and_runs_them(seat):
    assert "Find  (/)" in seat.press("ctrl+p") + seat.idle()
    seat.act(lambda: seat.pilot.press(*"guidance"), settle=0.3)
    assert "question is no" in seat.act(lambda: seat.pilot.press("enter"), settle=0.1)


def test_a_paste_does_nothing(seat):
    for count, keys in enumerate(["pfpfpfpf", [*"please fix", "enter"], "undo", "quit", "note"]):
        seat.press("f")
        assert "Pasted text was ignored" in seat.burst(*keys)
        assert [event.label for event in stored(current=False)] == ["fail"] * (count + 1)


def test_a_paste_that_trickles_in_is_taken_back(seat):
    seat.press("p")
    seat.press(*"erhaps undo", every=0.01)
    assert labels() == []
    assert not seat.has_quit


def test_taking_back_a_change_restores_the_earlier_label(seat):
    seat.press("f", "left", "p")
    seat.press(*"asses", every=0.01)
    assert labels() == ["fail"]


def test_an_item_that_is_out_of_view_cannot_be_graded(seat):
    seat.press("?", "p")
    assert labels() == []
    seat.press("escape", "p")
    assert labels() == ["pass"]


def test_a_window_with_no_room_for_the_item_takes_no_label(sit):
    make_session("s", numbered_items(2))
    sit(size=(80, 5)).press("p")
    assert labels() == []


def test_undo_brings_items_back_unlabelled(seat):
    first = seat.screen.round.card
    seat.press("p", "f", "u", "u")
    assert labels() == []
    assert first.shown.output in seat.text
    assert "nothing to undo" in seat.press("u")


def test_a_note_triggers_no_shortcut_and_is_saved_with_the_label(seat):
    seat.type("n", *"pfs uq/?r[/b]x", "backspace", "home", "é", "enter")
    assert labels() == []
    seat.press("f")
    assert [event.note for event in stored()] == ["épfs uq/?r[/b]"]
    assert "pfs" not in seat.text


def test_a_pasted_note_of_several_lines_stays_in_the_note(seat):
    seat.press("n")
    seat.burst(*"one", "enter", *"pf", "enter")
    seat.press("p")
    assert [event.note for event in stored()] == ["one pf"]


def test_revisiting_reaches_earlier_sittings_and_changes_a_label(seat, sit):
    seat.press("p", "p", "q")
    again = sit("ana ")
    assert "You answered ✓ Pass" in again.press("left", "left")
    assert "revisiting 1 of 2" in again.text
    again.press("f", "left", "left", "n", *"why", "enter")
    assert [(event.label, event.note) for event in stored()] == [("pass", ""), ("fail", "why")]
    assert "2 of 12" in again.text


def test_the_keys_can_be_clicked(seat):
    seat.click("f No, fail")
    seat.click("p Yes, pass")
    seat.click("u Undo")
    assert labels() == ["fail"]


def test_a_double_click_counts_once_and_complains_of_nothing(seat):
    assert "Saved" in seat.click("p Yes, pass", times=2)
    assert labels() == ["pass"]


@pytest.mark.parametrize(
    ("fault", "mend", "words"),
    [
        ("PRAGMA query_only = ON", "PRAGMA query_only = OFF", "read-only"),
        ("VACUUM; PRAGMA max_page_count = 1", "PRAGMA max_page_count = 9999", "disk is full"),
    ],
)
def test_a_failed_write_is_told_and_the_item_stays(seat, fault, mend, words):
    card, db = seat.screen.round.card, seat.grading._session.db
    seat.press("n")
    seat.act(lambda: seat.app.post_message(Paste("語" * 4999)))
    db.executescript(fault)
    assert words in seat.press("enter", "p")
    assert "NOT SAVED" in seat.text
    assert (seat.screen.round.card, labels()) == (card, [])
    db.execute(mend)
    assert "NOT SAVED" not in seat.press("p")
    assert [(event.content_hash, len(event.note)) for event in stored()] == [
        (card.content_hash, 4999)
    ]


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
def test_a_locked_file_is_told_and_the_item_stays(seat, connect, lock):
    card, other = seat.screen.round.card, connect().db
    other.execute(lock)
    assert "locked" in seat.press("p")
    assert seat.screen.round.card == card
    other.rollback()
    seat.press("f")
    assert labels() == ["fail"]


def test_a_file_that_cannot_be_written_says_so_at_the_start(connect, sit):
    make_session("s", numbered_items(1))
    connect().db.execute("BEGIN IMMEDIATE")
    text = sit().text
    assert "locked" in text
    assert "Answer 0." in text


def test_changing_an_old_answer_keeps_its_place(seat):
    seat.press(*"pppp")
    assert "revisiting 1 of 4" in seat.burst(*["left"] * 4)
    assert "4 of 12" in seat.press("f")
    assert "revisiting 4 of 4" in seat.press("left")
    assert "revisiting 3 of 4" in seat.press("left")
    assert "4 of 12" in seat.press("enter")
    assert "This item had ✗ Fail" in seat.press("u")


def test_review_gives_no_letter_of_the_grading_screen_another_meaning():
    def meanings(*classes):
        bindings = [binding for owner in classes for binding in vars(owner).get("BINDINGS", [])]
        pairs = {
            (key, binding.description) for binding in bindings for key in binding.key.split(",")
        }
        return {(key, meaning) for key, meaning in pairs if len(key) == 1}

    modules = [
        import_module(f"{review.__name__}.{info.name}") for info in iter_modules(review.__path__)
    ]
    classes = [owner for module in modules for owner in vars(module).values() if isclass(owner)]
    in_review = meanings(
        *(owner for owner in classes if owner.__module__.startswith(review.__name__))
    )
    in_grading = meanings(*ReconfirmScreen.__mro__[:4], ItemView)
    shared = {(key, meaning) for key, meaning in in_review if key in dict(in_grading)}
    assert ("n", "Note") in shared
    assert shared <= in_grading | {("u", "Unmark")}
