"""Slips where two features meet: baselines, people, regression cases, assertions and providers."""

import pytest
from msgspec.structs import replace

from gradetui.api import approve, calibrate, gate
from gradetui.store.connect import open_session
from tests.gate.scenes import JUDGED, OK, certify, criteria, first, judged, rows
from tests.gate.test_baselines import WATCHED, release
from tests.support import give_labels, give_verdicts, make_session, numbered_items, run, write


def test_baseline_none_left_in_a_new_version_hides_no_drop():
    criteria(WATCHED, baseline="none")
    release("one", "ok", "ok", "ok", "ok")
    added = WATCHED | {"id": "D", "check": {"max_length": 9}}
    criteria(WATCHED, added, baseline="none", version="v2")
    approve("criteria.yaml", by="scripted")
    assert release("two", "ok", "ok", "no", "no").criteria[0].status == "fail"
    assert release("fewer", "ok", "ok", "ok").open


def test_what_a_laxer_criteria_file_let_through_is_not_the_last_release():
    nightly = criteria(OK | {"threshold": 0.25}, version="n1").rename("nightly.yaml")
    approve(nightly, by="scripted")
    criteria(WATCHED, baseline="none")
    release("one", "ok", "ok", "ok", "ok")
    assert gate(nightly, rows("night.jsonl", "ok", "ok", "no", "not"), keep=True).open
    criteria(WATCHED, baseline="last")
    decision = release("two", "ok", "ok", "no", "no")
    assert (decision.status, decision.baseline.name) == ("fail", "one.jsonl")


@pytest.mark.parametrize("kept", [False, True])
def test_overturning_one_runs_fails_hides_no_drop(kept):
    """Each run has five false alarms, and the new one also has five real failures more."""
    certify()
    watched = JUDGED | {"threshold": 0.5, "max_drop": "2%"}
    false_alarms = {f"i{n}": "pass" for n in range(5)}
    judged("old", "f" * 10 + "p" * 90)
    make_session("new", [replace(item, output=f"New {item.id}") for item in numbered_items(100)])
    give_verdicts("new", {f"i{n}": "fail" if n < 15 else "pass" for n in range(100)})
    give_labels("new", {f"i{n}": "fail" for n in range(15)} | false_alarms, queue="disputed")
    criteria(watched, baseline="none")
    assert gate("criteria.yaml", "old", keep=True).open
    criteria(watched, baseline="last")
    result = first("new", baseline=None if kept else "old")
    assert (result.status, result.baseline.drop) == ("fail", (0.05, 0.05))

    give_labels("old", {f"i{n}": "fail" for n in range(10)} | false_alarms, queue="disputed")
    assert first("new", baseline="old").status == "fail"


def test_overturning_helps_against_a_baseline_that_had_no_false_alarms():
    certify()
    criteria(JUDGED | {"threshold": 0.5, "max_drop": "2%"})
    judged("old", "p" * 100)
    judged("new", "f" * 5 + "p" * 95)
    give_labels("new", {f"i{n}": "pass" for n in range(5)}, queue="disputed")
    assert first("new", baseline="old").status == "pass"


EDGE = [{"output": "ok", "group": "edge"}] * 9
LENIENT = OK | {"threshold": 0.5}


@pytest.mark.parametrize("group", ["regression", "Regressions"])
@pytest.mark.parametrize(
    ("entry", "top", "status", "said"),
    [
        (LENIENT, {}, "fail", "failed again"),
        (LENIENT, {"cases": "cases.jsonl"}, "fail", "failed again"),
        (LENIENT | {"applies_to": {"group": "edge"}}, {}, "unknown", "No criterion covers"),
    ],
)
def test_a_regression_case_never_fails_unseen(group, entry, top, status, said):
    rows("cases.jsonl", *[{"input": "Why?", "group": "edge"}] * 9)
    rows("run.jsonl", *EDGE, {"output": "no", "group": group})
    criteria(entry, regressions="must_pass", **top)
    assert (first().status, said in first().reason) == (status, True)
    criteria(entry, **top)
    assert first().status == "pass"


TESTS = """\
- vars: {question: Why?}
  assert:
    - {type: python, value: "file://graders/long.py"}
    - {type: assert-set, assert: [{type: not-contains, value: "file://word.txt"}]}
    - {type: llm-rubric, value: Explains it.}
"""


def golden_set():
    write("tests.yaml", TESTS)
    write("graders/long.py", "def get_assert(output, context): return len(output) > 2\n")
    write("word.txt", "arrived\n")
    write("seams_app.py", "def answer(case): return 'Because.'\n")
    criteria({"id": "C", "check": {"asserts": True}}, cases="tests.yaml")
    approve("criteria.yaml", by="scripted")
    run("run", "s", "tests.yaml", "--target", "seams_app:answer")


def test_an_assertions_files_are_approved_and_one_that_nothing_judged_is_named():
    golden_set()
    decision = gate("criteria.yaml", "s")
    assert decision.open
    assert "the llm-rubric of 1 output, which no criterion" in decision.statement
    write("graders/long.py", "def get_assert(output, context): return True\n")
    assert first("s").unapproved
    approve("criteria.yaml", by="scripted")
    assert gate("criteria.yaml", "s", keep=True).open
    write("word.txt", "settled\n")
    assert first("s").unapproved


def test_a_deployment_that_the_tested_model_answers_for_is_its_own_judge():
    certify()
    with open_session("labelled") as session:
        session.db.execute("UPDATE verdicts SET answered_by = 'big-model-2026-01-01', at = at + 1")
    assert calibrate("labelled").record.answered_by == "big-model-2026-01-01"
    criteria(JUDGED)
    assert first(judged("other", "pp", model="small-model")).status == "pass"
    assert "own model" in first(judged("own", "pp", model="Big Model")).reason


DONE = {"role": "assistant", "content": "Done."}


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ({"role": "assistant", "parts": [{"type": "tool-NAME", "toolCallId": "1"}]}, "fail"),
        (
            {
                "role": "assistant",
                "parts": [{"type": "tool-invocation", "toolInvocation": {"toolName": "NAME"}}],
            },
            "fail",
        ),
        ({"role": "assistant", "content": "", "toolInvocations": [{"toolName": "NAME"}]}, "fail"),
        ({"role": "tool", "name": "NAME", "content": "ok"}, "fail"),
        ({"role": "tool", "content": "ok"}, "unknown"),
        ({"role": "assistant", "content": '<tool_call>{"name": "NAME"}</tool_call>'}, "unknown"),
        ({"role": "model", "parts": [{"executableCode": {"code": "NAME()"}}]}, "unknown"),
    ],
)
def test_a_call_in_an_unusual_shape_is_not_taken_for_no_call(step, status):
    rows("run.jsonl", {"input": "Hi", "output": [step, DONE]})
    criteria({"id": "C", "check": {"allowed_tools": ["lookup"]}})
    assert first().status == status
    criteria({"id": "C", "check": {"allowed_tools": ["NAME"]}})
    assert first().status == ("pass" if status == "fail" else "unknown")


@pytest.mark.parametrize(("second", "status"), [("fail", "fail"), ("pass", "unknown")])
def test_a_persons_word_against_an_output_counts_in_any_session_or_file(second, status):
    """As when a pack comes back to last week's session after this week's was made."""
    certify(), criteria(JUDGED)
    make_session("week-1", numbered_items(2))
    judged("week-2", "pp")
    assert first("week-2").status == "pass"
    give_labels("week-1", {"i0": "fail", "i1": "pass"})
    give_labels("week-1", {"i0": second}, reviewer="second")
    run("export", "week-1", "--what=labels")  # any command adds its labels to the ledger
    assert (first("week-2").status, first("week-2").passed) == (status, 1)
    rows("run.jsonl", {"input": "Question 0?", "output": "Answer 0.\r\n", "verdict": "pass"})
    words = ("gate", "criteria.yaml", "run.jsonl", "--judge", "scripted", "--model", "judge-1")
    run(*words, code=1 if status == "fail" else 3)


def test_an_export_keeps_the_model_that_answered():
    certify()
    judged("s", "pp")
    for name, model in (("labelled", "measured"), ("s", "fallback")):
        with open_session(name) as session:
            session.db.execute("UPDATE verdicts SET answered_by = ?, at = at + 1", [model])
    calibrate("labelled")
    criteria(JUDGED)
    run("export", "s", "--what", "verdicts", "--out", "verdicts.csv")
    run("import", "verdicts", make_session("copy", numbered_items(2)), "verdicts.csv")
    assert "another model answered" in first("copy").reason


def test_a_reviewers_workbook_is_no_run_and_no_second_vote():
    make_session("s", numbered_items(3))
    run("pack", "s", "--reviewer", "Ana", "--out", "ana.xlsx")
    criteria({"id": "C", "check": {"forbidden": "arrived"}})
    for words in (("gate", "criteria.yaml"), ("import", "labels", "s", "--map=label=Answer")):
        assert "gradetui merge" in run(*words, "ana.xlsx", code=2).stderr
