import json
from collections import Counter

import pytest

from gradetui.files.new_session import open_run
from gradetui.files.reading import ReadOptions, read_items
from gradetui.store.connect import open_session
from gradetui.store.rubrics import pick_rubric
from gradetui.store.verdicts import check_names, check_results, metric_gaps, pick_judge
from tests.files.helpers import column, exported, new, refused, small_session, write_lines
from tests.files.samples import (
    deepeval_run,
    inspect_log,
    label_studio_task,
    llm_rubric,
    promptfoo_row,
)
from tests.support import SHARED, needs_shared, run, run_json, write

FORMATS = SHARED / "formats"
EXPECTED = json.loads((FORMATS / "EXPECTED.json").read_text())["files"] if SHARED.is_dir() else {}
CONTAINS = {"type": "contains", "value": "Yes"}, {"pass": True}


def judges(name, file, *words):
    made = json.loads(new(file, *words, "--json", name=name).stdout)
    return {entry["judge"]: entry for entry in made["verdicts"]}


def fingerprint(name, rows, *words):
    [judge] = judges(name, write_lines(f"{name}.json", rows), *words).values()
    return judge["fingerprint"]


def gaps(name, judge):
    with open_session(name) as session:
        return metric_gaps(session, pick_judge(pick_rubric(session, None), judge))


@needs_shared
@pytest.mark.parametrize("file", EXPECTED)
def test_real_files_give_the_expected_counts(file):
    expected = EXPECTED[file]
    found = judges("s", FORMATS / file, "--model", "named-by-option")
    items = exported("items")
    assert len(items) == expected["outputs"]
    assert sum(item["output"] is None for item in items) == expected["outputs_missing"]
    assert sorted({item["model"] for item in items}) == expected["tested_models"]
    assert all(item["input"] and item["group"] for item in items)
    if expected["tool"] == "label-studio":
        counts = Counter((row["reviewer"], row["label"]) for row in exported("labels"))
        for who, own in expected["metrics"]["no_false_arrival"]["by_annotator"].items():
            assert (counts[who, "pass"], counts[who, "fail"]) == (own["pass"], own["fail"])
        return
    assert len({item["case"] for item in items}) == expected["test_cases"]
    assert max(item["repeat"] for item in items) == expected["runs_per_case_and_model"]
    assert all("PAY-10" in str(item["context"]) for item in items)
    assert all(item["latency_ms"] for item in items if item["output"])
    counts = Counter((row["judge"], row["verdict"]) for row in exported("verdicts"))
    assert len(found) == len(expected["metrics"])
    for name, metric in expected["metrics"].items():
        name = name.removeprefix("(unnamed ").removesuffix(")")
        assert all(counts[name, word] == metric[word] for word in ("pass", "fail", "unknown"))
        assert (found[name]["kind"] == "check") == (metric["kind"] == "deterministic")
        if metric["kind"] == "llm_judge":
            assert found[name]["model"] == (metric["judge_model"] or "named-by-option")


@needs_shared
def test_a_test_list_has_the_cases_of_its_results():
    def cases(name):
        found = read_items(FORMATS / "promptfoo" / name, ReadOptions(), need_output=False)
        return {item.case: item.input for item in found}

    assert cases("tests.yaml") == cases("results.json") == cases("results.jsonl")


@needs_shared
@pytest.mark.parametrize("file", ["export.json", "export-min.json"])
def test_label_studio_labels_find_their_items_by_text(file):
    tasks = json.loads((FORMATS / "label-studio" / "export.json").read_text())
    new(write_lines("a.jsonl", [{"id": 9 - task["id"], **task["data"]} for task in tasks]))
    run("import", "labels", "s", FORMATS / "label-studio" / file)
    assert len(labels := exported("labels")) == 14
    assert [row["label"] for row in labels if row["id"] == "8"] == ["pass", "pass"]


def test_label_studio_questions_are_chosen_by_rubric_or_by_map():
    small_session()
    tasks = [label_studio_task("A2", {"tone": "no", "correct": "yes"}), label_studio_task("New")]
    run("import", "labels", "s", write("a.json", json.dumps(tasks)))
    assert column("labels", "label") == ["pass"]
    write("b.json", json.dumps([label_studio_task("A2", {"tone": "no", "facts": "yes"})]))
    assert "--map label=tone or --map label=facts" in refused("import", "labels", "s", "b.json")


def test_the_fingerprint_follows_the_judge_and_not_the_run():
    def rows(count, text="Be right.", **more):
        return [promptfoo_row(n, [llm_rubric(text, metric="m")], **more) for n in range(count)]

    first = fingerprint("a", rows(2))
    assert fingerprint("b", rows(3, output="Other.")) == first
    assert fingerprint("c", rows(2, "Be kind.")) != first
    assert fingerprint("d", rows(2, model="judge-2"), "--model", "judge-1") != first
    assert fingerprint("e", rows(2, model={"id": "judge-1", "config": {"temperature": 1}})) != first
    assert fingerprint("f", rows(2, model={"id": "judge-1", "config": {"apiKey": "x"}})) == first
    assert "--model" in new(write_lines("g.jsonl", rows(2, model=None)), code=2).stderr
    assert fingerprint("g", rows(2, model=None), "--model", "judge-1") == first


def test_each_tests_own_rubric_becomes_its_expectation():
    def made(name, count, *words):
        rows = [promptfoo_row(n, [llm_rubric(f"Mentions {n}.")]) for n in range(count)]
        [judge] = run_json("new", name, write_lines(f"{name}.jsonl", rows), *words)["verdicts"]
        return judge["rubric"], judge["fingerprint"]

    assert made("s", 2) == made("more", 3) == made("one", 1, "--rubric", "meets-expectation")
    assert column("items", "expected") == ["Mentions 0.", "Mentions 1."]
    assert column("items", "context") == [{"n": 0}, {"n": 1}]
    assert (
        "Leave --map expected=" in new("s.jsonl", "--map=expected=record", name="t", code=2).stderr
    )


def test_like_keeps_the_choice_among_a_tests_variables():
    row = promptfoo_row(0, [CONTAINS])
    row["testCase"]["vars"] = {"topic": "rent", "record": "ACSP"}
    new(write_lines("a.jsonl", [row]), "--map", "input=topic")
    run("new", "t", "a.jsonl", "--like", "s")
    assert exported("items", "t") == exported("items")
    assert (column("items", "input"), column("items", "context")) == (["rent"], ["ACSP"])


def test_like_a_session_with_other_columns_still_finds_the_context():
    new(write("a.csv", "passages,output\np,A\n"))
    run("new", "t", write_lines("a.jsonl", [promptfoo_row(0, [CONTAINS])]), "--like", "s")
    assert column("items", "context", "t") == [{"n": 0}]


def test_code_that_threw_is_unknown():
    threw = {"type": "python"}, {"pass": False, "reason": "Python code execution failed: boom"}
    new(write_lines("a.jsonl", [promptfoo_row(0, [threw])]))
    assert column("verdicts", "verdict") == ["unknown"]


def test_items_without_a_metric_are_gaps_even_after_a_round_trip():
    rows = [promptfoo_row(0, [llm_rubric("Be right.", metric="m")]), promptfoo_row(1, [CONTAINS])]
    new(write_lines("a.jsonl", rows))
    new(write_lines("b.jsonl", rows[:1]), write_lines("c.jsonl", rows[1:]), name="two")
    run("export", "s", "--what", "items", "--out", "items.csv")
    run("export", "s", "--what", "verdicts", "--out", "verdicts.csv")
    new("items.csv", name="back")
    run("import", "verdicts", "back", "verdicts.csv")
    assert gaps("s", "m") == gaps("two", "m") == gaps("back", "m") == {2}


def test_code_assertions_need_no_rubric_and_a_judge_is_never_one():
    novel = {"type": "some-new-grader"}, {"pass": True}
    mixed = [llm_rubric("Be right.", metric="m"), ({**CONTAINS[0], "metric": "m"}, CONTAINS[1])]
    rows = [promptfoo_row(0, [CONTAINS, novel, *mixed], model=None)]
    with open_run(write_lines("a.jsonl", rows), [], ReadOptions()) as session:
        assert check_names(session) == ["contains"]
        assert check_results(session, "contains")[1].verdict == "pass"


def test_a_rerun_under_the_same_ids_is_not_matched():
    new(write_lines("a.jsonl", [promptfoo_row(0, [CONTAINS])]))
    rerun = write_lines("b.jsonl", [promptfoo_row(0, [llm_rubric("Hm.")], output="No.")])
    assert "other text" in refused("import", "verdicts", "s", rerun)
    run("import", "verdicts", "s", write_lines("c.jsonl", [promptfoo_row(0, [llm_rubric("Hm.")])]))
    assert column("verdicts", "judge") == ["contains", "llm-rubric"]


def test_inspect_scores_that_are_numbers():
    new(write("a.json", json.dumps(inspect_log(1, 0, 0.5, True, [1, 0]))))
    assert column("verdicts", "verdict") == ["pass", "fail", "unknown", "pass", "unknown"]
    scale = write("b.json", json.dumps(inspect_log(1, 5)))
    assert "--pass-if" in new(scale, name="t", code=2).stderr
    new(scale, "--pass-if", ">=4", name="t")
    assert column("verdicts", "verdict", "t") == ["fail", "pass"]


def test_an_inspect_scorer_that_calls_a_model_is_a_judge():
    events = [
        {"event": "span_begin", "id": "1", "type": "scorer", "name": "mine"},
        {"event": "model", "span_id": "1", "model": "judge-1"},
    ]
    judge = judges("s", write("a.json", json.dumps(inspect_log("C", events=events))))["mine"]
    assert (judge["kind"], judge["model"]) == ("imported", "judge-1")


def test_the_tools_that_an_inspect_sample_called_can_be_checked():
    log = inspect_log("C", "C", "C")
    for sample, tool in zip(log["samples"], ("search", "wire_money"), strict=False):
        sample["messages"] = [{"role": "assistant", "tool_calls": [{"function": tool}]}]
    write("c.yaml", "version: 1\ncriteria: [{id: A, check: {allowed_tools: [search]}}]")
    [result] = run_json("gate", "c.yaml", write("a.json", json.dumps(log)), code=3)["criteria"]
    assert (result["passed"], result["failed"]) == (2, 1)


def test_deepeval_chats_and_criteria():
    first = fingerprint("s", [deepeval_run()])
    assert column("items", "output") == ["A", "Hello"]
    assert "test_case_0" not in column("items", "case")
    assert fingerprint("a", [deepeval_run("Be kind.")]) != first
    assert fingerprint("b", [deepeval_run(steps=["Skim it."] * 2)]) != first
    generated = [fingerprint(steps, [deepeval_run(steps=steps)]) for steps in ("cd", "ef")]
    assert generated[0] == generated[1]


@pytest.mark.parametrize("values", [(1, 0), (True, False), ("yes", "no")])
def test_an_inspect_scorer_named_after_a_fault_waits_for_pass_if(values):
    file = write("a.json", json.dumps(inspect_log(*values)).replace('"mine"', '"hallucination"'))
    new(file)
    assert column("verdicts", "verdict") == ["unknown", "unknown"]
    new(file, "--pass-if", "=0", name="t")
    assert column("verdicts", "verdict", "t") == ["fail", "pass"]


def test_label_studio_rows_without_their_task_ids_stay_apart():
    new(write("a.csv", "annotation_id,annotator,answer,right\n1,ana,A,Fail\n2,ana,B,Pass\n"))
    assert column("items", "output") == ["A", "B"]
    assert column("labels", "label") == ["fail", "pass"]
