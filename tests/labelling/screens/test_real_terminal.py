"""The real program, through a pseudo-terminal."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gradetui.model.items import Item
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import pick_rubric
from tests.labelling.screens.seat import labels, stored
from tests.support import (
    GRADETUI,
    ROOT,
    cards_in_order,
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    scripted_judge,
)

Terminal = pytest.importorskip("benchmarks.terminal").Terminal
LABEL = [*GRADETUI, "label", "s", "--reviewer", "Ana"]
CRASH = """
from gradetui.cli import main
from gradetui.labelling.rounds import Round
def answer(self, *_):
    shown = self.card.shown
    raise ValueError(shown.output)
Round.answer = answer
main()
"""


def press(terminal, key, then):
    terminal.pause(0.5)
    terminal.send(key)
    terminal.wait_for(then)


@pytest.mark.parametrize("options", [[], ["--disputed"]])
def test_no_hidden_field_is_ever_sent_to_the_terminal(options):
    hidden = {"model": "SECRETmodel", "group": "SECRETgroup", "metadata": {"SECRET": "SECRET"}}
    hostile = "[/INST] \x1b]0;title\x07 \x1b[2J 😀 中文 שלום"
    items = [
        Item(id=f"SECRET{n}", case="SECRET", output=f"{hostile} {n}", **hidden) for n in (0, 1)
    ]
    make_session("s", items, reviews=2)
    give_labels("s", {"SECRET0": "fail"}, reviewer="SECRETname")
    give_verdicts("s", {"SECRET0": "unknown", "SECRET1": "pass"}, scripted_judge("SECRETjudge"))
    with Terminal([*LABEL, *options], env={"NO_COLOR": "1"}) as terminal:
        terminal.wait_for("[/INST] ␛]0;title␇")
        for key, then in [("?", "Undo: your"), ("\x1b", "[/INST]"), ("r", "question is no")]:
            press(terminal, key, then)
        press(terminal, "p", "1 of 2")
        press(terminal, "f", "All done")
        press(terminal, "q", "Next: gradetui")
        assert terminal.exit_code() == 0
        assert b"tell them you have finished" in terminal.received.rstrip().splitlines()[-1]
        assert not re.search(rb"(?i)secret|unknown|\x1b\]0;|title\x07", terminal.received)
        assert not re.search(rb"\x1b\[(\d+;)*[349][0-8][;m]", terminal.received)  # no colour


def test_every_label_that_advanced_the_screen_survives(connect):
    make_session("s", numbered_items(5))
    session = connect()
    cards = cards_in_order(pick_rubric(session, None))
    outputs = [item_by_key(session, card.item).output for card in cards]
    for done, (key, stop) in enumerate([("p", Terminal.kill), ("f", Terminal.hang_up)]):
        with Terminal(LABEL) as terminal:
            terminal.wait_for(outputs[done])
            press(terminal, key, outputs[done + 1])
            stop(terminal)
            assert terminal.process.wait(30) != 0
    assert labels() == ["pass", "fail"]
    with Terminal(LABEL) as terminal:
        terminal.wait_for(outputs[2])
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_code() == 130
        assert b"\x1b[?1049l" in terminal.received


def test_pastes_a_held_key_and_the_mouse():
    make_session("s", numbered_items(9))
    with Terminal(LABEL) as terminal:
        terminal.wait_for("0 of 9")
        press(terminal, "\x1b[200~p\x1b[201~", "Pasted text was ignored")
        terminal.pause(0.25)
        terminal.send("pfpf fix this\rquit")
        terminal.pause(0.25)
        assert labels() == []
        press(terminal, "f", "1 of 9")
        terminal.pause(0.5)
        for _ in range(30):
            terminal.send("f")
            terminal.pause(1 / 30)
        terminal.wait_for("held down")
        assert labels() == ["fail"]
        press(terminal, "\x1b[<0;4;24M\x1b[<0;4;24m", "2 of 9")
    assert labels() == ["fail", "pass"]


def test_a_crash_restores_the_terminal_and_shows_no_item():
    make_session("s", numbered_items(1))
    with Terminal([sys.executable, "-c", CRASH, *LABEL[len(GRADETUI) :]]) as terminal:
        terminal.wait_for("Answer 0.")
        terminal.pause(0.25)
        terminal.send("p")
        assert terminal.exit_code() == 70
        _, report = terminal.received.split(b"\x1b[?1049l")
    assert b"fault of its own (ValueError)" in report
    assert b"Answer" not in report


def test_the_home_screen_leads_to_grading():
    with Terminal(GRADETUI) as terminal:
        terminal.wait_for("Next: gradetui demo")
    make_session("a", numbered_items(1))
    give_labels("a", {"i0": "pass"})
    make_session("s", numbered_items(2))
    with Terminal(GRADETUI) as terminal:
        terminal.wait_for("0 of 2")
        terminal.wait_for("1 of 1 ✓")
        press(terminal, "\r", "Who is grading?")
        press(terminal, "Ben\r", "Hello, Ben")
        press(terminal, "p", "1 of 2")
        press(terminal, "\x03", "Spot-check")  # back at the list
        terminal.wait_for("1 of 2")
        press(terminal, "q", "Next: gradetui label s")
    assert [event.reviewer for event in stored()] == ["Ben"]


def test_the_screenshot_needs_no_network():
    subprocess.run([sys.executable, ROOT / "scripts/screenshot.py", "new.svg"], check=True)
    drawn = Path("new.svg").read_text("utf-8")
    assert "supported" in drawn
    assert re.findall(r"https?://[^\"]+", drawn) == ["http://www.w3.org/2000/svg"]


def test_a_typed_sentence_and_a_short_hold_label_nothing_unseen():
    make_session("s", numbered_items(9))
    with Terminal(LABEL) as terminal:
        terminal.wait_for("0 of 9")
        terminal.pause(0.25)
        for letter in "false, so it fails":
            terminal.send(letter)
            terminal.pause(0.07)
        press(terminal, "\r", "Note saved")
        press(terminal, "f", "1 of 9")
        press(terminal, "f", "")
        terminal.pause(0.03)
        terminal.send("f")
        terminal.pause(0.3)
        press(terminal, "q", "Next: gradetui")
    assert [(event.label, event.note) for event in stored()] == [("fail", "false, so it fails")]


def test_a_key_counts_though_the_machine_stalls_or_the_window_changes():
    make_session("s", numbered_items(3))
    with Terminal(LABEL) as terminal:
        for count in range(2):
            terminal.wait_for(f"{count} of 3")
            terminal.process.send_signal(signal.SIGSTOP)
            terminal.pause(0.5)
            terminal.send(" p")
            terminal.pause(0.1)
            terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for("2 of 3")
        for size in [(1, 1), (10, 3), (300, 100)]:
            terminal.resize(*size)
            terminal.pause(0.15)
        terminal.wait_for("━" * 100)
        # It is not quit: each SIGCONT starts another of Textual's key readers, and one may block.
        press(terminal, "p", "All done")
    assert labels() == ["pass"] * 3
