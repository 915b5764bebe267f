import json
from pathlib import Path

import jsonschema
import pytest

from gradetui.api import gate, schema
from tests.gate.scenes import APPROVED, JUDGED, OK, certify, criteria, judged, refused, rows
from tests.support import run, run_json, scripted_judge, write

STRICT = {"id": "S", "check": {"python": "grader.py"}, "threshold": 0.9}
WAIVER = {"approver": "Example approver", "reason": "Known", "expires": "2999-01-01"}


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
    assert "the gate reads this file" in refused("run.jsonl", "--keep", "--html", first)
    assert "cannot be written" in refused("run.jsonl", "--keep", "--html", "run.jsonl/x.html")
    assert (len(kept()), first.read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        ([OK | {"threshold": 0.5}], "C needed 100%, not 50%"),
        ([OK | {"required": False}], "C was required"),
        ([], "C was dropped"),
        ([OK | {"check": {"contains": "o"}}], "C has another check"),
        ([OK | {"applies_to": {"id": "i0"}}], "C has another applies_to"),
        ([OK | {"max_drop": 0}], "C has another max_drop"),
    ],
)
def test_a_bar_moved_under_the_same_version_is_unapproved(entries, said):
    other = {"id": "D", "check": {"forbidden": ["never"]}}
    criteria(OK, other), rows("run.jsonl", "ok", "no")
    assert keep().status == "fail"
    criteria(*entries, other, exceptions=[{"criterion": one["id"], **WAIVER} for one in [other]])
    decision = keep()
    assert (decision.exit_code, decision.criteria_file.changed) == (3, [said])
    assert {(one.status, one.exception) for one in decision.criteria} == {("unknown", None)}
    assert said in gate("criteria.yaml", "run.jsonl").reason  # keeping it did not bless it
    assert "edited, so unapproved" in run("history").stdout
    criteria(OK, other)
    assert keep().status == "fail"
    criteria(*entries, other, version="v2")
    decision = keep()
    assert not decision.criteria_file.changed
    assert "approval is for version v1" in decision.criteria[0].reason


def test_a_changed_grader_is_a_difference_and_wording_is_not():
    write("grader.py", "def get_assert(output, context):\n    return False\n")
    criteria(OK, STRICT), rows("run.jsonl", "ok")
    keep()
    reordered = dict(reversed(STRICT.items())) | {"threshold": "90%", "behaviour": "Reworded"}
    excepted = [{"criterion": "S", **WAIVER}]
    path = criteria(reordered, OK, approved=APPROVED | {"date": "2021-01-01"}, exceptions=excepted)
    write("renamed.yaml", f"# A comment\n{path.read_text()}")
    assert gate("renamed.yaml", "run.jsonl").open
    write("grader.py", "def get_assert(output, context):\n    return True\n")
    assert gate("renamed.yaml", "run.jsonl").criteria_file.changed == ["S has another check"]


def test_pinned_cases_may_only_gain_regression_cases():
    added = {"id": "r", "regression": {"origin": {"case": "i0"}}}
    rows("run.jsonl", "ok", "no"), rows("v1.jsonl", {}, {}, added)
    criteria(OK, cases="v1.jsonl")
    keep()

    def changed(*cases, **more):
        criteria(OK, cases={"file": str(rows("v2.jsonl", *cases)), **more})
        return " ".join(gate("criteria.yaml", "run.jsonl").criteria_file.changed)

    assert changed({}, {}, added, added | {"id": "r2"}) == ""
    assert "1 regression case is gone" in changed({}, {})
    assert "repeats was 1" in changed({}, {}, added, repeats=2)
    for last in ([], [{}, {}], [{}, added | {"id": "r2", "split": "holdout"}]):
        assert "pinned cases differ" in changed({}, *last, added)
    criteria(OK)
    assert gate("criteria.yaml", "run.jsonl").criteria_file.changed == ["the cases were pinned"]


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
    assert "used on 3 runs" in run("gate", "criteria.yaml", rows("c.jsonl", "ok", "ok")).stdout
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
