"""Each screen's picture, in a small and a large window."""

from pathlib import Path

import pytest

from gradetui.labelling.grading import Resolving
from scripts.screenshot import RUBRIC, invented_item
from tests.labelling.screens.pictures import assert_snapshot
from tests.support import give_labels, make_session

SNAPSHOTS = Path(__file__).with_name("snapshots")


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
def test_the_screens_look_as_they_did(sit, size):
    def compare(seat, name, *keys):
        seat.press(*keys)
        seat.idle()
        assert_snapshot(seat.app, SNAPSHOTS / f"{name}-{size[0]}x{size[1]}.txt")

    make_session("s", [invented_item(0)], [RUBRIC], reviews=2)
    give_labels("s", {"INV-0400": "pass"}, reviewer="Ben")
    seat = sit(None, size=size)
    compare(seat, "name")
    compare(seat, "grading", *"ana", "enter")
    compare(seat, "evidence", "]", "]")
    compare(seat, "help", "?")
    compare(seat, "note", "escape", "n", "1", "4")
    compare(seat, "ending", "enter", "f")
    compare(seat, "answers", "l")
    compare(sit("Lee", Resolving, size), "resolve")


@pytest.mark.parametrize(
    ("variable", "value", "background"),
    [
        ("TERM", "xterm", "#16181D"),
        ("TEXTUAL_THEME", "gradetui-light", "#FBFAF7"),
        ("COLORFGBG", "0;15", "#FBFAF7"),
    ],
)
def test_the_environment_chooses_the_theme(sit, monkeypatch, variable, value, background):
    for name in ("NO_COLOR", "TEXTUAL_THEME", "COLORFGBG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, value)
    make_session("s", [invented_item(0)], [RUBRIC])
    assert sit().screen.styles.background.hex == background


def test_the_theme_is_remembered(sit, monkeypatch):
    monkeypatch.delenv("TEXTUAL_THEME", raising=False)
    make_session("s", [invented_item(0)], [RUBRIC])
    seat = sit()
    seat.act(lambda: setattr(seat.app, "theme", "gradetui-light"))
    assert sit().app.theme == "gradetui-light"
