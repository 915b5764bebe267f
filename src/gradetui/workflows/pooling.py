"""Gathers what one or more sessions hold about a rubric and a judge."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from gradetui.calibration.pool import PooledLabels, SessionFacts
from gradetui.calibration.record import SessionFile
from gradetui.errors import InputError
from gradetui.project import relative
from gradetui.rubric import Rubric
from gradetui.store.cards import coverage
from gradetui.store.connect import open_session, session_path
from gradetui.store.labelled_cards import answered_cards, last_label, unlabelled_verdicts
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import StoredRubric, pick_rubric, rubric_by_wording
from gradetui.store.session import Session
from gradetui.store.verdicts import (
    StoredJudge,
    all_judges,
    named_judges,
    pick_judge,
)
from gradetui.text_keys import text_key

_SAME_IN_A_POOL = ("calibration", "applies_to")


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
                "Get verdicts from one revision of the judge for every session, with "
                "`gradetui judge SESSION --judge FILE --labelled` or `gradetui import verdicts`.",
                file=session.path,
            )
    fingerprint = judge.judge.fingerprint
    return [PooledSession(*pair, all_judges(*pair).get(fingerprint)) for pair in pairs], judge


def _has_judge(session: Session, stored: StoredRubric, name: str | None) -> bool:
    names = named_judges(session, stored)
    return name in names if name else bool(names)


def _same_rubric(session: Session, wanted: StoredRubric, origin: Session) -> StoredRubric:
    stored = rubric_by_wording(session, wanted.rubric)
    if stored is None:
        raise InputError(
            f"it lacks rubric '{wanted.rubric.id}' as {origin.name} words it.",
            "Pool only sessions that ask the same question with the same guidance.",
            file=session.path,
        )
    if any(getattr(stored.rubric, key) != getattr(wanted.rubric, key) for key in _SAME_IN_A_POOL):
        raise InputError(
            f"its copy of '{stored.rubric.id}' has other calibration settings or applies_to "
            f"than {origin.name}.",
            "Bring the same rubric file into both with `gradetui import rubric`.",
            file=session.path,
        )
    return stored


def gather(sources: Sequence[PooledSession], also: Collection[str] = ()) -> PooledLabels:
    """`also` has the text keys of cards to take even if nobody has answered them here."""
    pool = PooledLabels()
    never_asked: Counter[str] = Counter()
    for index, (session, stored, judge) in enumerate(sources):
        with session.read():
            covered = coverage(session, stored)
            cards = answered_cards(session, stored, judge, index, also)
            pool.answers += current_answers(session, stored)
            unlabelled = unlabelled_verdicts(session, stored, judge) if judge else (0, 0)
            pool.sessions.append(
                SessionFacts(session.name, _file_of(session, sources), *unlabelled)
            )
        pool.examples |= example_keys(stored.rubric)
        never_asked.update(
            no_output=covered.no_output, not_covered=covered.not_covered, repeated=covered.repeated
        )
        for card in cards:
            if card.key != card.content_hash:
                pool.text_keys[card.content_hash] = card.key
            earlier = pool.cards.setdefault(card.key, card)
            if earlier is not card:
                never_asked["repeated"] += 1
                pool.cards[card.key] = earlier if earlier.verdict else card
    if pool.text_keys:
        for answer in pool.answers:
            answer.content_hash = pool.text_keys.get(answer.content_hash, answer.content_hash)
    pool.never_asked = never_asked
    return pool


def example_keys(rubric: Rubric) -> set[str]:
    """The text keys and content hashes of a rubric's examples."""
    keys = (text_key(example.shown(rubric.show)) for example in rubric.examples)
    return rubric.example_hashes() | set(filter(None, keys))


def _file_of(session: Session, sources: Sequence[PooledSession]) -> SessionFile:
    path = relative(session.path, sources[0].session.project) if session.path else Path()
    return SessionFile(session.settings.uuid, path.as_posix(), last_label(session))


@contextmanager
def open_sessions(names: Sequence[str | Path]) -> Iterator[list[Session]]:
    """Each of the named sessions, once."""
    if not names:
        raise InputError("No session was given.", "Name at least one.")
    distinct = {session_path(name).resolve(): name for name in names}
    with ExitStack() as stack:
        yield [stack.enter_context(open_session(name)) for name in distinct.values()]
