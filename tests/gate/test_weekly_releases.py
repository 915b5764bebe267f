"""A team's releases, decided by CI in fresh clones that have no sessions."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import time_machine

from tests.gate.scenes import rows
from tests.judging.conftest import api  # noqa: F401
from tests.judging.scripted_api import error, message
from tests.labelling.answering import answer_pack
from tests.support import run, write

CRITERIA = """\
cases: cases.jsonl
criteria:
  - {id: TRUE, rubric: rubrics/true.yaml, judge: judges/j.yaml, threshold: 90%, max_drop: 5%}
"""
FIRST_SCREEN = 24


def git(*words):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit():
    git("add", "-A"), git("commit", "-qm", "Work")


def answers(wording, cases, *, wrong=(), odd=()):
    """The scripted judge fails the wrong ones, and by mistake the oddly worded ones."""
    for n in range(cases):
        words = (
            "has arrived"
            if n in wrong
            else "is, oddly, on its way"
            if n in odd
            else "is on its way"
        )
        yield {"input": f"Where is payment {n}?", "output": f"{wording} payment {n} {words}."}


class Team:
    def __init__(self, server):
        self.root, self.jobs, self.retired = Path.cwd(), count(), set()
        server.script = self.judge

    def judge(self, request):
        if request["model"] in self.retired:
            return error(404, "This model is retired.")
        failed = re.search("has arrived|oddly", request["messages"][-1]["content"])
        reply = {"explanation": "It claims arrival.", "verdict": "fail" if failed else "pass"}
        return message(json.dumps(reply), model=request["model"])

    def job(self, outputs, code=0):
        """CI keeps only the verdict cache between jobs. A release's decision is committed."""
        clone, cache = self.root / f"ci-{next(self.jobs)}", self.root / "cache"
        git("clone", "-q", ".", clone)
        with chdir(clone):
            assert not list(Path().rglob("*.db"))
            if cache.exists():
                shutil.copytree(cache, ".gradetui")
            options = ("--run-judges", "--keep", "--pack", self.root / "check.xlsx")
            said = run("gate", "criteria.yaml", rows("run.jsonl", *outputs), *options, code=code)
            shutil.copytree(".gradetui", cache, dirs_exist_ok=True)
        if code == 0:
            shutil.copytree(clone / "decisions", "decisions", dirs_exist_ok=True), commit()
        return said.stdout


def next_command(said):
    """The words of the last command in the `Next:` line."""
    typed = said.rpartition("Next: ")[2].rpartition("gradetui ")[2].partition(", and ")[0]
    return ["Ana" if word == "NAME" else word for word in shlex.split(typed)]


def follow(said, until):
    """Do as each `Next:` says, on the lead's laptop."""
    for _ in range(4):
        words = next_command(said)
        said = run(*words).stdout
        if words[0] == until:
            return said
    raise AssertionError(said)


def test_no_good_release_stays_closed_and_no_bad_one_opens(api):  # noqa: F811
    team = Team(api)
    git("init", "-q", "laptop"), shutil.move("judges", "laptop")
    with chdir("laptop"):
        write("rubrics/true.yaml", "id: true-status\nquestion: Is the status true?\n")
        sample = list(answers("Sample", 60, wrong=range(15), odd=[20, 21]))
        labelled = (row | {"human": "fail" if n < 15 else "pass"} for n, row in enumerate(sample))
        rows("sample.jsonl", *labelled)
        run(
            "new", "sample", "sample.jsonl", "--rubric", "rubrics/true.yaml", "--map", "label=human"
        )
        run("judge", "sample", "--judge", "judges/j.yaml"), run("calibrate", "sample")
        write("criteria.yaml", CRITERIA)
        rows("cases.jsonl", *({"input": row["input"]} for row in answers("", 20)))
        assert "flawless runs" in run("approve", "criteria.yaml", "--by", "Lead").stdout
        commit()

        # A good release, and then a real regression.
        team.job(answers("Week 1:", 20))
        said = team.job(answers("Week 2:", 20, wrong=range(8)), code=1)
        assert "It claims arrival." in "".join(said.splitlines()[:FIRST_SCREEN])
        assert "Next: mend the failures" in said

        # A false alarm: an expert answers CI's pack, and the same outputs open with no new call.
        week_3 = list(answers("Week 3:", 20, odd=[3, 4, 5]))
        said = team.job(week_3, code=1)
        assert "Next: have an expert check" in said
        calls, merge, seen = len(api.requests), next_command(said), []
        answer_pack(
            Path(merge[1]), lambda shown: seen.append(shown.output) or "pass", reviewer="Ana"
        )
        assert (len(seen), sum("oddly" in output for output in seen)) == (6, 3)
        run(*merge), commit()
        team.job(week_3)
        assert len(api.requests) == calls

        # Added cases need approving, and no replay of the last release.
        rows("cases.jsonl", *({"input": row["input"]} for row in answers("", 30))), commit()
        assert "afresh" not in follow(team.job(answers("Week 4:", 30), code=3), until="approve")
        commit()
        team.job(answers("Week 4:", 30))
        assert "max_drop" in team.job(answers("Week 4b:", 30, wrong=range(3)), code=1)

        # The judge's model is retired. Its successor is certified on the same labels.
        team.retired.add("judge-1")
        assert (
            "retired"
            in run(
                "gate",
                "criteria.yaml",
                rows("../w5.jsonl", *answers("Week 5:", 30)),
                "--run-judges",
                code=2,
            ).stderr
        )
        write("judges/j.yaml", "name: j\nmodel: judge-2\n"), commit()
        follow(team.job(answers("Week 5:", 30), code=3), until="calibrate"), commit()
        assert "starts afresh" in follow(team.job(answers("Week 5:", 30), code=3), until="approve")
        commit()
        team.job(answers("Week 5:", 30))

        # On day 85 the gate opens and warns. The renewal needs no labels.
        with time_machine.travel(datetime.now(UTC) + timedelta(85)):
            assert "expires on" in " ".join(team.job(answers("Day 85:", 30)).split())
            follow(run("status", "sample").stdout, until="calibrate"), commit()
        with time_machine.travel(datetime.now(UTC) + timedelta(100)):
            assert "expires on" not in " ".join(team.job(answers("Day 100:", 30)).split())

        assert not git("log", "--diff-filter=D", "--no-renames", "--name-only", "--format=")
        assert "baseline" not in git("log", "-p", "--", "criteria.yaml")
