"""Opening and creating a session file, and its transactions."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec import Struct

from gradetui.atomic import atomic_path
from gradetui.errors import InputError, StoreError, suggest
from gradetui.store.faults import DAMAGED, NOT_A_SESSION, ONLY_A_PACK, explain
from gradetui.store.journal import group_journal, is_group_writable
from gradetui.store.migrations import (
    APPLICATION_ID,
    FORMAT_VERSION,
    build_schema,
    foreign_part,
    migrate,
)
from gradetui.text import one_line

SESSIONS_FOLDER = Path("sessions")
LOCK_WAIT_SECONDS = 30.0
_PAGE_BYTES = 8192  # items of 2 KB would leave half of each smaller page empty
_READS_A_PAGE = 200

T = TypeVar("T")
_decoder = cache(msgspec.json.Decoder)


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
        self._group_file: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.db.close()
        explain(error, self.path)

    @property
    def name(self) -> str:
        """What a user types to mean this session."""
        if self.path is None:
            return "the run"
        return self.path.stem if self.path.parent == SESSIONS_FOLDER else str(self.path)

    @contextmanager
    def write(self) -> Iterator[None]:
        """All or nothing, and on the disk when the outermost block ends."""
        yield from self._transaction("BEGIN IMMEDIATE", self._group_file)

    @contextmanager
    def read(self) -> Iterator[None]:
        """One unchanging view for several queries. Writers wait for it, so keep it short."""
        yield from self._transaction("BEGIN")

    def paged(self, reads: Iterator[T]) -> Iterator[T]:
        """Takes the file's lock once for a page of reads, and never holds it between pages."""
        while True:
            with self.read():
                page = list(islice(reads, _READS_A_PAGE))
            if not page:
                return
            yield from page

    def setting(self, name: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return from_json(row[0]) if row else default

    @property
    def is_pack(self) -> bool:
        return self.setting("pack_of") is not None

    def refuse_if_pack(self) -> None:
        """For commands that have no meaning on a pack."""
        if self.is_pack:
            raise InputError(*ONLY_A_PACK, file=self.path)

    def set_settings(self, **values: object) -> None:
        rows = [(name, to_json(value)) for name, value in values.items()]
        with self.write():
            self.db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
            self._load_settings()

    def _load_settings(self) -> None:
        values = {name: self.setting(name) for name in Settings.__struct_fields__}
        self.settings = from_json(to_json(values), Settings)

    def _transaction(self, begin: str, group_file: Path | None = None) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        try:
            self.db.execute(begin)
            with group_journal(self.db, group_file) if group_file else nullcontext():
                yield
            self.db.commit()
        except BaseException as error:
            self.db.rollback()
            explain(error, self.path)
            raise


def to_json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def from_json(text: str | None, kind: Any = Any) -> Any:
    try:
        return None if text is None else _decoder(kind).decode(text)
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
        raise StoreError(*DAMAGED) from error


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
            raise InputError(*NOT_A_SESSION, file=name)
        known = [file.stem for file in session_files()]
        remedy = suggest(path.stem, known) if known else "Make one with `gradetui new`."
        raise InputError("there is no such session.", remedy, file=path)
    session = Session(_connect(path, lock_wait), path)
    try:
        if (version := _check_format(session, path)) < FORMAT_VERSION:
            migrate(session.db, version)
        # EXTRA is FULL plus a sync of the folder, without which a power cut can undo a commit.
        # Another program may have left the file in WAL mode, where labels lie in a second file.
        session.db.executescript(
            "PRAGMA synchronous = EXTRA; PRAGMA journal_mode = DELETE; PRAGMA cache_size = -65536;"
        )
        session._load_settings()
        session._group_file = path.resolve() if is_group_writable(path) else None
        if session.is_pack:
            from gradetui.store.pack_checks import guard_pack

            guard_pack(session)
    except BaseException as error:
        session.__exit__(type(error), error, None)
        raise
    return session


@contextmanager
def inspect_session(path: Path) -> Iterator[Session]:
    """One unchanging view of a received file, which is neither migrated nor written to."""
    if not path.is_file():
        raise InputError("there is no such file.", "Check its path.", file=path)
    with Session(_connect(path, LOCK_WAIT_SECONDS, "ro"), path) as session, session.read():
        _check_format(session, path)
        session._load_settings()
        yield session


def _connect(path: Path, lock_wait: float, mode: str = "rw") -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        db = sqlite3.connect(address, timeout=lock_wait, isolation_level=None, uri=True)
    except sqlite3.Error as error:
        explain(error, path)
        raise
    db.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON;")
    return db


def _check_format(session: Session, path: Path) -> int:
    """Return the file's format, once sure that the file is whole and its schema is ours."""
    with session.read():
        application, version, page_size = (
            int(session.db.execute(f"PRAGMA {name}").fetchone()[0])
            for name in ("application_id", "user_version", "page_size")
        )
        if application != APPLICATION_ID or version < 1:
            raise InputError(*NOT_A_SESSION, file=path)
        if version > FORMAT_VERSION:
            raise InputError(
                f"it has session format {version}, and this gradetui reads up to {FORMAT_VERSION}.",
                "Upgrade gradetui.",
                file=path,
            )
        if path.stat().st_size % page_size:  # SQLite would fill the last page with zeros
            raise StoreError(*DAMAGED, file=path)
        try:
            part = foreign_part(session.db, version)
        except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged bytes
            raise StoreError(*DAMAGED, file=path) from error
        if part:
            raise InputError(
                f"its {one_line(part)} is not as gradetui makes it.",
                "Use a copy that no other program has changed.",
                file=path,
            )
    return version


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
        # A draft that fails is thrown away, and one that succeeds is synced once.
        session.db.executescript(
            f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = MEMORY;"
            "PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;"
        )
        build_schema(session.db)
        with session.write():
            session.set_settings(**msgspec.structs.asdict(settings))
            yield session


def memory_session() -> Session:
    """An empty session that is never saved."""
    session = Session(sqlite3.connect(":memory:", isolation_level=None), None)
    build_schema(session.db)
    session.set_settings(**msgspec.structs.asdict(new_settings(seed=0)))
    return session
