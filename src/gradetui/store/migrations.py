"""The session format. A released folder under schema/ never changes: add the next one."""

import sqlite3
from pathlib import Path

APPLICATION_ID = int.from_bytes(b"GRTU")
FORMAT_VERSION = 1


def script(version: int) -> str:
    """The SQL that takes a session from the version before to this one."""
    files = sorted((Path(__file__).parent / "schema" / f"v{version}").glob("*.sql"))
    stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version};"
    return "\n".join([*(file.read_text("utf-8") for file in files), stamp])


def migrate(connection: sqlite3.Connection) -> None:
    """Apply each version that the file lacks, in a transaction of its own."""
    from sqlite_utils import Database, Migrations  # slow to load, and seldom needed

    migrations = Migrations("gradetui")
    for version in range(1, FORMAT_VERSION + 1):

        def apply(database: Database, version: int = version) -> None:
            database.executescript(script(version))

        migrations(name=f"v{version}")(apply)
    migrations.apply(Database(connection, recursive_triggers=False, execute_plugins=False))
