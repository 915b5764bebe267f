"""Small projects to gate."""

import json
from contextlib import suppress
from pathlib import Path

import yaml
from msgspec.structs import replace

from gradetui.api import GradetuiError, approve, calibrate, gate
from tests.calibration.scenes import scene
from tests.support import RUBRIC, give_verdicts, make_session, numbered_items, run, write

JUDGED = {"id": "J", "rubric": "rubrics/correct.yaml", "judge": "scripted"}
OK = {"id": "C", "check": {"contains": "ok"}}


def criteria(*entries, **top):
    """Approved, unless `approved` is given or they cannot be read. Earlier notes are kept."""
    write("rubrics/correct.yaml", f"id: {RUBRIC.id}\nquestion: {RUBRIC.question}\n")
    path = Path("criteria.yaml")
    earlier = yaml.safe_load(path.read_text("utf-8")).get("approved") if path.exists() else None
    content = {"version": "v1", "approved": earlier, "criteria": list(entries), **top}
    given = {key: value for key, value in content.items() if value is not None}
    write(path, yaml.safe_dump(given, sort_keys=False))
    if "approved" not in top:
        with suppress(GradetuiError):
            approve(path, by="Example approver")
    return path


def rows(name, *entries):
    """A JSON Lines file with ids i0, i1, … Text stands for a row with that output."""
    whole = [entry if isinstance(entry, dict) else {"output": entry} for entry in entries]
    ids = [row if "case" in row else {"id": f"i{n}", **row} for n, row in enumerate(whole)]
    return write(name, "".join(json.dumps(row) + "\n" for row in ids))


def certify(judge=None):
    scene("labelled", judge=judge, start=1000, tp=39, fn=1, tn=19, fp=1)
    return calibrate("labelled", judge=judge and judge.name).path


def judged(name, verdicts, judge=None, wording="", **fields):
    """A session with an item for each letter: p, f, u (unknown) or - (no verdict).

    Labels follow a text, so a session that must not share them takes another `wording`.
    """
    words = {"p": "pass", "f": "fail", "u": "unknown"}
    items = numbered_items(len(verdicts), **fields)
    make_session(name, [replace(item, output=item.output + wording) for item in items])
    give_verdicts(name, {f"i{n}": words[v] for n, v in enumerate(verdicts) if v != "-"}, judge)
    return name


def first(name="run.jsonl", **options):
    return gate("criteria.yaml", name, **options).criteria[0]


def counts(result):
    return result.status, result.passed, result.failed, result.unknown


def refused(*words):
    result = run("gate", "criteria.yaml", *(words or ["run.jsonl"]), code=2)
    assert result.stdout == ""
    return result.stderr
