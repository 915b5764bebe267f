"""Gathering what some sessions hold about a rubric and a judge."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from gradetui.errors import InputError
from gradetui.ledger.pool import AnsweredCard, PooledLabels, SessionFacts
from gradetui.ledger.record import SessionFile
from gradetui.model.project import relative
from gradetui.model.rubric import Rubric
from gradetui.model.text_keys import text_key
from gradetui.store.cards import coverage
from gradetui.store.connect import open_session, session_path
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import SessionRubric, pick_rubric, rubric_by_wording
from gradetui.store.session import Session, to_json
from gradetui.store.verdicts import (
    StoredJudge,
    all_judges,
    named_judges,
    pick_judge,
    verdict_cutoff,
)

# The labelled cards of a session beside one judge's verdicts.


def answered_cards(
    session_rubric: SessionRubric,
    judge: StoredJudge | None,
    index: int = 0,
    also: Collection[str] = (),
) -> list[AnsweredCard]:
    """Each card that was ever answered or whose text key is in `also`, in the seeded order."""
    further = "OR coalesce(text_key, content_hash) IN (SELECT value FROM json_each(:also))"
    rows = session_rubric.db.execute(
        f"""SELECT coalesce(text_key, content_hash), content_hash, model,
            verdict NOT NULL OR gaps.item IS NULL, iif(at > :cutoff, verdict, NULL),
            coalesce(at, 0), answered_by, :index
        FROM cards CROSS JOIN items ON items.key = cards.item
        LEFT JOIN verdicts ON verdicts.judge = :judge AND verdicts.repeat = 1
            AND verdicts.item = cards.item
        LEFT JOIN metric_gaps AS gaps ON gaps.judge = :judge AND gaps.item = cards.item
        WHERE +rubric = :rubric
            AND (cards.key IN (SELECT card FROM answers) {further if also else ""})
        ORDER BY place""",
        {
            "rubric": session_rubric.key,
            "judge": judge and judge.key,
            "cutoff": verdict_cutoff(session_rubric),
            "index": index,
            "also": to_json(list(also)),
        },
    )
    return list(starmap(AnsweredCard, rows))


def unlabelled_verdicts(session_rubric: SessionRubric, judge: StoredJudge) -> tuple[int, int]:
    """The judge's fails, and its other verdicts, on the cards that have no ordinary label."""
    fails, total = session_rubric.db.execute(
        """SELECT total(verdict = 'fail'), count(*) FROM cards
        CROSS JOIN verdicts ON judge = ? AND repeat = 1 AND verdicts.item = cards.item
        WHERE +rubric = ? AND wanted > 0 AND NOT EXISTS (
            SELECT 1 FROM answers
            WHERE card = cards.key AND label NOT NULL AND queue IN ('sample', 'resolve')
        )""",
        [judge.key, session_rubric.key],
    ).fetchone()
    return int(fails), total - int(fails)


def text_keys(session_rubric: SessionRubric) -> dict[str, str]:
    """The text key of each answered card, by content hash, where the two differ."""
    rows = session_rubric.db.execute(
        """SELECT content_hash, text_key FROM answers CROSS JOIN cards ON key = card
        WHERE rubric = ? AND text_key NOT NULL""",
        [session_rubric.key],
    )
    return dict(rows)


def last_label(session: Session) -> str | None:
    """The UUID of the label event that was stored last. It changes whenever a label does."""
    row = session.db.execute("SELECT uuid FROM labels ORDER BY key DESC LIMIT 1").fetchone()
    return row[0] if row else None


# Gathers what one or more sessions hold about a rubric and a judge.

_SAME_IN_A_POOL = ("calibration", "applies_to")


class PooledSession(NamedTuple):
    session: Session
    session_rubric: SessionRubric
    judge: StoredJudge | None  # None where this session has no verdict of the judge


def pick_sources(
    sessions: Sequence[Session], rubric_id: str | None, judge_name: str | None
) -> tuple[list[PooledSession], StoredJudge]:
    """The one rubric and judge that the names mean, as each session holds them."""
    first = pick_rubric(sessions[0], rubric_id)
    rubrics = [_same_rubric(session, first, sessions[0]) for session in sessions]
    with_judge = [rubric for rubric in rubrics if _has_judge(rubric, judge_name)] or rubrics
    judge, *others = [pick_judge(rubric, judge_name) for rubric in with_judge]
    for rubric, other in zip(with_judge[1:], others, strict=True):
        if other.judge.fingerprint != judge.judge.fingerprint:
            raise InputError(
                f"its judge '{other.judge.name}' is not the same as '{judge.judge.name}' "
                f"in {with_judge[0].session.name}.",
                "Get verdicts from one revision of the judge for every session, with "
                "`gradetui judge SESSION --judge FILE --labelled` or `gradetui import verdicts`.",
                file=rubric.session.path,
            )
    fingerprint = judge.judge.fingerprint
    return [
        PooledSession(rubric.session, rubric, all_judges(rubric).get(fingerprint))
        for rubric in rubrics
    ], judge


def _has_judge(session_rubric: SessionRubric, name: str | None) -> bool:
    names = named_judges(session_rubric)
    return name in names if name else bool(names)


def _same_rubric(session: Session, wanted: SessionRubric, origin: Session) -> SessionRubric:
    session_rubric = rubric_by_wording(session, wanted.rubric)
    if session_rubric is None:
        raise InputError(
            f"it lacks rubric '{wanted.rubric.id}' as {origin.name} words it.",
            "Pool only sessions that ask the same question with the same guidance.",
            file=session.path,
        )
    if any(
        getattr(session_rubric.rubric, key) != getattr(wanted.rubric, key)
        for key in _SAME_IN_A_POOL
    ):
        raise InputError(
            f"its copy of '{session_rubric.rubric.id}' has other calibration settings "
            "or applies_to "
            f"than {origin.name}.",
            "Bring the same rubric file into both with `gradetui import rubric`.",
            file=session.path,
        )
    return session_rubric


def gather(sources: Sequence[PooledSession], also: Collection[str] = ()) -> PooledLabels:
    """`also` has the text keys of cards to take even if nobody has answered them here."""
    pool = PooledLabels()
    never_asked: Counter[str] = Counter()
    for index, (session, session_rubric, judge) in enumerate(sources):
        with session.read():
            covered = coverage(session_rubric)
            cards = answered_cards(session_rubric, judge, index, also)
            pool.answers += current_answers(session_rubric)
            unlabelled = unlabelled_verdicts(session_rubric, judge) if judge else (0, 0)
            pool.sessions.append(
                SessionFacts(session.name, _file_of(session, sources), *unlabelled)
            )
        pool.examples |= example_keys(session_rubric.rubric)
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
