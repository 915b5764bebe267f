"""Which labels count."""

from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct

from gradetui.calibration.attempts import AttemptHistory
from gradetui.calibration.consensus import FinalLabel, final_labels
from gradetui.calibration.record import Evidence, Record, Sample
from gradetui.calibration.statistics import count
from gradetui.labels import Answer
from gradetui.rubric import Policy
from gradetui.verdicts import Verdict, same_model

LEFT_OUT = {
    "no_output": "with no output",
    "not_covered": "outside the rubric's applies_to",
    "no_metric": "without this metric in the results file",
    "repeated": "repeating an earlier item",
    "example": "among the rubric's examples",
    "own_model": "written by the judge's own model",
    "opened": "opened for practice",
    "chosen_by_verdict": "labelled in a queue chosen by verdict",
}


class AnsweredCard(Struct, gc=False):
    """Some shown content that has been answered, with the judge's fresh verdict if it has one."""

    content_hash: str
    model: str | None
    has_metric: bool
    verdict: Verdict | None
    verdict_at: float


class PooledLabels(Struct, kw_only=True):
    """All that some sessions hold about one rubric and one judge."""

    sessions: list[str] = []
    candidates: dict[str, AnsweredCard] = {}  # in the seeded order
    answers: list[Answer] = []
    opened: dict[str, FinalLabel] = {}
    opened_at: dict[str, float] = {}
    examples: set[str] = set()
    practised: set[str] = set()
    never_asked: dict[str, int] = {}  # items without a card of their own, by reason


class CountedLabels(NamedTuple):
    evidence: list[Evidence]
    sample: Sample
    oldest_verdict_at: datetime


def barred(candidate: AnsweredCard, pool: PooledLabels, judge_model: str | None) -> str | None:
    """Why this judge can never be scored on a candidate, if it cannot."""
    if not candidate.has_metric:
        return "no_metric"
    if candidate.content_hash in pool.examples:
        return "example"
    return "own_model" if same_model(candidate.model, judge_model) else None


def draw(pool: PooledLabels, history: AttemptHistory, policy: Policy) -> CountedLabels:
    consensus = final_labels(a for a in pool.answers if a.queue in ("sample", "resolve"))
    labels = consensus.final | pool.opened
    allowed = history.may_use_opened(pool.practised) if pool.opened else set()
    left_out = Counter(pool.never_asked)
    left_out["chosen_by_verdict"] = len(
        {a.content_hash for a in pool.answers if a.queue == "disputed"}
    )
    evidence: dict[str, Evidence] = {}
    conflicts, without_verdict, opened_since = set(), set(), []
    oldest, decided_at = history.now.timestamp(), history.first_decided_at
    for content_hash, candidate in pool.candidates.items():
        final = labels.get(content_hash)
        if final is None and content_hash not in consensus.conflicts:
            continue
        if reason := barred(candidate, pool, history.judge.model):
            left_out[reason] += 1
        elif final is None:
            conflicts.add(content_hash)
        elif content_hash in pool.opened and content_hash not in allowed:
            left_out["opened"] += 1
            if (
                decided_at
                and candidate.verdict
                and pool.opened_at[content_hash] > decided_at.timestamp()
            ):
                opened_since.append((final.label, candidate.verdict))
        elif candidate.verdict is None:
            without_verdict.add(content_hash)
        else:
            evidence[content_hash] = Evidence(
                content_hash, final.label, candidate.verdict, final.blind
            )
            if candidate.verdict_at < oldest:
                oldest = candidate.verdict_at
    rejections, spent = history.own_rejections(policy), history.spent()
    carried_since = _carry(rejections, evidence, conflicts, pool)
    reused = spent.keys() & evidence.keys()
    for content_hash in reused:
        evidence[content_hash].rejected = spent[content_hash]
    without_verdict -= evidence.keys()
    sample = Sample(
        labels=len(evidence) + len(without_verdict),
        answered=consensus.answered,
        unsure=len(consensus.unsure),
        conflicts=len(conflicts),
        without_verdict=len(without_verdict),
        left_out={reason: left_out[reason] for reason in LEFT_OUT if left_out[reason]},
        opened_since=count(opened_since) if opened_since else None,
        relabelled=_relabelled(rejections, evidence),
        dropped=len(spent.keys() - reused - pool.candidates.keys()) if reused else 0,
    )
    oldest_at = min([datetime.fromtimestamp(oldest, UTC), *carried_since])
    return CountedLabels(list(evidence.values()), sample, oldest_at)


def _relabelled(
    rejections: list[tuple[Record, list[Evidence]]], evidence: dict[str, Evidence]
) -> int:
    disputed = {row.item: row for _, rows in rejections for row in rows if row.human != row.judge}
    return sum(
        row.human != disputed[row.item].human and row.human == row.judge
        for row in map(evidence.__getitem__, disputed.keys() & evidence.keys())
    )


def _carry(
    rejections: list[tuple[Record, list[Evidence]]],
    evidence: dict[str, Evidence],
    conflicts: set[str],
    pool: PooledLabels,
) -> list[datetime]:
    """Add the evidence of this judge's own rejections, and say how old its verdicts are.

    A session may correct its own labels. It cannot drop them, and a new session cannot redo them.
    """
    since = []
    for record, rows in rejections:
        same_sessions = set(record.sessions) <= set(pool.sessions)
        carried = [
            row
            for row in rows
            if row.carried
            or not (same_sessions and (row.item in evidence or row.item in conflicts))
        ]
        for row in carried:
            evidence[row.item] = Evidence(row.item, row.human, row.judge, row.blind, carried=True)
        if carried:
            since.append(record.oldest_verdict_at)
    return since
