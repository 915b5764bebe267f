"""A ledger in memory that scripted people and judges add to, one step for each call."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from gradetui.ledger.entries import STEP_FORMAT, Decision, Entry, Labels, Step, Verdicts
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.labels import SessionRef
from gradetui.ledger.record import JudgeFacts, RubricFacts, Withdrawal
from gradetui.ledger.standing import assess, second_look, standing
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import Judge

RUBRIC = Rubric(id="correct", question="Is the answer correct?")
JUDGE = JudgeFacts.of(Judge(name="scripted", kind="imported", model="judge-1"))


def grouped(answers):
    texts = defaultdict(list)
    for text, answer in answers.items():
        texts[answer].append(text)
    return dict(texts)


class ScriptedLedger:
    def __init__(self, rubric=RUBRIC, now=None):
        self.rubric, self.steps, self.now = rubric, [], now or datetime.now(UTC)
        self._ledger = Ledger(Path(), [])
        self.new_session("first")

    @property
    def evidence(self):
        return self._ledger.of(self.rubric)

    def wait(self, days):
        self.now += timedelta(days=days)

    def new_session(self, name):
        self.now += timedelta(seconds=1)
        self.session = SessionRef(name, name, self.now)
        return self.session

    def add(self, **parts):
        known = {"rubric": self.rubric.id, "wording_key": self.rubric.wording_key}
        entry = Entry(**known, session=self.session, applies_to=self.rubric.applies_to, **parts)
        number = len(self.steps) + 1
        self.steps.append(Step(format=STEP_FORMAT, number=number, at=self.now, entries=[entry]))
        self._ledger = Ledger(Path(), list(self.steps))

    def label(self, labels, reviewer="first", queue="sample", blind=True):
        who = {"reviewer": reviewer, "queue": queue, "blind": blind, "day": self.now.date()}
        self.add(labels=[Labels(**who, texts=grouped(labels))])

    def judge(self, verdicts, judge=JUDGE, **models):
        texts = grouped(verdicts)
        batch = Verdicts(fingerprint=judge.fingerprint, at=self.now, texts=texts, **models)
        self.add(judges=[judge], verdicts=[batch])

    def withdraw(self, reviewer):
        withdrawal = Withdrawal(session=self.session, reviewer=reviewer, reason="-", at=self.now)
        self.add(withdrawals=[withdrawal])

    def assess(self, judge=JUDGE, **options):
        return assess(self.evidence, judge, self.now, **options)

    def calibrate(self, judge=JUDGE):
        result = self.assess(judge)
        if result.outcome != "insufficient":
            decision = Decision(
                outcome=result.outcome,
                reasons=result.reasons,
                rubric=RubricFacts.of(self.rubric),
                judge=judge,
                policy=self.rubric.calibration,
                scope=result.scope,
                renewal=not result.earning,
                counts=result.scoring.counts,
                at=self.now,
            )
            self.add(decisions=[decision])
        return result

    def standing(self, judge=JUDGE):
        return standing(self.evidence, judge, self.now)

    def second_look(self, judge=JUDGE, **options):
        return second_look(self.evidence, judge, **options)
