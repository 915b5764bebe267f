"""The files that `demo` works through: what a team would have on its first day."""

import csv
import io
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from gradetui.atomic import write_atomically
from gradetui.errors import InputError
from gradetui.formats.rubric_file import read_rubric, shipped_rubrics
from gradetui.hashing import place_in_order
from gradetui.labels import PassFail
from gradetui.project import SESSIONS
from gradetui.workflows.starting.example import (
    EXAMPLE_RUBRIC,
    STARTER,
    Invented,
    as_json_lines,
    invent_outputs,
)

SEED = 7
OUTPUTS = 200
LEFT_TO_GRADE = 8
# With every one of the newcomer's answers against it, the careful judge still has 189 of 200,
# and a second try takes 182.
_CAREFUL_SLIPS = 3


def unused_folder() -> Path:
    names = (f"gradetui-demo-{number}" if number > 1 else "gradetui-demo" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())


def write_demo_files(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        remedy = "Name a new folder, or leave --folder out."
        raise InputError("the demo needs a folder of its own.", remedy, file=folder)
    rubric_file = shipped_rubrics()[EXAMPLE_RUBRIC]
    show = read_rubric(rubric_file).show
    outputs = invent_outputs(OUTPUTS, "assistant-1", first=400)
    in_order = sorted(
        outputs, key=lambda entry: place_in_order(SEED, entry.item.shown(show).content_hash())
    )
    slips = {entry.item.id for entry in in_order[-_CAREFUL_SLIPS:]}
    labels = [(entry.item.id, "model-labelled", entry.label) for entry in in_order[LEFT_TO_GRADE:]]
    files = {
        f"rubrics/{rubric_file.name}": rubric_file.read_bytes(),
        "criteria.yaml": (STARTER / "demo-criteria.yaml").read_bytes(),
        "outputs.jsonl": as_json_lines(outputs),
        "labels.csv": _csv([("id", "reviewer", "label"), *labels]),
        "lenient.csv": _verdicts((e, "pass" if e.subtle else e.label) for e in outputs),
        "careful.csv": _verdicts(
            (e, _opposite(e.label) if e.item.id in slips else e.label) for e in outputs
        ),
        "candidate.jsonl": as_json_lines(candidate := invent_outputs(24, "assistant-2", 700)),
        "candidate-verdicts.csv": _verdicts((entry, entry.label) for entry in candidate),
    }
    for name, content in files.items():
        write_atomically(folder / name, content)
    (folder / SESSIONS).mkdir()  # which makes the folder a project of its own


def _opposite(label: PassFail) -> PassFail:
    return "fail" if label == "pass" else "pass"


def _verdicts(judged: Iterable[tuple[Invented, PassFail]]) -> bytes:
    reasons = {
        "pass": "Scripted: it claims no more than the record shows.",
        "fail": "Scripted: it says that the money has arrived, and the record does not.",
    }
    rows = [(entry.item.id, verdict, reasons[verdict]) for entry, verdict in judged]
    return _csv([("id", "verdict", "reason"), *rows])


def _csv(rows: Iterable[tuple[str, ...]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
