"""What the project's other sessions know of a rubric, so that a new one is no clean slate."""

from collections.abc import Sequence
from contextlib import suppress

from gradetui.calibration.record import Record
from gradetui.errors import GradetuiError
from gradetui.store.attempts import attempt_records
from gradetui.store.cards import cards_in_order
from gradetui.store.connect import inspect_session, session_files
from gradetui.store.openings import Opening, add_openings, note_practice, openings, practised
from gradetui.store.rubrics import rubric_by_hash
from gradetui.workflows.pooling import PooledSession


def learn_from_neighbours(sources: Sequence[PooledSession]) -> list[Record]:
    """Open here whatever was opened in another session, and return the others' attempts."""
    own = {session.path.resolve() for session, *_ in sources if session.path}
    attempts: list[Record] = []
    opened: dict[str, Opening] = {}
    fingerprints: list[str] = []
    for path in session_files():
        if path.resolve() in own:
            continue
        with suppress(GradetuiError), inspect_session(path) as other:  # not every .db is ours
            if stored := rubric_by_hash(other, sources[0].stored.rubric.sha256):
                attempts += attempt_records(other, stored)
                opened = openings(other, stored) | opened
                fingerprints += practised(other, stored)
    for source in sources if opened else ():
        _adopt(source, opened, fingerprints)
    return attempts


def _adopt(source: PooledSession, opened: dict[str, Opening], fingerprints: list[str]) -> None:
    session, stored, _ = source
    shared = opened.keys() & {
        card.content_hash for card in cards_in_order(session, stored, answered=True)
    }
    if sealed := shared - openings(session, stored).keys():
        add_openings(
            session, stored, {content_hash: opened[content_hash] for content_hash in sealed}
        )
    for fingerprint in set(fingerprints) - set(practised(session, stored)) if shared else ():
        note_practice(session, stored, fingerprint)
