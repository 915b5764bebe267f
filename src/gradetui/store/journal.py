"""The rollback journal of a session that several Unix users write to.

SQLite makes the journal in its writer's own group. After a crash nobody else could roll it back,
and the session would be shut to the team until that one person returned.
"""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def journal_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-journal")


def is_group_writable(path: Path) -> bool:
    return os.name == "posix" and bool(path.stat().st_mode & stat.S_IWGRP)


@contextmanager
def group_journal(db: sqlite3.Connection, path: Path) -> Iterator[None]:
    """Create an empty journal, in the session's group, for SQLite to use.

    Enter with the write lock held and nothing written yet: any journal then there is left over.
    """
    journal = journal_of(path)
    with suppress(OSError):  # SQLite then makes its own, or says why it cannot
        session_file = path.stat()
        journal.unlink(missing_ok=True)
        handle = os.open(journal, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        try:
            os.fchmod(handle, session_file.st_mode & 0o666)
            os.fchown(handle, -1, session_file.st_gid)
        finally:
            os.close(handle)
    changes = db.total_changes
    try:
        yield
    finally:
        with suppress(OSError):
            # SQLite removes only a journal that it has used.
            if db.in_transaction and db.total_changes == changes and not journal.stat().st_size:
                journal.unlink()
