"""Commands beside the ledger of two years: 100 weeks, 10 rubrics and 3 judges of each."""

import random
from datetime import UTC, datetime, timedelta

from benchmarks.bench import SMALL
from benchmarks.data import SHORT, Shape
from benchmarks.scripted_ledger import ScriptedLedger
from benchmarks.simulate_rules import Scenario
from benchmarks.tables import grid
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.files import write_steps
from gradetui.ledger.record import JudgeFacts
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import read_rubric
from gradetui.model.verdicts import Judge

WEEKS, WEEKS_BETWEEN_CALIBRATIONS = 100, 11
OUTPUTS = Scenario(1, 1, 0.3, slips=0.015)
JUDGES = [JudgeFacts.of(Judge(name=name, kind="imported", model=name)) for name in "abc"]


def two_years(rubric, chance):
    ledger = ScriptedLedger(rubric, datetime.now(UTC) - timedelta(weeks=WEEKS))
    for week in range(WEEKS):
        calibrating = week % WEEKS_BETWEEN_CALIBRATIONS == 0
        texts = [chance.randbytes(16).hex() for _ in range(100 if calibrating else 10)]
        drawn = {text: OUTPUTS.draw(chance) for text in texts}
        ledger.new_session(f"week-{week}")
        ledger.label({text: truth for text, (_, truth) in drawn.items()})
        for number, judge in enumerate(JUDGES):
            ledger.judge({text: answers[number] for text, (answers, _) in drawn.items()}, judge)
            if calibrating:
                ledger.calibrate(judge)
        ledger.wait(7)
    return ledger.steps


def report(bench):
    project, chance = bench.project(Shape(SMALL, SHORT)), random.Random(0)
    rubrics = [Rubric(id=name, question=f"Is it {name}?") for name in "bcdefghij"]
    for rubric in [read_rubric(project.folder / "status.yaml"), *rubrics]:
        write_steps(Ledger(project.folder / "two-years", []), two_years(rubric, chance))
    commands = {
        "`status`": ("status work", "labelled"),
        "`import labels`": (f"import labels work {project.labels}", "judged"),
        "`calibrate`": ("calibrate work", "labelled"),
    }
    jobs = {
        title: project.job(words, project.session(session), records="two-years", exits=(0, 1, 3))
        for title, (words, session) in commands.items()
    }
    yield grid("Beside a ledger of two years", {"Any": bench.time(jobs)})
