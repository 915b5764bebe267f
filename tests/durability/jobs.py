"""Commands that write, each with a folder in which it has work to do."""

import shutil
from pathlib import Path

from gradetui.labelling.packs.sending import pack
from gradetui.store.connect import session_path
from tests.calibration.scenes import scene
from tests.labelling.scenes import sql
from tests.support import give_labels, make_session, numbered_items, write

ROWS = 400
TEXT = "PRIVATE words of an item. " * 10
JOBS = {
    "new": ["new", "fresh", "items.csv", "--rubric", "rubric.yaml", "--seed", "1"],
    "import items": ["import", "items", "s", "items.csv"],
    "import labels": ["import", "labels", "s", "labels.csv"],
    "judge": ["judge", "s", "--judge", "judge.yaml", "--concurrency", "1"],
    "pack": ["pack", "s", "--reviewer", "Di", "--out", "di.db"],
    "merge": ["merge", "s", "Ana.db", "Ben.db"],
    "calibrate": ["calibrate", "s"],
    "export": ["export", "s", "--what", "items", "--out", "out.jsonl", "--force"],
}


def lay_out():
    make_session("s", numbered_items(0), reviews=3)
    scene("s", tp=ROWS - 100, tn=100)
    for reviewer in ("Ana", "Ben"):
        file = pack("s", reviewer, f"{reviewer}.db").path
        give_labels(file, {str(n): "unsure" for n in range(1, 51)}, reviewer)
    write("items.csv", "id,input,output\n" + "".join(f"x{n},{n},{TEXT}\n" for n in range(ROWS)))
    write("labels.csv", "id,reviewer,label\n" + "".join(f"i{n},Cy,pass\n" for n in range(ROWS)))
    write("rubric.yaml", "id: correct\nquestion: Is the answer correct?\n")
    write("grader.py", "def get_assert(output, context):\n    return True\n")
    write("judge.yaml", "name: grader\npython: grader.py\n")
    write("out.jsonl", "an earlier export\n")


def reset_to(template):
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree(template, ".", dirs_exist_ok=True)


def row_counts(name):
    """By table, for a sound session. None if there is no such file."""
    if not session_path(name).exists():
        return None
    assert sql(name, "PRAGMA integrity_check") == [("ok",)]
    tables = sql(name, "SELECT name FROM sqlite_master WHERE type = 'table'")
    return {table: sql(name, f"SELECT count(*) FROM {table}")[0][0] for (table,) in tables}


def state():
    """What the jobs change, less anything that differs from run to run."""
    records = [path.read_bytes() for path in Path("calibrations").glob("*.json")]
    return {
        **{name: row_counts(name) for name in ("s", "fresh", "di.db")},
        "records": [(record.count(b'"human"'), record[-3:]) for record in records],
        "export": Path("out.jsonl").read_bytes(),
    }
