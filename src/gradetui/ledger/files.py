"""calibrations/ledger/: reading its files in order, and adding one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from gradetui.errors import InputError
from gradetui.ledger import releases
from gradetui.ledger.entries import STEP_FORMAT, Entry, Step
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.record import (
    BYTE_ORDER_MARK,
    RECORD_FORMAT,
    UNREADABLE,
    NotARecord,
    Record,
    read_checked,
)
from gradetui.model.files import write_atomically
from gradetui.model.project import CALIBRATIONS, SESSIONS

LEDGER = "ledger"
_HASH_LENGTH = 12
_RESTORE = "Restore it from version control, or upgrade gradetui if a newer one wrote it."
T = TypeVar("T")


class _File(NamedTuple):
    """One version of a file. A command asks for the ledger several times, and reads it once."""

    path: str
    version: tuple[int, int, int]

    def content(self) -> bytes:
        with open(self.path, "rb") as opened:  # noqa: PTH123 (a Path for each of 1,000s is slow)
            return opened.read().removeprefix(BYTE_ORDER_MARK)


def read_ledger(folder: Path) -> Ledger:
    """The ledger in a calibrations folder, after what earlier releases left there."""
    # Release 0.1 wrote the second when it was run from sessions/.
    places = [folder, folder.parent / SESSIONS / CALIBRATIONS]
    parts = (LEDGER, ".", "history/attempts", "history/opened", "spot-checks")
    files = [tuple(file for place in places for file in _list(place / part)) for part in parts]
    return _read_listed(folder, *files)


def _list(folder: Path) -> Iterator[_File]:
    """Its visible JSON files. A folder that cannot be listed raises, which `glob` would hide."""
    if not folder.is_dir():
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith(".json") and not entry.name.startswith(".") and entry.is_file():
            status = entry.stat()
            yield _File(entry.path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=1)
def _read_listed(folder: Path, *files: tuple[_File, ...]) -> Ledger:
    step_files, records, attempts, openings, spot_checks = files
    steps = [_read_step(file) for file in step_files]
    has_ledger = any(step.number for step in steps)
    steps += [step for file in attempts for step in _read_record(file)]
    for opened in (_decode(file, file.content(), releases.OpenedLabels) for file in openings):
        steps += releases.opening_steps(opened.rubric, opened.wording_key, opened.labels)
    kept = set(map(id, steps))
    for file in records:
        # Where there is a ledger, it alone decides, even if a conflict in git has damaged a record.
        if not (has_ledger and f'"{RECORD_FORMAT}"'.encode() in file.content()):
            steps += _read_record(file)
    checks = [_decode(file, file.content(), releases.SpotCheck) for file in spot_checks]
    first = releases.without_repeats(step for step in steps if not step.number)
    checked = list(releases.spot_check_steps(checks, first))
    # Git ignores what is under sessions/, so a clone would lack those.
    if all(Path(file.path).parent.parent == folder for file in spot_checks):
        kept.update(map(id, checked))
    first = releases.without_repeats([*first, *checked])
    only_in_records = [step for step in first if id(step) not in kept]
    return Ledger(folder, _in_order([*steps, *checked]), only_in_records)


def _in_order(steps: Sequence[Step]) -> list[Step]:
    """They come in the order of their files' names, so ties between branches go by hash."""
    first = releases.without_repeats(step for step in steps if not step.number)
    entries = (entry for step in (steps if first else []) for entry in step.entries)
    if keys := {old: key for entry in entries for key, old in entry.content_hashes.items()}:
        first = [releases.with_text_keys(step, keys) for step in first]
    later = sorted((step for step in steps if step.number), key=lambda step: step.number)
    return sorted(first, key=lambda step: step.at) + later


@lru_cache(maxsize=20_000)
def _read_step(file: _File) -> Step:
    content, name = file.content(), file.path.rpartition(os.sep)[2]
    step = _decode(file, content, Step)
    # Git or an editor may have changed its white space.
    if _hash(content[:-1]) in name or _hash(msgspec.json.format(content, indent=-1)) in name:
        return step
    cause = "it has been edited, and a file of the ledger is written only once."
    raise InputError(cause, "Restore it from version control.", file=file.path)


@lru_cache(maxsize=20_000)
def _read_record(file: _File) -> list[Step]:
    try:
        return releases.trusted_steps(read_checked(Path(file.path)))
    except NotARecord:
        if Path(file.path).parent.name == "attempts":
            raise
        return []


def _decode(file: _File, content: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except UNREADABLE as error:
        cause = f"it cannot be read, and may hold evidence against a judge: {error}."
        raise InputError(cause, _RESTORE, file=file.path) from None


def _hash(compact: bytes) -> str:
    return sha256(compact).hexdigest()[:_HASH_LENGTH]


def next_step(ledger: Ledger, entries: list[Entry]) -> Step:
    number = ledger.steps[-1].number + 1 if ledger.steps else 1
    return Step(format=STEP_FORMAT, number=number, at=datetime.now(UTC), entries=entries)


def write_steps(ledger: Ledger, steps: Iterable[Step]) -> None:
    """Add the steps, after any that so far only a record holds, as records are rewritten."""
    for step in [*ledger.only_in_records, *steps]:
        content = msgspec.json.encode(step)
        path = ledger.folder / LEDGER / f"{step.number:06d}-{_hash(content)}.json"
        write_atomically(path, content + b"\n")


def with_unsaved_steps(ledger: Ledger, steps: Iterable[Step]) -> Ledger:
    """The ledger as it would be with these steps."""
    return Ledger(ledger.folder, _in_order([*ledger.steps, *steps]), unsaved=True)


def with_record(ledger: Ledger, record: Record) -> Ledger:
    """A record from another folder stands on its own evidence, unless a ledger decides."""
    is_decided = record.format == RECORD_FORMAT and any(step.number for step in ledger.steps)
    is_known = any(decision.at == record.created_at for decision in ledger.decisions())
    steps = releases.record_steps(record)
    return ledger if is_decided or is_known else with_unsaved_steps(ledger, steps)
