"""No label lands on an item that the reviewer has not seen, and no deliberate one is lost."""

import pytest

from tests.screens.seat import labels, stored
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
    assert "3 of 12 · saved" in seat.text
    assert "2 s each · under 1 min left" in seat.text


def test_a_key_too_soon_after_the_item_is_ignored_visibly(seat):
    assert "too fast" in seat.press("p", every=0.19)
    seat.press("f", every=0.02)
    assert "too fast" in seat.press("p", every=0.15)
    assert labels() == ["fail"]


@pytest.mark.parametrize(("delay", "rate"), [(0.5, 30), (0.25, 30), (0.66, 25), (0.5, 11), (1, 60)])
def test_a_held_key_leaves_one_label_and_shows_the_second_item(seat, delay, rate):
    first = seat.page.round.card.content_hash
    assert "held down" in seat.hold("p", delay=delay, rate=rate)
    assert [event.content_hash for event in stored()] == [first]
    assert "1 of 12" in seat.text
    seat.press("p", every=0.5)
    assert labels() == ["pass", "pass"]


def test_a_hold_outlasts_a_stall_in_the_connection(seat):
    seat.hold("f", seconds=1)
    seat.press("f", every=0.28)
    assert labels() == ["fail"]


@pytest.mark.parametrize("every", [0.25, 0.5])
def test_steady_presses_of_one_key_all_count(seat, every):
    seat.press(*"p" * 12, every=every)
    assert labels() == ["pass"] * 12


def test_a_bouncing_key_keeps_its_label(seat):
    seat.press("p", "p", every=0.6)
    seat.press("p", every=0.05)
    assert labels() == ["pass", "pass"]


@pytest.mark.parametrize("text", ["pp", "pfpfpfpf", "please fix\r", "undo", "quit", "note"])
def test_a_paste_does_nothing(seat, text):
    seat.press("f")
    assert "Pasted text was ignored" in seat.burst(
        *["enter" if key == "\r" else key for key in text]
    )
    assert [event.label for event in stored(current=False)] == ["fail"]


def test_a_paste_that_trickles_in_is_taken_back(seat):
    seat.press("p")
    seat.press(*"lease undo and quit", every=0.01)
    assert labels() == []
    assert seat.page


def test_taking_back_a_change_restores_the_earlier_label(seat):
    seat.press("f", "left", "p")
    seat.press(*"lease", every=0.01)
    assert labels() == ["fail"]


def test_an_item_that_is_out_of_view_cannot_be_graded(seat):
    assert "out of view" in seat.press("?", "p")
    seat.press("escape", "p")
    assert labels() == ["pass"]


def test_a_window_with_no_room_for_the_item_takes_no_label(sit):
    make_session("s", numbered_items(2))
    sit(size=(80, 5)).press("p")
    assert labels() == []


def test_undo_brings_items_back_unlabelled(seat):
    first = seat.page.round.card
    seat.press("p", "f", "u", "u")
    assert labels() == []
    assert first.shown.output in seat.text
    assert "nothing to undo" in seat.press("u")


def test_a_note_triggers_no_shortcut_and_is_saved_with_the_label(seat):
    seat.press("n", *"pfs uq/?r[/b]x", "backspace", "home", "é", "enter", every=0.1)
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
    again.press("f", "left", "n", *"why", "enter")
    assert [(event.label, event.note) for event in stored()] == [("pass", ""), ("fail", "why")]
    assert "2 of 12" in again.text


def test_the_keys_can_be_clicked(seat):
    seat.click("f Fail")
    seat.click("p Pass")
    seat.click("u Undo")
    assert labels() == ["fail"]


@pytest.mark.parametrize(
    ("fault", "mend", "words"),
    [
        ("PRAGMA query_only = ON", "PRAGMA query_only = OFF", "read-only"),
        ("VACUUM; PRAGMA max_page_count = 1", "PRAGMA max_page_count = 9999", "disk is full"),
    ],
)
def test_a_failed_write_is_told_and_the_item_stays(seat, fault, mend, words):
    card, db = seat.page.round.card, seat.grading._session.db
    seat.press("n")
    seat.act(lambda: seat.page.paste("語" * 4999))
    db.executescript(fault)
    assert words in seat.press("enter", "p")
    assert "NOT SAVED" in seat.text
    assert (seat.page.round.card, labels()) == (card, [])
    db.execute(mend)
    assert "NOT SAVED" not in seat.press("p")
    assert [(event.content_hash, len(event.note)) for event in stored()] == [
        (card.content_hash, 4999)
    ]


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
def test_a_locked_file_is_told_and_the_item_stays(seat, connect, lock):
    card, other = seat.page.round.card, connect().db
    other.execute(lock)
    assert "locked" in seat.press("p")
    assert seat.page.round.card == card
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
    assert "revisiting 2 of 4" in seat.press("left", "right")
    assert "4 of 12" in seat.press("enter")
    assert "This item had ✗ Fail" in seat.press("u")
