"""Seeded rows, and a project folder made from them. Every label and verdict is scripted."""

import csv
import json
import random
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Job, gradetui, python, run

SHORT, LONG = 500, 4000
MARK = "ITEM"  # starts every output, so that its arrival on a screen can be seen
RUBRIC = "--rubric status.yaml"
VERDICTS = "--map verdict=judge --judge scripted --model judge-1"
ANSWERS = f"--map label=human {VERDICTS}"
RECORD = "release/calibrations/status.scripted.json"

_WORDS = """the a payment transfer invoice was is has not yet been accepted rejected settled by
bank supplier and but still in process, account. EUR 1,240.50 "pending" café reference Tuesday."""
_CONFLICTS = 40
_CHECKS = [
    *({"contains": [word]} for word in (MARK, "payment", "bank")),
    *({"cites": pair} for pair in (["invoice", "reference"], ["EUR", "account"])),
    *({"regex": pattern} for pattern in (r"ITEM \d+", r"\d,\d{3}\.\d\d")),
    {"python": "../grader.py"},
]
_CRITERIA = [
    {"id": "judged", "rubric": "../status.yaml", "judge": "scripted", "threshold": 0.5},
    *({"id": f"check-{n}", "check": check, "threshold": 0.1} for n, check in enumerate(_CHECKS)),
    {"id": "latency", "check": {"latency_p95_ms": 8000}},
]
_APPROVED = {"by": "scripted", "date": "2026-01-01", "reference": "benchmark"}
_FILES = {
    "status.yaml": "id: status\nquestion: Is the payment's status reported correctly?\n",
    "grader.py": "def get_assert(output, context):\n    return 'payment' in output\n",
    "grader.yaml": "python: grader.py\n",
}
_SESSIONS = {
    "plain": f"new plain sheet.csv {RUBRIC} --seed 1",
    "judged": f"new judged sheet.csv {RUBRIC} {VERDICTS} --seed 1",
    "labelled": f"new labelled sheet.csv {RUBRIC} {ANSWERS} --seed 1",
}


class Shape(NamedTuple):
    """How many outputs there are, and how many characters each has."""

    count: int
    chars: int
    markup: tuple = ("\n",)  # what comes among the words

    def __str__(self):
        return f"{self.count:,} long" if self.chars == LONG else f"{self.count:,}"


def criteria_text(criteria):
    return json.dumps({"approved": _APPROVED, "criteria": criteria})


def rows(shape):
    """People pass 60% of the outputs, and the judge differs from them on 3%."""
    (count, chars, markup), chance = shape, random.Random(1)
    text = " ".join(chance.choices([*_WORDS.split(), *markup], k=20_000 + chars))
    for number in range(count):
        start, human = chance.randrange(len(text) - chars), chance.random() < 0.6
        yield {
            "id": f"item-{number}",
            "input": f"Has payment {number} arrived?",
            "output": f"{MARK} {number}. {text[start : start + chars]}"[:chars],
            "group": f"group-{chance.randrange(8)}",
            "latency_ms": chance.randrange(200, 6000),
            "human": "pass" if human else "fail",
            "judge": "pass" if human == (chance.random() < 0.97) else "fail",
        }


def write_table(path, rows, columns=None):
    """CSV or JSON Lines, by the extension. `columns` gives the field that each column takes."""
    if columns:
        rows = ({name: row[field] for name, field in columns.items()} for row in rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
            return
        first = next(rows)
        csv.writer(file).writerows([first, first.values()])
        csv.writer(file).writerows(row.values() for row in rows)


@dataclass
class Project:
    """A user's folder. Each file and session in it is made when it is first asked for."""

    folder: Path
    shape: Shape

    def __post_init__(self):
        (self.folder / "release").mkdir(parents=True)
        for name, text in _FILES.items():
            self.file(name, text)
        answer = f"case['id'] + ' word' * {self.shape.chars // 5}"
        self.file("system.py", f"def answer(case):\n    return {answer}\n")

    def job(self, words, copy_of=None, **options):
        """A gradetui command in this folder."""
        return Job(gradetui(words), self.folder, copy_of, **options)

    def statement(self, statement, copy_of=None, setup="pass"):
        """A job that times one statement, leaving out Python's start and `setup`."""
        clock = "time.perf_counter()"
        code = f"import time; {setup}; began = {clock}; {statement}; print({clock} - began)"
        return Job(python(code), self.folder, copy_of, times_itself=True)

    def prepare(self, words, copy_of=None, keep_as=None):
        """Run a command untimed, and keep the session `work` under another name."""
        run(self.job(words, copy_of))
        if keep_as:
            (self.folder / "sessions/work.db").rename(self.folder / f"sessions/{keep_as}.db")
        return keep_as

    def rows(self):
        return rows(self.shape)

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def table(self, name, **columns):
        if not (self.folder / name).exists():
            write_table(self.folder / name, self.rows(), columns)
        return name

    def session(self, name):
        """`plain` has items, `judged` has verdicts too, and `labelled` a label on each as well."""
        if not (self.folder / f"sessions/{name}.db").exists():
            self.table("sheet.csv")
            self.prepare(_SESSIONS[name])
        return name

    @property
    def cases(self):
        return self.table("cases.csv", id="id", input="input")

    @property
    def labels(self):
        return self.table("labels.csv", id="id", label="human")

    @cached_property
    def certified(self):
        """`labelled` after `calibrate`. In sessions/, it would make each later one a repeat."""
        self.prepare(f"calibrate work --out {RECORD}", self.session("labelled"), "../certified")
        return "certified.db"

    @cached_property
    def disputed(self):
        """`judged` with a first 100 labels, some of which a second reviewer contradicts."""
        other, first = {"pass": "fail", "fail": "pass"}, list(islice(self.rows(), 100))
        labels = [(row["id"], "first", row["human"]) for row in first]
        labels += [(row["id"], "second", other[row["human"]]) for row in first[:_CONFLICTS]]
        named = (dict(zip(("id", "reviewer", "label"), row, strict=True)) for row in labels)
        write_table(self.folder / "disputed.csv", named)
        return self.prepare("import labels work disputed.csv", self.session("judged"), "disputed")

    @cached_property
    def pack(self):
        """A pack of `plain` that has come back with its labels."""
        self.prepare("pack work --reviewer scripted --out pack.db", self.session("plain"))
        self.prepare(f"import labels pack.db {self.labels} --reviewer scripted --skip-unmatched")
        return "pack.db"

    @cached_property
    def criteria(self):
        """Ten criteria, with the judge's certificate and one kept decision beside them."""
        assert self.certified
        criteria = self.file("release/criteria.yaml", criteria_text(_CRITERIA))
        self.prepare(f"gate {criteria} {self.session('judged')} --keep")
        return criteria
