import json
import os
from contextlib import chdir
from pathlib import Path

import pytest

from gradetui.model.rubric_file import read_rubric, shipped_rubrics
from gradetui.start import commands as demo
from gradetui.start.example import invent_outputs
from tests.support import GRADETUI, give_labels, run, run_json, write


def test_without_a_terminal_it_runs_through_in_a_folder_of_its_own():
    text = run("demo").stdout
    places = [
        text.index(part)
        for part in ("✗ REJECTED  lenient", "Wrote judges/careful", "✓ CERTIFIED  careful", "GATE")
    ]
    assert places == sorted(places)
    assert "model-labelled" in text
    assert text.count("Next:") == 1
    ending = text[text.index("What you saw") :].splitlines()
    assert len(ending) < 24
    assert ending[-1] == "Next: gradetui new pilot YOUR-FILE.csv"
    run("demo")
    assert sorted(map(str, Path().iterdir())) == ["gradetui-demo", "gradetui-demo-2"]


def test_it_refuses_a_folder_that_is_in_use():
    write("mine/criteria.yaml", "mine")
    run("demo", "--folder", "mine", code=2)
    assert [path.read_text() for path in Path("mine").iterdir()] == ["mine"]


@pytest.mark.parametrize("answers", [{"pass": "fail", "fail": "pass"}, {}])
def test_the_careful_judge_is_certified_whatever_the_newcomer_answers(answers, monkeypatch):
    def grade():
        rows = run("export", "demo", "--what", "labels").stdout.splitlines()
        filled = {json.loads(row)["id"] for row in rows}
        left = [e for e in invent_outputs(100, "", first=400) if e.item.id not in filled]
        assert (len(left), {entry.label for entry in left}) == (8, {"pass", "fail"})
        give_labels("demo", {e.item.id: answers.get(e.label, "unsure") for e in left}, "newcomer")

    monkeypatch.setattr(demo, "_grade", grade)
    assert "✓ CERTIFIED  careful" in run("demo").stdout
    with chdir("gradetui-demo"):
        record = json.loads(Path("calibrations/no-false-arrival.lenient.json").read_text("utf-8"))
        assert record["counts"]["n"] == (100 if answers else 92)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_in_a_terminal_the_newcomer_grades():
    from benchmarks.terminal import Terminal

    with Terminal([*GRADETUI, "demo"]) as terminal:
        for shown, key in [
            ("Press any key to start", " "),
            ("Practice", "\x1b"),
            ("8 left, all optional", "p"),
            ("1 done", "q"),
            ("Press any key to have it learn", " "),
            ("Press any key to test", " "),
            ("Press any key to gate", " "),
            ("Press any key to finish", " "),
        ]:
            terminal.wait_for(shown)
            terminal.pause(0.3)
            terminal.send(key)
        assert terminal.exit_code() == 0
        assert b"/93" in terminal.received


def test_what_init_writes_works_as_it_stands():
    next_step = run("init").stdout.splitlines()[-1].split()[2:]
    run(*next_step)
    run("judge", "example", "--judge", "judges/claude.yaml", "--dry-run")
    run("judge", "example", "--judge", "judges/arrival.yaml")
    assert "Nobody has approved" in run("gate", "criteria.yaml", "example", code=3).output
    run("approve", "criteria.yaml", "--by", "Lead")
    statuses = [
        one["status"] for one in run_json("gate", "criteria.yaml", "example", code=3)["criteria"]
    ]
    assert statuses == ["unknown", "pass"]


def test_init_makes_a_project_even_inside_another():
    run("init")
    Path("inner").mkdir()
    with chdir("inner"):
        run(*run("init").stdout.splitlines()[-1].split()[2:])
    assert list(Path().rglob("*.db")) == [Path("inner/sessions/example.db")]


def test_init_overwrites_nothing():
    write("criteria.yaml", "mine")
    assert run_json("init")["kept"] == ["criteria.yaml"]
    assert Path("criteria.yaml").read_text() == "mine"


def test_shipped_rubrics_are_ready_to_use():
    rubrics = [read_rubric(name) for name in shipped_rubrics()]
    assert [rubric.id for rubric in rubrics] == list(shipped_rubrics())
    assert len(rubrics) >= 6
    assert all(rubric.pass_when and rubric.fail_when for rubric in rubrics)
