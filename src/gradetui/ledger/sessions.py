"""From a session to the ledger: what it holds and the ledger lacks becomes a step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path

from gradetui.errors import GradetuiError, InputError, StoreError
from gradetui.ledger import releases
from gradetui.ledger.entries import Entry, Labels, Scope, Step, Verdicts
from gradetui.ledger.evidence import Judged, Ledger, RubricLedger, newest_verdicts
from gradetui.ledger.files import next_step, read_ledger, with_unsaved_steps, write_steps
from gradetui.ledger.record import UNREADABLE, JudgeFacts, SessionRef, edits, parse_record
from gradetui.ledger.record_writer import refresh_records
from gradetui.ledger.sharing import copy_labels
from gradetui.ledger.standing import Assessment, assess, is_own_output
from gradetui.model.exact_tests import fisher_exact
from gradetui.model.hashing import digest
from gradetui.model.project import CALIBRATIONS, SESSIONS, calibrations_folder, relative
from gradetui.model.rubric import Rubric
from gradetui.model.text_keys import text_key
from gradetui.store.connect import LOCK_WAIT_SECONDS, create_session, open_session, session_path
from gradetui.store.rubrics import SessionRubric, all_rubrics, rubric_by_wording
from gradetui.store.session import DAMAGED, Session, Settings, to_json
from gradetui.store.verdicts import all_judges, usual_answering_model

PICKED_BELOW_P = 0.001
_TEXT = "coalesce(text_key, content_hash)"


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
            steps = _steps_of(session, ledger)
        if steps and write and session.path and not ledger.unsaved:
            with suppress(InputError):  # a folder that is read-only or full
                ledger = _add_steps(ledger, steps)
                continue
        ledger = with_unsaved_steps(ledger, steps) if steps else ledger
    return ledger


def add_entries(ledger: Ledger, entries: list[Entry]) -> Ledger:
    """Write a step that no session holds: a withdrawal, or labels from a file."""
    saved = read_ledger(ledger.folder)
    return _add_steps(saved, [next_step(saved, entries)])


def _add_steps(ledger: Ledger, steps: list[Step]) -> Ledger:
    write_steps(ledger, steps)
    ledger = read_ledger(ledger.folder)
    refresh_records(ledger, {entry.wording_key for step in steps for entry in step.entries})
    return ledger


def assess_sessions(
    ledger: Ledger, sessions: Sequence[Session], rubric: Rubric, judge: JudgeFacts
) -> Assessment:
    """What `calibrate` would say. In the sessions named, every label needs a verdict."""
    evidence = ledger.of(rubric)
    copies = [copy for session in sessions if (copy := rubric_by_wording(session, rubric))]
    stored = [(copy, all_judges(copy).get(judge.fingerprint)) for copy in copies]
    models = evidence.answering_models(judge.fingerprint)
    usual = (usual_answering_model(copy, known) for copy, known in stored if known)
    answered_by = next(filter(None, usual), models[-1]) if len(models) > 1 else None
    verdicts = evidence.verdicts(judge.fingerprint, Scope(rubric.applies_to, answered_by))
    missing = evidence.labels.keys() - verdicts.keys()
    waiting: defaultdict[str, set[str]] = defaultdict(set)  # by why they lack a verdict
    for copy, known in stored if missing else []:
        rows = copy.db.execute(
            f"""SELECT {_TEXT}, model, cards.item IN (SELECT item FROM metric_gaps WHERE judge = ?)
            FROM cards CROSS JOIN items ON items.key = cards.item
            WHERE +rubric = ? AND {_TEXT} IN (SELECT value FROM json_each(?))
                AND cards.key IN (SELECT card FROM answers WHERE label NOT NULL)""",
            [known and known.key, copy.key, to_json(list(missing))],
        )
        for text, model, has_no_metric in rows:
            is_own = is_own_output(judge, model, answered_by or next(iter(models), None))
            waiting["own_model" if is_own else "no_metric" if has_no_metric else ""].add(text)
    assessment = assess(evidence, judge, answered_by=answered_by, unjudged=waiting.pop("", ()))
    assessment.left_out.update({reason: len(texts) for reason, texts in waiting.items()})
    return assessment


def session_ref(session: Session) -> SessionRef:
    path = relative(session.path.resolve(), session.project.resolve()) if session.path else None
    name = "" if not path else path.stem if path.parent == Path(SESSIONS) else path.as_posix()
    created_at = datetime.fromtimestamp(session.settings.created_at, UTC)
    return SessionRef(session.settings.uuid, name, created_at)


def example_texts(rubric: Rubric) -> set[str]:
    keys = (text_key(example.shown(rubric.show)) for example in rubric.examples)
    return rubric.example_hashes() | set(filter(None, keys))


def _steps_of(session: Session, ledger: Ledger) -> list[Step]:
    rubrics = all_rubrics(session)
    steps = _before_the_ledger(session, rubrics, ledger)
    known = with_unsaved_steps(ledger, steps) if steps else ledger
    entries = [_new_entry(stored, known.of(stored.rubric)) for stored in rubrics]
    if new := list(filter(None, entries)):
        steps.append(next_step(known, new))
    return steps


def _before_the_ledger(
    session: Session, rubrics: list[SessionRubric], ledger: Ledger
) -> list[Step]:
    """The decisions and openings that a session of 0.1 or 0.2 holds, and the project does not."""
    steps: list[Step] = []
    decided = {
        (made.at, made.judge.fingerprint)
        for _, entry in ledger.entries
        for made in entry.decisions
        if made.sample
    }
    attempts = session.db.execute("SELECT rowid, created_at, fingerprint FROM attempts").fetchall()
    for rowid, created_at, fingerprint in attempts:
        if (datetime.fromisoformat(created_at), fingerprint) not in decided:
            query = "SELECT CAST(record AS BLOB) FROM attempts WHERE rowid = ?"
            try:
                record, intact = parse_record(session.db.execute(query, [rowid]).fetchone()[0])
            except UNREADABLE:
                raise StoreError(*DAMAGED, file=session.path) from None
            if record.outcome == "rejected" or not edits(record, intact):
                steps += releases.record_steps(record)
    last_opened_at = session.setting("opened_before_ledger", 0)
    for stored in rubrics if last_opened_at else []:
        rubric = stored.rubric
        rows = [row for row in _openings(stored, ledger.of(rubric)) if row.at <= last_opened_at]
        steps += releases.opening_steps(rubric.id, rubric.wording_key, rows)
    return steps


def _new_entry(stored: SessionRubric, evidence: RubricLedger) -> Entry | None:
    """What the session holds on one rubric and the ledger does not, if anything."""
    rubric, session = stored.rubric, session_ref(stored.session)
    own = [
        entry
        for _, entry in evidence.entries
        if entry.session and entry.session.uuid == session.uuid
    ]
    entry = Entry(
        rubric=rubric.id,
        wording_key=evidence.wording_key,
        session=session,
        applies_to=rubric.applies_to,
    )
    _add_labels(entry, stored, own)
    _add_verdicts(entry, stored, evidence, own)
    entry.picked = _picked_by_verdict(entry, stored, evidence)
    entry.drawn = _drawn(entry, stored, evidence)
    entry.opened = [row.item for row in _openings(stored, evidence)]
    if evidence.entries or entry.labels or entry.judges:
        entry.examples = sorted(example_texts(rubric) - evidence.examples.keys())
    news = (entry.labels, entry.verdicts, entry.judges, entry.drawn, entry.opened, entry.examples)
    return entry if any(news) else None


def _add_labels(entry: Entry, stored: SessionRubric, own: list[Entry]) -> None:
    """The current answers that came after the last label event that the ledger knows of."""
    db, marks = stored.db, to_json([known.last_label for known in own if known.last_label])
    query = (
        "SELECT coalesce(max(key), 0) FROM labels WHERE uuid IN (SELECT value FROM json_each(?))"
    )
    (after,) = db.execute(query, [marks]).fetchone()
    new = """FROM labels CROSS JOIN cards ON cards.key = labels.card
        CROSS JOIN answers ON answers.card = labels.card AND event = labels.key
        WHERE labels.key > ? AND rubric = ? AND source != 'ledger'"""
    rows = db.execute(
        f"""SELECT labels.reviewer_key, labels.queue, labels.blind,
            date(labels.at, 'unixepoch', 'localtime'), coalesce(labels.label, 'undone'),
            group_concat({_TEXT}, ' '), count(text_key)
        {new} GROUP BY 1, 2, 3, 4, 5 ORDER BY min(labels.at), 5""",
        [after, stored.key],
    ).fetchall()
    batches: dict[tuple[object, ...], Labels] = {}
    for reviewer, queue, blind, day, label, texts, _ in rows:
        batch = Labels(
            reviewer=reviewer, queue=queue, blind=bool(blind), day=date.fromisoformat(day), texts={}
        )
        batches.setdefault((reviewer, queue, blind, day), batch).texts[label] = texts.split()
    entry.labels = list(batches.values())
    if rows:
        (entry.last_label,) = db.execute("SELECT uuid FROM labels ORDER BY key DESC").fetchone()
    if any(row[-1] for row in rows):
        query = f"SELECT text_key, content_hash {new} AND text_key NOT NULL"
        entry.content_hashes = dict(db.execute(query, [after, stored.key]))


def _labelled(entries: Sequence[Entry]) -> set[str]:
    lists = (texts for entry in entries for batch in entry.labels for texts in batch.texts.values())
    return set().union(*lists)


def _add_verdicts(
    entry: Entry, stored: SessionRubric, evidence: RubricLedger, own: list[Entry]
) -> None:
    """The verdicts on texts that are labelled anywhere in the project."""
    judges = all_judges(stored)
    entry.judges = [
        JudgeFacts.of(judges[new].judge) for new in judges if new not in evidence.judges
    ]
    query = "SELECT count(*), total(at), max(rowid) FROM verdicts WHERE judge = ? AND repeat = 1"
    totals = [stored.db.execute(query, [judge.key]).fetchone() for judge in judges.values()]
    entry.verdicts_hash = digest([totals, entry.applies_to])[:16]
    is_unchanged = any(known.verdicts_hash == entry.verdicts_hash for known in own)
    new_labels = _labelled([entry])
    for fingerprint, judge in judges.items():
        newest = evidence.verdicts(fingerprint, Scope(entry.applies_to))
        texts = new_labels | (evidence.labels.keys() - (newest.keys() if is_unchanged else ()))
        if not texts:
            continue
        given = newest_verdicts(
            batch
            for known in own
            if known.verdicts_hash and known.applies_to == entry.applies_to
            for batch in known.verdicts
            if batch.fingerprint == fingerprint
        )
        rows = stored.db.execute(
            f"""SELECT verdict, answered_by, model, min(at), max(at), group_concat({_TEXT}, ' ')
            FROM cards CROSS JOIN verdicts
                ON judge = ? AND verdicts.repeat = 1 AND verdicts.item = cards.item
            CROSS JOIN items ON items.key = cards.item
            WHERE +rubric = ? AND {_TEXT} IN (SELECT value FROM json_each(?))
            GROUP BY CAST(at / 86400 AS INTEGER), 2, 3, 1""",
            [judge.key, stored.key, to_json(list(texts))],
        )
        for verdict, answered_by, model, oldest, latest, listed in rows:
            judged = Judged(verdict, datetime.fromtimestamp(oldest, UTC), answered_by, model)
            if new := _newer(listed.split(), judged, latest, newest, given):
                entry.verdicts.append(
                    Verdicts(
                        fingerprint=fingerprint,
                        at=judged.at,
                        answered_by=answered_by,
                        written_by=model,
                        texts={verdict: new},
                    )
                )


def _newer(
    texts: list[str],
    judged: Judged,
    latest: float,
    newest: dict[str, Judged],
    given: dict[str, Judged],
) -> list[str]:
    """The texts on which this verdict is news.

    It is not if the ledger has a later one, has this one, or once had it from this session.
    """

    if not newest:
        return texts

    def is_same(other: Judged) -> bool:
        return (other.verdict, other.answered_by, other.written_by, other.at.date()) == (
            judged.verdict,
            judged.answered_by,
            judged.written_by,
            judged.at.date(),
        )

    standing = {
        other
        for other in set(newest.values())
        if is_same(other) or other.at.timestamp() > latest + 1e-3
    }
    repeated = set(filter(is_same, set(given.values())))
    return [
        text
        for text in texts
        if newest.get(text) not in standing and given.get(text) not in repeated
    ]


def _picked_by_verdict(entry: Entry, stored: SessionRubric, evidence: RubricLedger) -> list[str]:
    """Imported labels that first meet a verdict here, if they were not a random sample.

    They were not if a judge failed a far larger or smaller share of them than of the rest.
    """
    earlier = [
        known
        for _, known in evidence.entries
        if known.session and known.session.uuid == stored.session.settings.uuid
    ]
    imports = [
        batch
        for known in ([*earlier, entry] if entry.verdicts else [])
        for batch in known.labels
        if batch.reviewer and not batch.blind and batch.queue == "sample"
    ]
    if not imports:
        return []
    imported = set[str]().union(*(texts for batch in imports for texts in batch.texts.values()))
    for fingerprint in evidence.judges:
        imported -= evidence.verdicts(fingerprint).keys()
    for fingerprint, judge in all_judges(stored).items():
        verdicts = newest_verdicts(
            batch for batch in entry.verdicts if batch.fingerprint == fingerprint
        )
        met = [verdicts[text].verdict for text in imported & verdicts.keys()]
        fails, rest = stored.db.execute(
            """SELECT total(verdict = 'fail'), count(*) FROM cards
            CROSS JOIN verdicts ON judge = ? AND repeat = 1 AND verdicts.item = cards.item
            WHERE +rubric = ? AND wanted > 0
                AND NOT EXISTS (SELECT 1 FROM answers WHERE card = cards.key AND label NOT NULL)""",
            [judge.key, stored.key],
        ).fetchone()
        table = met.count("fail"), len(met) - met.count("fail"), int(fails), rest - int(fails)
        if met and rest and fisher_exact(*table) < PICKED_BELOW_P:
            return sorted(imported & verdicts.keys())
    return []


def _drawn(entry: Entry, stored: SessionRubric, evidence: RubricLedger) -> list[str]:
    """The picked labels that the session's random order has reached, with none missed before."""
    entries = [*(known for _, known in evidence.entries), entry]
    picked = {text for known in entries for text in known.picked}
    for batch in (
        batch for known in entries for batch in known.labels if batch.queue == "disputed"
    ):
        picked.update(*batch.texts.values())
    labels = evidence.labels
    picked = {text for text in picked if text not in labels or labels[text].picked} | {
        *entry.picked
    }
    if not picked:
        return []
    new, drawn = _labelled([entry]), []
    query = f"SELECT {_TEXT} FROM cards WHERE rubric = ? AND item NOT NULL ORDER BY place"
    for (text,) in stored.db.execute(query, [stored.key]).fetchall():
        if text not in labels and text not in new:
            break
        if text in picked and (text in labels or text in new):
            drawn.append(text)
    return drawn


def _openings(stored: SessionRubric, evidence: RubricLedger) -> list[releases.OpenedLabel]:
    """Those that the ledger lacks, each under every text that its item has in this session.

    An item has another text under a wording that shows other fields, and is opened there too.
    """
    if not stored.db.execute("SELECT 1 FROM openings").fetchone():
        return []
    same_id = [
        other.key for other in all_rubrics(stored.session) if other.rubric.id == stored.rubric.id
    ]
    rows = stored.db.execute(
        """SELECT DISTINCT coalesce(other.text_key, other.content_hash), at FROM openings
        CROSS JOIN cards ON cards.key = openings.card AND cards.rubric = ?
        LEFT JOIN item_cards ON item_cards.item = cards.item
            AND item_cards.rubric IN (SELECT value FROM json_each(?))
        CROSS JOIN cards AS other ON other.key = coalesce(item_cards.card, cards.key)
        ORDER BY cards.place, other.key""",
        [stored.key, to_json(same_id)],
    )
    return [releases.OpenedLabel(text, at) for text, at in rows if text not in evidence.opened]
