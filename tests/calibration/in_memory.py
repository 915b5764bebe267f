"""Labels and a project's history in memory, so that a rule can be tested without a session."""

from datetime import UTC, datetime, timedelta

from gradetui.ledger.certify import certify
from gradetui.ledger.history import (
    OPENED_FORMAT,
    HistoryEntries,
    JudgeHistory,
    OpenedLabel,
    OpenedLabels,
    RubricHistory,
)
from gradetui.ledger.overruling import overruled
from gradetui.ledger.pool import AnsweredCard, PooledLabels, SessionFacts
from gradetui.ledger.record import Evidence, JudgeFacts, SessionFile
from gradetui.ledger.spot_checks import SPOT_CHECK_FORMAT, SpotCheck
from gradetui.model.labels import Answer
from gradetui.model.verdicts import Judge
from tests.calibration.scenes import pairs
from tests.support import RUBRIC

START = datetime(2026, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
MINUTE = timedelta(minutes=1)
FAIR = {"tp": 32, "fn": 2, "fp": 1, "tn": 15}
POOR = {"tp": 30, "fn": 4, "fp": 2, "tn": 14}


def judge(model="m", kind="llm", **parts):
    return JudgeFacts.of(Judge(name=model, kind=kind, model=model, parts={"prompt": "v1", **parts}))


JUDGE = judge()
OTHER = judge(prompt="v2")


def labelled(*, session="s", start=0, at=START, unlabelled=(0, 0), **cells):
    """One session's blind labels and verdicts, on items i0, i1, … in the order of the cells."""
    facts = SessionFacts(session, SessionFile(session, f"{session}.db", None), *unlabelled)
    pool = PooledLabels(sessions=[facts])
    for n, (human, verdict) in enumerate(pairs(**cells), start):
        key = f"i{n}"
        pool.cards[key] = AnsweredCard(key, key, verdict=verdict, verdict_at=at.timestamp())
        answer(pool, [n], human)
    return pool


def pooled(*pools):
    whole = PooledLabels()
    for index, pool in enumerate(pools):
        for card in pool.cards.values():
            card.session = index
        whole.sessions += pool.sessions
        whole.cards |= pool.cards
        whole.answers += pool.answers
    return whole


def answer(pool, numbers, label, reviewer="first", blind=True, queue="sample"):
    at = len(pool.answers)
    pool.answers += [Answer(f"i{n}", queue, reviewer, label, blind, at) for n in numbers]
    return pool


def set_cards(pool, numbers, **fields):
    for n in numbers:
        for name, value in fields.items():
            setattr(pool.cards[f"i{n}"], name, value)
    return pool


class Project:
    """Each step takes a minute."""

    def __init__(self, rubric=RUBRIC):
        self.rubric, self.now, self.entries = rubric, START, HistoryEntries()

    def of_rubric(self):
        return RubricHistory(self.entries, self.rubric, self.now)

    def history(self, judge=JUDGE):
        return JudgeHistory(self.of_rubric(), judge)

    def calibrate(self, pool, judge=JUDGE):
        self.now += MINUTE
        record, keep = certify(pool, self.history(judge))
        if keep:
            self.entries.records.append(record)
        return record

    def open(self, numbers, label):
        self.now += MINUTE
        rows = [OpenedLabel(f"i{n}", label, True, self.now.timestamp()) for n in numbers]
        names = {"rubric": self.rubric.id, "wording_key": self.rubric.wording_key}
        self.entries.opened.append(OpenedLabels(format=OPENED_FORMAT, labels=rows, **names))

    def spot_check(self, judge=JUDGE, start=1000, **cells):
        self.now += MINUTE
        rows = [Evidence(f"i{n}", *pair, True) for n, pair in enumerate(pairs(**cells), start)]
        check = SpotCheck(
            format=SPOT_CHECK_FORMAT,
            rubric=self.rubric.id,
            rubric_sha256=self.rubric.sha256,
            judge=judge.name,
            fingerprint=judge.fingerprint,
            run=str(start),
            by=["first"],
            created_at=self.now,
            unsure=0,
            evidence=rows,
        )
        self.entries.spot_checks.append(check)
        return check

    def objection(self, record, pool):
        """The remedy, if the pool's labels stop the certificate from counting."""
        found = overruled(record, pool, self.history(record.judge))
        return found and found.remedy
