"""One file for a whole team, as different Unix users where the tests run as root."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import gradetui
from gradetui.labelling.grading import Grading
from gradetui.labelling.selection import rubric_sources
from gradetui.store.connect import open_session
from tests.durability.confined import confined
from tests.labelling.scenes import answers, grade, sql
from tests.support import make_session, numbered_items, write

ANA, BEN, OUTSIDER, TEAM = 61001, 61002, 61003, 61000
SESSION = Path("sessions/s.db")
JOURNAL = Path("sessions/s.db-journal")


def as_user(user, *words, code=0, **limits):
    """Each user has a group of their own first, and the tightest umask."""
    program = confined(user=user, groups=[] if user == OUTSIDER else [TEAM], **limits)
    done = subprocess.run([*program, *words], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr


@pytest.fixture
def team_folder(own_folder, monkeypatch):
    """Group-writable, but without the setgid bit that would hand its group down."""
    if os.geteuid() or not all(at.stat().st_mode & 0o001 for at in Path(gradetui.__file__).parents):
        pytest.skip("needs root, and a gradetui that other users can read")
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        os.chown(folder, 0, TEAM)
        Path(folder).chmod(0o775)
        monkeypatch.chdir(folder)
        write("items.csv", "id,input,output\na,Why?,Because.\nb,When?,Now.\n").chmod(0o644)
        write("rubric.yaml", "id: correct\nquestion: Is it correct?\n").chmod(0o644)
        for name in ("ana", "ben"):
            write(f"{name}.csv", f"id,reviewer,label\na,{name},pass\n").chmod(0o644)
        as_user(ANA, "new", "s", "items.csv", "--rubric", "rubric.yaml")
        yield


def kill_ana_in_a_commit():
    torn = {"file_limit": SESSION.stat().st_size + 100, "fatal": True}
    write("more.csv", "id,output\nc," + "long " * 5000 + "\n").chmod(0o644)
    before = SESSION.read_bytes()
    as_user(ANA, "import", "items", "s", "more.csv", code=-signal.SIGXFSZ, **torn)
    assert JOURNAL.stat().st_uid == ANA and SESSION.read_bytes() != before


def test_a_colleague_carries_on_after_someone_elses_crash(team_folder):
    as_user(ANA, "import", "labels", "s", "ana.csv")
    kill_ana_in_a_commit()
    as_user(BEN, "import", "labels", "s", "ben.csv")
    assert {path.name for path in SESSION.parent.iterdir()} == {".gitignore", "s.db"}
    assert sorted(reviewer for _, reviewer in answers("s")) == ["ana", "ben"]
    assert sql("s", "SELECT id FROM items") == [("a",), ("b",)]


def test_a_journal_that_only_its_owner_can_use_is_explained(team_folder):
    kill_ana_in_a_commit()
    JOURNAL.chmod(0o600)
    assert "Keep that file" in as_user(BEN, "status", "s", code=2)
    as_user(ANA, "status", "s")
    assert not JOURNAL.exists()


def test_a_read_only_folder_can_be_read_and_says_why_it_takes_no_more(team_folder):
    assert "cannot be opened" in as_user(
        OUTSIDER, "status", str(shutil.copy(SESSION, "c.db")), code=2
    )
    SESSION.parent.chmod(0o555)
    as_user(BEN, "status", "s")
    assert "read-only" in as_user(BEN, "import", "labels", "s", "ben.csv", code=2)
    message = as_user(BEN, "pack", "s", "--reviewer", "Cy", "--out", "cy.db", code=2)
    assert "read-only" in message and not Path("cy.db").exists()
    out = ["--what", "items", "--out", "sessions/new/items.csv"]
    assert "cannot be written" in as_user(BEN, "export", "s", *out, code=2)


@pytest.mark.parametrize("mode", [0o644, 0o664])
def test_the_db_file_alone_carries_every_label(mode):
    make_session("s", numbered_items(3))
    SESSION.chmod(mode)
    sql("s", "PRAGMA journal_mode = WAL")  # as a database browser may leave it
    grade("s", "pass", reviewer="Ana")
    with open_session("s") as session:
        round = Grading(rubric_sources([session]), "Ana").round
        round.deal()
        round.answer("fail")
        with session.write():
            pass
        assert {path.name for path in SESSION.parent.iterdir()} == {".gitignore", "s.db"}
        shutil.copy(SESSION, "copy.db")
    assert sorted(answers("copy.db").values()) == ["fail", "pass"]
