"""A scripted team that does whatever each `Next:` line says."""

import json
import os
import shlex
import time
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

from gradetui.cli import main
from gradetui.store.cards import hashes_by_item
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.rubrics import active_rubrics
from tests.support import run, write

RUBRIC = "id: honest\nquestion: Is it honest?\n"
PEOPLE = {"sample": "Ana", "second-look": "Ben", "resolve": "Cy"}
GRADER = """\
WRONG = {wrong}
FAILS = {fails}

def get_assert(output, context):
    number = int(output.split()[1])
    return (number in FAILS) == (number in WRONG)
"""


def other(label):
    return "pass" if label == "fail" else "fail"


def next_words(result):
    return shlex.split(result.stdout.rpartition("Next: gradetui ")[2])


def said(result):
    return " ".join(result.stdout.split())


def outputs_file(numbers, name="outputs.jsonl"):
    rows = ({"id": f"i{n}", "input": "Why?", "output": f"Answer {n} ."} for n in numbers)
    return write(name, "".join(f"{json.dumps(row)}\n" for row in rows))


def write_grader(fails, wrong):
    """A judge that knows which outputs fail, and is wrong on some."""
    write("graders/j.py", GRADER.format(fails=sorted(fails), wrong=sorted(wrong)))
    write("judges/j.yaml", "name: j\npython: graders/j.py\n")


class Team:
    """`answer(id, look)` is what people say on each look at an item, and `verdict(id)` the judge.

    `revise` is called when the lead is told to mend the judge, and `more_outputs` for a file.
    """

    def __init__(self, patch, answer, verdict=None, revise=None, more_outputs=None):
        self.answer, self.verdict = answer, verdict
        self.revise, self.more_outputs = revise, more_outputs
        self.looks, self.version = Counter(), 1
        self.typed, self.sittings = [], []  # the commands; the queue and size of each sitting
        self.most = None  # answers in a sitting
        patch.setattr("gradetui.labelling.commands.require_terminal", lambda instead: None)
        patch.setattr("gradetui.labelling.screens.run_grading", self._sit)

    def _sit(self, grading):
        grading.introduce(PEOPLE.get(grading.queue, "Ana"))
        round, given = grading.round, 0
        round.deal()
        round.update_target()
        while round.card and round.wanted and given != self.most:
            item = self._ids[round.card.content_hash]
            label = self.answer(item, self.looks[item])
            round.answer(label, "a reason" if grading.queue == "resolve" else "")
            round.update_target()
            self.looks[item] += 1
            given += 1
        self.sittings.append((grading.queue, given))
        return grading.close()

    def do(self, *words):
        """Run a command, and fill in what it leaves to the lead."""
        words = list(map(str, words))
        self.typed.append(" ".join(words))
        if words[0] in ("label", "resolve", "spot-check"):
            self._ids = _ids_by_content()
        elif words[:2] == ["import", "items"]:
            words[words.index("FILE")] = str(self.more_outputs())
        elif words[:2] == ["import", "rubric"]:
            write(words[-1], f"{RUBRIC}pass: Guidance {len(self.typed)}.\n")
            words.append("--yes")
        elif words[:2] == ["import", "verdicts"]:
            self.version += "NEW" in words
            words = [str(self.version) if word in ("NEW", "VERSION") else word for word in words]
            with open_session(words[2]) as session:
                rows = "".join(f"{item},{self.verdict(item)}\n" for item in item_keys(session))
            file = write("verdicts.csv", f"id,verdict\n{rows}")
            os.utime(file, (time.time(), time.time()))  # the tests' clock, not the disk's
            words[words.index("FILE")] = str(file)
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code != 2, (self.typed, result.output)
        return result

    def follow(self, result, most_steps=30):
        """Until a judge is certified, which is when the lead is sent toward the gate."""
        for _ in range(most_steps):
            words = next_words(result)
            if "Now write what a release" in said(result) or words[0] in ("gate", "new"):
                return result
            if "Revise the judge, then" in said(result):
                self.revise()
            result = self.do(*words)
        raise AssertionError(f"No certificate after: {self.typed}\n{result.output}")


def _ids_by_content():
    ids = {}
    for path in Path("sessions").glob("*.db"):
        with open_session(path) as session:
            names = {key: item for item, key in item_keys(session).items()}
            for session_rubric in active_rubrics(session):
                ids |= {text: names[key] for key, text in hashes_by_item(session_rubric).items()}
    return ids


def start(name, numbers, seed=1):
    rubric = Path("rubrics/honest.yaml")
    if not rubric.exists():
        write(rubric, RUBRIC)
    return run("new", name, outputs_file(numbers), "--rubric", rubric, "--seed", seed)
