"""The session format. A released folder under schema/ never changes: add the next one."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from gradetui.errors import InputError, StoreError
from gradetui.model.items import Shown
from gradetui.model.text import one_line
from gradetui.model.text_keys import text_key
from gradetui.store.cards import shown_columns
from gradetui.store.rubrics import all_rubrics
from gradetui.store.session import DAMAGED, NOT_A_SESSION, Session, from_json

APPLICATION_ID = int.from_bytes(b"GRTU")
FORMAT_VERSION = 3


def script(version: int) -> str:
    """The SQL that takes a session from the version before to this one."""
    files = sorted((Path(__file__).parent / "schema" / f"v{version}").glob("*.sql"))
    stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version};"
    return "\n".join([*(file.read_text("utf-8") for file in files), stamp])


def build_schema(connection: sqlite3.Connection, version: int = FORMAT_VERSION) -> None:
    """Build a format's schema in a new database, without waiting for sqlite-utils to load."""
    for step in range(1, version + 1):
        connection.executescript(script(step))


def _schema(connection: sqlite3.Connection) -> set[tuple[str, str, str]]:
    query = """SELECT type, name, sql FROM sqlite_master
        WHERE sql NOT NULL AND (type, tbl_name) != ('index', '_sqlite_migrations')"""
    return set(connection.execute(query))


@cache
def _our_schema(version: int) -> set[tuple[str, str, str]]:
    with closing(sqlite3.connect(":memory:")) as model:
        build_schema(model, version)
        return _schema(model)


def checked_format(session: Session, path: Path) -> int:
    """The file's format, once sure that the file is whole and its schema is ours.

    Extra tables are allowed. Views, triggers and index expressions are code, which a received file
    must not get to run.
    """
    with session.read():
        version = session.count("PRAGMA user_version")
        if session.count("PRAGMA application_id") != APPLICATION_ID or version < 1:
            raise InputError(*NOT_A_SESSION, file=path)
        if version > FORMAT_VERSION:
            cause = (
                f"it has session format {version}, and this gradetui reads up to {FORMAT_VERSION}."
            )
            raise InputError(cause, "Upgrade gradetui.", file=path)
        if path.stat().st_size % session.count("PRAGMA page_size"):  # SQLite would pad it
            raise StoreError(*DAMAGED, file=path)
        try:
            actual, expected = _schema(session.db), _our_schema(version)
        except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged bytes
            raise StoreError(*DAMAGED, file=path) from error
    if strange := {part for part in actual - expected if part[0] != "table"} | (expected - actual):
        kind, name, _ = min(strange)
        remedy = "Use a copy that no other program has changed."
        cause = f"its {kind} '{one_line(name)}' is not as gradetui makes it."
        raise InputError(cause, remedy, file=path)
    return version


def migrate(session: Session) -> None:
    """Take an older file to today's format, in one transaction."""
    from sqlite_utils import Database, Migrations  # slow to load, so not when a session opens

    migrations = Migrations("gradetui")
    with session.write():
        # Read under the write lock, since another process may have migrated the file meanwhile.
        for version in range(session.count("PRAGMA user_version") + 1, FORMAT_VERSION + 1):

            @migrations(name=f"v{version}")
            def apply(database: Database, version: int = version) -> None:
                database.executescript(script(version))
                if version == 2:
                    _fill_text_keys(session)

        migrations.apply(Database(session.db, recursive_triggers=False, execute_plugins=False))


def _fill_text_keys(session: Session) -> None:
    keys = []
    for copy in all_rubrics(session):
        query = f"""SELECT key, {shown_columns(copy.rubric)}
            FROM cards JOIN item_texts USING (item) WHERE rubric = :rubric"""
        for card, *texts in copy.execute(query):
            if key := text_key(Shown(*map(from_json, texts))):
                keys.append((key, card))
    session.db.executemany("UPDATE cards SET text_key = ? WHERE key = ?", keys)
