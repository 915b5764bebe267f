"""The manual's payment example, run as it is written."""

import re
import runpy
import shlex
import shutil
import subprocess

import yaml

from gradetui.api import schema
from tests.support import ROOT, run


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(page, monkeypatch):
    """Run a page's commands in a copy of the examples, and return what they print."""
    made = shutil.ignore_patterns("data", "sessions", "calibrations", "decisions")
    shutil.copytree(ROOT / "examples", "examples", ignore=made)
    printed = ""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*words)
        elif program == "python":
            runpy.run_path(*words, run_name="__main__")
        elif program == "gradetui":
            printed += run(*words, code=int(line.partition("# exits")[2] or 0)).stdout
        else:
            subprocess.run([program, *words], check=True)
    return printed


def test_the_payment_example_blocks_the_candidate_and_says_why(monkeypatch, capsys):
    printed = follow("gate-example.md", monkeypatch)
    for shown in blocks("gate-example.md", "text"):
        assert shown in printed
    assert "AC-3 (Abstains without a record) failed." in printed

    [script] = blocks("tooling.md", "python")
    exec(script, {})
    assert capsys.readouterr().out.splitlines() == [
        "certified 58 60",
        "True",
        "AC-3 93/100 (93%) passed, where 95% is needed.",
    ]


def test_the_reference_names_every_key():
    page, criteria = (ROOT / "docs/criteria.md").read_text("utf-8"), schema("criteria")
    parts = [criteria, *criteria["$defs"].values()]
    keys = {key for part in parts for key in part["properties"]} - {"why"}
    assert [key for key in keys if not re.search(rf"`{key}\b|\b{key}:", page)] == []


def test_the_workflow_uses_options_that_exist():
    workflow = yaml.safe_load((ROOT / "examples/github-actions/release-gate.yml").read_text())
    steps = [step.get("run", "").split() for step in workflow["jobs"]["gate"]["steps"]]
    commands = [words for words in steps if words[:1] == ["gradetui"]]
    assert [words[1] for words in commands] == ["run", "gate"]
    for words in commands:
        offered = run(words[1], "--help").stdout.split()
        assert [word for word in words if word.startswith("--") and word not in offered] == []
