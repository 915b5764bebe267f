"""A plain message, the right exit code, and nothing changed."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from gradetui.errors import InputError, StoreError
from gradetui.model.files import atomic_path, write_atomically
from gradetui.store import connect
from gradetui.store.connect import open_session
from gradetui.store.items import add_items
from tests.durability.confined import confined
from tests.durability.jobs import JOBS, state
from tests.durability.kills import writes_under_way
from tests.labelling.scenes import sql
from tests.support import GRADETUI, numbered_items, run, write

pytestmark = pytest.mark.usefixtures("laid_out")
SESSION = Path("sessions/s.db")
ON_THE_SESSION = [
    *(words for words in JOBS.values() if words[1] != "fresh"),
    *([name, "s"] for name in ("label", "resolve", "status", "review", "spot-check")),
    ["report", "s", "--out", "report.html"],
    ["gate", "criteria.yaml", "s"],
]


@pytest.fixture(autouse=True)
def buffered_output(monkeypatch):
    """As users have it: what could not be written is then tried again as Python exits."""
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def is_plain(message):
    return message.count("Error: ") == 1 and "Traceback" not in message and "PRIVATE" not in message


@pytest.mark.parametrize("job", JOBS)
def test_a_disk_that_takes_no_more_changes_nothing(job):
    before = state()
    command = [*confined(file_limit=5000), *JOBS[job]]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, is_plain(done.stderr)) == (2, True), done.stderr
    assert "space" in done.stderr or "room" in done.stderr
    assert state() == before
    assert writes_under_way() == []


def test_a_full_disk_is_named_and_the_session_goes_on_once_there_is_room():
    with open_session("s") as session:
        session.db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="the disk is full"):
            add_items(session, numbered_items(500, 1000))
        session.db.execute("PRAGMA max_page_count = 100000")
        assert add_items(session, numbered_items(500, 1000)) == 500


def cut(size):
    return lambda: SESSION.write_bytes(SESSION.read_bytes()[:size])


def foreign():
    SESSION.unlink()
    sql("s", "CREATE TABLE invoices (total)")


SPOILERS = {
    "cut in half": (cut(40_960), "damaged or cut short"),
    "last bytes lost": (cut(-100), "damaged or cut short"),
    "empty": (cut(0), "not a gradetui session"),
    "text": (lambda: write(SESSION, "id,output\n" * 100), "not a gradetui session"),
    "foreign": (foreign, "not a gradetui session"),
    "newer": (lambda: sql("s", "PRAGMA user_version = 2000"), "Upgrade gradetui"),
    "table dropped": (lambda: sql("s", "DROP TABLE answers"), "table 'answers'"),
    "bad rubric": (lambda: sql("s", "UPDATE rubrics SET definition = '{'"), "damaged"),
    "bad settings": (lambda: sql("s", "UPDATE settings SET value = '{'"), "damaged"),
}


@pytest.mark.parametrize("kind", SPOILERS)
def test_every_command_refuses_a_spoilt_file_and_leaves_it_as_it_was(kind):
    spoil, words = SPOILERS[kind]
    write("criteria.yaml", "version: 1\ncriteria: [{id: A, rubric: r.yaml, judge: human}]")
    write("r.yaml", "id: correct\nquestion: Is the answer correct?")
    spoil()
    before = SESSION.read_bytes()
    for command in ON_THE_SESSION:
        message = run(*command, code=2).stderr
        assert is_plain(message) and f"{SESSION}: " in message and words in message, command
    assert SESSION.read_bytes() == before


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
def test_a_locked_session_is_named(lock, monkeypatch):
    connect_to = connect._connect
    monkeypatch.setattr(connect, "_connect", lambda path, _, *rest: connect_to(path, 0.01, *rest))
    only_read = {"export", "calibrate"} if lock == "BEGIN IMMEDIATE" else set()
    before = state()
    with closing(sqlite3.connect(SESSION)) as other:
        other.execute(lock)
        for job in JOBS.keys() - {"new", "judge"} - only_read:
            assert "another program has it locked" in run(*JOBS[job], code=2).stderr
    assert state() == before


@pytest.mark.parametrize(
    "words", [["export", "s", "--what", "items"], ["calibrate", "s", "--json"]]
)
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*GRADETUI, *words], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_closed_pipe_for_messages_ends_quietly_too():
    reader, writer = os.pipe()
    os.close(reader)
    commands = [[*GRADETUI, "status", name, "--json"] for name in ("s", "missing")]
    codes = [
        subprocess.run(one, stdout=subprocess.PIPE, stderr=writer).returncode for one in commands
    ]
    os.close(writer)
    assert codes == [141, 2]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_output_to_a_full_disk_is_no_success(stream):
    with Path("piped").open("wb") as file:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: file}
        command = [*confined(file_limit=0), "status", "s", "--json"]
        done = subprocess.run(command, text=True, **streams)
    assert done.returncode == 2
    assert stream == "stderr" or (is_plain(done.stderr) and "Exception" not in done.stderr)


def test_output_cut_short_is_no_success_when_python_is_unbuffered(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with Path("piped").open("wb") as file:
        command = [*confined(file_limit=100), "status", "s", "--json"]
        assert subprocess.run(command, stdout=file, stderr=subprocess.PIPE).returncode == 2


def test_a_crash_report_holds_no_text_of_an_item(monkeypatch):
    def crash(session, page):
        raise KeyError(page)

    monkeypatch.setattr("gradetui.store.items._insert", crash)
    before = state()
    report = run(*JOBS["import items"], code=70).stderr
    assert "KeyError" in report and "PRIVATE" not in report
    assert state() == before


def test_a_file_that_appears_meanwhile_is_not_overwritten():
    with pytest.raises(InputError), atomic_path(Path("new.db"), overwrite=False):
        write("new.db", "theirs")
    assert Path("new.db").read_text() == "theirs"
    assert writes_under_way() == []


def test_a_link_is_written_through_and_a_pipe_is_never_replaced():
    Path("link").symlink_to("out.jsonl")
    write_atomically(Path("link"), b"new")
    assert Path("out.jsonl").read_bytes() == b"new"
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="folder or a device"):
        write_atomically(Path("pipe"), b"new")
