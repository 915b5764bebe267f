from contextlib import contextmanager
from itertools import count

import pytest

from gradetui.explore.exploration import open_exploration
from gradetui.explore.screens.explore import ExploreScreen
from gradetui.model.rubric_file import read_rubric
from gradetui.model.tags import Observation
from tests.review.driver import HOSTILE, HOSTILE_SHOWN, driving
from tests.support import give_verdicts, make_session, numbered_items, run


@pytest.fixture(autouse=True)
def session(monkeypatch):
    monkeypatch.setattr("gradetui.ui.clock.now", count().__next__)  # a second between keys
    make_session("s", numbered_items(30, model="secret-model"))
    give_verdicts("s", {f"i{n}": "fail" for n in range(30)})


@contextmanager
def exploring(size=(80, 24)):
    with open_exploration("s") as exploration, driving(ExploreScreen(exploration), size) as screen:
        yield screen


def saved():
    """By place in the order."""
    with open_exploration("s") as one:
        return {one.order.index(key): seen for key, seen in one.observations.items()}


def tag_some():
    with open_exploration("s") as one:
        one.write_note(one.order[0], "It invents a date.")
        for at, tags in enumerate(["wrong date", "tone, wrong date", "rude"]):
            one.set_tags(one.order[at], tags)
        one.mark_fine(one.order[3])


def test_items_are_called_fine_described_tagged_or_skipped():
    with exploring() as screen:
        text = screen.press("p right")
        assert ("item 3 of 30" in text, "secret" in text, "fail" in text) == (True, False, False)
        assert "1 Wrong date   2 tone" in screen.type("fput up, q1\rWrong date, tone\r")
        assert "2 ✓tone" in screen.press("2")
        assert "Press u" in screen.press("p")
        screen.press("right n enter 1 , x enter")
        assert "You called this fine" in screen.press("left left left left left")
    assert saved() == {
        0: Observation(),
        2: Observation("put up, q1", ("Wrong date", "tone")),
        3: Observation("", ("tone",)),
        4: Observation("", ("Wrong date", "x")),
    }
    with exploring() as screen:
        assert "item 6 of 30" in screen.press()
        text = screen.press("u")
        assert ("item 5 of 30" in text, "3 answered" in text) == (True, True)
        assert "✓x" in screen.press("u")


def test_a_held_key_calls_one_item_fine(monkeypatch):
    with exploring() as screen:
        for at in (10, 10.5, 10.53, 10.56, 10.6, 10.63):
            monkeypatch.setattr("gradetui.ui.clock.now", lambda at=at: at)
            text = screen.press("p")
        assert "too quick" in text
    assert saved() == {0: Observation()}


def test_a_half_typed_note_survives_quitting():
    with exploring() as screen:
        screen.type("fhalf")
        screen.press("ctrl+c")
        assert screen.has_quit
    assert saved() == {0: Observation("half")}


def test_it_says_when_twenty_items_brought_nothing_new():
    with open_exploration("s") as one:
        for key in one.order[:19]:
            one.mark_fine(key)
    with exploring() as screen:
        assert "19 so far" in screen.press("t")
        assert "The last 20 brought nothing new" in screen.press("t p")


def test_tags_are_counted_merged_and_lead_to_their_items():
    tag_some()
    with exploring() as screen:
        assert "It invents a date." in screen.click("Tags")
        screen.click("rude")
        screen.press("m")
        assert "merges its 1 item into “tone”" in screen.type("Tone")
        assert "rude" not in screen.press("enter")
        text = screen.press("enter down enter")
        assert ("item 3 of 30" in text, "✓tone" in text) == (True, True)


def test_one_key_turns_a_tag_into_a_rubric():
    tag_some()
    with exploring() as screen:
        screen.press("t r backspace")
        assert "no question" in screen.press("ctrl+s")
        screen.type("Right date?")
        screen.press("enter enter")
        screen.type("It guesses.")
        text = screen.click("fail It invents")
        assert ("1 ticked" in text, text.count("[✓]"), "X" in text) == (True, 1, False)
        assert "0 ticked" in screen.press("space")
        assert "1 ticked" in screen.press("space")
        assert "Wrote rubrics/wrong-date.yaml" in screen.click("Save")
    rubric = read_rubric("rubrics/wrong-date.yaml")
    assert (rubric.question, rubric.fail_when) == ("Right date?", "It guesses.")
    assert [(one.label, one.why) for one in rubric.examples] == [("fail", "It invents a date.")]
    assert "Right date?" in run("status", "s").stdout


def test_notes_and_tags_are_inert():
    with open_exploration("s") as one:
        one.write_note(one.order[0], HOSTILE)
        one.set_tags(one.order[0], HOSTILE)
    with exploring((160, 50)) as screen:
        for keys in ("left", "t", "m", "escape r"):
            text = screen.press(keys)
            assert HOSTILE_SHOWN in text
            assert not {"\x1b", "\u202e"} & set(text)


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
def test_snapshots(size):
    tag_some()
    with exploring(size) as screen:
        for keys, name in (("left " * 4, "explore"), ("t", "tags"), ("r", "rubric-form")):
            screen.press(keys)
            screen.assert_snapshot(name)


def test_without_a_terminal_it_says_how_to_get_the_notes():
    assert "export s --what notes" in run("explore", "s", code=2).stderr
