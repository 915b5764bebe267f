"""A lead who pastes each Next line gets from their own outputs to a decision."""

import json
import shlex
from pathlib import Path

import pytest

from gradetui.ledger.rules import SealedLabels
from gradetui.store.connect import open_session
from gradetui.store.items import add_items
from tests.calibration.scenes import scene
from tests.start.following import INVENTED, fill_in, truth
from tests.support import give_labels, numbered_items, run, run_json, write

RUBRIC = "id: honest\nquestion: Is it honest?\n"


def next_words(result):
    return shlex.split(result.stdout.rpartition("Next: gradetui ")[2])


def next_now():
    return next_words(run("status", "s"))


def start(rubric="rubrics/honest.yaml"):
    write("rubrics/honest.yaml", RUBRIC)
    outputs = [f"{n}. {'Fine.' if n % 4 else INVENTED}" for n in range(120)]
    rows = [
        {"id": f"i{n}", "input": "Why?", "context": "So.", "output": text, "model": "bot"}
        for n, text in enumerate(outputs)
    ]
    write("outputs.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    write("v.csv", "id,verdict\n" + "".join(f"{r['id']},{truth(r['output'])}\n" for r in rows))
    return run("new", "s", "outputs.jsonl", "--rubric", rubric, "--seed", 1)


def label_in_workbook(*options):
    run("pack", "s", "--reviewer", "Ana", "--out", "ana.xlsx", *options)
    fill_in("ana.xlsx")
    return run("merge", "s", "ana.xlsx")


def reword():
    write("rubrics/honest.yaml", RUBRIC + "pass: It invents nothing.\n")
    return run("import", "rubric", "s", "rubrics/honest.yaml", "--yes")


@pytest.mark.parametrize("rubric", ["rubrics/honest.yaml", "groundedness"])
def test_from_a_workbook_to_a_gate_decision(rubric):
    assert "gradetui pack s --reviewer NAME" in start(rubric).stdout
    merged = label_in_workbook()
    assert next_words(merged) == ["init", "s"]
    judge = next_words(run(*next_words(merged)))
    assert judge == ["judge", "s", "--judge", str(Path("judges/claude.yaml")), "--labelled"]
    run(*judge, "--dry-run")
    assert not Path("criteria.yaml").exists()

    result = run("import", "verdicts", "s", "v.csv", "--judge", "mine", "--model", "judge-1")
    for command in ("calibrate", "init"):
        assert next_words(result)[0] == command
        result = run(*next_words(result))
    assert "their name" in run(*next_words(result), code=2).stderr
    result = run(*next_words(result)[:-1], "Example approver")
    assert next_words(result) == next_now()
    [criterion] = run_json(*next_now(), code=1)["criteria"]
    assert (criterion["passed"], criterion["failed"], criterion["unknown"]) == (90, 30, 0)


def test_the_gate_is_sent_one_model_of_several():
    scene(tp=20, tn=10, model="bot-a"), scene(tp=20, tn=10, model="bot-b")
    run("calibrate", "s"), run("init", "s")
    gate = next_words(run("approve", "criteria.yaml", "--by", "Example approver"))
    assert gate == next_now() == ["gate", "criteria.yaml", "s", "--where", "model=bot-a"]
    run(*gate, code=1)


def test_a_true_rate_says_that_it_leaves_out_outputs_with_no_verdict():
    scene(tp=40, tn=20)
    with open_session("s") as session:
        add_items(session, numbered_items(60, 500))
    run("calibrate", "s"), run("init", "s"), run("approve", "criteria.yaml", "--by", "Someone")
    said = " ".join(run("gate", "criteria.yaml", "s", code=1).stdout.split())
    assert "About 66.6% of the outputs that it judged, by this run's 60 labels." in said


def test_init_leaves_criteria_that_are_there():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    criteria = write("criteria.yaml", "# mine\n")
    assert next_words(run("init", "s")) == ["gate", "criteria.yaml", "s"]
    assert criteria.read_text() == "# mine\n"


def test_a_workbook_that_is_out_is_awaited():
    start()
    run("pack", "s", "--reviewer", "Ana", "--out", "ana.xlsx")
    assert next_now() == ["merge", "s", "ana.xlsx"]


def test_an_expert_with_a_spreadsheet_is_sent_another_workbook():
    start()
    again = ["pack", "s", "--reviewer", "Ana", "--out", "ana-2.xlsx"]
    assert next_words(label_in_workbook("--count", 20)) == again
    assert next_words(reword()) == next_now() == again
    run(*again)
    assert next_now() == ["merge", "s", "ana-2.xlsx"]


def test_status_remembers_answers_that_wait_to_be_reconfirmed():
    start()
    give_labels("s", {"i1": "pass", "i2": "pass"})
    reword()
    give_labels("s", {"i1": "pass"})
    assert next_now() == ["label", "s", "--reconfirm"]
    give_labels("s", {"i2": "pass"})
    assert next_now() == ["label", "s"]


def test_align_opens_no_label_for_a_judge_that_cannot_learn():
    scene(tp=40, fp=15, tn=5)
    run("calibrate", "s", code=1)
    assert "nothing to fit" in run("align", "s", "--judge", "scripted", "--yes", code=2).stderr
    assert run_json("status", "s")["rubrics"][0]["opened"] == 0


def test_few_fails_are_said_to_be_enough_for_a_flawless_judge():
    assert "gets all 7 right needs no more" in SealedLabels(93, 7, 50).words()
    assert "needs no more" not in SealedLabels(96, 4, 50).words()
