import gzip
from pathlib import Path

import pytest

from gradetui.model.rubric import Rubric
from gradetui.status.home_screen import HomeScreen
from gradetui.status.session_list import list_sessions, listed_status
from tests.calibration.scenes import scene
from tests.review.driver import HOSTILE, HOSTILE_SHOWN, driving
from tests.support import ROOT, give_labels, make_session, numbered_items, run, write


@pytest.fixture(autouse=True)
def project():
    scene("a-certified", tp=40, tn=20)
    run("calibrate", "a-certified")
    run("init", "a-certified")
    make_session("b-split", numbered_items(2, 100), [Rubric(id="r", question=HOSTILE)], reviews=2)
    give_labels("b-split", {"i100": "pass", "i101": "pass"}, "[/b]")
    give_labels("b-split", {"i100": "pass", "i101": "fail"}, "other")
    make_session("c-raw", numbered_items(5, 200), rubrics=())
    write("sessions/d-broken.db", "Not a session.")


def home(chosen="", size=(120, 30)):
    return driving(HomeScreen(list_sessions(), chosen), size)


def test_each_session_shows_its_question_progress_judges_and_next_step():
    with home() as screen:
        text = screen.press()
        for words in ("60 of 60 ✓", "Is the answer correct?", "✓ CERTIFIED", "7 misses in hand"):
            assert words in text
        [split] = [row for row in text.splitlines() if "b-split" in row]
        assert ("2 of 2 ! 1 to resolve" in split, "✓" in split) == (True, False)
        text = screen.click("b-split")
        assert ("1 in conflict" in text, text.count(HOSTILE_SHOWN)) == (True, 2)
        assert "not a gradetui session" in screen.press("end")


def test_conflicts_and_unsure_items_are_counted_until_they_are_resolved():
    make_session("e", numbered_items(5, 300))
    give_labels("e", {"i300": "pass", "i301": "pass", "i302": "unsure", "i303": "unsure"})
    give_labels("e", {"i300": "fail", "i301": "fail", "i303": "fail", "i304": "pass"}, "other")
    give_labels("e", {"i301": "fail"}, "lead", queue="resolve")
    assert list_sessions()[-1].unsettled == 2


def test_listing_sessions_migrates_none_and_adds_nothing_to_the_ledger():
    old = Path("sessions/old.db")
    old.write_bytes(gzip.decompress(next(ROOT.glob("tests/*/format1/session.db.gz")).read_bytes()))
    files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert [listed_status(row).items for row in list_sessions() if not row.problem][-1] > 0
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == files


JUDGE = "--rubric correct --judge scripted"


@pytest.mark.parametrize(
    ("chosen", "keys", "command"),
    [
        ("a-certified", "r enter", "label a-certified"),
        ("a-certified", "c escape v", "review a-certified --rubric correct"),
        ("a-certified", "c enter", f"calibrate a-certified {JUDGE}"),
        ("a-certified", "s", f"spot-check a-certified {JUDGE}"),
        ("b-split", "c s r", "resolve b-split"),
        ("c-raw", "v enter", "explore c-raw"),
    ],
)
def test_a_key_runs_its_command_where_it_applies(chosen, keys, command):
    with home(chosen) as screen:
        screen.press(keys)
        assert screen.app.return_value == command.split()


def test_a_key_typed_straight_after_a_move_acts_on_the_new_row():
    with home() as screen:
        screen.type("je")
        assert screen.app.return_value == ["explore", "b-split"]


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
def test_snapshots(size):
    with home(size=size) as screen:
        screen.assert_snapshot("home")
