"""Finding, opening and creating session files."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

import msgspec

from gradetui.errors import InputError, StoreError, suggest
from gradetui.model.files import atomic_path, write_atomically
from gradetui.model.project import SESSIONS, SESSIONS_GITIGNORE, sessions_folder
from gradetui.model.text import one_line
from gradetui.store.migrations import (
    APPLICATION_ID,
    FORMAT_VERSION,
    build_schema,
    foreign_part,
    migrate,
)
from gradetui.store.pack_checks import guard_pack
from gradetui.store.session import (
    DAMAGED,
    NOT_A_SESSION,
    Session,
    Settings,
    explain,
    is_group_writable,
    is_read_only,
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
        raise InputError(
            f"'{name}' is neither a session's name nor a session file.",
            "Give a name without slashes, or a path that ends in .db.",
        )
    return sessions_folder() / f"{name}.db"


def session_files() -> list[Path]:
    return sorted(sessions_folder().glob("*.db"))


def open_session(name: str | Path, lock_wait: float = LOCK_WAIT_SECONDS) -> Session:
    """Open a session for reading and writing, and bring an older format up to date."""
    path = session_path(name)
    if not path.is_file():
        if Path(name).is_file():
            raise InputError(*NOT_A_SESSION, file=name)
        known = [file.stem for file in session_files()]
        remedy = suggest(path.stem, known) if known else "Make one with `gradetui new`."
        raise InputError("there is no such session.", remedy, file=path)
    session = Session(_connect(path, lock_wait), path)
    try:
        version = _check_format(session, path)
        # EXTRA is FULL plus a sync of the folder, without which a power cut can undo a commit.
        # Another program may have left the file in WAL mode, where labels lie in a second file.
        session.db.executescript(
            "PRAGMA synchronous = EXTRA; PRAGMA journal_mode = DELETE; PRAGMA cache_size = -65536;"
        )
        session.group_file = path.resolve() if is_group_writable(path) else None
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
        if _check_format(session, path) < FORMAT_VERSION:
            _switch_to_migrated_copy(session)
        with session.read():
            session.load_settings()
            yield session


def _migrate_in_place(session: Session) -> bool:
    """Migrate in one transaction. False if the file or its folder is read-only."""
    try:
        with session.write():
            migrate(session.db)
    except StoreError as error:
        if is_read_only(error):
            return False
        raise
    return True


def _switch_to_migrated_copy(session: Session) -> None:
    copy = sqlite3.connect("", isolation_level=None)  # a temporary file that SQLite deletes
    with closing(session.db) as original:
        session.db, session.group_file = copy, None
        original.backup(copy)
    copy.execute("PRAGMA trusted_schema = OFF")
    with session.write():
        migrate(copy)


def sqlite_uri(path: PurePath, mode: str) -> str:
    """A `file:` URI with no host, which SQLite would refuse. A UNC path then has four slashes."""
    absolute = path.as_posix() if path.as_posix().startswith("/") else f"/{path.as_posix()}"
    return f"file://{quote(absolute, safe='/:', errors='surrogateescape')}?mode={mode}"


def _connect(path: Path, lock_wait: float, mode: str = "rw") -> sqlite3.Connection:
    _require_recent_sqlite()
    address = sqlite_uri(path.absolute(), mode)
    try:
        db = sqlite3.connect(address, timeout=lock_wait, isolation_level=None, uri=True)
    except sqlite3.Error as error:
        explain(error, path)
        raise
    db.executescript("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON;")
    return db


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}, which is too old.",
            f"Use a Python with SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later.",
        )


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
    is_new_folder = not path.parent.exists()
    is_first = path.parent.name == SESSIONS and not any(path.parent.glob("*.db"))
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
    # Git ignores this file too, so no clone has it. A folder that was there may hold other things.
    if is_first and not (ignore := path.parent / ".gitignore").exists():
        only_sessions = SESSIONS_GITIGNORE.replace(b"*", b"*-questions*.txt\n*.db")
        write_atomically(ignore, SESSIONS_GITIGNORE if is_new_folder else only_sessions)


def memory_session() -> Session:
    """An empty session that is never saved. SQLite spills a large one to a temporary file."""
    _require_recent_sqlite()
    session = Session(sqlite3.connect("", isolation_level=None), None)
    build_schema(session.db)
    session.set_settings(**msgspec.structs.asdict(new_settings(seed=0)))
    return session
