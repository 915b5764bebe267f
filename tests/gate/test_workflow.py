"""The example workflow, step by step, in fresh clones of a repository that a lead commits to."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from gradetui.cli import main
from gradetui.model.items import Item
from tests.gate.scenes import criteria
from tests.judging.conftest import api  # noqa: F401
from tests.judging.scripted_api import KEY, message
from tests.labelling.answering import answer_pack
from tests.support import ROOT, give_labels, make_session, run, write

WORKFLOW = yaml.safe_load((ROOT / "examples/github-actions/release-gate.yml").read_text("utf-8"))
CASES = 20
# It needs the key, counts its calls, and never words an answer the same way twice.
APP = """
import os, uuid

def answer(case):
    assert os.environ["ANTHROPIC_API_KEY"] and not os.path.exists({outage!r})
    with open({calls!r}, "a") as calls:
        calls.write("call\\n")
    said = {said!r}.get(case["input"], "A transfer takes 2 days.")
    return f"{{said}} Your reference is {{uuid.uuid4().hex[:8]}}."
"""
# The shell hands each command to the test, which loads gradetui and the SDK only once.
IN_THIS_PROCESS = r"""
exec 3>&1 4<&0 1>&2
gradetui() { printf '%s\0' "$@" >&3; echo >&3; read -r code <&4; cat "$PRINTED"; return "$code"; }
"""
pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("git", "bash", "sha256sum"))), reason="it needs a Linux shell"
)


def git(*words):
    who = ("-c", "user.name=Example", "-c", "user.email=lead@example.org")
    subprocess.run(["git", *who, *map(str, words)], check=True, capture_output=True)


def commit():
    git("add", "--all")
    git("commit", "--message", "A change")


@dataclass
class Job:
    """What GitHub's runner does with the steps that this workflow has."""

    folder: Path
    caches: dict  # oldest first
    env: dict
    failed: list = field(default_factory=list)
    artifacts: dict = field(default_factory=dict)
    log: str = ""

    def fill(self, text):
        values = {"github.run_id": self.folder.name, "github.run_attempt": "1"}
        values |= {"secrets.ANTHROPIC_API_KEY": KEY, "env.CANDIDATE": self.env.get("CANDIDATE")}
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda name: values[name[1]], text)

    def take(self, step):
        if "if" not in step and self.failed:
            return
        needed = re.search(r"hashFiles\('(.*)'\)", step.get("if", ""))
        if needed and not (self.folder / needed[1]).exists():
            return
        action, given = step.get("uses", "").partition("@")[0], step.get("with", {})
        paths = given.get("path", "").split()
        if action == "actions/checkout":
            git("clone", "--depth=1", Path.cwd().as_uri(), self.folder)
        elif action == "actions/cache/save":
            self.caches[self.fill(given["key"])] = [self.folder / path for path in paths]
        elif action == "actions/cache/restore":
            prefixes = self.fill(given["restore-keys"]).split()
            keys = [
                key for start in prefixes for key in reversed(self.caches) if key.startswith(start)
            ]
            for path in filter(Path.exists, self.caches[keys[0]] if keys else ()):
                shutil.copytree(path, self.folder / path.name, dirs_exist_ok=True)
        elif action == "actions/upload-artifact":
            self.artifacts[given["name"]] = {path: self.folder / path for path in paths}
        elif "run" in step and step["name"] != "Install":
            self.shell(step)

    def shell(self, step):
        env = self.env | {name: self.fill(value) for name, value in step.get("env", {}).items()}
        env["PRINTED"] = str(self.folder.with_name("printed"))
        command = ["bash", "-eo", "pipefail", "-c", IN_THIS_PROCESS + step["run"]]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=self.folder, env=env, **pipes) as bash:
            for line in bash.stdout:
                code = self.gradetui(line.split("\0")[:-1], env)
                print(code, file=bash.stdin, flush=True)
        self.failed += [step["name"]] * bool(bash.returncode)
        self.env |= dict(line.split("=") for line in Path(env["GITHUB_ENV"]).read_text().split())

    def gradetui(self, words, env):
        with chdir(self.folder):
            result = CliRunner().invoke(main, words, env=dict.fromkeys(os.environ) | env)
        write(env["PRINTED"], result.stdout)
        self.log += result.output
        return result.exit_code

    @property
    def summary(self):
        return Path(self.env["GITHUB_STEP_SUMMARY"]).read_text("utf-8")


@pytest.fixture
def ci(tmp_path_factory):
    caches = {}

    def job():
        home = tmp_path_factory.mktemp("runner")
        env = {name: value for name, value in os.environ.items() if name != "ANTHROPIC_API_KEY"}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        env |= {"GITHUB_EVENT_NAME": "push", "GITHUB_STEP_SUMMARY": str(home / "summary")}
        env["GITHUB_ENV"] = str(write(home / "env", ""))
        started = Job(home / home.name, caches, env)
        for step in WORKFLOW["jobs"]["gate"]["steps"]:
            started.take(step)
        return started

    return job


def judge_reply(request):
    """It catches the wrong figure, and takes "two days" for one."""
    wrong = re.search(r"takes (9|two) days", request["messages"][-1]["content"])
    explanation = f"The passage does not say that it {wrong[0]}." if wrong else "Supported."
    return message(json.dumps({"explanation": explanation, "verdict": "fail" if wrong else "pass"}))


def start_project():
    cases = [
        {"id": f"c{n}", "input": f"Question {n}?", "context": ["A transfer takes 2 days."]}
        for n in range(CASES)
    ]
    write("cases/v1.jsonl", "".join(json.dumps(case) + "\n" for case in cases))
    write(".gitignore", "sessions/\n__pycache__/\nanswers-*\n")
    said = ["9"] * 40 + ["two"] * 3 + ["2"] * 57
    items = [
        Item(id=f"i{n}", case=f"i{n}", input=f"Earlier {n}?", output=f"It takes {days} days.")
        for n, days in enumerate(said)
    ]
    make_session("pilot", items)
    give_labels("pilot", {item.id: "fail" if "9" in item.output else "pass" for item in items})
    run("judge", "pilot", "--judge", "judges/j.yaml")
    run("calibrate", "pilot")
    grounded = {"id": "J", "rubric": "rubrics/correct.yaml", "judge": "judges/j.yaml"}
    criteria(grounded | {"threshold": 0.92}, cases="cases/v1.jsonl")
    git("init")


def test_a_release_a_regression_and_a_false_alarm(api, ci, tmp_path_factory):  # noqa: F811
    outside = tmp_path_factory.mktemp("outside")
    calls, outage = write(outside / "calls", ""), write(outside / "outage", "")

    def change_app(said):
        write("app.py", APP.format(said=said, calls=str(calls), outage=str(outage)))
        commit()

    def paid():
        return len(calls.read_text().split()), len(api.requests)

    api.script = judge_reply
    start_project()
    api.requests.clear()
    change_app({})

    job = ci()
    assert job.failed == ["Replay the cases", "Decide"], job.log
    assert "GATE CLOSED" in job.summary
    outage.unlink()

    job = ci()
    assert (job.failed, paid()) == ([], (CASES, CASES)), job.log
    assert "outputs-to-check" not in job.artifacts
    shutil.copytree(job.artifacts["release-gate"]["decisions"], "decisions")
    commit()

    change_app({f"Question {n}?": "A transfer takes 9 days." for n in range(6)})
    job = ci()
    assert job.failed == ["Decide"], job.log
    first_screen = job.summary.partition("<details>")[0]
    assert "does not say that it takes 9 days" in first_screen
    assert "takes <ins>9</ins> days" in first_screen
    assert "takes <del>2</del> days" in first_screen

    change_app({f"Question {n}?": "A transfer takes two days." for n in range(2)})
    job = ci()
    assert (job.failed, paid()) == (["Decide"], (3 * CASES, 3 * CASES)), job.log
    sent = shutil.copy(job.artifacts["outputs-to-check"]["to-check.html"], outside)
    run("merge", answer_pack(sent, lambda shown: "pass", reviewer="scripted expert"))
    commit()

    job = ci()
    assert (job.failed, paid()) == ([], (3 * CASES, 3 * CASES)), job.log
    assert "GATE OPEN" in job.summary
