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


def test_the_payment_example_and_the_python_example_that_builds_on_it(monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", "examples")
    certify, commit, releases = "".join(blocks(EXAMPLE, "sh")).partition("git add")
    printed = follow(certify, monkeypatch)
    laptop = Path.cwd()
    three_releases_in_fresh_checkouts(printed + follow(commit + releases, monkeypatch))
    monkeypatch.chdir(laptop)
    python_example(capsys)


def three_releases_in_fresh_checkouts(printed):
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


def python_example(capsys):
    """Beside the labelled session, on the runs that the first two releases judged."""
    for name, week in (("current", "week-1"), ("candidate", "week-2")):
        [session] = Path("..").glob(f"*/sessions/{week}.db")
        shutil.copy(session, f"sessions/{name}.db")
    capsys.readouterr()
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
