"""The README, the guide and each recipe, run as they are written."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest

from gradetui.model.items import as_text
from gradetui.start.example import invent_outputs
from tests.judging.conftest import api  # noqa: F401
from tests.start import following
from tests.start.following import INVENTED, section
from tests.support import run, run_json, write

RECIPES = "docs/recipes.md"
SYSTEM = f"""\
def search(question):
    return [{{"id": "PROC-" + question.split()[-1], "text": "The steps."}}]

def generate(question, passages):
    invents = INVENTS and int(question.split()[-1]) % 4 == 0
    return f"See {{passages[0]['id']}}." + (" {INVENTED}" if invents else "")
"""


@pytest.fixture
def follow(api, monkeypatch):  # noqa: F811
    api.script = following.good_model
    shutil.rmtree("judges")  # a reader starts with none
    # Patched where they are used: a module first imported meanwhile would keep the stand-in.
    for module in ("labelling.commands", "explore.commands"):
        monkeypatch.setattr(f"gradetui.{module}.require_terminal", lambda instead: None)
    monkeypatch.setattr("gradetui.explore.commands.open_exploration", following.explore)
    monkeypatch.setattr("gradetui.labelling.screens.run_grading", following.grade)
    monkeypatch.setattr("gradetui.ui.app.GradetuiApp.run", lambda app, **options: None)
    return lambda *where: following.follow(section(*where), api.url)


def write_outputs(name, outputs):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        rows = [(e.item.input, as_text(e.item.context), e.item.output) for e in outputs]
        csv.writer(file).writerows([("input", "context", "output"), *rows])


def payments(label, count, first):
    return [one for one in invent_outputs(count * 4, "", first) if one.label == label][:count]


def write_lines(name, rows):
    write(name, "".join(f"{json.dumps(row)}\n" for row in rows))


def reply(number):
    return f"Order {number} is on its way." + (f" {INVENTED}" if number % 4 == 0 else "")


def write_rag_system(invents):
    write("my_system.py", f"INVENTS = {invents}\n{SYSTEM}")
    cases = [{"question": f"How do I file form {n}", "sources": [f"PROC-{n}"]} for n in range(60)]
    write_lines("cases.jsonl", cases)


def test_the_readme(follow):
    write_outputs("outputs.csv", invent_outputs(60, "", first=0))
    write_outputs("candidate.csv", payments("pass", 20, first=1000))
    assert "GATE OPEN" in follow("README.md", "On your own data")


def test_the_guide(follow, api):  # noqa: F811
    api.script = following.lenient_model
    write_outputs("outputs.csv", invent_outputs(180, "", first=0))
    write_outputs("candidate.csv", payments("pass", 39, 1000) + payments("fail", 1, 2000))
    printed = follow("docs/guide.md")
    assert "Next: gradetui gate criteria.yaml week-1 --run-judges\n" in printed
    assert "STILL COUNTS" in printed
    assert following.GUIDELINE in Path("judges/claude-2.yaml").read_text("utf-8")
    assert [one["decision"]["open"] for one in run_json("history")["runs"]] == [True]


def test_a_chatbots_logs(follow):
    calls = (
        {
            "request": {"model": "bot-1", "messages": [{"role": "user", "content": f"Order {n}?"}]},
            "response": {"choices": [{"message": {"role": "assistant", "content": reply(n)}}]},
        }
        for n in range(60)
    )
    write_lines("logs.jsonl", calls)
    assert "CERTIFIED  claude (claude-opus-5-5) on made-up" in follow(RECIPES, "A chatbot's logs")
    assert "rubrics/made-up.yaml" in Path("criteria.yaml").read_text("utf-8")


def test_rag_and_then_ci(follow, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    run("init")
    write_rag_system(invents=True)
    assert "CERTIFIED" in follow(RECIPES, "RAG")
    shutil.rmtree("sessions")
    write_rag_system(invents=False)
    printed = follow(RECIPES, "CI and pytest")
    assert "GATE OPEN" in printed
    assert "1 passed" in printed


def test_an_agent(follow):
    run("init")
    rows = []
    for n in range(60):
        trace = {"trace_id": f"t{n}", "start_time": "2026-10-01T10:00:00"}
        root = {"id": f"t{n}", "name": "agent", "run_type": "chain", "parent_run_id": None}
        call = {"id": f"c{n}", "name": "lookup_order", "run_type": "tool", "parent_run_id": f"t{n}"}
        rows += [
            trace | root | {"inputs": {"input": f"Order {n}?"}, "outputs": {"output": reply(n)}},
            trace | call | {"inputs": {"order": n}, "outputs": {"output": "shipped"}},
        ]
    write_lines("traces.jsonl", rows)
    printed = follow(RECIPES, "An agent")
    assert "GATE OPEN" in printed
    assert "CERTIFIED" in printed


def test_another_provider(follow, api):  # noqa: F811
    run("init")
    run("new", "pilot", "example-outputs.jsonl", "--rubric", "no-false-arrival")
    run("label", "pilot")
    assert "CERTIFIED  local (llama3.3)" in follow(RECIPES, "Another provider")
    assert {path for path, _ in api.received} == {"/v1/chat/completions"}


def test_rare_failures(follow):
    run("init")
    Path("judges/arrival.yaml").unlink()  # which leaves one judge for the Next line to name
    write_outputs("outputs.csv", payments("pass", 192, 0) + payments("fail", 8, 1000))
    write_outputs("failures.csv", payments("fail", 15, 2000))
    printed = follow(RECIPES, "Rare failures")
    assert "Next: gradetui status prod" in printed  # `label` names no judge
    assert "Next: gradetui judge known --judge judges/claude.yaml --labelled" in printed
    assert "CERTIFIED" in printed
    assert run_json("calibrate", "prod", "known")["sample"]["labels"] < 80


def test_no_recipe_goes_untested():
    titles = re.findall(r"^## (.*)", section(RECIPES), re.MULTILINE)
    tested = re.findall(r'follow\(RECIPES, "(.*?)"\)', Path(__file__).read_text("utf-8"))
    assert sorted(titles) == sorted(tested)
