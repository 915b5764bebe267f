"""What SQLite's errors mean to the person who met them."""

import os
import sqlite3
from pathlib import Path

from gradetui.errors import InputError, StoreError
from gradetui.store.journal import journal_of

NOT_A_SESSION = ("this is not a gradetui session.", "Make one with `gradetui new`.")
DAMAGED = ("the file is damaged or cut short.", "Copy it again from its source.")
ONLY_A_PACK = (
    "this is a pack, which takes only its own reviewer's labels.",
    "Grade it with `gradetui label`. For anything else, `gradetui merge` it and use its session.",
)
PACK_GUARD = "not in a pack"  # what a pack's temporary triggers raise

_NO_ACCESS = "Ask for write access to the file and its folder, or work on a copy."
_DAMAGE_WITHOUT_A_CODE = ("Could not decode to UTF-8", "unsupported file format")
_FAULTS = {
    sqlite3.SQLITE_BUSY: ("another program has it locked.", "Close that program and try again."),
    sqlite3.SQLITE_FULL: ("the disk is full.", "Free some space and try again."),
    sqlite3.SQLITE_READONLY: ("the file or its folder is read-only.", _NO_ACCESS),
    sqlite3.SQLITE_CANTOPEN: ("the file or its journal cannot be opened.", _NO_ACCESS),
    sqlite3.SQLITE_IOERR: ("the disk refused a read or write.", "Check its space and connection."),
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: NOT_A_SESSION,
}


def explain(error: BaseException | None, path: Path | None) -> None:
    """Raise a plain error in place of one that the file or its disk caused."""
    if isinstance(error, StoreError):
        error.file = error.file or path
    if not isinstance(error, sqlite3.Error):
        return
    if str(error) == PACK_GUARD:
        raise InputError(*ONLY_A_PACK, file=path) from error
    if str(error).startswith(_DAMAGE_WITHOUT_A_CODE):
        raise StoreError(*DAMAGED, file=path) from error
    code = getattr(error, "sqlite_errorcode", 0)
    if path and _cannot_roll_back(code, journal_of(path)):
        raise StoreError(
            f"a write was cut short, and it cannot be undone from {journal_of(path).name} here.",
            "Keep that file. Have its owner run `gradetui status` on the session, "
            "in a folder that they can write to.",
            file=path,
        ) from error
    if fault := _FAULTS.get(code & 0xFF):
        raise StoreError(*fault, file=path) from error


def is_read_only(error: StoreError) -> bool:
    """Whether `explain` raised this for a file or folder that cannot be written to."""
    return error.remedy == _NO_ACCESS


def _cannot_roll_back(code: int, journal: Path) -> bool:
    if code == sqlite3.SQLITE_CANTOPEN:
        return os.access(journal, os.F_OK) and not os.access(journal, os.R_OK | os.W_OK)
    return code in (sqlite3.SQLITE_READONLY_ROLLBACK, sqlite3.SQLITE_IOERR_DELETE)
