"""Opening sessions so that the ledger keeps up with them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gradetui.errors import GradetuiError, InputError, StoreError
from gradetui.ledger.entries import Entry, Scope, Step
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.files import next_step, read_ledger, with_unsaved_steps, write_steps
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.record_writer import refresh_records
from gradetui.ledger.session_steps import TEXT, session_steps
from gradetui.ledger.sharing import copy_labels
from gradetui.ledger.standing import Assessment, assess, is_own_output
from gradetui.model.project import CALIBRATIONS, calibrations_folder
from gradetui.model.rubric import Rubric
from gradetui.store.connect import LOCK_WAIT_SECONDS, create_session, open_session, session_path
from gradetui.store.rubrics import rubric_copies
from gradetui.store.session import LISTED, Session, Settings, to_json
from gradetui.store.verdicts import all_judges, usual_answering_model


@contextmanager
def open_recorded(name: str | Path, lock_wait: float = LOCK_WAIT_SECONDS) -> Iterator[Session]:
    """Open a session, and see that all it holds is in its project's ledger before and after."""
    with open_session(name, lock_wait) as session:
        ledger = catch_up(session)  # one that cannot be read stops the command at its start
        with suppress(StoreError):  # a session that cannot be written takes no labels anyway
            copy_labels(session, ledger)
        changes = session.db.total_changes
        try:
            yield session
        finally:
            if session.db.total_changes != changes:
                with suppress(GradetuiError):  # the work is stored, and the next command adds it
                    catch_up(session)


@contextmanager
def create_recorded(name: str | Path, settings: Settings) -> Iterator[Session]:
    """Yield a new session to fill, whose labels and verdicts then go into the ledger."""
    read_ledger(calibrations_folder(session_path(name)))  # if it cannot be read, nothing is made
    with create_session(name, settings) as session:
        yield session
    with suppress(GradetuiError), open_session(name) as session:
        catch_up(session)


@contextmanager
def open_sessions(
    names: Sequence[str | Path], lock_wait: float = LOCK_WAIT_SECONDS
) -> Iterator[list[Session]]:
    """Each of the named sessions, once."""
    if not names:
        raise InputError("No session was given.", "Name at least one.")
    distinct = {session_path(name).resolve(): name for name in names}
    with ExitStack() as stack:
        yield [stack.enter_context(open_recorded(name, lock_wait)) for name in distinct.values()]


def catch_up(*sessions: Session, folder: Path | None = None, write: bool = True) -> Ledger:
    """The ledger, with all that these sessions hold. It is their project's unless `folder` says.

    What cannot or must not be written is only in the ledger that is returned.
    """
    ledger = read_ledger(folder or sessions[0].project / CALIBRATIONS)
    # Twice round, as a session may hold verdicts on texts that a later one labelled.
    for session in [*sessions, *sessions[:-1]]:
        if session.is_pack:
            continue
        with session.read():
            state = session, session.db.total_changes, session.count("PRAGMA data_version")
            steps = [] if state in ledger.caught_up else session_steps(session, ledger)
        if not steps:
            ledger.caught_up.add(state)
            continue
        if write and session.path and not ledger.unsaved:
            with suppress(InputError):  # a folder that is read-only or full
                ledger = _add_steps(ledger, steps)
                continue
        ledger = with_unsaved_steps(ledger, steps)
    return ledger


def add_entries(ledger: Ledger, entries: list[Entry]) -> Ledger:
    """Write a step that no session holds: a withdrawal, or labels from a file."""
    saved = read_ledger(ledger.folder)
    return _add_steps(saved, [next_step(saved, entries)])


def _add_steps(ledger: Ledger, steps: list[Step]) -> Ledger:
    write_steps(ledger, steps)
    ledger = read_ledger(ledger.folder)
    with suppress(InputError):  # the steps are saved, and they alone decide
        refresh_records(ledger, {entry.wording_key for step in steps for entry in step.entries})
    return ledger


def assess_sessions(
    ledger: Ledger, sessions: Sequence[Session], rubric: Rubric, judge: JudgeFacts
) -> Assessment:
    """What `calibrate` would say. In the sessions named, every label needs a verdict."""
    evidence = ledger.of(rubric)
    copies = rubric_copies(sessions, rubric)
    stored = [(copy, all_judges(copy).get(judge.fingerprint)) for copy in copies]
    models = evidence.answering_models(judge.fingerprint)
    usual = (usual_answering_model(copy, known) for copy, known in stored if known)
    answered_by = next(filter(None, usual), models[-1]) if len(models) > 1 else None
    missing = evidence.unjudged(judge.fingerprint, Scope(rubric.applies_to, answered_by))
    waiting: defaultdict[str, set[str]] = defaultdict(set)  # by why they lack a verdict
    query = f"""SELECT {TEXT}, model, item IN (SELECT item FROM metric_gaps WHERE judge = :judge)
        FROM cards CROSS JOIN items ON items.key = item WHERE +rubric = :rubric
        AND {TEXT} IN {LISTED} AND cards.key IN (SELECT card FROM answers WHERE label NOT NULL)"""
    for copy, known in stored if missing else []:
        rows = copy.execute(query, judge=known and known.key, listed=to_json([*missing]))
        for text, model, has_no_metric in rows:
            is_own = is_own_output(judge, model, answered_by or next(iter(models), None))
            waiting["own_model" if is_own else "no_metric" if has_no_metric else ""].add(text)
    assessment = assess(evidence, judge, answered_by=answered_by, unjudged=waiting.pop("", ()))
    assessment.left_out.update({reason: len(texts) for reason, texts in waiting.items()})
    return assessment
