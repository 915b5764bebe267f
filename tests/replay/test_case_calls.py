"""Tool calls that a case holds are never taken for calls that its new output made."""

import json
from copy import deepcopy

import pytest

from gradetui import api
from gradetui.api import approve, gate
from tests.gate.checks.support import outcomes
from tests.support import write

REFUND = [{"name": "refund", "arguments": {"order": 7}}]
CRITERIA = """
version: v1
{cases}
criteria: [{{id: T, behaviour: Uses its tools, threshold: 1, check: {check}}}]
"""


def rows(name, **columns):
    return write(name, json.dumps({"id": "a", "input": "Refund order 7", **columns}))


def is_open(run, check, cases=""):
    criteria = write("criteria.yaml", CRITERIA.format(cases=cases, check=check))
    approve(criteria, by="Lead")
    return gate(criteria, run).open


@pytest.mark.parametrize("column", ["Tool_Calls", "trajectory", "Steps"])
def test_a_replay_is_not_credited_with_the_calls_in_its_cases(column):
    reply = {"output": "Done.", "tool_calls": ["lookup"]}
    api.run("s", rows("cases.jsonl", **{column: REFUND}), lambda case: reply)
    assert not is_open("s", "{required_tools: [refund]}")
    assert is_open("s", "{allowed_tools: [lookup]}")


def test_a_pinned_cases_steps_do_not_replace_the_runs():
    rows("cases.jsonl", steps=[{"name": "lookup", "arguments": {}}])
    new = rows("new.jsonl", output="Done.", steps=REFUND)
    pinned = "cases: cases.jsonl"
    assert not is_open(new, "{allowed_tools: [lookup]}", pinned)
    assert not is_open(new, "{required_tools: [lookup]}", pinned)
    assert is_open(new, "{required_tools: [refund]}", pinned)


@pytest.mark.parametrize(
    ("field", "metadata", "verdict"),
    [
        ("trajectory", {"trajectory": REFUND}, "fail"),
        ("trajectory", {"trajectory": json.dumps(REFUND)}, "fail"),
        ("metadata.wanted", {"metadata": {"wanted": REFUND}}, "fail"),
        ("metadata.wanted", {"metadata": {"wanted": REFUND, "made": deepcopy(REFUND)}}, "pass"),
    ],
)
def test_the_list_of_required_calls_does_not_satisfy_itself(field, metadata, verdict):
    item = {"output": "Done.", "metadata": {"tool_calls": [], **metadata}}
    [outcome] = outcomes({"required_tools": {"from": field}}, item)
    assert outcome.verdict == verdict
