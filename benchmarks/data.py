"""Seeded rows, and a project folder made from them. Every label and verdict is scripted."""

import csv
import json
import random
import shutil
from dataclasses import dataclass, field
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
RECORDS, RECORD = "release/calibrations", "calibrations/status.scripted.json"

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
_FILES = {
    "status.yaml": "id: status\nquestion: Is the payment's status reported correctly?\n",
    "grader.py": "def get_assert(output, context):\n    return 'payment' in output\n",
    "grader.yaml": "python: grader.py\n",
}
_MAPPED = {"plain": "", "judged": VERDICTS, "labelled": ANSWERS}


class Shape(NamedTuple):
    """How many outputs there are, and how many characters each has."""

    count: int
    chars: int
    markup: tuple = ("\n",)  # what comes among the words

    def __str__(self):
        return f"{self.count:,} long" if self.chars == LONG else f"{self.count:,}"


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
    """A user's folder. Each file and session in it is made when it is first asked for.

    Sessions wait in prepared/. In sessions/, their labels would count in one another's jobs.
    """

    folder: Path
    shape: Shape
    _sessions: dict = field(default_factory=dict)
    _ledgers: dict = field(default_factory=dict)  # by the path of a prepared session

    def __post_init__(self):
        for name in ("release", "sessions", "prepared"):
            (self.folder / name).mkdir(parents=True)
        for name, text in _FILES.items():
            self.file(name, text)
        answer = f"case['id'] + ' word' * {self.shape.chars // 5}"
        self.file("system.py", f"def answer(case):\n    return {answer}\n")

    def job(self, words, copy_of=None, **options):
        """A gradetui command in this folder, beside the ledger that its prepared session left."""
        named = [path for path in self._ledgers if path == copy_of or path in words.split()]
        if named:
            options.setdefault("records", self._ledgers[named[0]])
        return Job(gradetui(words), self.folder, copy_of, **options)

    def statement(self, statement, copy_of=None, setup="pass", **options):
        """A job that times one statement, leaving out Python's start and `setup`."""
        clock = "time.perf_counter()"
        code = f"import time; {setup}; began = {clock}; {statement}; print({clock} - began)"
        return Job(python(code), self.folder, copy_of, times_itself=True, **options)

    def prepare(self, words, copy_of=None, *, keep_as):
        """Run a command untimed, and return the path at which the session `work` is then kept."""
        run(self.job(words, copy_of))
        kept = f"prepared/{keep_as}.db"
        (self.folder / "sessions/work.db").rename(self.folder / kept)
        if (self.folder / "calibrations").exists():
            self._ledgers[kept] = f"prepared/{keep_as}-calibrations"
            shutil.copytree(self.folder / "calibrations", self.folder / self._ledgers[kept])
        return kept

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
        if name not in self._sessions:
            words = f"new work {self.table('sheet.csv')} {RUBRIC} {_MAPPED[name]} --seed 1"
            self._sessions[name] = self.prepare(words, keep_as=name)
        return self._sessions[name]

    @property
    def cases(self):
        return self.table("cases.csv", id="id", input="input")

    @property
    def labels(self):
        return self.table("labels.csv", id="id", label="human")

    @cached_property
    def certified(self):
        """`labelled` after `calibrate`, whose ledger and record are then in RECORDS."""
        kept = self.prepare("calibrate work", self.session("labelled"), keep_as="certified")
        shutil.copytree(self.folder / "calibrations", self.folder / RECORDS, dirs_exist_ok=True)
        return kept

    @cached_property
    def disputed(self):
        """`judged` with a first 100 labels, some of which a second reviewer contradicts."""
        other, first = {"pass": "fail", "fail": "pass"}, list(islice(self.rows(), 100))
        labels = [(row["id"], "first", row["human"]) for row in first]
        labels += [(row["id"], "second", other[row["human"]]) for row in first[:_CONFLICTS]]
        named = (dict(zip(("id", "reviewer", "label"), row, strict=True)) for row in labels)
        write_table(self.folder / "disputed.csv", named)
        return self.prepare(
            "import labels work disputed.csv", self.session("judged"), keep_as="disputed"
        )

    @cached_property
    def pack(self):
        """A pack of `plain` that has come back with its labels."""
        run(self.job("pack work --reviewer scripted --out pack.db", self.session("plain")))
        run(self.job(f"import labels pack.db {self.labels} --reviewer scripted --skip-unmatched"))
        return "pack.db"

    def approved(self, name, criteria):
        file = self.file(name, json.dumps({"criteria": criteria}))
        run(self.job(f"approve {file} --by scripted"))
        return file

    @cached_property
    def criteria(self):
        """Ten criteria, with the judge's certificate and one kept decision beside them."""
        assert self.certified
        criteria = self.approved("release/criteria.yaml", _CRITERIA)
        run(self.job(f"gate {criteria} {self.session('judged')} --keep"))
        return criteria
