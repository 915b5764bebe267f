"""A baseline from a kept decision, shared cases, and regression cases."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gradetui.api import ReadOptions, gate
from gradetui.review.triage import Triage
from gradetui.store.connect import open_session
from tests.gate.scenes import OK, counts, criteria, first, refused, rows
from tests.support import ROOT, run

WATCHED = OK | {"threshold": 0.25, "max_drop": "25%"}


def release(name, *outputs, **options):
    return gate("criteria.yaml", rows(f"{name}.jsonl", *outputs), keep=True, **options)


def first_release(*outputs, entry=WATCHED, **top):
    """Kept under `baseline: none`, with its file then gone."""
    criteria(entry, baseline="none", **top)
    decision = release("one", *outputs)
    assert decision.open
    Path("one.jsonl").unlink()
    criteria(entry, baseline="last", **top)
    return decision


def test_max_drop_needs_a_baseline_other_than_the_run():
    criteria(WATCHED), rows("run.jsonl", {"output": "ok", "model": "new"})
    assert (first().status, "there is no baseline" in first().reason) == ("unknown", True)
    same = (
        {"baseline": "./run.jsonl"},
        {"baseline": "run.jsonl", "baseline_where": {"model": "n*"}},
    )
    for own in same:
        assert "this same run" in first(**own).reason
        assert first(**own).status == "unknown"
    assert first(baseline=rows("equal.jsonl", "ok")).status == "pass"
    criteria(WATCHED, baseline="last")
    assert (first().status, "no earlier release" in first().reason) == ("unknown", True)


def test_baseline_none_is_shown_and_serves_the_first_release_only():
    criteria(WATCHED, baseline="none")
    for _ in range(2):
        said = run("gate", "criteria.yaml", rows("one.jsonl", "ok", "ok"), "--keep").stdout
    assert "none: the criteria declare a first release" in said
    assert "Write `baseline: last`" in release("two", "ok", "no").criteria[0].reason


def test_last_is_the_newest_open_decision_of_another_run():
    first_release("ok", "ok", "ok", "ok")
    blocked = release("two", "ok", "ok", "no", "no")
    assert (blocked.status, blocked.criteria[0].baseline.newly_failing) == ("fail", ["i2", "i3"])
    for _ in range(2):
        shipped = release("three", "ok", "ok", "ok", "no")
        assert (shipped.open, shipped.baseline.name) == (True, "one.jsonl")
    assert release("four", "ok", "ok", "no", "no ").baseline.name == "three.jsonl"


def test_equal_outputs_are_a_new_release_only_as_another_candidate():
    first_release("ok", "ok")
    assert "name it with --candidate" in release("two", "ok", "ok").criteria[0].reason
    assert release("two", "ok", "ok", candidate="abc123").open


def test_a_baseline_may_be_named_by_candidate_or_by_path():
    criteria(WATCHED, baseline="none")
    kept = release("one", "ok", "ok", candidate="1.0").kept
    rows("run.jsonl", "ok", "no")
    for name in ("1.0", kept, "one.jsonl"):
        criteria(WATCHED, baseline=name)
        assert first().baseline.drop == first(baseline=name).baseline.drop == (0.5, 0.5)
    criteria(WATCHED, baseline="1.1")
    assert "Did you mean '1.0'" in refused()


@pytest.mark.parametrize("kept", [False, True])
def test_cases_that_only_the_baseline_has_are_unknown(kept):
    first_release("ok", "ok", "ok", entry=OK)
    baseline = None if kept else rows("old.jsonl", "ok", "ok", "ok")
    result = first(rows("run.jsonl", "ok"), baseline=baseline)
    assert counts(result) == ("unknown", 1, 0, 2)
    assert (result.unknown_items == ["i1", "i2"]) is not kept


@pytest.mark.parametrize("kept", [False, True])
@pytest.mark.parametrize("field", ["input", "expected"])
def test_a_changed_question_is_not_compared(field, kept):
    old = {"output": "ok", "input": "Paid?", "expected": "It is  paid"}
    first_release(old)
    baseline = None if kept else rows("old.jsonl", old)
    respaced = old | {"output": "ok!", "expected": "It is\r\npaid"}
    assert first(rows("run.jsonl", respaced), baseline=baseline).status == "pass"
    result = first(rows("run.jsonl", respaced | {field: "Other"}), baseline=baseline)
    assert result.status == "unknown"
    assert "1 case has another input or expectation" in result.reason


def test_a_new_case_needs_no_replay_and_cannot_hide_a_drop():
    added = {"regression": {"origin": {"case": "i0"}}}
    first_release("ok", "ok", cases=str(rows("cases.jsonl", {}, {})))
    rows("cases.jsonl", {}, {}, added, added)
    result = first(rows("run.jsonl", "ok", "ok", "no", "ok"))
    assert (result.status, result.baseline.new_cases, result.baseline.drop) == ("pass", 2, (0, 0))
    assert "from 100% to 50%" in first(rows("run.jsonl", "ok", "no", "ok", "ok")).reason


def test_a_kept_baseline_from_another_check_is_not_comparable():
    first_release("ok")
    criteria(WATCHED | {"check": {"contains": "fine"}}, baseline="last", version="v2")
    run("approve", "criteria.yaml", "--by", "Lead")
    assert "the check differs" in first(rows("run.jsonl", "fine")).reason


def test_history_leaves_out_the_results_of_cases():
    assert "case_results" in json.loads(Path(first_release("ok").kept).read_text())
    assert "case_results" not in run("history", "--json").stdout


@pytest.mark.parametrize("split", ["", "holdout"])
@pytest.mark.parametrize("mark", [{"group": "Regression"}, {"regression": {"origin": {"a": 1}}}])
def test_a_regression_case_is_named_first_and_may_have_to_pass(mark, split):
    rows("cases.jsonl", *[{"split": split}] * 3, mark)
    rows("run.jsonl", "no", "ok", "ok", "no")
    criteria(OK | {"threshold": 0.5}, cases="cases.jsonl")
    decision = gate("criteria.yaml", "run.jsonl")
    assert (decision.open, [one.item for one in decision.quoted.failures]) == (True, ["i3", "i0"])
    criteria(OK | {"threshold": 0.5}, cases="cases.jsonl", regressions="must_pass")
    files = ("--markdown", "g.md", "--html", "g.html", "--junit", "g.xml")
    said = run("gate", "criteria.yaml", "run.jsonl", *files, code=1).stdout
    named = "Failed again: 1 regression case (i3)."
    for report in (said, Path("g.md").read_text(), Path("g.html").read_text()):
        assert report.index(named) < report.index("C failed.")
    assert ElementTree.parse("g.xml").find(".//failure").get("message").startswith(named)
    assert first(rows("run.jsonl", "ok", "ok", "ok", None)).status == "unknown"


def test_a_sample_may_be_repeated_but_cannot_lift_the_rate():
    rows("cases.jsonl", *({"case": case} for case in "abc"))
    criteria(OK | {"threshold": 0.8}, cases="cases.jsonl")
    sampled = [{"case": case, "output": "ok"} for case in "aaaaab"]
    assert counts(first(rows("run.jsonl", *sampled, {"case": "c", "output": "ok"}))) == (
        "pass",
        7,
        0,
        0,
    )
    result = first(rows("run.jsonl", *sampled, {"case": "c", "output": "no"}))
    assert (result.status, "66.6% passed" in result.reason) == ("fail", True)


def test_a_row_without_a_value_for_where_is_unknown():
    criteria(OK)
    rows("run.jsonl", *({"output": "ok", "model": model} for model in ("new", None, "", "old")))
    run("new", "s", "run.jsonl", "--rubric", "rubrics/correct.yaml")
    for name in ("run.jsonl", "s"):
        result = first(name, options=ReadOptions(where={"model": "new"}))
        assert (counts(result), result.unknown_items) == (("unknown", 1, 0, 2), ["i1", "i2"])


def test_a_decision_kept_by_the_first_release_says_how_to_get_a_baseline():
    shutil.copytree(ROOT / "tests/released/v1/decisions", "decisions")
    criteria(WATCHED | {"id": "J"}, baseline="last", version="v2")
    run("approve", "criteria.yaml", "--by", "Lead")
    result = first(rows("run.jsonl", "ok"))
    assert (result.status, "give that run with --baseline" in result.reason) == ("unknown", True)


def test_triage_has_the_old_output_of_each_case_that_newly_fails():
    criteria(OK, baseline=str(rows("old.jsonl", "ok then", "no then")))
    run("new", "s", rows("run.jsonl", "no now", "no now"), "--rubric", "rubrics/correct.yaml")
    with open_session("s") as session:
        failures = Triage(session).failures.values()
    assert [one.before and one.before.output for one in failures] == ["ok then", None]
