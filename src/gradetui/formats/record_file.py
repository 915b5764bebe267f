"""Record files, and the folder that holds them."""

import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from gradetui.atomic import write_atomically
from gradetui.calibration.record import RECORD_FORMAT, Outcome, Record
from gradetui.errors import InputError

CALIBRATIONS_FOLDER = Path("calibrations")
MAX_RECORD_BYTES = 2**30
_MARK = RECORD_FORMAT.rstrip("0123456789").encode()
_decode = msgspec.json.Decoder(Record).decode


class NotARecord(InputError):
    """The file never was a record."""


class DamagedRecord(InputError):
    """The file says that it is a record, and cannot be read as one."""


class FiledRecord(NamedTuple):
    path: Path
    record: Record


def read_record(path: Path) -> Record:
    if not path.is_file():
        remedy = "Records are the JSON files under calibrations/."
        raise NotARecord("there is no such record.", remedy, file=path)
    content = path.read_bytes() if path.stat().st_size <= MAX_RECORD_BYTES else b""
    try:
        return _decode(content.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if _MARK not in content:
            remedy = "Records are the JSON files that `gradetui calibrate` writes, up to 1 GB."
            raise NotARecord("this is not a calibration record.", remedy, file=path) from None
        if RECORD_FORMAT.encode() + b'"' not in content:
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
            filed.append(FiledRecord(path, read_record(path)))
        except DamagedRecord as error:
            damaged.append(error)
        except NotARecord:
            continue
    return filed, damaged


def later_outcome(folder: Path, identity: tuple[str, str], after: float) -> Outcome | None:
    """The outcome of this rubric and judge's newest record, if it was decided after that time."""
    records = [record for _, record in read_folder(folder)[0] if record.identity == identity]
    newest = max(records, key=lambda record: record.created_at, default=None)
    return newest.outcome if newest and newest.created_at.timestamp() > after else None


def record_json(record: Record) -> bytes:
    """Indented, with a line for each row of evidence, so that a change reads well in a diff."""
    head = msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(record, evidence=[])))
    if not record.evidence:
        return head + b"\n"
    rows = msgspec.json.Encoder().encode_lines(record.evidence)[:-1].replace(b"\n", b",\n    ")
    return head.removesuffix(b"[]\n}") + b"[\n    " + rows + b"\n  ]\n}\n"


def file_stem(rubric_id: str, judge_name: str) -> str:
    return rubric_id + "." + re.sub(r"[^\w.-]+", "-", judge_name).strip("-")[:60]


def usual_path(record: Record, folder: Path) -> Path:
    return folder / f"{file_stem(record.rubric.id, record.judge.name)}.json"


def write_record(record: Record, path: Path, filed: list[FiledRecord]) -> Path | None:
    """Write a record over each copy of its forerunner, and say where another's was moved to."""
    aside = None
    if path.exists() and (other := read_record(path)).identity != record.identity:
        rubric, fingerprint = other.identity
        aside = path.with_name(f"{path.stem}.{rubric[:6]}-{fingerprint[:12]}.json")
        if not aside.exists() or read_record(aside).created_at <= other.created_at:
            write_atomically(aside, path.read_bytes())
    content = record_json(record)
    copies = [old.path for old in filed if old.record.identity == record.identity]
    for target in dict.fromkeys([*copies, path]):
        write_atomically(target, content)
    return aside
