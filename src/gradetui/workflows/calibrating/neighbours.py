"""What the project's other sessions know of a rubric, so that a new one is no clean slate."""

from collections.abc import Sequence
from contextlib import suppress

from gradetui.calibration.record import Record
from gradetui.errors import GradetuiError
from gradetui.store.attempts import attempt_records
from gradetui.store.cards import cards_in_order
from gradetui.store.openings import Opening, add_openings, note_practice, openings, practised
from gradetui.store.rubrics import rubric_by_hash
from gradetui.store.session import inspect_session, session_files
from gradetui.workflows.calibrating.pooling import Source


def learn_from_neighbours(sources: Sequence[Source]) -> list[Record]:
    """Open here whatever was opened in another session, and return the others' attempts."""
    own = {session.path.resolve() for session, *_ in sources if session.path}
    attempts: list[Record] = []
    opened: dict[str, Opening] = {}
    fingerprints: list[str] = []
    for path in session_files():
        if path.resolve() in own:
            continue
        with suppress(GradetuiError), inspect_session(path) as other:  # not every .db is ours
            if held := rubric_by_hash(other, sources[0].held.rubric.sha256):
                attempts += attempt_records(other, held)
                opened = openings(other, held) | opened
                fingerprints += practised(other, held)
    for source in sources if opened else ():
        _adopt(source, opened, fingerprints)
    return attempts


def _adopt(source: Source, opened: dict[str, Opening], fingerprints: list[str]) -> None:
    session, held, _ = source
    shared = opened.keys() & {card.content for card in cards_in_order(session, held, answered=True)}
    if sealed := shared - openings(session, held).keys():
        add_openings(session, held, {content: opened[content] for content in sealed})
    for fingerprint in set(fingerprints) - set(practised(session, held)) if shared else ():
        note_practice(session, held, fingerprint)
