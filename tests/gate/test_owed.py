"""Spot checks and repeats that a run owes the gate."""

from pathlib import Path

from gradetui.api import ReadOptions, gate
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from tests.gate.scenes import JUDGED, OK, certify, counts, criteria, first, judged, refused, rows
from tests.support import give_labels, run, write


def spot_check(name):
    with open_session(name) as session:
        ids = item_keys(session)
    give_labels(name, dict.fromkeys(ids, "pass"), queue="spot-check")
    run("spot-check", name)


def test_each_run_needs_its_own_spot_check():
    certify(), criteria(JUDGED, {"id": "C", "check": {"contains": "Answer"}}, spot_check=True)
    result = run("gate", "criteria.yaml", judged("a", "ppp"), code=3)
    assert "Next: gradetui spot-check a --rubric correct --judge scripted" in result.stdout
    assert [one.status for one in gate("criteria.yaml", "a").criteria] == ["unknown", "pass"]
    spot_check("a")
    said = "3/3 (100%) agreed in 1 check"
    assert f"{said}, this run's among" in run("gate", "criteria.yaml", "a", "--verbose").stdout
    run("gate", "criteria.yaml", judged("b", "pppp"), "--html", "b.html", code=3)
    assert f"{said}, none on this run" in Path("b.html").read_text()
    criteria(JUDGED | {"spot_check": False}, spot_check=True)
    assert gate("criteria.yaml", "b").open


def test_a_spot_check_needs_a_judge():
    criteria(OK | {"spot_check": True}), rows("run.jsonl", "ok")
    assert "needs a judge" in refused()


def test_a_gap_in_the_repeat_numbers_is_unknown():
    rows("run.jsonl", *({"case": "a", "repeat": n, "output": "ok"} for n in (1, 3)))
    for pinned in (None, str(rows("cases.jsonl", {"case": "a"}))):
        criteria(OK, cases=pinned)
        assert counts(first()) == ("unknown", 2, 0, 1)
    assert first(options=ReadOptions(map={"repeat": ""})).status == "pass"
    assert "cannot choose among repeats" in refused("run.jsonl", "--where", "repeat=1")


def test_rows_that_where_leaves_out_of_a_file_are_no_gap():
    criteria(OK)
    rows("run.jsonl", *({"case": "a", "variant": name, "output": "ok"} for name in "AB"))
    assert counts(first(options=ReadOptions(where={"variant": "B"}))) == ("pass", 1, 0, 0)


def test_no_repeat_of_a_replayed_run_can_be_filtered_away():
    write("app.py", "def answer(case):\n    return 'no' if case['repeat'] == 3 else 'ok'\n")
    criteria(OK), rows("cases.jsonl", {"input": "Hello"})
    options = ("--rubric", "rubrics/correct.yaml", "--repeat", 3, "--concurrency", 1)
    run("run", "s", "cases.jsonl", "--target", "app:answer", *options)
    assert counts(first("s", options=ReadOptions(where={"output": "ok"}))) == ("unknown", 2, 0, 1)
