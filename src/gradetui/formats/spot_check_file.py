"""Spot-check results: small files beside the records, one for each judge and run."""

from pathlib import Path

import msgspec

from gradetui.atomic import write_atomically
from gradetui.calibration.spot_checks import SpotCheck
from gradetui.formats.record_file import DamagedRecord
from gradetui.store.history_files import UNREADABLE, file_stem, json_files

SPOT_CHECKS = "spot-checks"


def read_spot_checks(calibrations: Path) -> list[SpotCheck]:
    """Every result. One that cannot be read is an error, as it may hide a revocation."""
    checks = []
    for path in json_files(calibrations / SPOT_CHECKS):
        try:
            checks.append(msgspec.json.decode(path.read_bytes(), type=SpotCheck))
        except UNREADABLE as error:
            raise DamagedRecord(
                f"it cannot be read as a spot check: {error}.",
                "Restore it from version control, or move it out of this folder.",
                file=path,
            ) from None
    return checks


def spot_check_path(check: SpotCheck, calibrations: Path) -> Path:
    hashes = f"{check.rubric_sha256[:6]}-{check.fingerprint[:6]}-{check.run[:12]}"
    name = f"{file_stem(check.rubric, check.judge)}.{check.created_at:%Y-%m-%d}.{hashes}.json"
    return calibrations / SPOT_CHECKS / name


def write_spot_check(check: SpotCheck, calibrations: Path) -> None:
    content = msgspec.json.format(msgspec.json.encode(check)) + b"\n"
    write_atomically(spot_check_path(check, calibrations), content)
