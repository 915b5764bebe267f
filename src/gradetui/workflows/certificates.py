"""`verify`: is a record a certificate that holds today? The gate asks the same question here."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct

from gradetui.calibration.record import JudgeFacts, Record
from gradetui.calibration.spot_checks import SpotCheck, SpotCheckTally, run_hash, tally
from gradetui.calibration.validity import faults
from gradetui.formats.record_file import (
    CALIBRATIONS_FOLDER,
    DamagedRecord,
    FiledRecord,
    read_folder,
    read_record,
)
from gradetui.formats.spot_check_file import read_spot_checks
from gradetui.rubric import Rubric
from gradetui.verdicts import Judge, fingerprint_of

EXPIRY_WARNING = timedelta(days=14)


class Verification(Struct):
    reasons: list[str]  # why it does not hold
    warnings: list[str] = []
    path: Path | None = None
    record: Record | None = None
    spot_checks: SpotCheckTally | None = None

    @property
    def valid(self) -> bool:
        return not self.reasons

    def __bool__(self) -> bool:
        return self.valid


def verify(
    path: str | Path, *, rubric: str | Path | None = None, judge: str | Path | None = None
) -> Verification:
    """Recompute a record, and match it against a rubric file and a judge file if given."""
    path = Path(path)
    try:
        found = read_record(path)
    except DamagedRecord as error:
        return Verification([_sentence(error.cause)], path=path)
    # A copy of a record, made elsewhere, does not escape this project's spot checks.
    folders = {folder.resolve(): folder for folder in (path.parent, CALIBRATIONS_FOLDER)}
    checks = [check for folder in folders.values() for check in read_spot_checks(folder)]
    return _check(FiledRecord(path, found), checks, *_read_expected(found, rubric, judge))


class Certificates:
    """The records in one folder, found by rubric hash and fingerprint."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._filed, self._damaged = read_folder(folder)
        self.spot_checks = read_spot_checks(folder)

    def check(self, rubric: Rubric, judge: Judge) -> Verification:
        identity = (rubric.sha256, judge.fingerprint)
        exact = [filed for filed in self._filed if filed.record.identity == identity]
        # A record of the same names can say what has changed since.
        near = exact or [
            filed
            for filed in self._filed
            if (filed.record.rubric.id, filed.record.judge.name) == (rubric.id, judge.name)
        ]
        unread = [f"{error.file}: {error.cause}" for error in self._damaged]
        if not near:
            missing = f"{self.folder} has no record of judge '{judge.name}' on '{rubric.id}'."
            return Verification([missing, *unread])
        newest = max(
            near, key=lambda filed: (filed.record.created_at, filed.record.outcome != "certified")
        )
        verification = _check(newest, self.spot_checks, rubric, JudgeFacts.of(judge))
        verification.warnings += unread
        return verification

    def spot_check_of(
        self, rubric: Rubric, judge: Judge, content_hashes: Iterable[str]
    ) -> SpotCheck | None:
        """This judge's spot check on the run that shows these contents under the rubric."""
        wanted = ((rubric.sha256, judge.fingerprint), run_hash(content_hashes))
        return next((c for c in self.spot_checks if (c.identity, c.run) == wanted), None)


def _check(
    filed: FiledRecord, checks: list[SpotCheck], rubric: Rubric | None, judge: JudgeFacts | None
) -> Verification:
    (path, record), now = filed, datetime.now(UTC)
    watched = tally([c for c in checks if c.identity == record.identity], record.policy.agreement)
    reasons = faults(record, now, rubric, judge) + ([watched.revoked] if watched.revoked else [])
    warnings = []
    if not reasons and record.expires_at - now <= EXPIRY_WARNING:
        warnings.append(
            f"The certificate of '{record.judge.name}' expires on {record.expires_at:%Y-%m-%d}. "
            "Renewing takes new verdicts, and no new labels."
        )
    return Verification(reasons, warnings, path, record, watched)


def _read_expected(
    record: Record, rubric_file: str | Path | None, judge_file: str | Path | None
) -> tuple[Rubric | None, JudgeFacts | None]:
    """Loads the YAML readers only when there is a file for them."""
    rubric = judge = None
    if rubric_file:
        from gradetui.formats.rubric_file import read_rubric

        rubric = read_rubric(rubric_file)
    if judge_file:
        from gradetui.formats.judge_file import read_judge

        asked = rubric or Rubric(id="any", question="Any?")
        judge = JudgeFacts.of(read_judge(Path(judge_file)).identity(asked))
        if rubric is None and "examples" in judge.parts.keys() & record.judge.parts.keys():
            # Examples come from the rubric file, so without one they are taken as recorded.
            judge.parts["examples"] = record.judge.parts["examples"]
            judge.fingerprint = fingerprint_of(judge.kind, judge.model, judge.parts)
    return rubric, judge


def _sentence(clause: str) -> str:
    return clause[0].upper() + clause[1:]
