"""The way to a next session format, tried with one that is made up."""

import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from gradetui.cli import main
from gradetui.store import connect, migrations
from tests.calibration.scenes import scene
from tests.support import run_json


@pytest.fixture
def next_format(monkeypatch):
    """Makes a session of today's format, and then a newer gradetui that adds this SQL."""
    released, version = migrations.script, migrations.FORMAT_VERSION + 1

    def upgrade(sql):
        scene(tp=35, tn=15)
        monkeypatch.setattr(migrations, "script", lambda v: sql * (v == version) + released(v))
        for module in (migrations, connect):
            monkeypatch.setattr(module, "FORMAT_VERSION", version)

    yield upgrade
    migrations._our_schema.cache_clear()


def test_an_older_session_is_migrated_once_and_keeps_its_labels(next_format):
    next_format("CREATE TABLE later (value);")
    for _ in range(2):
        assert run_json("status", "s")["rubrics"][0]["final_labels"] == 50
    with connect.open_session("s") as opened:
        assert opened.db.execute("SELECT count(*) FROM later").fetchone() == (0,)


def test_a_migration_that_fails_loses_nothing(next_format):
    next_format("DELETE FROM verdicts; INSERT INTO settings VALUES ('seed', '1');")
    assert CliRunner().invoke(main, ["status", "s"]).exit_code != 0
    with closing(sqlite3.connect("sessions/s.db")) as kept:
        assert kept.execute("SELECT count(*) FROM verdicts").fetchone() == (50,)
