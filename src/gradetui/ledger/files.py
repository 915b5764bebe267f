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
    name: str
    inode: int
    size: int
    modified: int


class _Listing(NamedTuple):
    steps: tuple[_File, ...]
    records: tuple[_File, ...]
    attempts: tuple[_File, ...]
    opened: tuple[_File, ...]
    spot_checks: tuple[_File, ...]


def read_ledger(folder: Path) -> Ledger:
    """The ledger in a calibrations folder, after what earlier releases left there."""
    # Release 0.1 wrote the second when it was run from sessions/.
    places = [folder, folder.parent / SESSIONS / CALIBRATIONS]
    parts = (LEDGER, ".", "history/attempts", "history/opened", "spot-checks")
    listing = [tuple(file for place in places for file in _list(place / part)) for part in parts]
    return _read_listed(folder, _Listing(*listing))


def _list(folder: Path) -> Iterator[_File]:
    """Its visible JSON files. A folder that cannot be listed raises, which `glob` would hide."""
    if not folder.is_dir():
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith(".json") and not entry.name.startswith(".") and entry.is_file():
            status = entry.stat()
            yield _File(entry.path, entry.name, status.st_ino, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _read_listed(folder: Path, listing: _Listing) -> Ledger:
    steps = [_read_step(file) for file in listing.steps]
    later = [step for step in steps if step.number]
    first = [step for step in steps if not step.number]
    for file in listing.attempts:
        first += _read_record(file)
    for file in listing.opened:
        opened = _decode(file.path, _content(file), releases.OpenedLabels)
        first += releases.opening_steps(opened.rubric, opened.wording_key, opened.labels)
    kept = {id(step) for step in first}
    for file in listing.records:
        if not (later and _is_summary(file)):  # where there is a ledger, it alone decides
            first += _read_record(file)
    first = releases.without_repeats(first)
    checks = [
        _decode(file.path, _content(file), releases.SpotCheck) for file in listing.spot_checks
    ]
    checked = list(releases.spot_check_steps(checks, first))
    # Git ignores what is under sessions/, so a clone would lack those.
    if all(Path(file.path).parent.parent == folder for file in listing.spot_checks):
        kept.update(map(id, checked))
    first = releases.without_repeats([*first, *checked])
    only_in_records = [step for step in first if id(step) not in kept]
    return Ledger(folder, _in_order(first, later), only_in_records=only_in_records)


def _in_order(first: Sequence[Step], later: Sequence[Step]) -> list[Step]:
    """`later` comes in the order of its files' names, so ties between branches go by hash."""
    text_keys = {
        content_hash: text
        for step in ([*first, *later] if first else [])
        for entry in step.entries
        for text, content_hash in entry.content_hashes.items()
    }
    if text_keys:
        first = [releases.with_text_keys(step, text_keys) for step in first]
    return sorted(first, key=lambda step: step.at) + sorted(later, key=lambda step: step.number)


@lru_cache(maxsize=20_000)
def _read_step(file: _File) -> Step:
    content = _content(file)
    step = _decode(file.path, content, Step)
    # Git or an editor may have changed its white space.
    if (
        _hash(content[:-1]) not in file.name
        and _hash(msgspec.json.format(content, indent=-1)) not in file.name
    ):
        cause = "it has been edited, and a file of the ledger is written only once."
        raise InputError(cause, "Restore it from version control.", file=file.path)
    return step


@lru_cache(maxsize=20_000)
def _read_record(file: _File) -> list[Step]:
    try:
        return releases.trusted_steps(read_checked(Path(file.path)))
    except NotARecord:
        if Path(file.path).parent.name == "attempts":
            raise
        return []


def _is_summary(file: _File) -> bool:
    """Whether it is a record of today's format, even one that a conflict in git has damaged."""
    return f'"{RECORD_FORMAT}"'.encode() in _content(file)


def _content(file: _File) -> bytes:
    with open(file.path, "rb") as opened:  # noqa: PTH123 (a Path for each of 1,000s takes longer)
        return opened.read().removeprefix(BYTE_ORDER_MARK)


def _decode(path: str, content: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except UNREADABLE as error:
        cause = f"it cannot be read, and may hold evidence against a judge: {error}."
        raise InputError(cause, _RESTORE, file=path) from None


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
    every = [*ledger.steps, *steps]
    first = releases.without_repeats(step for step in every if not step.number)
    return Ledger(
        ledger.folder, _in_order(first, [step for step in every if step.number]), unsaved=True
    )


def with_record(ledger: Ledger, record: Record) -> Ledger:
    """A record from another folder stands on its own evidence, unless a ledger decides."""
    is_decided = record.format == RECORD_FORMAT and any(step.number for step in ledger.steps)
    is_known = any(decision.at == record.created_at for decision in ledger.decisions())
    return (
        ledger
        if is_decided or is_known
        else with_unsaved_steps(ledger, releases.record_steps(record))
    )
