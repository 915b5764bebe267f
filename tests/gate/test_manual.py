"""The gate's manual and its payment example, run as they are written."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

from gradetui.api import schema
from tests.support import ROOT, run, run_json

EXAMPLE = "examples/payments/README.md"
GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(commands, monkeypatch):
    """Run commands, and return what they print. Each commit is followed by a fresh checkout."""
    shutil.copytree(ROOT / "examples", "examples")
    printed = ""
    for line in commands.splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*words)
        elif program == "python":
            runpy.run_path(*words, run_name="__main__")
        elif program == "gradetui":
            printed += run(*words, code=int(line.partition("# exits")[2] or 0)).stdout
        else:
            subprocess.run([*(GIT if program == "git" else [program]), *words], check=True)
        if words[0] == "commit":
            checkout = Path(f"{Path.cwd()}-next")
            subprocess.run([*GIT, "clone", "-q", ".", checkout], check=True)
            monkeypatch.chdir(checkout)
            assert not list(Path().rglob("*.db"))
    return printed


def test_three_releases_in_fresh_checkouts_hold_a_judged_criterion_to_max_drop(monkeypatch):
    printed = follow("".join(blocks(EXAMPLE, "sh")), monkeypatch)
    for shown in blocks(EXAMPLE, "text"):
        assert " ".join(shown.split()) in " ".join(printed.split())
    runs = run_json("history")["runs"]
    decisions = [one["decision"] for one in runs]
    assert [one["open"] for one in decisions] == [True, False, True]
    assert [one["baseline"] and one["baseline"]["name"] for one in decisions] == [
        None,
        "week-1",
        "week-1",
    ]
    assert [[change["what"] for change in one["changes"]] for one in runs] == [[], [], []]


def test_the_python_example_runs_on_the_payment_example(monkeypatch, capsys):
    follow(blocks(EXAMPLE, "sh")[0].partition("git add")[0], monkeypatch)
    for name, model in (("current", "pay-large"), ("candidate", "pay-small")):
        run("run", name, "data/cases-v1.jsonl", "--target", "assistant:first", "--model", model)
        run("gate", "criteria.yaml", name, "--run-judges")
    exec(blocks("docs/tooling.md", "python")[0], {})
    assert capsys.readouterr().out.splitlines() == [
        "certified 60 60",
        "True",
        "AC-3 It fell 6 points from current, where max_drop allows 2.",
    ]


def test_the_reference_names_every_key():
    page = "".join((ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("gate", "checks"))
    criteria = schema("criteria")
    parts = [criteria, *criteria["$defs"].values()]
    keys = {key for part in parts for key in part["properties"]} - {"why"}
    assert [key for key in keys if not re.search(rf"`{key}\b|\b{key}:", page)] == []
