"""Three scripted reviewers at the real screen: two share the file, and one has a pack."""

import re
import time
from contextlib import ExitStack

from msgspec.structs import replace

from benchmarks.terminal import Terminal
from gradetui.model.rubric import Example
from tests.durability.kills import LONG_FORM
from tests.labelling.scenes import history
from tests.support import (
    GRADETUI,
    RUBRIC,
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    run_json,
)

ITEMS = 50
AT_THE_SCREEN = ITEMS if LONG_FORM else 5  # the rest are labelled beforehand, to save time
READING_SECONDS = 0.25  # the screen ignores an answer that comes too soon to be one


def truth(number):
    return "fail" if number % 3 == 0 else "pass"


class Reviewer:
    def __init__(self, terminal, slips):
        self.terminal, self.slips = terminal, slips
        self.number, self.due, self.done = None, None, False

    def step(self):
        self.terminal.pause(0.04)
        text = self.terminal.text
        shown = re.search(r"Answer (\d+)\.", text)
        self.done = "All done" in text
        if shown and int(shown[1]) != self.number:
            self.number, self.due = int(shown[1]), time.monotonic() + READING_SECONDS
        elif shown and self.due and time.monotonic() > self.due:
            self.terminal.send(self.slips.get(self.number, truth(self.number)[0]))
            self.due = None
        elif shown and not self.due and "counted" in text:
            self.due = time.monotonic() + 4 * READING_SECONDS


def practise(terminal):
    terminal.wait_for("Practice 1 of 1")
    terminal.pause(2 * READING_SECONDS)
    terminal.send("p")
    terminal.wait_for("It dodges.")
    terminal.pause(READING_SECONDS)
    terminal.send("\r")


def test_they_label_resolve_and_calibrate():
    rubric = replace(RUBRIC, examples=[Example(output="No idea.", label="fail", why="It dodges.")])
    make_session("s", numbered_items(ITEMS), [rubric], reviews=3)
    give_verdicts("s", {f"i{n}": truth(n) for n in range(ITEMS)})
    for name in ("Eve", "Flo", "Gus"):
        give_labels("s", {f"i{n}": truth(n) for n in range(AT_THE_SCREEN, ITEMS)}, name)
    run("pack", "s", "--reviewer", "Cy", "--out", "cy.db")
    # Item 1 ends in a tie, item 3 has only unsure labels, and on item 2 Cy is outvoted.
    sittings = [
        (["s", "--reviewer", "Ana"], {1: "f", 3: "s"}),
        (["s", "--reviewer", "Ben"], {3: "s"}),
        (["cy.db"], {1: "s", 2: "f", 3: "s"}),
    ]
    with ExitStack() as stack:
        team = [
            Reviewer(stack.enter_context(Terminal([*GRADETUI, "label", *words])), slips)
            for words, slips in sittings
        ]
        for reviewer in team:
            practise(reviewer.terminal)
        end = time.monotonic() + 90
        while working := [reviewer for reviewer in team if not reviewer.done]:
            assert time.monotonic() < end, working[0].terminal.text
            for reviewer in working:
                reviewer.step()
        assert "send the same file back" in team[2].terminal.text
        for reviewer in team:
            reviewer.terminal.send("q")
            assert reviewer.terminal.exit_code() == 0

    run("merge", "s", "cy.db")
    assert "gradetui resolve s" in run("status", "s").stdout
    assert run_json("calibrate", "s", code=3)["outcome"] == "insufficient"

    with Terminal([*GRADETUI, "resolve", "s", "--reviewer", "Di"]) as terminal:
        terminal.wait_for("Answer ")
        first = int(re.search(r"Answer (\d+)\.", terminal.text)[1])
        for number in (first, 4 - first):
            terminal.wait_for(f"Answer {number}.")
            terminal.pause(2 * READING_SECONDS)
            assert not re.search(r"\b(Ana|Ben|Cy)\b", terminal.text)
            for keys, shown in ((truth(number)[0], "because"), ("checked", "checked")):
                terminal.send(keys)
                terminal.wait_for(shown)
            terminal.pause(READING_SECONDS)
            terminal.send("\r")
        terminal.wait_for("All done")

    record = run_json("calibrate", "s")
    assert (record["counts"]["n"], record["counts"]["agree"]) == (ITEMS, ITEMS)
    assert [event.kind for event in history("s")] == ["label"] * 3 * ITEMS + ["resolution"] * 2
    n, pairs = AT_THE_SCREEN, run_json("status", "s")["rubrics"][0]["agreement"]["pairs"]
    assert [(pair["agree"], pair["n"]) for pair in pairs[:3]] == [
        (n - 2, n - 1),
        *[(n - 3, n - 2)] * 2,
    ]
