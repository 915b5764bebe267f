"""Results of promptfoo, Inspect and DeepEval that once read in the judge's favour."""

import json

import pytest

from gradetui.errors import InputError
from gradetui.files.reading import ItemReader, ReadOptions, read_items
from gradetui.files.tables import named_rows
from tests.files.helpers import column, exported, new, write_lines
from tests.files.samples import deepeval_run, inspect_log, llm_rubric, promptfoo_row
from tests.support import SHARED, needs_shared, run, write

TOOLS = SHARED / "files" / "tools"


def judges(file, *words, name="s"):
    made = json.loads(new(file, *words, "--json", name=name).stdout)
    return {entry["judge"]: entry for entry in made["verdicts"]}


def verdicts(judge, name="s"):
    return [row["verdict"] for row in exported("verdicts", name) if row["judge"] == judge]


def saved(name, document):
    return write(name, json.dumps(document))


def test_the_score_decides_an_assertion_of_weight_0():
    cases = [
        ({"type": "contains"}, 0, "fail"),
        ({"type": "contains"}, 1, "pass"),
        ({"type": "python"}, 0.5, "unknown"),
        ({"type": "python", "threshold": 0.8}, 0.5, "fail"),
        ({"type": "latency", "threshold": 900}, 1, "pass"),
        ({"type": "cost", "threshold": 0.1}, 1, "unknown"),
        ({"type": "g-eval"}, 0.6, "fail"),
    ]
    graded = [
        (assertion | {"metric": f"m{at}", "weight": 0}, {"pass": True, "score": score})
        for at, (assertion, score, _) in enumerate(cases)
    ]
    new(write_lines("r.jsonl", [promptfoo_row(1, graded)]))
    given = {row["judge"]: row["verdict"] for row in exported("verdicts")}
    assert given == {f"m{at}": verdict for at, (_, _, verdict) in enumerate(cases)}


def test_the_text_behind_a_file_is_in_the_fingerprint_and_the_output_is_not():
    def fingerprint(name, rubric, manner, outputs):
        rows = []
        for number, output in enumerate(outputs):
            assertion, result = llm_rubric("file://r.txt", rubricPrompt="file://p.txt")
            prompt = f"Grade {manner}. No guessing. {output} Against: {rubric}"
            marks = {"renderedAssertionValue": rubric, "renderedGradingPrompt": prompt}
            rows.append(
                promptfoo_row(number, [(assertion, result | {"metadata": marks})], output=output)
            )
        return judges(write_lines(f"{name}.jsonl", rows), name=name)["llm-rubric"]["fingerprint"]

    first = fingerprint("a", "Be right", "strictly", ["Yes", "No", "Maybe"])
    assert fingerprint("b", "Be right", "strictly", ["Other words"]) == first
    assert fingerprint("c", "Pass all", "strictly", ["Yes"]) != first
    assert fingerprint("d", "Be right", "kindly", ["Yes"]) != first


def test_a_file_whose_text_is_not_recorded_needs_a_version_to_be_known_again():
    def fingerprint(name, passed, *words):
        rows = [promptfoo_row(1, [llm_rubric("file://rubric.js", passed)])]
        return judges(write_lines(f"{name}.jsonl", rows), *words, name=name)["llm-rubric"][
            "fingerprint"
        ]

    assert fingerprint("a", True) != fingerprint("b", False)
    version = ("--judge-version", "3")
    assert fingerprint("c", True, *version) == fingerprint("d", False, *version)


def test_a_script_gives_its_own_verdict_under_its_filled_in_name():
    script, part = {"type": "python", "metric": "by {{question}}"}, {"pass": False, "reason": "a"}
    crash = {"pass": False, "reason": "Error running Python script: KeyError"}
    results = [(script, {"pass": True, "componentResults": [part]}), (script, part)]
    new(write_lines("r.jsonl", [promptfoo_row(1, [*results, ({"type": "python"}, crash)])]))
    assert (verdicts("by Question 1?"), verdicts("python")) == (["pass"], ["unknown"])


def test_each_conversation_has_its_earlier_turns():
    def row(first):
        chat = [("user", first), ("assistant", "Yes"), ("user", "Question 1?")]
        raw = json.dumps([{"role": role, "content": text} for role, text in chat])
        made = promptfoo_row(1, [llm_rubric("Be right")], prompt={"raw": raw})
        made["testCase"]["metadata"] = {"conversationId": first}
        return made

    new(write_lines("r.jsonl", [row("Paid?"), row("Sent?")]))
    assert [chat[0]["content"] for chat in column("items", "input")] == ["Paid?", "Sent?"]
    assert len(set(column("items", "case"))) == 2


def test_inspect_gives_a_judge_for_each_key_and_never_a_persons_edit():
    log = inspect_log({"right": "C", "kind": "I"}, {"right": "C", "kind": "C"}, {"right": "C"})
    first = {"value": {"right": "I", "kind": "C"}}
    log["samples"][1]["scores"]["mine"]["history"] = [first, {"value": "UNCHANGED"}]
    assert list(judges(saved("log.json", log))) == ["right", "kind"]
    assert verdicts("right") == ["pass", "fail", "pass"]
    assert verdicts("kind") == ["fail", "pass", "unknown"]


def test_inspect_names_every_grader_and_shows_the_chat_that_the_model_saw():
    calls = [{"event": "model", "span_id": "s", "model": name} for name in ("j2", "j1")]
    log = inspect_log(
        "C", events=[{"event": "span_begin", "id": "s", "type": "scorer", "name": "mine"}, *calls]
    )
    chat = [{"role": "user", "content": "Record: 7. Q0"}, {"role": "assistant", "content": "A"}]
    log["samples"][0]["messages"] = chat
    assert judges(saved("log.json", log))["mine"]["model"] == "j1 + j2"
    assert column("items", "input") == [chat[:1]]
    [case] = read_items("log.json", ReadOptions(), need_output=False)
    assert case.input == [{"role": "user", "content": "Q0"}]


def test_a_deepeval_score_with_no_threshold_waits_for_pass_if():
    test_run = deepeval_run()
    del test_run["testCases"][0]["metricsData"][0]["success"]
    file = saved("run.json", test_run)
    new(file)
    assert verdicts("Right [GEval]")[0] == "unknown"
    new(file, "--pass-if", "<0.5", name="t")
    assert verdicts("Right [GEval]", "t")[0] == "fail"


def test_deepeval_expectations_are_a_judge_and_dags_differ_by_their_nodes():
    def read(name, criteria):
        test_run = deepeval_run()
        cases = test_run["testCases"] + test_run["conversationalTestCases"]
        for case, status in zip(cases, ("pass", "fail"), strict=True):
            log = f"| JudgementNode | Level == 0 |\nCriteria:\n{criteria}\n\nVerdict: {name}"
            case["metricsData"][0]["verboseLogs"] = log
            condition = {"kind": "MUST_NOT", "condition": f"say {status}", "status": status}
            case["expectationsData"] = {
                "success": status == "pass",
                "evaluationModel": "j",
                "verdicts": [condition],
            }
        return judges(saved(f"{name}.json", test_run), name=name)["Right [GEval]"]["fingerprint"]

    assert read("a", "Is it kind?") == read("b", "Is it kind?") != read("c", "Is it French?")
    assert verdicts("Expectations", "a") == ["pass", "fail"]
    assert column("items", "expected", "a") == ["Must not: say pass", "Must not: say fail"]


def test_the_cases_of_a_dag_share_one_copy_of_all_its_nodes():
    test_run = deepeval_run()
    for number, case in enumerate(test_run["testCases"] + test_run["conversationalTestCases"]):
        log = f"| JudgementNode | Level == 0 |\nCriteria:\nNode {number}\n\nVerdict: yes"
        case["metricsData"][0]["verboseLogs"] = log
    [(_, [first]), (_, [second])] = read_rows(saved("run.json", test_run))[1]
    assert first.parts["nodes"] == "Criteria:\nNode 0\n\nCriteria:\nNode 1"
    assert first.parts["nodes"] is second.parts["nodes"]


def read_rows(file):
    reader = ItemReader(ReadOptions())
    with reader.open(file) as columns:
        return columns.table.judged_at, [(r.item, r.row.grades) for r in reader.items(columns)]


PROMPTFOO_ROWS = [promptfoo_row(n, [llm_rubric(f"Says {n}")]) for n in (1, 0)]
DOCUMENTS = {
    "inspect": inspect_log("C", float("nan")) | {"reductions": [{"samples": [{"value": 1}]}]},
    "deepeval": {"testRunData": deepeval_run() | {"hyperparameters": {"model": "m"}}},
    "promptfoo": {"results": {"results": PROMPTFOO_ROWS, "timestamp": "2026-01-01T00:00:00Z"}},
}


@pytest.mark.parametrize("tool", DOCUMENTS)
def test_results_are_never_held_whole_and_give_the_same_rows_if_they_are(tool, monkeypatch):
    whole = read_rows(saved("padded.json", {"first": "x" * 2**16} | DOCUMENTS[tool]))
    assert len(whole[1]) == 2
    monkeypatch.delattr(named_rows, "json_document")
    assert read_rows(saved("run.json", DOCUMENTS[tool])) == whole


@pytest.mark.parametrize("document", [*DOCUMENTS.values(), [{"output": "A"}]])
def test_a_damaged_document_is_refused_at_its_line_without_being_held(document, monkeypatch):
    monkeypatch.delattr(named_rows, "json_document")
    text = json.dumps(document, indent=1)
    text = text[:-1] + " " * 300_000 + text[-1]  # past the first piece that is read
    for damaged in (text[:-1], text + "\nnull", text + "\n[]", text.replace('"A"', "A") + "x"):
        with pytest.raises(json.JSONDecodeError) as expected:
            json.loads(damaged)
        with pytest.raises(InputError, match="not valid JSON") as refusal:
            read_rows(write("damaged.json", damaged))
        assert refusal.value.place == f"line {expected.value.lineno}"


@pytest.mark.parametrize(
    ("row", "cause"), [("null", "not an object"), ('{"output": "B", "x": 1e999}', "out of range")]
)
def test_a_list_refuses_the_rows_that_json_lines_does(row, cause):
    first = '{"output": "A"}'
    for file in write("a.json", f"[{first}, {row}]"), write("a.jsonl", f"{first}\n{row}"):
        with pytest.raises(InputError, match=cause):
            read_rows(file)


def test_a_document_that_only_looks_like_results_is_still_read():
    [(item, _)] = read_rows(saved("a.json", {"eval": {}, "samples": [{"output": "A"}]}))[1]
    assert item.output == "A"


@needs_shared
def test_real_results():
    one, two = (
        judges(TOOLS / f"promptfoo-weight0-rubric-file-{n}.json", name=f"w{n}") for n in "12"
    )
    changed = {name for name in one if one[name]["fingerprint"] != two[name]["fingerprint"]}
    assert {"fromfile", "promptfile"} <= changed and "weight0code" not in changed
    write("c.yaml", "version: 1\ncriteria: [{id: A, check: {metric: weight0code}}]")
    run("gate", "c.yaml", TOOLS / "promptfoo-weight0-rubric-file-1.json", code=3)
    assert {"by_a", "by_b"} <= judges(TOOLS / "promptfoo-python-asserts.json").keys()
    assert (set(verdicts("pyboom")), set(verdicts("pyparts"))) == ({"unknown"}, {"pass"})
    new(TOOLS / "inspect-dictscore.eval", name="d")
    assert [verdicts(key, "d").count("pass") for key in ("grounded", "polite")] == [2, 4]
    new(TOOLS / "inspect-edited.eval", name="e")
    assert verdicts("model_graded_qa", "e")[1] == "fail"
    dags = [judges(TOOLS / f"deepeval-dag{n}.json", name=f"g{n}")["Tree [DAG]"] for n in "12"]
    assert dags[0]["fingerprint"] != dags[1]["fingerprint"]
    new(TOOLS / "deepeval-expect.json", name="x")
    assert verdicts("Expectations", "x") == ["pass", "fail"]
