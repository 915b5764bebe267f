"""`calibrate`: decide on a judge, and write the record."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from gradetui.calibration.attempts import AttemptHistory
from gradetui.calibration.certify import certify
from gradetui.calibration.record import JudgeFacts, Record
from gradetui.calibration.validity import edits
from gradetui.errors import InputError
from gradetui.formats.record_file import (
    CALIBRATIONS_FOLDER,
    FiledRecord,
    NotARecord,
    read_folder,
    read_record,
    usual_path,
    write_record,
)
from gradetui.formats.spot_check_file import SPOT_CHECKS, revocation
from gradetui.rubric import Rubric
from gradetui.store.attempts import attempt_records, save_attempt
from gradetui.store.connect import open_session, session_path
from gradetui.verdicts import Judge
from gradetui.workflows.calibrating.neighbours import learn_from_neighbours
from gradetui.workflows.pooling import PooledSession, gather, pick_sources


class Calibration(Struct):
    record: Record
    path: Path | None = None  # None where nothing was written
    set_aside: Path | None = None  # where another fingerprint's record was moved to

    def __bool__(self) -> bool:
        return self.record.outcome == "certified"


def calibrate(
    *sessions: str | Path,
    rubric: str | None = None,
    judge: str | None = None,
    out: str | Path | None = None,
    by: str | None = None,
    folder: str | Path = CALIBRATIONS_FOLDER,
) -> Calibration:
    """Decide on the sessions' pooled labels. Earlier attempts are looked for in `folder`."""
    if not sessions:
        raise InputError("No session was given.", "Name at least one.")
    out_path = Path(out) if out else None
    distinct = {session_path(name).resolve(): name for name in sessions}
    with ExitStack() as stack:
        opened = [stack.enter_context(open_session(name)) for name in distinct.values()]
        sources, stored_judge = pick_sources(opened, rubric, judge)
        _refuse_if_revoked(sources[0].stored.rubric, stored_judge.judge, Path(folder))
        filed = filed_records(Path(folder), out_path)
        history = history_of(stored_judge.judge, sources, filed)
        record, keep = certify(sources[0].stored.rubric, gather(sources), history, by)
        if not keep:
            return Calibration(record)
        path = out_path or usual_path(record, Path(folder))
        # The attempt is committed only once its record is written, so a refusal spends nothing.
        for session, stored, _ in sources:
            stack.enter_context(session.write())
            save_attempt(session, stored, record)
        return Calibration(record, path, write_record(record, path, filed))


def _refuse_if_revoked(rubric: Rubric, judge: Judge, folder: Path) -> None:
    if revoked := revocation(rubric, judge.fingerprint, folder):
        raise InputError(
            f"judge '{judge.name}' cannot be certified again. {revoked}",
            "Revise the judge, and calibrate it on labels of today's outputs.",
            file=folder / SPOT_CHECKS,
        )


def filed_records(folder: Path, out: Path | None = None) -> list[FiledRecord]:
    """The records in a folder and beside `out`. One that cannot be read may hide a rejection."""
    filed, damaged = read_folder(folder)
    if damaged:
        raise damaged[0]
    if out and out.parent.resolve() != folder.resolve():
        filed += read_folder(out.parent)[0]
    if out and out.exists():
        try:
            filed.append(FiledRecord(out, read_record(out)))
        except NotARecord:
            cause = "it exists, and is not a record."
            raise InputError(cause, "Choose another path for --out.", file=out) from None
    return filed


def history_of(
    judge: Judge, sources: Sequence[PooledSession], filed: Iterable[FiledRecord]
) -> AttemptHistory:
    now, sha256 = datetime.now(UTC), sources[0].stored.rubric.sha256
    known_elsewhere = [*learn_from_neighbours(sources), *(record for _, record in filed)]
    stored = [
        record for session, rubric, _ in sources for record in attempt_records(session, rubric)
    ]
    known = {(record.identity, record.created_at) for record in stored}
    elsewhere = [
        record
        for record in known_elsewhere
        if record.rubric.sha256 == sha256
        and record.expires_at > now
        and (record.identity, record.created_at) not in known
        # An edited certificate lends nothing, while an edited rejection still counts against.
        and (record.outcome == "rejected" or not edits(record))
    ]
    return AttemptHistory([*elsewhere, *stored], JudgeFacts.of(judge), now)
