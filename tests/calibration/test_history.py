"""No move, copy, lock or change of form is a clean slate."""

import json
import shutil
import sqlite3
import time
from contextlib import chdir, closing
from pathlib import Path

import pytest
import time_machine
from msgspec.structs import replace

from gradetui.api import calibrate, verify
from gradetui.model.items import Item
from gradetui.model.labels import LabelEvent
from gradetui.store.cards import hashes_by_item
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.labels import add_events
from gradetui.store.rubrics import pick_rubric
from tests.calibration.scenes import scene
from tests.calibration.test_retries import FAIR, POOR, llm, open_labels
from tests.support import (
    RUBRIC,
    give_labels,
    give_verdicts,
    make_session,
    run,
    run_json,
    scripted_judge,
)

TUNED = scripted_judge("tuned")
DAY = 86_400


def rejected_and_opened():
    labels = scene(**POOR)
    assert not calibrate("s")
    open_labels(labels)
    return labels


def assert_all_opened(session):
    record = calibrate(session).record
    assert (record.outcome, record.sample.left_out) == ("insufficient", {"opened": 50})
    assert record.sample.earlier_rejections == 1


@pytest.mark.parametrize("fate", ["deleted", "moved", "cut short", "locked"])
def test_history_outlives_the_session_that_made_it(fate):
    rejected_and_opened()
    scene("copy", judge=TUNED, tp=34, tn=16)
    session = Path("sessions/s.db")
    with closing(sqlite3.connect(session, isolation_level=None)) as other_program:
        if fate == "locked":
            other_program.execute("BEGIN EXCLUSIVE")
        elif fate == "cut short":
            session.write_bytes(session.read_bytes()[:-100])
        else:
            session.unlink() if fate == "deleted" else session.rename("elsewhere.db")
        assert_all_opened("copy")


def test_a_session_takes_its_history_to_another_project():
    labels = rejected_and_opened()
    give_verdicts("s", labels, TUNED)
    Path("other/sessions").mkdir(parents=True)
    shutil.copy("sessions/s.db", "other/sessions")
    with chdir("other"):
        assert calibrate("s", judge="tuned").record.sample.left_out == {"opened": 50}
        Path("sessions/s.db").unlink()
        scene("copy", judge=TUNED, tp=34, tn=16)
        assert_all_opened("copy")


@pytest.mark.parametrize(
    "edit",
    [{"question": "Is  the answer\r\ncorrect? "}, {"id": "renamed"}, {"question": "Is it right?"}],
)
def test_history_follows_the_rubrics_id_and_its_wording(edit):
    rejected_and_opened()
    scene("copy", judge=TUNED, rubric=replace(RUBRIC, **edit), tp=34, tn=16)
    assert_all_opened("copy")


def saved_as(name, spell, count, judge=None):
    items = [Item(id=f"i{n}", case="c", output=spell(f"Café\n{n}")) for n in range(count)]
    labels = {item.id: "pass" if n % 3 else "fail" for n, item in enumerate(items)}
    give_labels(make_session(name, items), labels)
    give_verdicts(name, labels, judge)
    return labels


SPELLINGS = {
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "outer space": lambda text: f" {text}\n",
    "decomposed": lambda text: text.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_the_same_text_in_another_form_is_the_same_item(spell):
    open_labels(saved_as("s", str, 25))
    saved_as("twin", spell, 50)
    sample = calibrate("s", "twin").record.sample
    assert (sample.labels, sample.left_out) == (25, {"opened": 25, "repeated": 25})
    assert calibrate("twin").record.sample.labels == 25


def test_two_branches_merge_without_a_conflict_and_the_rejection_counts():
    scene(**FAIR)
    assert calibrate("s")
    ours = {path: path.read_bytes() for path in Path("calibrations").rglob("*.json")}
    with time_machine.travel(time.time() - 60):
        Path("branch/sessions").mkdir(parents=True)
        with chdir("branch"):
            scene(judge=TUNED, start=100, **POOR)
            calibrate("s")
            open_labels({"i100": "pass"})
    shutil.copytree("branch/calibrations", "calibrations", dirs_exist_ok=True)
    assert all(path.read_bytes() == content for path, content in ours.items())
    assert "could be luck" in verify("calibrations/correct.scripted.json").reasons[0]
    assert not any("Answer" in path.read_text() for path in Path("calibrations").rglob("*.json"))


def test_commands_find_the_project_from_any_folder(tmp_path):
    scene(**POOR)
    Path("notes/deep").mkdir(parents=True)
    for folder, name in (
        ("sessions", "s.db"),
        ("notes/deep", "s"),
        ("..", tmp_path / "sessions/s.db"),
    ):
        shutil.rmtree("calibrations", ignore_errors=True)
        with chdir(folder):
            run("calibrate", name, code=1)
        assert [path.parent for path in Path().rglob("correct.scripted.json")] == [
            Path("calibrations")
        ]


def relabel(labels, blind):
    with open_session("s") as session:
        session_rubric = pick_rubric(session, None)
        keys, hashes = item_keys(session), hashes_by_item(session_rubric)
        common = {"reviewer": "scripted", "source": "import", "blind": blind}
        events = [
            LabelEvent(content_hash=hashes[keys[id]], label=label, **common)
            for id, label in labels.items()
        ]
        add_events(session_rubric, events)


@pytest.mark.parametrize("judge", ["scripted", "tuned"])
@pytest.mark.parametrize(("blind", "agree"), [(False, 44), (True, 50)])
def test_a_label_changed_in_the_judges_favour_counts_only_if_blind(judge, blind, agree):
    labels = scene(**POOR)
    calibrate("s")
    changed = {f"i{n}": "fail" if n < 34 else "pass" for n in range(30, 36)}
    give_verdicts("s", labels | changed, TUNED)
    relabel(changed, blind)
    for _ in range(2):
        assert calibrate("s", judge=judge).record.counts.agree == agree


def test_a_rejection_stops_weighing_after_ninety_days():
    scene(**POOR)
    calibrate("s")
    for days, expected in ((89, "insufficient"), (91, "certified")):
        with time_machine.travel(time.time() + days * DAY):
            scene(f"day-{days}", judge=TUNED, start=100, **FAIR)
            assert calibrate(f"day-{days}").record.outcome == expected


def test_an_expired_certificate_lends_no_opened_labels():
    labels = scene(judge=llm("old"), **FAIR)
    calibrate("s")
    open_labels(labels)
    with time_machine.travel(time.time() + 91 * DAY):
        give_verdicts("s", labels, llm("new"))
        assert calibrate("s", judge="new").record.sample.left_out == {"opened": 50}


@pytest.mark.parametrize(("model", "expected"), [("m", "certified"), ("other", "insufficient")])
def test_a_change_of_gradetuis_own_wording_is_no_retry(model, expected):
    labels = scene(judge=llm("m"), **FAIR)
    verdicts = labels | {f"i{n}": "fail" for n in range(3)}
    assert calibrate("s")
    give_verdicts("s", dict.fromkeys(labels, "pass"), TUNED)
    assert not calibrate("s", judge="tuned")
    open_labels(labels)
    upgraded = replace(llm(model), name="upgraded", parts={"prompt": "v1", "wording": "new"})
    give_verdicts("s", verdicts, upgraded)
    assert run_json("review", "s", "--judge", "upgraded")["next"]["step"] == "calibrate"
    assert calibrate("s", judge="upgraded").record.outcome == expected


def test_an_unreadable_history_file_is_an_error():
    rejected_and_opened()
    [path] = Path("calibrations/history/opened").iterdir()
    path.write_text(json.dumps(json.loads(path.read_text()))[:-9])
    assert path.name in run("calibrate", "s", code=2).stderr


def test_pooled_sessions_hold_one_copy_of_the_record():
    for number in range(3):
        scene(f"s{number}", start=100 * number, tp=14, tn=6)
    assert calibrate("s0", "s1", "s2")
    query = "SELECT count(*) FROM attempts"
    copies = []
    for number in range(3):
        with open_session(f"s{number}") as session:
            copies += session.db.execute(query).fetchone()
    assert copies == [1, 0, 0]
