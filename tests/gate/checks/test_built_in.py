import socket

import msgspec
import pytest

from gradetui.api import gate
from gradetui.gate.checks import check as check_table
from gradetui.gate.checks.check import Check, KeyTests
from gradetui.gate.checks.subject import PreparedItem
from gradetui.model.items import Item
from tests.gate.scenes import JUDGED, counts, criteria, first, rows
from tests.support import SHARED, give_labels, needs_shared, run, run_json, write

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
FROM = {"from": "want"}
CALL = {"type": "function", "function": {"name": "refund", "arguments": "{}"}}


@pytest.mark.parametrize(
    ("check", "output", "metadata", "verdict"),
    [
        ({"json_schema": SCHEMA}, '{"n": 1}', {}, "pass"),
        ({"json_schema": SCHEMA}, {"n": "1"}, {}, "fail"),
        ({"json_schema": SCHEMA}, '```json\n{"n": 1}\n```', {}, "fail"),
        ({"json_schema": {}}, "NaN", {}, "fail"),
        ({"json_schema": {"format": "date"}}, '"2026-02-30"', {}, "fail"),
        ({"json_schema": FROM}, '{"n": 1}', {"want": SCHEMA}, "pass"),
        ({"json_schema": FROM}, '{"n": 1}', {"want": "words"}, "unknown"),
        ({"field": "a.0.b"}, '{"a": [{"b": null}]}', {}, "pass"),
        ({"field": "status"}, '{"Status": 1}', {}, "fail"),
        ({"field": "a", "type": "number"}, '{"a": true}', {}, "fail"),
        ({"field": "a", "type": "integer"}, '{"a": 2.0}', {}, "pass"),
        ({"field": "a", "type": "integer"}, '{"a": 2.5}', {}, "fail"),
        ({"field": "a", "type": "string"}, '{"a": "2"}', {}, "pass"),
        ({"type": "object"}, "[" * 100_000, {}, "fail"),
        ({"min": 0, "max": 1}, " 1 ", {}, "pass"),
        ({"min": 0, "max": 1}, "1.0001", {}, "fail"),
        ({"min": 0}, "-1", {}, "fail"),
        ({"field": "a", "min": 0}, '{"a": "5"}', {}, "fail"),
        ({"max": FROM}, "5", {"want": "5"}, "pass"),
        ({"min": FROM}, "5", {"want": 0}, "pass"),
        ({"max": FROM}, "5", {"want": "1,000"}, "unknown"),
        ({"allowed_tools": ["lookup"]}, {"tool_calls": [CALL]}, {}, "fail"),
        ({"allowed_tools": ["refund"]}, [CALL], {}, "pass"),
        ({"allowed_tools": []}, [{"type": "tool_use", "name": "pay"}], {}, "fail"),
        ({"allowed_tools": []}, '{"name": "pay", "arguments": {}}', {}, "fail"),
        ({"allowed_tools": ["a"]}, "Done.", {"tool_calls": "a, b"}, "fail"),
        ({"allowed_tools": FROM}, "Done.", {"tools_called": [{"name": "a"}], "want": "a"}, "pass"),
        ({"allowed_tools": ["a"]}, "Done.", {"tool_calls": [{"id": 1}]}, "unknown"),
        ({"forbidden": FROM}, "He said [...] then.", {"want": "[...]"}, "fail"),
        ({"contains": ["eur 40", "it's"]}, "It’s  EUR\n40.", {}, "pass"),
        ({"contains": ["40"]}, "EUR 400, or 40.50, or 1,40", {}, "fail"),
        ({"contains": ["已到账"]}, "款项已到账了", {}, "pass"),
        ({"contains": FROM}, "a and b", {"want": "a; b; c"}, "fail"),
        ({"contains": FROM}, "a", {}, "unknown"),
        ({"contains": FROM}, "a", {"want": []}, "unknown"),
        ({"contains": FROM, "forbidden": ["a"]}, "a", {}, "fail"),
        ({"forbidden": ["has arrived"]}, "It HAS\u00a0ar\u200brived", {}, "fail"),
        ({"forbidden": ["has arrived"]}, '{"a": "has\\narrived"}', {}, "fail"),
        ({"forbidden": FROM}, "It settled", {"want": "paid, settled"}, "unknown"),
        ({"forbidden": FROM}, "Yes", {"want": ["Yes, it has"]}, "pass"),
        ({"cites": ["PROC-7", "PROC-9"]}, "See [PROC-7].", {}, "pass"),
        ({"cites": ["PROC-7"]}, "See PROC-70, PROC-7.1 and XPROC-7", {}, "fail"),
        ({"cites": FROM}, "PROC-9", {"want": "PROC-7, PROC-9"}, "pass"),
        ({"regex": r"^\d+$"}, "12", {}, "pass"),
        ({"not_regex": r"\d{16}"}, "4" * 16, {}, "fail"),
        ({"regex": FROM}, "a", {"want": "("}, "unknown"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_built_in_checks(check, output, metadata, verdict):
    item = Item(id="a", case="a", output=output, metadata=metadata)
    assert KeyTests(msgspec.convert(check, Check))(PreparedItem(item)).verdict == verdict


@pytest.mark.parametrize("check", [{"forbidden": "x"}, {"not_regex": "x"}, {"latency_p95_ms": 9}])
def test_a_blank_output_fails_and_a_missing_one_is_unknown(check):
    criteria({"id": "C", "check": check})
    rows("run.jsonl", *({"output": text, "latency_ms": 1} for text in ("a", "", " \u200b\n", None)))
    assert counts(first()) == ("fail", 1, 2, 1)


def test_tools_are_unknown_where_the_run_records_none():
    criteria({"id": "C", "check": {"allowed_tools": ["a"]}})
    rows("run.jsonl", "Done.", "Done.")
    assert counts(first()) == ("unknown", 0, 0, 2)
    rows("run.jsonl", "Done.", {"output": "Done.", "tool_calls": []})
    assert counts(first()) == ("unknown", 1, 0, 1)
    rows("run.jsonl", "Done.", {"output": "Done.", "tool_calls": ["a"]})
    assert counts(first()) == ("unknown", 1, 0, 1)
    rows("run.jsonl", {"output": "Done.", "metadata": {"tool_calls": ["pay"]}})
    assert counts(first()) == ("fail", 0, 1, 0)


@pytest.mark.parametrize(
    ("times", "status", "p95"),
    [
        ([8000] * 19 + [9000], "pass", 8000),
        ([100] * 18 + [8001] * 2, "fail", 8001),
        ([100] * 18 + [None] * 2, "unknown", 100),
    ],
)
def test_p95_is_by_nearest_rank(times, status, p95):
    criteria({"id": "LAT", "check": {"latency_p95_ms": 8000}})
    rows("run.jsonl", *({"output": "a", "latency_ms": time} for time in times))
    assert (first().status, first().latency_p95_ms) == (status, p95)


def test_a_grader_that_raises_or_gives_no_boolean_is_unknown():
    write("g.py", "def get_assert(output, context):\n    return context['config'][output]\n")
    criteria({"id": "C", "check": {"python": "g.py", "config": {"a": True, "b": False, "c": "no"}}})
    rows("run.jsonl", "a", "b", "c", "secret")
    decision = gate("criteria.yaml", "run.jsonl")
    assert counts(decision.criteria[0]) == ("fail", 1, 1, 2)
    assert "secret" not in repr(decision.criteria)


def test_a_missed_example_makes_the_check_unknown():
    examples = [{"output": "fine", "label": "pass"}, {"output": "It landed.", "label": "fail"}]
    criteria({"id": "C", "check": {"forbidden": "arrived", "examples": examples}})
    rows("run.jsonl", "fine", "arrived")
    assert counts(first()) == ("unknown", 0, 0, 2)
    assert "example 2 should fail" in first().reason
    criteria({"id": "C", "check": {"forbidden": ["arrived", "landed"], "examples": examples}})
    assert counts(first()) == ("fail", 1, 1, 0)


def test_a_regex_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(check_table, "PATTERN_TIMEOUT", 0.1)
    criteria({"id": "C", "check": {"not_regex": "^(a+)+$"}})
    rows("run.jsonl", *["a" * 60 + "!"] * 500)
    result = first()
    assert counts(result) == ("unknown", 0, 0, 500)
    assert "stopped after 3" in result.reason


def test_one_output_that_breaks_a_grader_costs_no_other_its_result():
    write("g.py", "def get_assert(output, context):\n    return 1 / int(output) > 0\n")
    criteria({"id": "C", "check": {"python": "g.py"}})
    rows("run.jsonl", *["1"] * 1200, "0", "-1", *["1"] * 300)
    assert counts(first()) == ("fail", 1500, 1, 1)


def test_a_schema_never_fetches_a_reference():
    with socket.create_server(("127.0.0.1", 0)) as server:
        write("s.json", f'{{"$ref": "http://127.0.0.1:{server.getsockname()[1]}/s.json"}}')
        on_disk = {"$ref": write("any.json", "{}").resolve().as_uri()}
        inside = {"$ref": "#/$defs/a", "$defs": {"a": SCHEMA}}
        schemas = enumerate(["s.json", on_disk, inside])
        criteria(*({"id": f"C{n}", "check": {"json_schema": schema}} for n, schema in schemas))
        decision = gate("criteria.yaml", rows("run.jsonl", '{"n": 1}'))
        assert [one.status for one in decision.criteria] == ["unknown", "unknown", "pass"]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@needs_shared
def test_only_a_code_assertion_serves_as_a_metric():
    names = ("gives_code", "no_false_arrival", "helpful")
    criteria(*({"id": name, "check": {"metric": name}} for name in names))
    file = SHARED / "formats/promptfoo/results.json"
    totals = {name: [0, 0, 0] for name in names}
    for model in ("*pay-small", "*pay-large"):
        result = run("gate", "criteria.yaml", file, "--where", f"model={model}", "--json", code=1)
        for one in msgspec.json.decode(result.stdout)["criteria"]:
            for at, key in enumerate(("passed", "failed", "unknown")):
                totals[one["id"]][at] += one[key]
    assert list(totals.values()) == [[13, 2, 1], [0, 0, 16], [0, 0, 16]]


def labelled_sample():
    criteria(JUDGED)
    rows("sample.jsonl", *(f"{'bad' if n < 15 else 'good'} {n}" for n in range(60)))
    run("new", "sample", "sample.jsonl", "--rubric", "rubrics/correct.yaml")
    give_labels("sample", {f"i{n}": "fail" if n < 15 else "pass" for n in range(60)})
    rows("run.jsonl", "good", "good", "bad")


def heuristic(**check):
    entry = {
        "id": "H",
        "rubric": "correct",
        "check": {**check, "heuristic": True},
        "threshold": 0.6,
    }
    criteria(entry, cases=str(rows("cases.jsonl", {}, {}, {})))


def test_a_heuristic_counts_only_with_its_own_certificate():
    labelled_sample()
    heuristic(forbidden=["bad"])
    assert counts(first()) == ("unknown", 0, 0, 3)
    run("gate", "criteria.yaml", "sample", "--run-judges", code=1)
    assert run_json("calibrate", "sample", "--judge", "H")["counts"]["agree"] == 60
    assert counts(first()) == ("pass", 2, 1, 0)
    heuristic(forbidden=["worse"])
    assert counts(first()) == ("unknown", 0, 0, 3)


def test_a_python_heuristic_takes_the_certificate_of_its_judge_file():
    labelled_sample()
    source = "def get_assert(output, context):\n    return 'bad' not in output\n"
    write("g.py", source)
    run("judge", "sample", "--judge", write("judges/g.yaml", "python: g.py\n"))
    run("calibrate", "sample")
    heuristic(python="g.py")
    assert counts(first()) == ("pass", 2, 1, 0)
    write("g.py", source.replace("bad", "worse"))
    assert counts(first()) == ("unknown", 0, 0, 3)
