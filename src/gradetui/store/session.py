"""An open session: its settings, its transactions, and what SQLite's errors mean."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, StoreError
from gradetui.model.paging import batched
from gradetui.model.project import find_project, sessions_folder

if TYPE_CHECKING:
    from sqlite_utils.db import Table

NOT_A_SESSION = ("this is not a gradetui session.", "Make one with `gradetui new`.")
DAMAGED = ("the file is damaged or cut short.", "Copy it again from its source.")
ONLY_A_PACK = (
    "this is a pack, which takes only its own reviewer's labels.",
    "Grade it with `gradetui label`. For anything else, `gradetui merge` it and use its session.",
)
PACK_GUARD = "not in a pack"  # what a pack's temporary triggers raise
LISTED = (
    "(SELECT value FROM json_each(:listed))"  # for `IN`, since parameters are limited in number
)

NO_ACCESS = "Ask for write access to the file and its folder, or work on a copy."
_DAMAGE_WITHOUT_A_CODE = ("Could not decode to UTF-8", "unsupported file format")
_FAULTS = {
    sqlite3.SQLITE_BUSY: ("another program has it locked.", "Close that program and try again."),
    sqlite3.SQLITE_FULL: ("the disk is full.", "Free some space and try again."),
    sqlite3.SQLITE_READONLY: ("the file or its folder is read-only.", NO_ACCESS),
    sqlite3.SQLITE_CANTOPEN: ("the file or its journal cannot be opened.", NO_ACCESS),
    sqlite3.SQLITE_IOERR: ("the disk refused a read or write.", "Check its space and connection."),
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: NOT_A_SESSION,
}
_PAGE = 500
_decoder = cache(msgspec.json.Decoder)


class Settings(Struct, kw_only=True):
    uuid: str
    seed: int
    reviews: int
    created_at: float


def new_settings(seed: int | None = None, reviews: int = 1) -> Settings:
    chosen_seed = int.from_bytes(os.urandom(4)) if seed is None else seed
    return Settings(uuid=str(uuid4()), seed=chosen_seed, reviews=reviews, created_at=time.time())


class Session:
    """An open session. Use it in a `with` block, which closes it and explains disk faults."""

    settings: Settings

    def __init__(self, db: sqlite3.Connection, path: Path | None) -> None:
        self.db = db
        self.path = path
        self.group_file: Path | None = None  # the file, where a Unix group shares it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.db.close()
        explain(error, self.path)

    @cached_property
    def name(self) -> str:
        """What a user types to mean this session."""
        if not self.path:
            return "the run"
        is_usual = self.path.parent.resolve() == sessions_folder().resolve()
        return self.path.stem if is_usual else str(self.path)

    @cached_property
    def project(self) -> Path:
        """The folder of the project that this session belongs to."""
        return find_project(self.path)

    @contextmanager
    def write(self) -> Iterator[None]:
        """All or nothing, and on the disk when the outermost block ends."""
        yield from self._transaction("BEGIN IMMEDIATE", self.group_file)

    @contextmanager
    def read(self) -> Iterator[None]:
        """One unchanging view for several queries. Writers wait for it, so keep it short."""
        yield from self._transaction("BEGIN")

    def count(self, sql: str, *values: object) -> int:
        return int(self.db.execute(sql, values).fetchone()[0])

    @cached_property
    def _chosen(self) -> set[str]:
        chosen: set[str] = set()
        self.db.create_function("is_chosen", 1, chosen.__contains__)
        return chosen

    def choose(self, values: Iterable[str]) -> None:
        """For `is_chosen(value)` in SQL, which on 100,000 values is much quicker than LISTED."""
        self._chosen.clear()
        self._chosen.update(values)

    def table(self, name: str) -> "Table":
        """For small tables off the timed paths, since sqlite-utils is slow to load."""
        from sqlite_utils import Database

        return Database(self.db, recursive_triggers=False, execute_plugins=False).table(name)

    def use_small_cache(self) -> None:
        """For reading every item once, which a large page cache does not speed up."""
        self.db.execute("PRAGMA cache_size = -4096")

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
            self.load_settings()

    def load_settings(self) -> None:
        values = {name: self.setting(name) for name in Settings.__struct_fields__}
        self.settings = from_json(to_json(values), Settings)

    def _transaction(self, begin: str, group_file: Path | None = None) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        try:
            self.db.execute(begin)
            with _group_journal(self.db, group_file) if group_file else nullcontext():
                yield
            self.db.commit()
        except BaseException as error:
            self.db.rollback()
            explain(error, self.path)
            raise


def to_json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def from_json(text: str | bytes | None, kind: Any = Any) -> Any:
    try:
        return None if text is None else _decoder(kind).decode(text)
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
        raise StoreError(*DAMAGED) from error


def write_rows(
    session: Session, sql: str, names: str, rows: Iterable[Sequence[Any]], own: Sequence[Any] = ()
) -> int:
    """Run `sql`, in which `{given}` is a table of these rows, and count the rows that it changed.

    Binding values takes sqlite3 longer than storing them, and in an import most columns hold one
    value throughout. So a page of rows goes in as one statement, with such columns bound once.
    `own` holds the statement's numbered parameters, the last of which must come before `{given}`.
    """
    changed = 0
    for page in batched(rows, _PAGE):
        picks: list[str] = []
        constants, varying = [], []
        for name, column in zip(names.split(), zip(*page, strict=True), strict=True):
            if picks and column[0] == column[-1] and column.count(column[0]) == len(column):
                constants.append(column[0])
                picks.append(f"? AS {name}")
            else:
                varying.append(column)
                picks.append(f"column{len(varying)} AS {name}")
        row = f"({','.join('?' * len(varying))})"
        given = f"(SELECT {', '.join(picks)} FROM (VALUES {','.join([row] * len(page))})) AS given"
        values = [*own, *constants, *chain.from_iterable(zip(*varying, strict=True))]
        changed += session.db.execute(sql.format(given=given), values).rowcount
    return changed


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
    if path and _cannot_roll_back(code, _journal_of(path)):
        raise StoreError(
            f"a write was cut short, and it cannot be undone from {_journal_of(path).name} here.",
            "Keep that file. Have its owner run `gradetui status` on the session, "
            "in a folder that they can write to.",
            file=path,
        ) from error
    if fault := _FAULTS.get(code & 0xFF):
        raise StoreError(*fault, file=path) from error


def _cannot_roll_back(code: int, journal: Path) -> bool:
    if code == sqlite3.SQLITE_CANTOPEN:
        return os.access(journal, os.F_OK) and not os.access(journal, os.R_OK | os.W_OK)
    return code in (sqlite3.SQLITE_READONLY_ROLLBACK, sqlite3.SQLITE_IOERR_DELETE)


def _journal_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-journal")


@contextmanager
def _group_journal(db: sqlite3.Connection, path: Path) -> Iterator[None]:
    """Create an empty journal, in the session's group, for SQLite to use.

    SQLite would make it in the writer's own group, so after a crash nobody else could roll it back.
    Enter with the write lock held and nothing written yet: any journal then there is left over.
    """
    journal = _journal_of(path)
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
