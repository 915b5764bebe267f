"""An open session: its settings and its transactions."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, StoreError
from gradetui.project import find_project, sessions_folder
from gradetui.store.errors import DAMAGED, ONLY_A_PACK, explain
from gradetui.store.journal import group_journal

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
        return session_name(self.path) if self.path else "the run"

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
            with group_journal(self.db, group_file) if group_file else nullcontext():
                yield
            self.db.commit()
        except BaseException as error:
            self.db.rollback()
            explain(error, self.path)
            raise


def session_name(path: Path) -> str:
    return path.stem if path.parent.resolve() == sessions_folder().resolve() else str(path)


def to_json(value: object) -> str | None:
    return None if value is None else msgspec.json.encode(value).decode()


def from_json(text: str | bytes | None, kind: Any = Any) -> Any:
    try:
        return None if text is None else _decoder(kind).decode(text)
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
        raise StoreError(*DAMAGED) from error
