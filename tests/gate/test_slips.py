"""Honest mistakes that would open the gate if they were taken at their word."""

import json
from pathlib import Path

import pytest

from gradetui.api import gate, verify
from tests.files.samples import inspect_log
from tests.gate.scenes import OK, certify, counts, criteria, first, refused, rows
from tests.support import run, write

HEAD = "criteria:\n  - id: C\n"


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (r'check: {not_regex: "\barrived\b"}', "single quotes"),
        ("check: {not_regex: /arrived/i}", "leave the slashes out"),
        ("check:\n      forbidden: |\n        has arrived\n        has settled", "a list"),
        ('check: {forbidden: "{from: canary}"}', "without quotes"),
        ("check: {forbidden: [from: canary]}", "outside any list"),
        ("check: {json_schema: {type: object, requried: [a]}}", "'requried' is not a keyword"),
        ("check: {json_schema: {properties: {a: {typ: string}}}}", "'typ' is not a keyword"),
        ("check: {json_schema: {schema: {type: object}}}", "'schema' is not a keyword"),
        ("check: {contains: ok}\n    threshold: 0.95%", "Write 0.95 or 95%"),
        ("check: {contains: ok}\n    max_drop: 1", "1% for one point"),
        ("check: {contains: ok}\ncases:", "'cases' is empty"),
    ],
)
def test_a_criterion_that_asks_for_less_than_it_seems_to_is_refused(lines, said):
    write("criteria.yaml", f"{HEAD}    {lines}\n")
    rows("run.jsonl", "It has arrived.")
    assert said in refused()


@pytest.mark.parametrize(
    "check", [{"not_regex": "has (arrived|settled)\n"}, {"forbidden": {"from": "bad"}}]
)
def test_a_yaml_block_and_a_list_from_pandas_mean_what_they_say(check):
    criteria({"id": "C", "check": check})
    rows("run.jsonl", {"output": "It has arrived.", "bad": "['has settled', 'has arrived']"})
    assert counts(first()) == ("fail", 0, 1, 0)


def test_a_result_is_true_only_if_it_is_good_news():
    criteria(OK)
    assert gate("criteria.yaml", rows("good.jsonl", "ok"))
    assert not gate("criteria.yaml", rows("bad.jsonl", "no"))
    record = certify()
    assert verify(record)
    assert not verify(record, rubric="groundedness")


def test_an_exception_does_not_stand_in_for_approval():
    waiver = {"criterion": "C", "approver": "Owner", "reason": "Known", "expires": "2999-01-01"}
    criteria(OK, exceptions=[waiver], approved=None)
    run("gate", "criteria.yaml", rows("run.jsonl", "no"), code=3)


def test_a_cancelled_inspect_run_still_owes_its_other_samples():
    criteria({"id": "C", "check": {"contains": "A"}})
    log = inspect_log("C", "C") | {"status": "cancelled"}
    assert "did not finish" in refused(write("log.json", json.dumps(log)))
    log["eval"] |= {"dataset": {"sample_ids": [0, 1, 2]}, "config": {"epochs": 2}}
    assert counts(first(write("log.json", json.dumps(log)))) == ("unknown", 2, 0, 4)


def test_inspect_latency_covers_every_call_but_the_scorers():
    criteria({"id": "L", "check": {"latency_p95_ms": 600}})
    events = [
        *({"event": "model", "output": {"time": time}} for time in (0.25, 0.5)),
        {"event": "span_begin", "id": "1", "type": "scorer", "name": "mine"},
        {"event": "model", "span_id": "1", "model": "judge-1", "output": {"time": 9.0}},
    ]
    result = first(write("log.json", json.dumps(inspect_log("C", events=events))))
    assert (result.status, result.latency_p95_ms) == ("fail", 750)


@pytest.mark.parametrize("what", ["labels", "verdicts"])
def test_one_runs_answers_are_not_taken_for_anothers(what):
    certify()
    run("export", "labelled", "--what", what, "--out", "answers.csv")
    rows("other.jsonl", *({"id": f"i{n}", "output": "Changed."} for n in range(1000, 1060)))
    run("new", "other", "other.jsonl", "--like", "labelled")
    assert "another output" in run("import", what, "other", "answers.csv", code=2).stderr


def test_a_report_replaces_only_a_report():
    criteria(OK)
    certify()
    rows("run.jsonl", "ok")
    for words in (
        ["gate", "criteria.yaml", "run.jsonl", "--markdown"],
        ["report", "labelled", "--out"],
    ):
        run(*words, "again.md")
        run(*words, "again.md")
        assert "not an earlier report" in run(*words, write("README.md", "Ours"), code=2).stderr
        assert Path("README.md").read_text() == "Ours"


def test_applies_to_takes_several_values():
    criteria(OK | {"applies_to": {"group": ["edge", "advers*"]}})
    rows("run.jsonl", *({"output": "ok", "group": g} for g in ("edge", "adversarial", "golden")))
    assert counts(first()) == ("pass", 2, 0, 0)
