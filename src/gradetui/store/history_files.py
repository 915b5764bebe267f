"""calibrations/history/: past attempts, opened labels and practice runs, outside any session.

Each file is written once, under a name that its content decides, so git merges never conflict.
No file holds the text of an item.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from gradetui.errors import InputError, StoreError
from gradetui.ledger.history import (
    OPENED_FORMAT,
    PRACTICE_FORMAT,
    HistoryEntries,
    OpenedLabels,
    PracticeRun,
)
from gradetui.ledger.record import ParsedRecord, Record, parse_record
from gradetui.model.files import write_atomically
from gradetui.model.hashing import digest
from gradetui.model.project import CALIBRATIONS
from gradetui.store.openings import AttemptKey, attempt_records, opened_labels, practised
from gradetui.store.rubrics import all_rubrics
from gradetui.store.session import DAMAGED, Session

HISTORY = "history"
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
T = TypeVar("T")


def file_stem(rubric_id: str, judge_name: str) -> str:
    return rubric_id + "." + re.sub(r"[^\w.-]+", "-", judge_name).strip("-")[:60]


def attempt_path(record: Record, calibrations: Path) -> Path:
    stem = file_stem(record.rubric.id, record.judge.name)
    name = f"{stem}.{record.created_at:%Y-%m-%d}.{record.checksum[:12]}.json"
    return calibrations / HISTORY / "attempts" / name


def write_attempt(record: Record, written: bytes, calibrations: Path) -> None:
    """Keep a record as it was written, so that its checksum still holds."""
    if not (path := attempt_path(record, calibrations)).exists():
        compact = msgspec.json.format(written.removeprefix(b"\xef\xbb\xbf"), indent=-1)
        write_atomically(path, compact + b"\n")


def write_entry(entry: OpenedLabels | PracticeRun, calibrations: Path) -> None:
    kind = "opened" if isinstance(entry, OpenedLabels) else "practice"
    path = calibrations / HISTORY / kind / f"{entry.rubric}.{digest(entry)[:16]}.json"
    if not path.exists():
        write_atomically(path, msgspec.json.encode(entry) + b"\n")


def read_attempts(calibrations: Path, skip: set[Path]) -> Iterator[ParsedRecord]:
    for path in json_files(calibrations / HISTORY / "attempts"):
        if path not in skip:
            try:
                yield parse_record(path.read_bytes())
            except UNREADABLE as error:
                raise _unreadable(path, error) from None


def read_entries(calibrations: Path) -> HistoryEntries:
    """The opened labels and the practice runs."""
    return HistoryEntries(
        opened=list(_read_all(calibrations / HISTORY / "opened", OpenedLabels)),
        practice=list(_read_all(calibrations / HISTORY / "practice", PracticeRun)),
    )


def _read_all(folder: Path, kind: type[T]) -> Iterator[T]:
    for path in json_files(folder):
        try:
            yield msgspec.json.decode(path.read_bytes(), type=kind)
        except UNREADABLE as error:
            raise _unreadable(path, error) from None


def json_files(folder: Path) -> list[Path]:
    """Its visible JSON files. A folder that cannot be listed raises, which `glob` would hide."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in files if path.match("[!.]*.json")]


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"it cannot be read, and may hide a rejection or opened labels: {error}.",
        "Restore it from version control, or upgrade gradetui if a newer one wrote it.",
        file=path,
    )


def session_attempts(
    session: Session, known: set[AttemptKey]
) -> Iterator[tuple[ParsedRecord, bytes]]:
    for written in attempt_records(session, known):
        try:
            yield parse_record(written), written
        except UNREADABLE:
            raise StoreError(*DAMAGED, file=session.path) from None


def session_entries(session: Session, known: HistoryEntries) -> list[OpenedLabels | PracticeRun]:
    """The session's opened labels and practice runs that are not among those known."""
    found: list[OpenedLabels | PracticeRun] = []
    for session_rubric in all_rubrics(session):
        id, wording_key = session_rubric.rubric.id, session_rubric.rubric.wording_key
        if labels := opened_labels(session_rubric):
            same = [e for e in known.opened if (e.rubric, e.wording_key) == (id, wording_key)]
            opened = {row.item for entry in same for row in entry.labels}
            if new := [row for row in labels if row.item not in opened]:
                found.append(
                    OpenedLabels(
                        format=OPENED_FORMAT, rubric=id, wording_key=wording_key, labels=new
                    )
                )
        runs = [
            PracticeRun(format=PRACTICE_FORMAT, rubric=id, wording_key=wording_key, fingerprint=key)
            for key in practised(session_rubric)
        ]
        found += [run for run in runs if run not in known.practice]
    return found


def carry_over(session: Session) -> None:
    """Copy what a format 1 session remembers into its project, before its migration commits."""
    calibrations = session.project / CALIBRATIONS
    for (record, _), written in session_attempts(session, set()):
        write_attempt(record, written, calibrations)
    for entry in session_entries(session, read_entries(calibrations)):
        write_entry(entry, calibrations)
