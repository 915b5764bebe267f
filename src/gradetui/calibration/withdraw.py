"""Withdrawing labels that were wrong wholesale, such as an inverted column."""

from collections import defaultdict
from datetime import UTC, datetime

from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.ledger.entries import Entry, Labels
from gradetui.ledger.evidence import texts_of
from gradetui.ledger.files import read_ledger
from gradetui.ledger.labels import SessionRef
from gradetui.ledger.record import Withdrawal
from gradetui.ledger.sessions import add_entries, catch_up, open_recorded
from gradetui.model.labels import reviewer_key
from gradetui.model.project import calibrations_folder
from gradetui.store.connect import session_path

NO_SESSION = "no-session"  # stands for the files that were merged without one


class Withdrawn(Struct):
    session: str
    reviewer: str
    labels: dict[str, int]  # by rubric


def withdraw(
    session: str, reviewer: str, reason: str, rubric: str | None = None, by: str | None = None
) -> Withdrawn:
    """Take back all that one reviewer gave in one session, which need not be at hand."""
    if not reason.strip():
        raise InputError("a withdrawal needs a reason, which the record shows.", "Add --reason.")
    uuid, key, now = None, reviewer_key(reviewer), datetime.now(UTC)
    if session_path(session).is_file():
        with open_recorded(session) as opened:
            ledger, uuid = catch_up(opened), opened.settings.uuid
    else:
        ledger = read_ledger(calibrations_folder())
    batches: defaultdict[SessionRef, list[tuple[Entry, Labels]]] = defaultdict(list)
    for _, entry in ledger.entries:
        for batch in entry.labels if rubric in (None, entry.rubric) else []:
            batches[entry.session or SessionRef("", NO_SESSION, now)].append((entry, batch))
    # A session that was made again has the name of the lost one, so the reviewer tells them apart.
    named = [ref for ref in batches if ref.uuid == uuid or ref.name == session]
    if not named:
        names = sorted({ref.name for ref in batches if ref.name})
        remedy = suggest(session, names) if names else ""
        raise InputError(f"the ledger has no label from '{session}'.", remedy)
    given_in = {
        reviewer_key(batch.reviewer): ref
        for ref in sorted(named, key=lambda ref: (ref.uuid == uuid, ref.created_at))
        for _, batch in batches[ref]
        if batch.reviewer
    }
    if (wanted := given_in.get(key)) is None:
        remedy = suggest(key, sorted(given_in)) if given_in else ""
        raise InputError(f"'{reviewer}' gave no label in {session}.", remedy)
    texts: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for entry, batch in (each for ref in named if ref.uuid == wanted.uuid for each in batches[ref]):
        if reviewer_key(batch.reviewer) == key and (given := texts_of([batch])):
            texts[entry.rubric, entry.wording_key] |= given
    taken = [Withdrawal(session=wanted, reviewer=reviewer, reason=reason.strip(), by=by, at=now)]
    entries = [Entry(rubric=id, wording_key=wording, withdrawals=taken) for id, wording in texts]
    add_entries(ledger, entries)
    return Withdrawn(session, reviewer, {id: len(given) for (id, _), given in texts.items()})
