"""From wherever a team stands, the `Next:` lines alone lead to a certificate."""

import csv
import json
import random
import shutil
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest
import time_machine
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.durability.kills import KILLS
from tests.status.team import Team, next_words, other, outputs_file, start, write_grader
from tests.support import SHARED, needs_shared, run, run_json, write

JUDGE = ("--judge", "j", "--model", "judge-1")


def truth(item):
    return "pass" if int(item[1:]) % 3 else "fail"


def evidence_files():
    return {path for path in Path("calibrations").rglob("*") if path.is_file()}


class Project(RuleBasedStateMachine):
    """People slip, judges are poor, time passes and sessions are lost. Then all work honestly."""

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.stack.enter_context(chdir(self.stack.enter_context(tempfile.TemporaryDirectory())))
        self.clock = self.stack.enter_context(time_machine.travel(time.time()))
        patch = self.stack.enter_context(pytest.MonkeyPatch.context())
        self.team = Team(patch, self.answer, self.verdict, self.revise, self.more_outputs)
        self.slips, self.misses, self.outputs, self.sessions = 0, 0, 0, []
        self.verdicts, self.chance = {}, random.Random(1)

    def answer(self, item, look):
        slipped = self.chance.random() < self.slips
        return self.chance.choice([other(truth(item)), "unsure"]) if slipped else truth(item)

    def verdict(self, item):
        missed = self.chance.random() < self.misses
        return self.verdicts.setdefault(item, other(truth(item)) if missed else truth(item))

    def revise(self):
        self.verdicts = {}

    def numbers(self, count):
        self.outputs += count
        return range(self.outputs - count, self.outputs)

    def more_outputs(self):
        return outputs_file(self.numbers(60))

    @initialize(misses=st.sampled_from([0, 0.1, 0.3]), slips=st.sampled_from([0, 0.15]))
    def first_attempt(self, misses, slips):
        self.new_session(70)
        self.label(55, slips)
        self.judge(misses, revised=False)
        self.calibrate()

    @rule(size=st.sampled_from([20, 70]))
    def new_session(self, size):
        self.sessions.append(f"s{self.outputs}")
        start(self.sessions[-1], self.numbers(size))

    @rule(count=st.sampled_from([10, 55]), slips=st.sampled_from([0, 0.15]))
    def label(self, count, slips):
        self.team.most, self.slips = count, slips
        self.team.do("label", self.sessions[-1])
        self.team.most, self.slips = None, 0

    @rule(misses=st.sampled_from([0, 0.1, 0.6]), revised=st.booleans())
    def judge(self, misses, revised):
        self.misses = misses
        if revised:
            self.revise()
        version = ("--judge-version", "NEW" if revised else self.team.version)
        self.team.do("import", "verdicts", self.sessions[-1], "FILE", *JUDGE, *version)
        self.misses = 0

    def has_judge(self):
        return any(judge["verdicts"] for judge in self.status()["judges"])

    def status(self):
        return run_json("status", self.sessions[-1])["rubrics"][0]

    @rule()
    def calibrate(self):
        if self.has_judge():
            self.team.do("calibrate", self.sessions[-1])

    @rule(misses=st.sampled_from([0, 0.6]))
    def spot_check_a_new_run(self, misses):
        self.new_session(30)
        self.judge(misses, revised=False)
        if self.status()["judges"][0]["counts"]:
            self.team.do("spot-check", self.sessions[-1], "--count", 20)

    @rule(count=st.sampled_from([5, 100]))
    def open_labels(self, count):
        self.team.do("review", self.sessions[-1], "--open", count)

    @rule(steps=st.integers(1, 3), most=st.sampled_from([7, None]))
    def follow_a_little(self, steps, most):
        self.team.most = most
        for _ in range(steps):
            result = run("status", self.sessions[-1])
            if next_words(result)[0] in ("label", "resolve", "calibrate", "review"):
                self.team.do(*next_words(result))
        self.team.most = None

    @rule(days=st.sampled_from([1, 80, 95]))
    def wait(self, days):
        self.clock.shift(days * 86_400)

    @precondition(lambda self: len(self.sessions) > 1)
    @rule()
    def lose_the_oldest_session(self):
        Path("sessions", f"{self.sessions.pop(0)}.db").unlink()

    def teardown(self):
        with self.stack:
            if self.sessions:
                before = evidence_files()
                self.clock.shift(86_400)
                self.team.follow(run("status", self.sessions[-1]), most_steps=40)
                assert before <= evidence_files()
                outcomes = [
                    judge["outcome"]
                    for name in self.sessions
                    for judge in run_json("status", name)["rubrics"][0]["judges"]
                ]
                assert "certified" in outcomes, self.team.typed


TestNoDeadEnd = Project.TestCase
TestNoDeadEnd.settings = settings(
    max_examples=max(4, KILLS // 5),
    stateful_step_count=7,
    phases=[Phase.generate],
)


def test_the_expert_is_called_once_for_a_retry_and_stops_when_there_are_enough(monkeypatch):
    fails = set(range(0, 400, 4))
    team = Team(monkeypatch, lambda item, look: "fail" if int(item[1:]) in fails else "pass")
    team.revise = lambda: write_grader(fails, wrong=range(1, 400, 20))
    write_grader(fails, wrong=range(0, 400, 3))
    team.follow(start("s", range(400)))
    assert [command.split(" --")[0] for command in team.typed] == [
        *("judge s", "label s", "calibrate s", "review s", "review s"),
        *("judge s", "judge s", "label s", "calibrate s"),
    ]
    assert team.sittings[0] == ("sample", 50)
    record = run_json("calibrate", "s")
    # One label fewer would not have done: three misses are spare, and no more than three.
    misses = record["counts"]["n"] - record["counts"]["agree"]
    assert record["counts"]["n"] == max(50, 10 * (misses + 3))


def test_an_expert_is_told_nothing_of_the_judge(monkeypatch):
    team = Team(monkeypatch, lambda item, look: truth(item), lambda item: other(truth(item)))
    start("s", range(70))
    team.do("import", "verdicts", "s", "FILE", *JUDGE)
    assert team.do("label", "s").stdout.endswith("enough.\n\nNext: gradetui calibrate s\n")
    team.do("calibrate", "s")
    for command in ("label", "resolve"):
        assert team.do(command, "s").stdout.splitlines()[1:] == ["", "Next: gradetui status s"]


@needs_shared
def test_on_mtrag_a_second_look_by_its_real_raters_certifies_the_panels_answer(
    monkeypatch, tmp_path_factory
):
    data, votes = SHARED / "data" / "mtrag", defaultdict(list)
    with (data / "labels.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            votes[row["id"]].append(row["label"])
    looks = {item: random.Random(item).sample((given * 2)[:3], 3) for item, given in votes.items()}
    team = Team(
        monkeypatch,
        lambda item, look: looks[item][look],
        lambda item: max(looks[item], key=looks[item].count),
    )
    rubric = write("rubrics/faithful.yaml", (data / "rubric.yaml").read_text("utf-8"))
    run("new", "s", data / "items.jsonl", "--rubric", rubric, "--seed", 1)
    team.follow(team.do("import", "verdicts", "s", "FILE", *JUDGE))
    assert team.typed[1:] == [
        "label s", "calibrate s", "label s --second-look", "resolve s", "calibrate s",
    ]  # fmt: skip

    run("init", "s")
    criteria = Path("criteria.yaml")
    criteria.write_text(criteria.read_text("utf-8").replace("95%", "75%"), "utf-8")
    run("approve", "criteria.yaml", "--by", "Example approver")
    clone = tmp_path_factory.mktemp("clone") / "project"
    shutil.copytree(".", clone, ignore=shutil.ignore_patterns("sessions"))
    items = map(json.loads, (data / "items.jsonl").read_text("utf-8").splitlines())
    release = [
        item | {"verdict": team.verdict(item["id"])}
        for item in items
        if item["model"] == "reference" and not team.looks[item["id"]]
    ]
    with chdir(clone):
        write("release.jsonl", "".join(f"{json.dumps(row)}\n" for row in release))
        [criterion] = run_json("gate", "criteria.yaml", "release.jsonl", *JUDGE)["criteria"]
    assert criterion["passed"] == sum(row["verdict"] == "pass" for row in release) > 100
