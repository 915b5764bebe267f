"""Gathers what one or more sessions hold about a rubric and a judge."""

from collections import Counter
from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

from gradetui.calibration.consensus import FinalLabel
from gradetui.calibration.sample import AnsweredCard, PooledLabels
from gradetui.errors import InputError
from gradetui.store.cards import coverage
from gradetui.store.labels import current_answers
from gradetui.store.openings import openings, practised
from gradetui.store.rubrics import StoredRubric, pick_rubric, rubric_by_hash
from gradetui.store.session import Session
from gradetui.store.verdicts import (
    StoredJudge,
    all_judges,
    answered_with_verdicts,
    named_judges,
    pick_judge,
)


class PooledSession(NamedTuple):
    session: Session
    stored: StoredRubric
    judge: StoredJudge | None  # None where this session has no verdict of the judge


def pick_sources(
    sessions: Sequence[Session], rubric_id: str | None, judge_name: str | None
) -> tuple[list[PooledSession], StoredJudge]:
    """The one rubric and judge that the names mean, as each session holds them."""
    first = pick_rubric(sessions[0], rubric_id)
    rubrics = [_same_rubric(session, first, sessions[0]) for session in sessions]
    pairs = list(zip(sessions, rubrics, strict=True))
    with_judge = [pair for pair in pairs if _has_judge(*pair, judge_name)] or pairs
    judge, *others = [pick_judge(*pair, judge_name) for pair in with_judge]
    for (session, _), other in zip(with_judge[1:], others, strict=True):
        if other.judge.fingerprint != judge.judge.fingerprint:
            raise InputError(
                f"its judge '{other.judge.name}' is not the same as '{judge.judge.name}' "
                f"in {with_judge[0][0].name}.",
                "Get verdicts from one judge, with one model and prompt, for every session.",
                file=session.path,
            )
    fingerprint = judge.judge.fingerprint
    return [PooledSession(*pair, all_judges(*pair).get(fingerprint)) for pair in pairs], judge


def _has_judge(session: Session, stored: StoredRubric, name: str | None) -> bool:
    names = named_judges(session, stored)
    return name in names if name else bool(names)


def _same_rubric(session: Session, wanted: StoredRubric, origin: Session) -> StoredRubric:
    stored = rubric_by_hash(session, wanted.rubric.sha256)
    if stored is None:
        raise InputError(
            f"it lacks rubric '{wanted.rubric.id}' as {origin.name} words it.",
            "Pool only sessions that ask the same question with the same guidance.",
            file=session.path,
        )
    if stored.rubric.calibration != wanted.rubric.calibration:
        raise InputError(
            f"its copy of '{stored.rubric.id}' has other calibration settings than {origin.name}.",
            "Bring the same rubric file into both with `gradetui import rubric`.",
            file=session.path,
        )
    return stored


def gather(sources: Sequence[PooledSession]) -> PooledLabels:
    pool = PooledLabels()
    never_asked: Counter[str] = Counter()
    for session, stored, judge in sources:
        with session.read():
            covered = coverage(session, stored)
            rows = answered_with_verdicts(session, stored, judge)
            pool.answers += current_answers(session, stored)
            for content_hash, opening in openings(session, stored).items():
                pool.opened.setdefault(content_hash, FinalLabel(opening.label, opening.blind))
                pool.opened_at.setdefault(content_hash, opening.at)
            pool.practised.update(practised(session, stored))
        pool.sessions.append(session.settings.uuid)
        pool.examples |= stored.rubric.example_hashes()
        never_asked.update(
            no_output=covered.no_output, not_covered=covered.not_covered, repeated=covered.repeated
        )
        for candidate in starmap(AnsweredCard, rows):
            earlier = pool.candidates.setdefault(candidate.content_hash, candidate)
            if earlier is not candidate:
                never_asked["repeated"] += 1
                pool.candidates[candidate.content_hash] = earlier if earlier.verdict else candidate
    pool.sessions = list(dict.fromkeys(pool.sessions))
    pool.never_asked = never_asked
    return pool
