"""Opening and creating a session file, and its transactions."""

import os
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from gradetui.atomic import atomic_path
from gradetui.errors import InputError, StoreError, suggest
from gradetui.store.migrations import APPLICATION_ID, FORMAT_VERSION, migrate, script

SESSIONS_FOLDER = Path("sessions")
LOCK_WAIT_SECONDS = 30.0

_NOT_A_SESSION = ("this is not a gradetui session.", "Make one with `gradetui new`.")
_NO_ACCESS = "Ask for write access to the file and its folder, or work on a copy."
_FAULTS = {
    sqlite3.SQLITE_BUSY: ("another program has it locked.", "Close that program and try again."),
    sqlite3.SQLITE_FULL: ("the disk is full.", "Free some space and try again."),
    sqlite3.SQLITE_READONLY: ("the file or its folder is read-only.", _NO_ACCESS),
    sqlite3.SQLITE_CANTOPEN: ("the file or its journal cannot be opened.", _NO_ACCESS),
    sqlite3.SQLITE_IOERR: ("the disk refused a read or write.", "Check its space and connection."),
    sqlite3.SQLITE_CORRUPT: ("the file is damaged or cut short.", "Copy it again from its source."),
    sqlite3.SQLITE_NOTADB: _NOT_A_SESSION,
}


class Settings(Struct, kw_only=True):
    uuid: str
    seed: int
    reviews: int
    created_at: float


def new_settings(seed: int | None = None, reviews: int = 1) -> Settings:
    from uuid import uuid4

    chosen_seed = int.from_bytes(os.urandom(4)) if seed is None else seed
    return Settings(uuid=str(uuid4()), seed=chosen_seed, reviews=reviews, created_at=time.time())


class Session:
    """An open session. Use it in a `with` block, which closes it and explains disk faults."""

    settings: Settings

    def __init__(self, db: sqlite3.Connection, path: Path | None) -> None:
        self.db = db
        self.path = path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.db.close()
        self._explain(error)

    @property
    def name(self) -> str:
        """What a user types to mean this session."""
        if self.path is None:
            return "the run"
        return self.path.stem if self.path.parent == SESSIONS_FOLDER else str(self.path)

    @contextmanager
    def write(self) -> Iterator[None]:
        """All or nothing, and on the disk when the outermost block ends."""
        yield from self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def read(self) -> Iterator[None]:
        """One unchanging view for several queries. Writers wait for it, so keep it short."""
        yield from self._transaction("BEGIN")

    def setting(self, name: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return msgspec.json.decode(row[0]) if row else default

    def set_settings(self, **values: object) -> None:
        rows = [(name, to_json(value)) for name, value in values.items()]
        with self.write():
            self.db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
            self._load_settings()

    def _load_settings(self) -> None:
        values = {name: self.setting(name) for name in Settings.__struct_fields__}
        self.settings = msgspec.convert(values, Settings)

    def _transaction(self, begin: str) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        try:
            self.db.execute(begin)
            yield
            self.db.commit()
        except BaseException as error:
            self.db.rollback()
            self._explain(error)
            raise

    def _explain(self, error: BaseException | None) -> None:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if primary_code in _FAULTS:
            raise StoreError(*_FAULTS[primary_code], file=self.path) from error


def to_json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def from_json(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def session_path(name: str | Path) -> Path:
    """A path that ends in `.db` as it stands, and a name as `sessions/NAME.db`."""
    path = Path(name)
    if path.suffix.lower() == ".db":
        return path
    if path.name != str(name) or path.name.startswith(".") or not path.name.strip():
        raise InputError(
            f"'{name}' is neither a session's name nor a session file.",
            "Give a name without slashes, or a path that ends in .db.",
        )
    return SESSIONS_FOLDER / f"{name}.db"


def session_files() -> list[Path]:
    return sorted(SESSIONS_FOLDER.glob("*.db"))


def open_session(name: str | Path, lock_wait: float = LOCK_WAIT_SECONDS) -> Session:
    path = session_path(name)
    if not path.is_file():
        if Path(name).is_file():
            raise InputError(*_NOT_A_SESSION, file=name)
        known = [file.stem for file in session_files()]
        remedy = suggest(path.stem, known) if known else "Make one with `gradetui new`."
        raise InputError("there is no such session.", remedy, file=path)
    session = Session(_connect(path, lock_wait), path)
    try:
        _prepare(session)
    except BaseException as error:
        session.__exit__(type(error), error, None)
        raise
    return session


def _connect(path: Path, lock_wait: float) -> sqlite3.Connection:
    try:
        return sqlite3.connect(path, timeout=lock_wait, isolation_level=None)
    except sqlite3.OperationalError as error:
        raise StoreError(*_FAULTS[sqlite3.SQLITE_CANTOPEN], file=path) from error


def _prepare(session: Session) -> None:
    db = session.db
    # EXTRA is FULL plus a sync of the folder, without which a power cut can undo a commit.
    db.executescript(
        "PRAGMA trusted_schema = OFF; PRAGMA synchronous = EXTRA; PRAGMA cache_size = -65536;"
    )
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise InputError(*_NOT_A_SESSION, file=session.path)
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise InputError(
            f"it has session format {version}, and this gradetui reads up to {FORMAT_VERSION}.",
            "Upgrade gradetui.",
            file=session.path,
        )
    if version < FORMAT_VERSION:
        migrate(db)
    try:
        session._load_settings()
    except msgspec.DecodeError as error:
        raise StoreError(*_FAULTS[sqlite3.SQLITE_CORRUPT], file=session.path) from error


@contextmanager
def create_session(name: str | Path, settings: Settings) -> Iterator[Session]:
    """Yield a new session to fill. Its file appears only if the block succeeds."""
    path = session_path(name)
    if path.exists():
        raise InputError(
            "it already exists.",
            "Choose another name, or add to a session with `gradetui import items`.",
            file=path,
        )
    with atomic_path(path, overwrite=False) as draft, Session(_connect(draft, 0), path) as session:
        if path.parent.stat().st_mode & stat.S_IWGRP:  # a folder that a team shares
            draft.chmod(draft.stat().st_mode | stat.S_IRGRP | stat.S_IWGRP)
        # A draft that fails is thrown away, and one that succeeds is synced once.
        session.db.executescript(
            "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;"
        )
        migrate(session.db)
        with session.write():
            session.set_settings(**msgspec.structs.asdict(settings))
            yield session


def memory_session() -> Session:
    """An empty session that is never saved."""
    session = Session(sqlite3.connect(":memory:", isolation_level=None), None)
    for version in range(1, FORMAT_VERSION + 1):
        session.db.executescript(script(version))
    session.set_settings(**msgspec.structs.asdict(new_settings(seed=0)))
    return session
