"""What any session of the project knows counts, whether or not a command names it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from gradetui.api import calibrate, verify
from gradetui.calibration import certificates
from gradetui.errors import GradetuiError
from gradetui.ledger import project_history
from tests.calibration.scenes import scene
from tests.calibration.test_history import TUNED, assert_all_opened, rejected_and_opened
from tests.calibration.test_retries import FAIR, POOR
from tests.support import RUBRIC, give_labels, make_session, numbered_items, run, write

RECORD = "calibrations/correct.scripted.json"


@pytest.fixture(autouse=True)
def short_wait(monkeypatch):
    for module in (certificates, project_history):
        monkeypatch.setattr(module, "OTHERS_LOCK_WAIT", 0.01)


def certified():
    scene(**FAIR)
    assert calibrate("s")


def test_last_weeks_labels_close_this_weeks_gate_until_they_are_pooled():
    certified()
    write("r.yaml", f"id: {RUBRIC.id}\nquestion: {RUBRIC.question}\n")
    write("c.yaml", "criteria: [{id: A, rubric: r.yaml, judge: scripted}]\n")
    run("approve", "c.yaml", "--by", "scripted")
    scene("week-2", start=2000, tp=5)
    run("gate", "c.yaml", "week-2")
    scene("week-1", start=1000, tp=10, fp=10)
    assert "gradetui calibrate week-1 s" in run("gate", "c.yaml", "week-2", code=3).stdout
    assert verify(RECORD).overruled
    assert calibrate("week-1", "s").record.outcome == "rejected"


def test_good_weeks_do_not_hide_a_bad_one():
    certified()
    scene("good", start=1000, tp=300, tn=100)
    assert verify(RECORD)
    scene("bad", start=2000, tp=10, fn=10)
    assert not verify(RECORD)


def test_weeks_that_are_each_a_little_short_add_up():
    certified()
    for week in (1, 2, 3, 4):  # 63 of 70 is still 90%
        scene(f"week-{week}", start=1000 * week, tp=4, fn=1)
        assert verify(RECORD)
    scene("week-5", start=5000, tp=4, fn=1)
    assert not verify(RECORD)


@pytest.mark.parametrize("lack", ["resolutions", "a verdict"])
def test_leaving_a_session_out_of_an_insufficient_pool_sheds_no_labels(lack):
    scene(**FAIR)
    if lack == "resolutions":
        give_labels("more", dict.fromkeys(scene("more", start=1000, tp=8), "fail"), "second")
    else:
        scene("more", start=1000, tp=10, fp=10)
        scene("more", start=2000, judge=TUNED, tp=1)
    assert calibrate("s", "more", judge="scripted").record.outcome == "insufficient"
    alone = calibrate("s")
    assert (alone.record.outcome, alone.path) == ("insufficient", None)
    assert "calibrate s more" in str(alone.next)


def test_a_retry_cannot_pick_its_luckiest_session():
    scene("first", start=5000, judge=TUNED, **POOR)
    assert not calibrate("first")
    scene(tp=35, tn=15)
    scene("more", start=1000, tp=28, fn=8, tn=12)
    assert "could be luck" in calibrate("s", "more").record.reasons[0]
    assert "could be luck" in calibrate("s").record.reasons[0]


def test_labels_outside_the_certificates_applies_to_do_not_overrule_it():
    scene("wide", start=1000, model="other", **POOR)
    scene(rubric=replace(RUBRIC, applies_to={"model": "ours"}), model="ours", **FAIR)
    assert calibrate("s")


def test_a_session_remembers_what_a_deleted_calibrations_folder_held():
    rejected_and_opened()
    scene("copy", judge=TUNED, tp=34, tn=16)
    shutil.rmtree("calibrations")
    assert_all_opened("copy")


@pytest.mark.parametrize("fate", ["cut short", "locked"])
def test_no_certificate_is_given_or_counted_beside_a_session_that_cannot_be_read(fate):
    certified()
    other = Path("sessions", make_session("other", numbered_items(1)) + ".db")
    with closing(sqlite3.connect(other, isolation_level=None)) as other_program:
        if fate == "locked":
            other_program.execute("BEGIN EXCLUSIVE")
        else:
            other.write_bytes(other.read_bytes()[:-100])
        assert "other.db may hold labels" in verify(RECORD).reasons[0]
        with pytest.raises(GradetuiError, match=r"other\.db"):
            calibrate("s")


def test_a_pack_or_another_programs_database_is_no_obstacle():
    write("sessions/notes.db", "not a session")
    make_session("other", numbered_items(3, 1000))
    run("pack", "other", "--reviewer", "Ana", "--out", "sessions/ana.db")
    certified()
    assert verify(RECORD)
