"""What release 0.1 left behind: its sessions are migrated and join the ledger as they are named."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from hashlib import sha256
from pathlib import Path, PureWindowsPath

import msgspec
import pytest
import time_machine

from gradetui.api import load_record, verify
from gradetui.ledger import record as record_module
from gradetui.ledger.files import read_ledger
from gradetui.model.rubric import Policy
from gradetui.store import connect
from tests.support import run, run_json

RECORD = Path("calibrations/correct.scripted.json")


@pytest.fixture(autouse=True)
def project(own_folder):
    shutil.copytree(Path(__file__).with_name("v1"), ".", dirs_exist_ok=True)
    with time_machine.travel(load_record(RECORD).created_at + timedelta(days=1)):
        yield


def version_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_only_the_session_that_is_named_is_migrated_and_joins_the_ledger():
    run("status", "week-1")
    assert [version_of(f"sessions/{name}.db") for name in ("s", "week-1")] == [1, 3]
    assert opened() == 0
    run("export", "s", "--what", "labels")
    assert (version_of("sessions/s.db"), opened()) == (3, 5)


def opened():
    return len(read_ledger(RECORD.parent).of(load_record(RECORD).as_rubric()).opened)


def test_a_neighbour_that_cannot_be_read_changes_nothing():
    session = Path("sessions/s.db")
    session.write_bytes(session.read_bytes()[:-100])
    run("status", "week-1")
    run("verify", RECORD)


def test_a_session_that_cannot_be_written_is_read_and_left_as_it_is(monkeypatch):
    uri = connect.sqlite_uri
    monkeypatch.setattr(connect, "sqlite_uri", lambda path, mode: uri(path, "ro"))
    before = Path("sessions/s.db").read_bytes()
    assert run_json("review", "s")["labels"]["opened"] == 5
    assert run_json("status", "s")["rubrics"][0]["judges"][0]["counts"]
    assert "read-only" in run("review", "s", "--open", "5", code=2).stderr
    assert Path("sessions/s.db").read_bytes() == before


KILL_AT_STATEMENT = """
import os, signal, sqlite3, sys
from gradetui.store.connect import open_session
plain, seen = sqlite3.connect, []
def count(sql):
    seen.append(sql)
    if sys.argv[1] in sql and any("RENAME COLUMN" in earlier for earlier in seen):
        os.kill(os.getpid(), signal.SIGKILL)
def traced(address, **options):
    db = plain(address, **options)
    if address != ":memory:":
        db.set_trace_callback(count)
    return db
sqlite3.connect = traced
open_session("s")
"""


@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
@pytest.mark.parametrize("statement", ["DROP TABLE loans", "opened_before_ledger", "COMMIT"])
def test_a_killed_migration_leaves_format_1_whole(statement):
    done = subprocess.run([sys.executable, "-c", KILL_AT_STATEMENT, statement])
    assert done.returncode == -signal.SIGKILL
    assert version_of("sessions/s.db") == 1
    exported = run("export", "s", "--what", "labels").stdout
    assert len(exported.splitlines()) == len(Path("labels.jsonl").read_text().splitlines())


def test_a_new_field_makes_no_record_edited(monkeypatch):
    run("calibrate", "s", "--out", "today.json")
    wider = msgspec.defstruct("Wider", [("later", int, 7)], bases=(Policy,), frozen=True)
    newer = msgspec.defstruct(
        "Newer", [("policy", wider), ("note", str, "")], bases=(record_module.Record,), kw_only=True
    )
    monkeypatch.setattr(record_module, "Record", newer)
    for path in (Path(__file__).parent / "v1" / RECORD, Path("today.json")):
        parsed = record_module.parse_record(path.read_bytes())
        assert (parsed.record.policy.later, parsed.intact) == (7, True)


def test_a_rejection_that_its_record_only_lists_weighs_on_others_and_not_on_its_certificate():
    record = json.loads(RECORD.read_text())
    earlier = {"judge": "first", "fingerprint": "0" * 64, "outcome": "rejected", "n": 50}
    record["attempts"] = [earlier | {"agree": 40, "created_at": "2027-01-01T00:00:00Z"}]
    covered = record | {"checksum": "", "expires_at": record["created_at"]}
    record["checksum"] = sha256(msgspec.json.encode(covered)).hexdigest()
    RECORD.write_text(json.dumps(record))
    assert verify(RECORD).valid
    assert run_json("calibrate", "s")["sample"]["earlier_rejections"] == 1
    assert verify(RECORD).valid


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\server\share\a b.db", "file:////server/share/a%20b.db?mode=rw"),
        (r"C:\work\s#1?.db", "file:///C:/work/s%231%3F.db?mode=rw"),
    ],
)
def test_a_windows_path_gives_a_uri_with_no_host(path, uri):
    assert connect.sqlite_uri(PureWindowsPath(path), "rw") == uri
