"""Finding, opening and creating session files."""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from msgspec.structs import asdict

from gradetui.errors import InputError, StoreError, suggest
from gradetui.model.files import atomic_path, write_atomically
from gradetui.model.project import SESSIONS, SESSIONS_GITIGNORE, sessions_folder
from gradetui.store.migrations import FORMAT_VERSION, build_schema, checked_format, migrate
from gradetui.store.pack_checks import guard_pack
from gradetui.store.session import (
    NO_ACCESS,
    NOT_A_SESSION,
    Session,
    Settings,
    explain,
    new_settings,
)

LOCK_WAIT_SECONDS = 30.0
OLDEST_SQLITE = (3, 34)
_PAGE_BYTES = 8192  # items of 2 KB would leave half of each smaller page empty


def session_path(name: str | Path) -> Path:
    """A path that ends in `.db` as it stands, and a name as `sessions/NAME.db`."""
    path = Path(name)
    if path.suffix.lower() == ".db":
        return path
    if path.name != str(name) or path.name.startswith(".") or not path.name.strip():
        remedy = "Give a name without slashes, or a path that ends in .db."
        raise InputError(f"'{name}' is neither a session's name nor a session file.", remedy)
    return sessions_folder() / f"{name}.db"


def session_files() -> list[Path]:
    return sorted(sessions_folder().glob("*.db"))


def open_session(name: str | Path, lock_wait: float = LOCK_WAIT_SECONDS) -> Session:
    """Open a session for reading and writing, and bring an older format up to date."""
    path = session_path(name)
    if not path.is_file():
        if Path(name).suffix.lower() == ".html":
            raise InputError("this is a page, and no session.", "Open it in a browser.", file=name)
        if Path(name).is_file():
            raise InputError(*NOT_A_SESSION, file=name)
        known = [file.stem for file in session_files()]
        remedy = suggest(path.stem, known) if known else "Make one with `gradetui new`."
        raise InputError("there is no such session.", remedy, file=path)
    session = Session(_connect(path, lock_wait), path)
    try:
        version = checked_format(session, path)
        # EXTRA is FULL plus a sync of the folder, without which a power cut can undo a commit.
        # Another program may have left the file in WAL mode, where labels lie in a second file.
        session.db.executescript(
            "PRAGMA synchronous = EXTRA; PRAGMA journal_mode = DELETE; PRAGMA cache_size = -65536;"
        )
        if os.name == "posix" and path.stat().st_mode & stat.S_IWGRP:
            session.group_file = path.resolve()
        is_copy = version < FORMAT_VERSION and not _migrate_in_place(session)
        if is_copy:
            _switch_to_migrated_copy(session)
        session.load_settings()
        if session.is_pack:
            guard_pack(session)
        if is_copy:  # a write to the copy would be lost in silence
            session.db.execute("PRAGMA query_only = ON")
    except BaseException as error:
        session.__exit__(type(error), error, None)
        raise
    return session


@contextmanager
def inspect_session(path: Path, lock_wait: float = LOCK_WAIT_SECONDS) -> Iterator[Session]:
    """One unchanging view of a file, which is never written to, even to migrate it."""
    if not path.is_file():
        raise InputError("there is no such file.", "Check its path.", file=path)
    with Session(_connect(path, lock_wait, "ro"), path) as session:
        if checked_format(session, path) < FORMAT_VERSION:
            _switch_to_migrated_copy(session)
        with session.read():
            session.load_settings()
            yield session


def _migrate_in_place(session: Session) -> bool:
    """False if the file or its folder is read-only."""
    try:
        migrate(session)
    except StoreError as error:
        if error.remedy == NO_ACCESS:
            return False
        raise
    return True


def _switch_to_migrated_copy(session: Session) -> None:
    with closing(session.db) as original:
        session.db, session.group_file = _connect(None), None
        original.backup(session.db)
    migrate(session)


def sqlite_uri(path: PurePath, mode: str) -> str:
    """A `file:` URI with no host, which SQLite would refuse. A UNC path then has four slashes."""
    absolute = path.as_posix() if path.as_posix().startswith("/") else f"/{path.as_posix()}"
    return f"file://{quote(absolute, safe='/:', errors='surrogateescape')}?mode={mode}"


def _connect(path: Path | None, lock_wait: float = 0, mode: str = "rw") -> sqlite3.Connection:
    """With no path, to a temporary database, which SQLite spills to a file once it is large."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}, which is too old.",
            f"Use a Python with SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later.",
        )
    address = sqlite_uri(path.absolute(), mode) if path else ""
    try:
        db = sqlite3.connect(address, timeout=lock_wait, isolation_level=None, uri=True)
    except sqlite3.Error as error:
        explain(error, path)
        raise
    db.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON;")
    return db


@contextmanager
def create_session(name: str | Path, settings: Settings) -> Iterator[Session]:
    """Yield a new session to fill. Its file appears only if the block succeeds."""
    path = session_path(name)
    if path.exists():
        remedy = "Choose another name, or add to a session with `gradetui import items`."
        raise InputError("it already exists.", remedy, file=path)
    is_new_folder = not path.parent.exists()
    is_first = path.parent.name == SESSIONS and not any(path.parent.glob("*.db"))
    with atomic_path(path, overwrite=False) as draft, Session(_connect(draft), path) as session:
        # A draft that fails is thrown away, and one that succeeds is synced once.
        session.db.executescript(
            f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = MEMORY;"
            "PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;"
        )
        build_schema(session.db)
        with session.write():
            session.set_settings(**asdict(settings))
            yield session
    # Git ignores this file too, so no clone has it. A folder that was there may hold other things.
    if is_first and not (ignore := path.parent / ".gitignore").exists():
        only_sessions = SESSIONS_GITIGNORE.replace(b"*", b"*-questions*.txt\n*.db")
        write_atomically(ignore, SESSIONS_GITIGNORE if is_new_folder else only_sessions)


def memory_session() -> Session:
    """An empty session that is never saved."""
    session = Session(_connect(None), None)
    build_schema(session.db)
    session.set_settings(**asdict(new_settings(seed=0)))
    return session
