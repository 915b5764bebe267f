"""`calibrate`: decide on a judge, and write the record."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from gradetui.calibration.certificates import Certificates
from gradetui.calibration.next_step import NextStep, after_calibration, refuse_changed_files
from gradetui.errors import InputError
from gradetui.ledger.certify import as_insufficient, certify
from gradetui.ledger.history import JudgeHistory
from gradetui.ledger.pooling import PooledSession, gather, open_sessions, pick_sources
from gradetui.ledger.project_history import ProjectHistory
from gradetui.ledger.record import JudgeFacts, Record
from gradetui.ledger.record_file import (
    SPOT_CHECKS,
    NotARecord,
    read_filed,
    record_json,
    usual_path,
    write_record,
)
from gradetui.model.project import CALIBRATIONS
from gradetui.model.verdicts import Judge
from gradetui.store.history_files import write_attempt
from gradetui.store.openings import save_attempt


class Calibration(Struct):
    record: Record
    next: NextStep
    path: Path | None = None  # None where nothing was written
    set_aside: Path | None = None  # where another revision's record was moved to

    def __bool__(self) -> bool:
        return self.record.outcome == "certified"


def calibrate(
    *sessions: str | Path,
    rubric: str | None = None,
    judge: str | None = None,
    out: str | Path | None = None,
    by: str | None = None,
    folder: str | Path | None = None,
) -> Calibration:
    """Decide on the sessions' pooled labels.

    The record goes to `folder`, by default the project's calibrations/, and a copy to `out`.
    """
    with open_sessions(sessions) as opened:
        sources, picked = pick_sources(opened, rubric, judge)
        refuse_changed_files(sources, picked.judge)
        certificates = Certificates(Path(folder or opened[0].project / CALIBRATIONS), opened)
        project = certificates.history
        if project.damaged:  # one that cannot be read may hide a rejection
            raise project.damaged[0]
        copy = _checked_out_path(out)
        record, keep, history = _decide(sources, picked.judge, project, by)
        if record.outcome == "certified" and project.read_other_sessions():
            record, keep, history = _decide(sources, picked.judge, project, by)
        further = []
        if record.sample.spot_checked_missing:
            revoking = history.of_rubric.revoking_checks(history.now)
            further = [check.session or "SPOT_CHECKED_SESSION" for check in revoking]
        if record.outcome == "certified":
            # Sessions that were not named may hold labels that overrule it.
            objections = certificates.objections(record, history)
            if objections.reasons:
                record, keep = as_insufficient(record, objections.reasons), False
                further = objections.sessions
        result = Calibration(record, after_calibration(record, sources, picked.judge, further))
        project.save()
        if keep:
            _keep(result, sources, certificates, copy)
        return result


def _decide(
    sources: Sequence[PooledSession], judge: Judge, project: ProjectHistory, by: str | None
) -> tuple[Record, bool, JudgeHistory]:
    """The record, whether to keep it, and the history that it was decided on."""
    history = JudgeHistory(project.of(sources[0].session_rubric.rubric), JudgeFacts.of(judge))
    _refuse_if_revoked(history, project.folder)
    revoking = history.of_rubric.revoking_checks(history.now)
    also = {row.text_key or row.item for check in revoking for row in check.evidence}
    return *certify(gather(sources, also), history, by), history


def _refuse_if_revoked(history: JudgeHistory, folder: Path) -> None:
    if revoked := history.of_rubric.spot_check_tally(history.judge.fingerprint).revoked:
        raise InputError(
            f"judge '{history.judge.name}' cannot be certified again. {revoked}",
            "Revise the judge, and calibrate it with the spot-checked sessions too.",
            file=folder / SPOT_CHECKS,
        )


def _checked_out_path(out: str | Path | None) -> Path | None:
    if out and Path(out).exists():
        try:
            read_filed(Path(out))
        except NotARecord:
            cause = "it exists, and is not a record."
            raise InputError(cause, "Choose another path for --out.", file=out) from None
    return Path(out) if out else None


def _keep(
    result: Calibration,
    sources: Sequence[PooledSession],
    certificates: Certificates,
    copy: Path | None,
) -> None:
    record, folder = result.record, certificates.folder
    session, session_rubric, _ = sources[0]
    paths = [path for path in (copy, usual_path(record, folder)) if path]
    written = record_json(record)
    # One session keeps a copy, which travels with it. It is committed last, so that a record that
    # cannot be written costs no attempt.
    with session.write():
        save_attempt(session_rubric, record, written)
        result.set_aside = write_record(record, written, paths, certificates.history.filed)
        write_attempt(record, written, folder)
    result.path = paths[0]
