"""A baseline from a kept decision, shared cases, and regression cases."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest
import time_machine

from gradetui.api import ReadOptions, gate
from gradetui.review.triage import Triage
from gradetui.store.connect import open_session
from tests.gate.scenes import OK, counts, criteria, first, refused, rows
from tests.support import ROOT, run

WATCHED = OK | {"threshold": 0.25, "max_drop": "25%"}


def release(name, *outputs, **options):
    return gate("criteria.yaml", rows(f"{name}.jsonl", *outputs), keep=True, **options)


def first_release(*outputs, entry=WATCHED, **top):
    """Kept, with its file then gone."""
    criteria(entry, **top)
    decision = release("one", *outputs)
    assert decision.open
    Path("one.jsonl").unlink()
    return decision


def run_of(fails, tag=""):
    return [f"no{tag}"] * fails + [f"ok{tag}"] * (100 - fails)


def test_max_drop_needs_a_baseline_other_than_the_run():
    criteria(WATCHED), rows("run.jsonl", {"output": "ok", "model": "new"})
    same = (
        {"baseline": "./run.jsonl"},
        {"baseline": "run.jsonl", "baseline_where": {"model": "n*"}},
    )
    for own in same:
        assert "this same run" in first(**own).reason
        assert first(**own).status == "unknown"
    assert first(baseline=rows("equal.jsonl", "ok")).status == "pass"


@pytest.mark.parametrize("baseline", [None, "none", "last"])
def test_nobody_edits_the_baseline_after_the_first_release(baseline):
    criteria(WATCHED, baseline=baseline)
    for _ in range(2):
        assert release("one", "ok", "ok")
    assert "It fell 50 points from one.jsonl" in release("two", "ok", "no").criteria[0].reason
    run("approve", "criteria.yaml", "--by", "Lead", "--version", "v2")
    assert release("two", "ok", "no").status == "fail"


def test_the_only_release_is_not_compared_with_itself():
    outputs = ("ok", "ok", None, None)
    first_release(*outputs)
    again = release("one", *outputs)
    assert (again.open, again.baseline, again.criteria[0].baseline) == (True, None, None)
    assert release("two", "ok", "ok", "no", "no").criteria[0].baseline.name == "one.jsonl"


def test_small_falls_do_not_add_up_until_the_owner_starts_afresh():
    first_release(*run_of(0), entry=WATCHED | {"max_drop": "2%"})
    assert [release(f"try{n}", *run_of(n)).open for n in (2, 4, 6)] == [True, True, False]
    assert "6 points since the first release, one.jsonl" in first("try6.jsonl").reason
    said = run("approve", "criteria.yaml", "--by", "Lead", "--afresh", "c").stdout
    assert "C starts afresh" in said
    assert [release(f"try{n}", *run_of(n)).open for n in (6, 9)] == [True, False]
    assert (
        "no criterion 'D'" in run("approve", "criteria.yaml", "--by=L", "--afresh=D", code=2).stderr
    )


def test_renaming_the_criteria_keeps_the_first_release():
    first_release(*run_of(0), entry=WATCHED | {"max_drop": "2%"})
    run("approve", "criteria.yaml", "--by", "Lead")
    renamed = Path("criteria.yaml").rename("renamed.yaml")
    tries = (rows(f"try{n}.jsonl", *run_of(n)) for n in (2, 4, 6))
    assert [gate(renamed, path, keep=True).open for path in tries] == [True, True, False]


def test_a_release_that_had_unknowns_is_no_dead_end():
    first_release("ok", None, None, "ok")
    said = run("gate", "criteria.yaml", rows("run.jsonl", "ok", "no", "no", "ok"), code=3).stdout
    assert "--afresh C" in said
    run("approve", "criteria.yaml", "--by", "Lead", "--afresh", "C")
    assert first().status == "pass"


def test_a_fall_that_shipped_by_exception_is_not_the_next_baseline():
    first_release("ok", "ok")
    waiver = {"criterion": "C", "approver": "Owner", "reason": "Hotfix", "expires": "2999-01-01"}
    criteria(WATCHED, exceptions=[waiver])
    assert release("hotfix", "ok", "no")
    criteria(WATCHED)
    assert first(rows("run.jsonl", "ok!", "no")).baseline.name == "one.jsonl"


def test_a_run_in_the_last_releases_very_words_can_still_fall_from_it():
    def calling(words, *tools):
        return [{"output": words, "tool_calls": [tool]} for tool in tools]

    entry = WATCHED | {"check": {"allowed_tools": ["read"]}}
    first_release(*calling("Done", "read", "erase"), entry=entry)
    assert release("two", *calling("Done.", "read", "read"))
    assert release("three", *calling("Done.", "read", "erase")).status == "fail"


def test_a_wrong_clock_does_not_reorder_releases():
    with time_machine.travel(datetime.now(UTC) + timedelta(365)):
        first_release("ok", "no")
    release("two", "ok", "ok")
    assert first(rows("run.jsonl", "ok!", "no")).status == "fail"


def test_a_lost_release_does_not_switch_max_drop_off():
    kept = first_release("ok", "ok").kept
    run("approve", "criteria.yaml", "--by", "Lead")
    Path(kept).unlink()
    assert "that decisions/ lacks" in first(rows("run.jsonl", "ok", "no")).reason
    assert "starts afresh" in run("approve", "criteria.yaml", "--by", "Lead").stdout
    assert first().status == "pass"


def test_fresh_cases_close_the_gate_only_where_there_is_a_max_drop():
    first_release("ok", entry=OK)
    rows("run.jsonl", {"id": "new", "output": "ok"})
    assert first().status == "pass"
    criteria(WATCHED)
    assert "they share only 0 of" in first().reason


@pytest.mark.parametrize("lent", ["one.jsonl", "other.jsonl", None])
def test_the_old_output_is_shown_only_if_it_is_the_one_that_was_released(lent):
    criteria(OK), release("one", "ok then"), rows("other.jsonl", "ok otherwise")
    now = {"input": "Why?", "output": "no", "context": ["First", "Second"]}
    decision = gate("criteria.yaml", rows("run.jsonl", now), baseline_outputs=lent)
    excerpt = decision.quoted.outputs["i0"]
    assert (decision.criteria[0].baseline.change, excerpt.passages) == (-1, ["First", "Second"])
    assert excerpt.before == ("ok then" if lent == "one.jsonl" else None)
    assert not gate("criteria.yaml", "run.jsonl", baseline_outputs=lent, text=False).quoted.outputs


def test_last_is_the_newest_open_decision_of_another_run():
    first_release("ok", "ok", "ok", "ok")
    blocked = release("two", "ok", "ok", "no", "no")
    assert (blocked.status, blocked.criteria[0].baseline.newly_failing) == ("fail", ["i2", "i3"])
    for _ in range(2):
        shipped = release("three", "ok", "ok", "ok", "no")
        assert (shipped.open, shipped.baseline.name) == (True, "one.jsonl")
    assert release("four", "ok", "ok", "no", "no ").baseline.name == "three.jsonl"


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
@pytest.mark.parametrize("field", ["input", "expected"])
def test_a_changed_question_is_not_compared(field, kept):
    old = {"output": "ok", "input": "Paid?", "expected": "It is  paid"}
    first_release(old)
    baseline = None if kept else rows("old.jsonl", old)
    respaced = old | {"output": "ok!", "expected": "It is\r\npaid"}
    assert first(rows("run.jsonl", respaced), baseline=baseline).status == "pass"
    result = first(rows("run.jsonl", respaced | {field: "Other"}), baseline=baseline)
    assert result.status == "unknown"
    assert "they share only 0 of 1 case" in result.reason


def test_a_new_case_needs_no_replay_and_cannot_hide_a_drop():
    added = {"regression": {"origin": {"case": "i0"}}}
    first_release("ok", "ok", cases=str(rows("cases.jsonl", {}, {})))
    rows("cases.jsonl", {}, {}, added, added)
    result = first(rows("run.jsonl", "ok", "ok", "no", "ok"))
    assert (result.status, result.baseline.new_cases, result.baseline.drop) == ("pass", 2, (0, 0))
    assert "It fell 50 points" in first(rows("run.jsonl", "ok", "no", "ok", "ok")).reason


def test_approving_another_check_starts_afresh_and_says_so():
    first_release("ok", "ok")
    path = Path("criteria.yaml")
    path.write_text(path.read_text().replace("contains: ok", "contains: fine"))
    assert "the check differs" in first(rows("run.jsonl", "fine", "no")).reason
    said = run("approve", path, "--by", "Lead").stdout
    assert "C starts afresh, from its next release: the check differs." in said
    assert first().status == "pass"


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


def test_a_decision_kept_by_0_1_has_no_cases_to_compare():
    shutil.copytree(ROOT / "tests/released/v1/decisions", "decisions")
    criteria(WATCHED | {"id": "J"}, approved=None)
    assert "it was kept without" in run("approve", "criteria.yaml", "--by", "Lead").stdout
    assert first(rows("run.jsonl", "ok")).status == "pass"


def test_triage_has_the_old_output_of_each_case_that_newly_fails():
    criteria(OK, baseline=str(rows("old.jsonl", "ok then", "no then")))
    run("new", "s", rows("run.jsonl", "no now", "no now"), "--rubric", "rubrics/correct.yaml")
    with open_session("s") as session:
        failures = Triage(session).failures.values()
    assert [one.before and one.before.output for one in failures] == ["ok then", None]


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        ({"a": "p", "b": "pff"}, {"a": "f", "b": "ppf"}, "fail"),  # as many passes, weighing less
        ({"a": "p", "b": "uu"}, {"a": "p", "b": "ff"}, "unknown"),
        ({"a": "p", "b": "uu"}, {"a": "p", "b": "pu"}, "pass"),
    ],
)
def test_a_run_in_the_only_releases_words_is_compared_with_it_if_a_case_is_worse(
    before, now, status
):
    def calling(cases):
        calls = {"p": ["read"], "f": ["erase"], "u": None}
        return [
            {"case": case, "output": "Done", "tool_calls": calls[letter]}
            for case, letters in cases.items()
            for letter in letters
        ]

    entry = WATCHED | {"check": {"allowed_tools": ["read"]}}
    first_release(*calling(before), entry=entry)
    assert release("two", *calling(now)).status == status
