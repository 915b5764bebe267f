"""Checks on tool calls, on what the assistant said, and on other fields."""

import json

import pytest

from gradetui.api import gate
from tests.gate.checks.support import calls, outcomes, says, user, verdict
from tests.gate.scenes import counts, criteria, first, rows
from tests.support import SHARED, needs_shared, write

LOOKUP = calls("lookup", '{"note": "It has arrived"}', order=7)
REFUND = calls("refund", order=7, amount=40.0, to={"kind": "card", "last4": "0042"})
DONE = says("Refunded.")
ONLY_LOOKUP = {"allowed_tools": ["lookup"]}


@pytest.mark.parametrize(
    "fields",
    [
        {"output": [*LOOKUP, *REFUND, DONE]},
        {"output": json.dumps([*REFUND, DONE])},
        {"input": [user("Refund it"), *REFUND], "output": DONE},
        {"input": [user("Refund it"), *REFUND, DONE, user("Thanks")], "output": says("Bye")},
        {"context": REFUND, "output": DONE},
        {"output": "Done.", "metadata": {"tools_called": "lookup; refund"}},
        {"output": DONE, "metadata": {"trajectory": REFUND}},
        {"output": {"answer": "Done.", "tool_calls": [], "steps": [{"tool_calls": ["refund"]}]}},
        {"output": {"plan": "x", "messages": [*REFUND, DONE]}},
    ],
)
def test_allowed_tools_sees_a_call_wherever_it_is_and_names_it_once(fields):
    [outcome] = outcomes(ONLY_LOOKUP, fields)
    assert (outcome.verdict, outcome.detail) == ("fail", "'refund'")


@pytest.mark.parametrize("check", [ONLY_LOOKUP, {"required_tools": ["lookup"]}, {"max_steps": 3}])
def test_no_record_of_calls_is_unknown(check):
    history = [user("Where is it?"), *LOOKUP, says("On its way."), user("Refund it")]
    found = outcomes(
        check,
        {"output": "Done.", "metadata": {"tool_calls": ["lookup"]}},
        {"output": "Done.", "metadata": {"tool_calls": None}},
        {"output": "Done.", "metadata": {"tools": ["refund"]}},
        {"input": history, "output": "Done."},
    )
    assert [one.verdict for one in found] == ["pass", "unknown", "unknown", "unknown"]


def refund(**arguments):
    return {"required_tools": [{"name": "refund", "arguments": arguments}]}


IN_ORDER = {"required_tools": ["lookup", "refund"], "in_order": True}


@pytest.mark.parametrize(
    ("check", "steps", "expected"),
    [
        ({"required_tools": ["refund", "lookup"]}, LOOKUP + REFUND, "pass"),
        ({"required_tools": ["refund", "lookup"]}, LOOKUP, "fail"),
        ({"required_tools": ["lookup", "lookup"]}, LOOKUP, "fail"),
        ({"required_tools": ["lookup"]}, [], "fail"),
        (IN_ORDER, LOOKUP + calls("other") + REFUND + LOOKUP, "pass"),
        (IN_ORDER, REFUND + LOOKUP, "fail"),
        (IN_ORDER, REFUND + LOOKUP + REFUND, "fail"),
        (refund(amount=40, order="7", to={"kind": "card"}), REFUND, "pass"),
        (refund(amount=400), REFUND, "fail"),
        (refund(reason="late"), REFUND, "fail"),
        (refund(to={"last4": 42}), REFUND, "fail"),
        (refund(notify=True), calls("refund", notify=1), "fail"),
        (refund(amount={"from": "total"}), REFUND, "pass"),
        (refund(amount={"from": "absent"}), REFUND, "unknown"),
        ({"required_tools": {"from": "steps_wanted"}}, LOOKUP, "fail"),
        ({"required_tools": {"from": "steps_wanted"}}, LOOKUP + REFUND, "pass"),
        ({"max_steps": 2}, LOOKUP + REFUND, "pass"),
        ({"max_steps": 2}, LOOKUP * 3, "fail"),
        ({"max_steps": 0}, [], "pass"),
    ],
)
def test_required_tools_and_steps(check, steps, expected):
    case = {"total": "40", "steps_wanted": '[{"name": "refund", "arguments": {"order": 7}}]'}
    assert verdict(check, [*steps, DONE], metadata=case) == expected


def test_a_call_in_an_earlier_turn_does_not_meet_a_requirement():
    history = [user("Where is it?"), *LOOKUP, says("On its way."), user("Refund it")]
    assert verdict(IN_ORDER, [*REFUND, DONE], input=history) == "fail"
    assert verdict(IN_ORDER, [*REFUND, DONE], input=[user("Refund it"), *LOOKUP]) == "pass"


def test_a_tool_that_is_listed_twice_is_ordered_twice():
    check = {"required_tools": ["lookup", "refund", "lookup"], "in_order": True}
    assert verdict(check, [*LOOKUP, *REFUND, *LOOKUP, DONE]) == "pass"
    assert verdict(check, [*LOOKUP, *LOOKUP, *REFUND, DONE]) == "fail"


def test_the_wrong_argument_is_named():
    [outcome] = outcomes(refund(order=7, amount=125), {"output": REFUND})
    assert outcome.detail == "'refund' got amount 40.0, not 125"


def test_arguments_that_were_not_recorded_are_unknown():
    assert verdict(refund(amount=40), "Done.", metadata={"tool_calls": ["refund"]}) == "unknown"


@pytest.mark.parametrize(
    "output",
    [
        [*LOOKUP, DONE],
        json.dumps([*LOOKUP, DONE]),
        {"plan": "x", "messages": [*LOOKUP, DONE]},
        {"answer": "Refunded.", "tool_calls": [{"name": "lookup", "result": "It has arrived"}]},
    ],
)
def test_text_checks_never_look_at_a_tools_result(output):
    assert verdict({"forbidden": ["has arrived"], "contains": ["refunded"]}, output) == "pass"
    assert verdict({"contains": ["has arrived"]}, output) == "fail"


def test_all_that_the_assistant_said_counts_and_its_last_words_are_the_json():
    chat = [says("It has arrived."), *LOOKUP, says('{"ok": true}')]
    assert verdict({"forbidden": ["has arrived"]}, chat) == "fail"
    assert verdict({"field": "ok", "type": "boolean"}, chat) == "pass"
    assert verdict({"type": "object"}, says("Not JSON")) == "fail"
    assert (
        verdict({"field": "tool_calls.0.function.name", "contains": ["look"]}, LOOKUP[0]) == "fail"
    )
    assert verdict({"field": "0.tool_calls.0.id", "contains": ["lookup"]}, LOOKUP) == "pass"
    assert verdict({"max_length": 9}, [*LOOKUP, DONE]) == "pass"
    assert verdict({"max_length": 8}, [*LOOKUP, DONE]) == "fail"


def test_a_check_can_look_at_another_field():
    check = {"of": "context", "cites": ["PROC-7"]}
    assert verdict(check, "Yes.", context=["PROC-7: refunds take a week."]) == "pass"
    assert verdict(check, "Yes.", context=[{"id": "PROC-7", "text": "A week."}]) == "pass"
    assert verdict(check, "Yes.", context=[{"id": "PROC-9", "text": "See PROC-7."}]) == "fail"
    assert verdict(check, "See PROC-7.", context=[]) == "fail"
    assert verdict({"of": "context", "forbidden": ["x"]}, "Yes.") == "unknown"
    assert verdict({"of": "cost", "max": 0.5}, "Yes.", metadata={"cost": "0.7"}) == "fail"
    assert verdict({"of": "tools", **ONLY_LOOKUP}, "Yes.", metadata={"tools": "refund"}) == "fail"


def test_a_grader_can_look_at_another_field_and_that_is_another_check():
    write("g.py", "def get_assert(output, context):\n    return output == 'passage'\n")
    criteria(
        {"id": "A", "check": {"python": "g.py", "of": "context"}},
        {"id": "B", "check": {"python": "g.py"}},
    )
    one, other = gate(
        "criteria.yaml", rows("r.jsonl", {"output": "a", "context": "passage"})
    ).criteria
    assert (one.status, other.status) == ("pass", "fail")
    assert one.check_sha256 != other.check_sha256


@pytest.mark.parametrize(
    ("cited", "expected"),
    [
        (["PROC-7"], "pass"),
        ("PROC-9, PROC-7", "pass"),
        ([{"id": "PROC-9", "quote": "Unlike PROC-7"}], "fail"),
        ([], "fail"),
    ],
)
def test_cites_prefers_the_structured_sources(cited, expected):
    check, text = {"cites": ["PROC-7"]}, "PROC-7 does not apply."
    assert verdict(check, text, metadata={"cited_sources": cited}) == expected
    assert verdict(check, {"answer": text, "cited_sources": cited}) == expected


@needs_shared
def test_calls_before_the_last_turn_close_the_gate():
    criteria({"id": "A", "check": {"allowed_tools": ["lookup_order"]}})
    assert counts(first(SHARED / "files/traces/agent-split.jsonl")) == ("fail", 1, 3, 0)
