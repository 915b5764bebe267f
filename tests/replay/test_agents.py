"""Targets that report their context and tool calls, and the worked example."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from gradetui import api
from gradetui.api import gate
from gradetui.judging.threads import CallFailure
from gradetui.model.items import Item
from gradetui.replay.cases import as_case, with_reply
from tests.gate.checks.support import calls, says, user
from tests.gate.scenes import counts, criteria, first, rows
from tests.support import run, run_json, write

EXAMPLE = Path(__file__).parents[2] / "examples/agent"
CASE = Item(id="a", case="a", input="Refund it", context="Given", metadata={"tier": "gold"})
STEPS = [*calls("refund", order=7), says("Done.")]


def roles(item):
    return [message["role"] for message in item.output]


def test_a_report_gives_its_fields_and_leaves_the_case_to_be_recognised():
    report = {"output": "Done.", "context": ["Found"], "tool_calls": ["refund"], "cost": 2}
    item = with_reply(CASE, report)
    assert (item.output, item.context) == ("Done.", ["Found"])
    assert (item.field("tool_calls"), item.field("reported.cost")) == (["refund"], 2)
    assert as_case(item) == CASE


@pytest.mark.parametrize(
    "reply",
    [
        STEPS,
        [{"role": "system", "content": "Be brief."}, user("Refund it"), *STEPS],
        {"messages": [user("Refund it"), *STEPS], "plan": "Refund"},
        {"output": "Done.", "messages": STEPS},
        {"output": "Done.", "messages": STEPS[:-1]},
        {"output": STEPS},
    ],
)
def test_messages_become_what_the_assistant_did(reply):
    item = with_reply(CASE, reply)
    assert (roles(item), item.input) == (["assistant", "tool", "assistant"], "Refund it")


def test_a_dialogue_that_the_target_led_keeps_its_earlier_calls():
    item = with_reply(CASE, [user("Refund it"), *STEPS, user("Thanks"), says("Bye.")])
    assert roles(item).count("tool") == 1


def test_an_api_response_loses_its_envelope_and_shows_that_nothing_was_called():
    item = with_reply(CASE, {"model": "secret-model", "choices": [{"message": says("No.")}]})
    assert (item.output, item.field("tool_calls")) == ("No.", [])


def test_a_structured_answer_stays_whole_and_no_answer_is_not_one():
    answer = {"output": 3, "unit": "kg"}
    assert with_reply(CASE, answer).output == answer
    assert with_reply(CASE, says(None)).output == ""
    for reply in ({"output": None, "tool_calls": []}, {"output": "", "error": "Timed out"}):
        assert isinstance(with_reply(CASE, reply), CallFailure)


def test_a_command_reports_in_json_and_its_run_can_be_resumed():
    report = {"output": "Done.", "context": ["PROC-7"], "tool_calls": []}
    script = write("ask.py", f"print({json.dumps(report)!r})")
    rows("cases.jsonl", {"input": "A?", "context": "Given"})
    command = (
        "run",
        "s",
        "cases.jsonl",
        "--command",
        shlex.join([sys.executable, "-S", str(script)]),
    )
    run(*command)
    assert run_json(*command, "--repeat", 2)["outputs"] == 1
    retrieved = {"id": "R", "check": {"of": "context", "contains": "PROC-7"}}
    criteria(retrieved, {"id": "T", "check": {"allowed_tools": []}}, cases="cases.jsonl")
    assert [counts(one) for one in gate("criteria.yaml", "s").criteria] == [("pass", 2, 0, 0)] * 2


def test_an_earlier_runs_calls_are_no_record_of_this_one():
    rows("cases.jsonl", {"input": "A?", "tool_calls": ["lookup"]})
    api.run("s", "cases.jsonl", lambda case: "Refund sent.")
    criteria({"id": "T", "check": {"allowed_tools": ["lookup"]}})
    assert counts(first("s")) == ("unknown", 0, 0, 1)


def test_the_worked_example_does_what_its_page_says():
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    *opening, closing = re.findall(r"^gradetui (.*)", Path("README.md").read_text(), re.MULTILINE)
    for command in opening:
        run(*shlex.split(command))
    decision = json.loads(run(*shlex.split(closing), "--json", code=1).stdout)
    failed = {one["id"]: one["failed"] for one in decision["criteria"]}
    assert failed == {"REFUND": 2, "FINAL": 1, "POLICY": 0, "BRIEF": 0}
    rubric = ("--rubric", "agent-handles-request", "--concurrency", 1)
    assert run_json("run", "s", "cases.jsonl", "--target", "agent:hasty", *rubric)["outputs"] == 3
