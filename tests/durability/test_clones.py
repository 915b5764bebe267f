"""Two laptops work on branches of one project. What is committed must be all that decides."""

import shutil
import tempfile
import time
from contextlib import chdir
from itertools import count
from pathlib import Path

import time_machine
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from gradetui.calibration.calibrate import calibrate
from gradetui.calibration.withdraw import withdraw
from gradetui.ledger.files import read_ledger
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.sessions import catch_up, open_recorded, open_sessions
from gradetui.ledger.standing import assess, second_look, standing
from tests.calibration.scenes import scene
from tests.durability.kills import KILLS
from tests.support import RUBRIC, give_labels, give_verdicts, scripted_judge

JUDGE = JudgeFacts.of(scripted_judge())
laptops = st.sampled_from(["ana", "ben"])
answers = st.sampled_from(["pass", "fail", "unsure", None])


def answers_of(ledger):
    evidence = ledger.of(RUBRIC)
    current, next_decision = standing(evidence, JUDGE), assess(evidence, JUDGE)
    return (
        (current.state, current.reasons, current.expires_at, current.budgets),
        (next_decision.outcome, next_decision.reasons, next_decision.scoring.pairs),
        (evidence.final_labels(), second_look(evidence, JUDGE)),
    )


def merge_into(target, source):
    """As git does with files that are written once. Of two records, the target keeps its own."""
    for path in sorted((source / "calibrations").rglob("*.json")):
        copy = target / path.relative_to(source)
        if copy.exists() and path.parent.name == "ledger":
            assert copy.read_bytes() == path.read_bytes()
        elif not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


class Branches(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.numbers = Path(tempfile.mkdtemp(dir=Path.cwd())), count()
        self.sessions = {"ana": [], "ben": []}
        for laptop in self.sessions:
            (self.folder / laptop / "sessions").mkdir(parents=True)
        self.travel = time_machine.travel(time.time())
        self.clock = self.travel.start()

    def teardown(self):
        self.travel.stop()
        shutil.rmtree(self.folder)

    def new_session(self, laptop, start, **cells):
        name = f"s{next(self.numbers)}"
        with chdir(self.folder / laptop):
            labels = scene(name, start=start, **cells)
            with open_recorded(name):
                self.sessions[laptop].append((name, list(labels)))

    @initialize(misses=st.sampled_from([1, 7]))
    def both_have_labelled_and_one_has_calibrated(self, misses):
        self.new_session("ana", 0, tp=38, tn=14, fn=misses)
        self.new_session("ben", 45, tn=5, fp=1, tp=4)
        self.calibrate("ana")

    @rule(laptop=laptops, start=st.sampled_from([50, 100, 200]), missed=st.sampled_from([0, 1, 6]))
    def label_a_week(self, laptop, start, missed):
        self.new_session(laptop, start, tp=6, tn=2, fp=missed)

    @rule(laptop=laptops, who=st.sampled_from(["scripted", "other"]), label=answers, data=st.data())
    def answer_again_and_be_killed(self, laptop, who, label, data):
        name, items = data.draw(st.sampled_from(self.sessions[laptop]))
        queue = data.draw(st.sampled_from(["sample", "second-look", "resolve", "disputed"]))
        with chdir(self.folder / laptop):
            give_labels(name, dict.fromkeys(items[-7:], label), who, queue=queue)

    @rule(laptop=laptops, verdict=st.sampled_from(["pass", "fail"]))
    def judge_again_much_later(self, laptop, verdict):
        self.clock.shift(91 * 86_400)
        name, items = self.sessions[laptop][-1]
        with chdir(self.folder / laptop):
            give_verdicts(name, dict.fromkeys(items, verdict))

    @rule(laptop=laptops)
    def calibrate(self, laptop):
        with chdir(self.folder / laptop):
            calibrate(self.sessions[laptop][-1][0])

    @rule(laptop=laptops)
    def withdraw(self, laptop):
        with chdir(self.folder / laptop):
            withdraw(self.sessions[laptop][-1][0], "scripted", "It was inverted.")

    @rule(laptop=laptops)
    def pull(self, laptop):
        self.clock.shift(86_400)
        merge_into(self.folder / laptop, self.folder / {"ana": "ben", "ben": "ana"}[laptop])

    def clone(self, *branches):
        clone = self.folder / f"clone-{next(self.numbers)}"
        for branch in branches:
            merge_into(clone, self.folder / branch)
        return read_ledger(clone / "calibrations")

    @invariant()
    def a_fresh_clone_answers_as_the_laptop_does(self):
        for laptop, sessions in self.sessions.items():
            with chdir(self.folder / laptop), open_sessions([s for s, _ in sessions]) as opened:
                ledger = catch_up(*opened)
                assert len(catch_up(*opened).steps) == len(ledger.steps)
                assert answers_of(self.clone(laptop)) == answers_of(ledger)

    @invariant()
    def the_order_in_which_branches_merge_changes_nothing(self):
        assert answers_of(self.clone("ana", "ben")) == answers_of(self.clone("ben", "ana"))


TestBranches = Branches.TestCase
TestBranches.settings = settings(max_examples=max(5, KILLS // 4), stateful_step_count=12)
