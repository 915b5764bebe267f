"""The session format. A released folder under schema/ never changes: add the next one."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from gradetui.model.items import SHOWN_FIELDS, Shown
from gradetui.model.rubric import Wording
from gradetui.model.text_keys import text_key
from gradetui.store.session import from_json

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


def foreign_part(connection: sqlite3.Connection, version: int) -> str | None:
    """Names a part of the schema that is added, changed or missing. Extra tables are allowed.

    Views, triggers and index expressions are code, which a received file must not get to run.
    """
    actual, expected = _schema(connection), _our_schema(version)
    strange = [part for part in actual - expected if part[0] != "table"] + list(expected - actual)
    return min((f"{kind} '{name}'" for kind, name, _ in strange), default=None)


def migrate(connection: sqlite3.Connection) -> None:
    """Take an older file to today's format. Call it inside a write transaction."""
    from sqlite_utils import Database, Migrations  # slow to load, so not when a session opens

    # Read under the write lock, since another process may have migrated the file meanwhile.
    (file_version,) = connection.execute("PRAGMA user_version").fetchone()
    migrations = Migrations("gradetui")
    for version in range(file_version + 1, FORMAT_VERSION + 1):

        def apply(database: Database, version: int = version) -> None:
            database.executescript(script(version))
            if version == 2:
                _fill_text_keys(connection)

        migrations(name=f"v{version}")(apply)
    migrations.apply(Database(connection, recursive_triggers=False, execute_plugins=False))


def _fill_text_keys(connection: sqlite3.Connection) -> None:
    keys = []
    for rubric, definition in connection.execute("SELECT key, definition FROM rubrics").fetchall():
        show = from_json(definition, Wording).show
        columns = ", ".join(name if name in show else "NULL" for name in SHOWN_FIELDS)
        query = f"SELECT key, {columns} FROM cards JOIN item_texts USING (item) WHERE rubric = ?"
        for card, *texts in connection.execute(query, [rubric]):
            if key := text_key(Shown(*map(from_json, texts))):
                keys.append((key, card))
    connection.executemany("UPDATE cards SET text_key = ? WHERE key = ?", keys)
