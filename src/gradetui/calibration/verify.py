"""`verify`: is this record a certificate that counts today?"""

from pathlib import Path

from gradetui.calibration.certificates import Certificates, Verification
from gradetui.judging.source_files import judge_in_file
from gradetui.ledger.certify import edits
from gradetui.ledger.record_file import SPOT_CHECKS, DamagedRecord, read_filed
from gradetui.model.project import calibrations_folder
from gradetui.model.rubric import Rubric
from gradetui.store.history_files import HISTORY


def verify(
    path: str | Path, *, rubric: str | Path | None = None, judge: str | Path | None = None
) -> Verification:
    """Recompute a record, and hold it to the given rubric and judge files or else the project's."""
    path = Path(path)
    beside = (path.parent / SPOT_CHECKS).is_dir() or (path.parent / HISTORY).is_dir()
    certificates = Certificates(path.parent if beside else calibrations_folder(path))
    read = (one for one in certificates.history.filed if one.path.resolve() == path.resolve())
    try:
        filed = next(read, None) or read_filed(path)
    except DamagedRecord as error:
        return Verification([error.cause[0].upper() + error.cause[1:]], path=path)
    record = filed.record
    if not filed.intact:
        return Verification(edits(record, filed.intact), path=path, record=record)
    if rubric:
        from gradetui.model.rubric_file import read_rubric  # loads YAML

        asked: Rubric | None = read_rubric(rubric)
    else:
        asked = certificates.rubric_today(record)
    facts = judge_in_file(Path(judge), record.judge, asked) if judge else record.judge
    return certificates.check_record(filed, asked, facts, from_file=bool(judge))
