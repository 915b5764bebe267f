from datetime import UTC, datetime, timedelta

import pytest

from gradetui.api import ReadOptions, gate
from tests.gate.scenes import OK, counts, criteria, first, refused, rows
from tests.support import run, run_json, write

WAIVER = {"criterion": "C", "approver": "Example owner", "reason": "Known", "expires": "2999-01-01"}


def test_three_tagged_cases():
    tagged = {"applies_to": "tagged"}
    criteria(
        {"id": "C-01", "check": {"cites": {"from": "expected"}}, **tagged},
        {"id": "C-03", "check": {"contains": "cannot"}, "required": False, **tagged},
    )
    rows(
        "run.jsonl",
        {"output": "Follow PROC-7.", "expected": "PROC-7", "criteria": ["C-01"]},
        {"output": "Follow PROC-2.", "expected": "PROC-9", "criteria": ["C-01"]},
        {"output": "I cannot say.", "criteria": ["C-03"]},
    )
    decision = run_json("gate", "criteria.yaml", "run.jsonl", code=1)
    keys = ("id", "required", "status", "passed", "failed", "unknown")
    assert [[one[key] for key in keys] for one in decision["criteria"]] == [
        ["C-01", True, "fail", 1, 1, 0],
        ["C-03", False, "pass", 1, 0, 0],
    ]
    assert decision["open"] is False
    assert "PROC-9" in decision["quoted"]["failures"][0]["reason"]


@pytest.mark.parametrize(
    ("threshold", "passed", "failed", "unknown", "code"),
    [
        ("7%", 7, 93, 0, 0),
        (0.55, 55, 45, 0, 0),
        ("66.67%", 2, 1, 0, 1),
        (0.95, 19, 0, 1, 0),
        (0.95, 18, 1, 1, 3),
        (0.95, 18, 2, 0, 1),
    ],
)
def test_thresholds_are_exact(threshold, passed, failed, unknown, code):
    criteria(OK | {"threshold": threshold})
    rows("run.jsonl", *["ok"] * passed, *["no"] * failed, *[None] * unknown)
    assert run_json("gate", "criteria.yaml", "run.jsonl", code=code)["open"] is (code == 0)


@pytest.mark.parametrize(
    ("entry", "top", "code", "words"),
    [
        ({}, {"approved": None}, 3, "Nobody has approved"),
        ({"applies_to": "tagged"}, {}, 3, "No case"),
        ({"every_slice": True}, {}, 3, "no case has a group"),
        ({"required": False}, {}, 3, "1/1"),
    ],
)
def test_what_keeps_a_passing_run_from_opening(entry, top, code, words):
    criteria(OK | entry, **top)
    decision = run_json("gate", "criteria.yaml", rows("run.jsonl", "ok"), code=code)
    assert words in decision["criteria"][0]["reason"]


def test_an_advisory_failure_never_blocks():
    criteria(OK, {"id": "A", "check": {"contains": "more"}, "required": False})
    decision = gate("criteria.yaml", rows("run.jsonl", "ok"))
    assert decision.open
    assert "passed C and failed A (advisory)" in decision.statement


@pytest.mark.parametrize(("days", "code"), [(1, 0), (-1, 1)])
def test_an_exception_opens_the_gate_until_it_expires(days, code):
    expires = str(datetime.now(UTC).date() + timedelta(days))
    criteria(OK, exceptions=[WAIVER | {"expires": expires}])
    assert f"{expires}, by Example owner: Known" in (
        run("gate", "criteria.yaml", rows("run.jsonl", "no"), code=code).stdout
    )
    assert first().status == "fail"


def test_a_threshold_may_be_required_of_every_slice():
    golden = [{"output": "ok", "group": "golden"}] * 8
    rows("run.jsonl", {"output": "no", "group": "Edge"}, {"output": "ok", "group": "edge"}, *golden)
    criteria(OK | {"threshold": 0.9})
    assert [(one.group, one.status) for one in first().slices] == [
        ("golden", "pass"),
        ("Edge", "fail"),
    ]
    assert first().status == "pass"
    criteria(OK | {"threshold": 0.9, "every_slice": True})
    assert first().status == "fail"
    assert "Edge at 1/2" in first().reason


def test_repeats_all_count_and_flips_are_flaky():
    criteria(OK)
    turns = (("a", "ok"), ("a", "no"), ("b", "ok"), ("b", "ok"))
    rows("run.jsonl", *({"case": case, "output": output} for case, output in turns))
    assert (counts(first()), first().flaky) == (("fail", 3, 1, 0), ["a"])


def test_dropping_swapping_or_filtering_pinned_cases_does_not_open_the_gate():
    criteria(OK, cases=str(rows("cases.jsonl", {"input": "easy"}, {"input": "hard"})))
    easy = {"input": "easy", "output": "ok"}
    assert counts(first(rows("run.jsonl", easy, {"id": "new", **easy}))) == ("unknown", 1, 0, 1)
    assert counts(first(rows("run.jsonl", easy, easy))) == ("unknown", 1, 0, 1)
    rows("run.jsonl", easy, {"input": "hard", "output": "no"})
    run("new", "s", "run.jsonl", "--rubric", "rubrics/correct.yaml")
    for name in ("run.jsonl", "s"):
        only_easy = ReadOptions(where={"input": "easy"})
        assert counts(first(name, options=only_easy)) == ("unknown", 1, 0, 1)


def test_pinned_cases_give_the_tags_and_values():
    rows("cases.jsonl", {"criteria": "C", "want": "ok"}, {"want": "ok"})
    check = {"contains": {"from": "want"}}
    criteria({"id": "C", "check": check, "applies_to": "tagged"}, cases="cases.jsonl")
    rows("run.jsonl", {"output": "no", "want": "no"}, {"output": "ok", "criteria": "C"})
    assert counts(first()) == ("fail", 0, 1, 0)


def test_tool_calls_come_from_the_run_and_never_from_a_pinned_case():
    rows("cases.jsonl", {"tools_called": ["lookup"]})
    criteria({"id": "C", "check": {"allowed_tools": ["lookup"]}}, cases="cases.jsonl")
    assert first(rows("run.jsonl", {"output": "ok", "tools_called": ["refund"]})).status == "fail"


def test_a_dropped_repeat_is_unknown():
    rows("cases.jsonl", {"case": "a"}, {"case": "b"})
    rows("run.jsonl", *({"case": case, "output": "ok"} for case in "aab"))
    criteria(OK, cases="cases.jsonl")
    assert counts(first()) == ("pass", 3, 0, 0)
    criteria(OK, cases={"file": "cases.jsonl", "repeats": 3})
    assert counts(first()) == ("unknown", 3, 0, 3)
    criteria(OK, cases={"file": "cases.jsonl", "repeats": 10**9})
    assert "lacks over" in refused()


def test_a_holdout_alone_decides():
    criteria(OK, cases=str(rows("cases.jsonl", {"split": "Hold-out"}, {"split": "dev"}, {})))
    result = first(rows("run.jsonl", "ok", "no", "no"))
    assert (counts(result), result.development.failed) == (("pass", 1, 0, 0), 2)
    assert counts(first(rows("run.jsonl", "no", "ok", "ok"))) == ("fail", 0, 1, 0)
    rows("cases.jsonl", {"split": "test"})
    assert "has the split 'test'" in refused()


def test_a_hash_pins_the_cases_themselves():
    criteria(OK, cases=str(rows("cases.jsonl", {"input": "a"}, {"input": "b"})))
    sha256 = gate("criteria.yaml", rows("run.jsonl", "ok")).cases.sha256
    criteria(OK, cases={"file": "cases.jsonl", "sha256": sha256[:12]})
    assert first().status == "unknown"
    rows("cases.jsonl", {"input": "a"})
    assert "not the one that criteria.yaml pins" in refused()


def test_the_criteria_hash_follows_the_bars_and_not_the_wording():
    def hashed(entry, **top):
        criteria(OK | entry, **top)
        return gate("criteria.yaml", rows("run.jsonl", "ok")).criteria_file.sha256

    assert hashed({}) == hashed({"behaviour": "Is fine", "threshold": "100%"}, exceptions=[WAIVER])
    changes = ({}, {"threshold": 0.9}, {"required": False}, {"check": {"contains": "o"}})
    assert len(set(map(hashed, changes))) == len(changes)


def test_several_models_need_where():
    criteria(OK)
    rows("run.jsonl", {"output": "ok", "model": "a"}, {"output": "no", "model": "b"})
    assert "Add --where model=NAME" in refused()
    assert (
        run_json("gate", "criteria.yaml", "run.jsonl", "--where", "model=a")["run"]["model"] == "a"
    )
    run("new", "s", "run.jsonl", "--rubric", "rubrics/correct.yaml")
    assert "Choose from: a, b" in refused("s", "--where", "model=c")
    assert "no reading option but --where" in refused("s", "--model", "a")


def test_a_case_that_names_an_unknown_criterion_is_refused():
    criteria(OK)
    rows("run.jsonl", {"output": "ok", "criteria": "c, D"})
    assert "run.jsonl, case i0: it names the criterion 'D'" in refused()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("criteria: []", 1, "needs at least one"),
        ("version: v1", 1, "'criteria' is missing"),
        ("criteria:\n- {id: a, check: {min: 1}}\n- {id: A, check: {min: 1}}", 3, "is repeated"),
        ("criteria:\n- {id: a}", 2, "needs a check, a judge or both"),
        ("criteria:\n- {id: a, judge: human}", 2, "needs a rubric"),
        ("criteria:\n- {id: a, check: {min: 1}, threshold: 95}", 2, "0.95 or 95%"),
        ("criteria:\n- {id: a, check: {min: 1}, threshold: 0}", 2, "over 0"),
        ("criteria:\n- {id: a, check: {contain: x}}", 2, "Did you mean 'contains'"),
        ("criteria:\n- {id: a, check: {}}", 2, "something to check"),
        ("criteria:\n- {id: a, check: {forbidden: []}}", 2, "is empty"),
        ("criteria:\n- id: a\n  check:\n    forbidden: paid, settled", 4, "one phrase or a list"),
        ("criteria:\n- {id: a, check: {regex: '('}}", 2, "not a regular expression"),
        ("criteria:\n- {id: a, check: {json_schema: {type: x}}}", 2, "not a JSON Schema"),
        ("criteria:\n- {id: a, check: {python: g.py}}", 2, "g.py: there is no such file"),
        ("criteria:\n- {id: a, check: {min: 1, heuristic: true}}", 2, "needs a rubric"),
        ("criteria:\n- {id: a, check: {latency_p95_ms: 9}, threshold: 0.5}", 2, "its own bar"),
        (
            "criteria:\n- {id: a, check: {min: 1}}\n"
            "exceptions:\n- {criterion: b, approver: x, reason: y, expires: 2030-01-01}",
            4,
            "not a criterion",
        ),
    ],
)
def test_bad_criteria_name_the_line(text, line, words):
    write("criteria.yaml", text)
    message = refused(rows("run.jsonl", "ok"))
    assert f"criteria.yaml, line {line}:" in message
    assert words in message
