import json
from pathlib import Path

import jsonschema
import pytest

from gradetui.api import gate, schema
from tests.gate.scenes import JUDGED, OK, certify, criteria, judged, refused, rows
from tests.support import run, run_json, scripted_judge, write

WATCHED = OK | {"threshold": 0.9, "max_drop": "2%"}


def kept():
    return sorted(Path("decisions").iterdir())


def keep(name="run.jsonl", **options):
    return gate("criteria.yaml", name, keep=True, **options)


def test_a_kept_decision_holds_no_text_of_any_item():
    text = dict.fromkeys(("input", "context", "expected", "group", "note"), "SECRET")
    cases = [{"id": f"SECRET {n}", "split": "holdout", **text} for n in range(3)]
    rows("cases.jsonl", *cases)
    rows("run.jsonl", *(case | {"output": "SECRET"} for case in cases[1:]))
    rows("old.jsonl", *(case | {"output": "ok"} for case in cases))
    echo = {"id": "E", "check": {"forbidden": {"from": "expected"}}}
    example = {"contains": "ok", "examples": [{"output": "SECRET", "label": "pass"}]}
    entries = [OK | {"every_slice": True}, echo, {"id": "X", "check": example}, JUDGED]
    criteria(*entries, cases="cases.jsonl")
    words = ("run.jsonl", "--baseline", "old.jsonl", "--where", "input=SECRET", "--keep")
    assert "SECRET" in run("gate", "criteria.yaml", *words, code=1).stdout
    [file] = kept()
    assert b"secret" not in file.read_bytes().lower()
    jsonschema.validate(json.loads(file.read_text()), schema("kept-decision"))


def test_keeping_again_adds_a_file_and_nothing_else_writes_there():
    criteria(OK), rows("run.jsonl", "ok")
    first = Path(keep().kept)
    before = first.read_bytes()
    keep(), gate("criteria.yaml", "run.jsonl")
    assert "not an earlier report" in refused("run.jsonl", "--keep", "--html", first)
    assert "cannot be written" in refused("run.jsonl", "--keep", "--html", "run.jsonl/x.html")
    assert (len(kept()), first.read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("entries", "lowered", "changed"),
    [
        ([WATCHED | {"threshold": 0.5}], ["C needs 50%, down from 90%"], []),
        ([WATCHED | {"threshold": 1, "max_drop": 0}], [], []),
        ([WATCHED | {"required": False}], ["C is now advisory"], []),
        ([], ["C was dropped"], []),
        ([WATCHED | {"max_drop": "5%"}], ["C may fall 5%, up from 2%"], []),
        ([OK], ["C no longer has max_drop"], []),
        ([WATCHED | {"check": {"forbidden": "no"}}], [], ["C has another check"]),
    ],
)
def test_a_report_says_when_a_bar_is_lower_than_last_time(entries, lowered, changed):
    other = {"id": "D", "check": {"forbidden": ["never"]}}
    criteria(WATCHED, other), rows("run.jsonl", "ok")
    keep()
    criteria(*entries, other)
    decision = keep()
    facts = decision.criteria_file
    assert (decision.open, facts.lowered, facts.changed) == (True, lowered, changed)
    assert decision.warnings == [
        f"Lower than in an earlier kept decision: {bar}." for bar in lowered
    ]
    assert all(said in run("history").stdout for said in lowered + changed)
    assert keep().warnings == []


@pytest.mark.parametrize(
    ("limit", "cases", "lowered"),
    [
        (9, {"file": "cases.jsonl", "repeats": 2}, "L allows 9 ms, up from 5"),
        (5, "cases.jsonl", "repeats was 2"),
        (5, None, "the cases are no longer pinned"),
    ],
)
def test_a_laxer_latency_or_set_of_cases_is_a_lower_bar(limit, cases, lowered):
    rows("cases.jsonl", {}), rows("run.jsonl", "ok")
    pinned = {"file": "cases.jsonl", "repeats": 2}
    criteria({"id": "L", "check": {"latency_p95_ms": 5}}, cases=pinned), keep()
    criteria({"id": "L", "check": {"latency_p95_ms": limit}}, cases=cases)
    assert keep().criteria_file.lowered == [lowered]


def test_history_marks_an_exception_an_unknown_and_a_criterion_that_came_later():
    waiver = {"criterion": "C", "approver": "Owner", "reason": "Known", "expires": "2999-01-01"}
    criteria(OK, exceptions=[waiver]), keep(rows("run.jsonl", "ok", None))
    criteria(OK, OK | {"id": "D"}), keep(rows("run.jsonl", "ok", "ok"))
    text = " ".join(run("history").stdout.split())
    assert "1 ? ≥50%* – 2 ✓ 100% ✓ 100%" in text
    assert "* An exception was in force." in text


@pytest.mark.parametrize("first_output", ["ok", "no"])
def test_a_closed_run_under_a_lower_bar_does_not_hide_that_it_is_lower(first_output):
    criteria(OK), rows("run.jsonl", first_output), keep()
    criteria(OK | {"threshold": 0.5}, approved=None), rows("run.jsonl", "ok", "no")
    assert not keep()
    lower = "C needs 50%, down from 100%"
    assert lower in run("approve", "criteria.yaml", "--by", "Lead").stdout
    decision = keep()
    assert (decision.open, decision.criteria_file.lowered) == (True, [lower])
    assert run("history").stdout.count(lower) == 1
    assert keep().warnings == []


def test_the_report_that_opens_says_that_a_check_was_loosened():
    criteria(OK | {"check": {"max_length": 5}}), rows("run.jsonl", "ok"), keep()
    criteria(OK | {"check": {"max_length": 500}}, approved=None), rows("run.jsonl", "Far too long")
    words, changed = ("gate", "criteria.yaml", "run.jsonl", "--keep"), "C has another check"
    assert changed in run(*words, code=3).stdout
    run("approve", "criteria.yaml", "--by", "Lead")
    assert (changed in run(*words).stdout, changed in run(*words).stdout) == (True, False)
    assert run("history").stdout.count(changed) == 1


def test_two_criteria_files_share_a_folder_of_decisions():
    nightly = criteria({"id": "B", "check": {"max_length": 9}}).rename("nightly.yaml")
    assert gate(nightly, rows("run.jsonl", "ok"), keep=True)
    decision = gate(criteria(OK), "run.jsonl")
    assert (decision.open, decision.warnings, decision.baseline) == (True, [], None)


def test_pinned_cases_may_gain_regression_cases_and_change_no_further():
    added = {"id": "r", "regression": {"origin": {"case": "i0"}}}
    rows("run.jsonl", "ok", "ok")
    criteria(OK, cases=str(rows("cases.jsonl", {}, {}, added)))
    keep()

    def with_cases(*cases):
        rows("cases.jsonl", *cases)
        decision = gate("criteria.yaml", "run.jsonl")
        return decision.criteria[0].unapproved, decision.criteria_file.lowered

    assert with_cases({}, {}, added, added | {"id": "r2"}) == (False, [])
    assert with_cases({}, {}) == (False, ["1 regression case is gone"])
    for last in ([], [{}, {}], [{}, added | {"id": "r2", "split": "holdout"}]):
        assert with_cases({}, *last, added) == (True, [])


@pytest.mark.parametrize(
    "spoil", [lambda text: text[:90], lambda text: text.replace('"v1"', '"v0"')]
)
def test_a_spoilt_decision_is_not_passed_over(spoil):
    criteria(OK), rows("run.jsonl", "ok")
    file = Path(keep().kept)
    write("decisions/README.md", "Other files are let be.")
    file.write_text(file.read_text(), newline="\r\n")
    assert gate("criteria.yaml", "run.jsonl").open
    file.write_text(spoil(file.read_text()))
    assert file.name in refused()
    assert file.name in run("history", code=2).stderr


def test_the_holdout_counts_runs_across_versions():
    holdout = [{"input": f"Question {n}", "split": "holdout"} for n in range(3)]
    criteria(OK, cases=str(rows("v1.jsonl", *holdout)))
    rows("a.jsonl", "ok", "ok", "no"), rows("b.jsonl", "ok", "ok", "ok")
    assert [keep(name).cases.holdout_runs for name in ("a.jsonl", "a.jsonl", "b.jsonl")] == [
        1,
        1,
        2,
    ]
    criteria(OK, cases=str(rows("v2.jsonl", *holdout[:2])), version="v2")
    run("approve", "criteria.yaml", "--by", "Example approver")
    assert (
        "used on 3 runs"
        in run("gate", "criteria.yaml", rows("c.jsonl", "ok", "ok"), "--verbose").stdout
    )
    criteria(OK, cases=str(rows("v3.jsonl", {"input": "New", "split": "holdout"})), version="v3")
    assert keep("c.jsonl").cases.holdout_runs == 1


def test_a_revised_judge_is_marked_and_needs_no_new_version():
    certify(), criteria(JUDGED | {"threshold": 0.5})
    keep(judged("a", "pppf"))
    keep(judged("b", "ppff"))
    assert not keep(judged("c", "pppp", scripted_judge(version="2"))).criteria_file.changed
    found = run_json("history", "criteria.yaml")
    assert [change["what"] for change in found["runs"][2]["changes"]] == ["judge"]
    assert found["trends"] == [{"criterion": "J", "rates": [0.75, 0.5, None], "change": None}]
    assert "The last 2 of 3" in run("history", "decisions", "--last", 2).stdout


def test_history_fits_80_columns_however_long_the_names(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "No decision has been kept" in run("history").stdout
    rows("a-long-name-for-the-cases-v12.jsonl", {}, {})
    many = [OK | {"id": f"CRITERION-{n}"} for n in range(12)]
    criteria(*many, cases="a-long-name-for-the-cases-v12.jsonl")
    for output in ("ok", "no"):
        row = {"model": "provider/\x1b[31ma-long-model-4-5", "latency_ms": 12345}
        keep(rows("r" * 60 + ".jsonl", row | {"output": "ok"}, row | {"output": output}))
    text = run("history").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert all(words in text for words in ("CRITERION-11", "▼ 50.0", "█▁", "12.3 s", "-v12"))


def test_a_named_baseline_that_was_refused_is_said_to_be():
    criteria(OK)
    gate("criteria.yaml", rows("bad.jsonl", "no"), keep=True)
    gate("criteria.yaml", rows("good.jsonl", "ok"), keep=True)
    new = rows("new.jsonl", "ok!")
    assert "did not pass" in " ".join(gate("criteria.yaml", new, baseline="bad.jsonl").warnings)
    assert "did not" not in " ".join(gate("criteria.yaml", new, baseline="good.jsonl").warnings)
