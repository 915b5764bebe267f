"""Reading and writing the files in calibrations/."""

from pathlib import Path
from typing import NamedTuple, get_args

import msgspec

from gradetui.errors import InputError
from gradetui.ledger.record import RECORD_FORMAT, Record, RecordFormat, parse_record
from gradetui.ledger.spot_checks import SpotCheck
from gradetui.model.files import write_atomically
from gradetui.store.history_files import UNREADABLE, file_stem, json_files

# Record files, and the folder that holds them.

MAX_RECORD_BYTES = 2**30
_MARK = RECORD_FORMAT.rstrip("0123456789").encode()


class NotARecord(InputError):
    """The file never was a record."""


class DamagedRecord(InputError):
    """The file says that it is a record, and cannot be read as one."""


class FiledRecord(NamedTuple):
    path: Path
    record: Record
    intact: bool  # whether its checksum matches


def read_record(path: Path) -> Record:
    return read_filed(path).record


def read_filed(path: Path) -> FiledRecord:
    if not path.is_file():
        remedy = "Records are the JSON files under calibrations/."
        raise NotARecord("there is no such record.", remedy, file=path)
    content = path.read_bytes() if path.stat().st_size <= MAX_RECORD_BYTES else b""
    try:
        return FiledRecord(path, *parse_record(content))
    except UNREADABLE as error:
        if _MARK not in content:
            remedy = "Records are the JSON files that `gradetui calibrate` writes, up to 1 GB."
            raise NotARecord("this is not a calibration record.", remedy, file=path) from None
        if not any(f'{name}"'.encode() in content for name in get_args(RecordFormat)):
            raise DamagedRecord("its format is newer.", "Upgrade gradetui.", file=path) from None
        raise DamagedRecord(
            f"it is damaged or has been edited: {error}.",
            "Restore it from version control, or delete it and calibrate again.",
            file=path,
        ) from None


def read_folder(folder: Path) -> tuple[list[FiledRecord], list[DamagedRecord]]:
    """Every record in a folder, whatever its name, and those that cannot be read."""
    filed, damaged = [], []
    for path in sorted(filter(Path.is_file, folder.glob("*.json"))):
        try:
            filed.append(read_filed(path))
        except DamagedRecord as error:
            damaged.append(error)
        except NotARecord:
            continue
    return filed, damaged


def record_json(record: Record) -> bytes:
    """Indented, with a line for each row of evidence, so that a change reads well in a diff."""
    head = msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(record, evidence=[])))
    if not record.evidence:
        return head + b"\n"
    rows = msgspec.json.Encoder().encode_lines(record.evidence)[:-1].replace(b"\n", b",\n    ")
    return head.removesuffix(b"[]\n}") + b"[\n    " + rows + b"\n  ]\n}\n"


def usual_path(record: Record, folder: Path) -> Path:
    return folder / f"{file_stem(record.rubric.id, record.judge.name)}.json"


def write_record(
    record: Record, written: bytes, paths: list[Path], filed: list[FiledRecord]
) -> Path | None:
    """Write a record to these paths, and over each earlier one of its judge.

    Another revision's record is moved to a longer name, which is returned.
    """
    moved = None
    for path in paths:
        if path.exists() and (other := read_record(path)).identity != record.identity:
            hashes = f"{other.rubric.sha256[:6]}-{other.judge.fingerprint[:12]}"
            moved = path.with_name(f"{path.stem}.{hashes}.json")
            if not moved.exists() or read_record(moved).created_at <= other.created_at:
                write_atomically(moved, path.read_bytes())
    copies = [old.path for old in filed if old.record.identity == record.identity]
    for target in dict.fromkeys([*paths, *copies]):
        write_atomically(target, written)
    return moved


# Spot-check results: small files beside the records, one for each judge and run.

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
