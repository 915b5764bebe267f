import json
import os
from pathlib import Path
from statistics import median

import pytest
from msgspec.structs import replace

from benchmarks.simulate_spot_checks import YEAR, share_by, weeks_until_revoked
from gradetui.calibration.spot_check import SpotChecking
from gradetui.ledger.spot_checks import revoking_check
from gradetui.model.labels import LabelEvent
from gradetui.model.rubric import Policy
from gradetui.model.verdicts import Reply
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.labels import add_events
from gradetui.store.rubrics import pick_rubric
from gradetui.store.verdicts import register_judge, save_replies
from tests.calibration.scenes import scene
from tests.support import (
    RUBRIC,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    run_json,
    scripted_judge,
    write,
)

RECORD = Path("calibrations/correct.scripted.json")
CRITERIA = """
version: v1
approved: {by: Lead, date: 2020-01-01}
criteria: [{id: C, behaviour: Correct, rubric: r.yaml, judge: scripted, threshold: 0.5}]
"""


@pytest.fixture(autouse=True)
def certified(own_folder):
    scene(tp=35, tn=15)
    run("calibrate", "s")


def passed_run(week, start=None, verdict="pass"):
    items = numbered_items(30, 100 * week if start is None else start)
    name = make_session(f"week-{week}", items)
    give_verdicts(name, {item.id: verdict for item in items})
    return name


def grade(name, labels):
    """Answer the outstanding selection, and say what is asked next."""
    with open_session(name) as session:
        checking = SpotChecking(session)
        common = {"reviewer": "scripted", "source": "screen", "blind": True, "queue": "spot-check"}
        answers = zip(checking.to_grade()[-len(labels) :], labels, strict=True)
        events = [
            LabelEvent(content_hash=content, label=label, **common) for content, label in answers
        ]
        add_events(checking.session_rubric, events)
        return checking.to_grade()


def test_a_drifting_judge_loses_its_certificate_for_good():
    write("r.yaml", "id: correct\nquestion: Is the answer correct?")
    write("criteria.yaml", CRITERIA)
    for week, misses, code in [(1, 0, 0), (2, 1, 0), (3, 4, 0), (4, 5, 1)]:
        grade(passed_run(week, verdict="fail"), ["pass"] * misses + ["fail"] * (10 - misses))
        result = run_json("spot-check", f"week-{week}", code=code)
        run("verify", RECORD, code=code)
        run("gate", "criteria.yaml", f"week-{week}", code=3 if code else 1)
    assert (result["tally"]["agree"], result["tally"]["n"]) == (30, 40)
    assert (
        "stopped counting" in run("verify", write("copy.json", RECORD.read_text()), code=1).stdout
    )
    assert "cannot be certified again" in run("calibrate", "s", code=2).stderr
    assert run_json("review", "s")["judges"][0]["outcome"] == "revoked"
    status = run_json("status", "s")
    assert status["rubrics"][0]["judges"][0]["outcome"] == "revoked"
    assert status["next"] == "gradetui review s"
    run("report", "s", "--out", "page.html")
    assert "no longer counts" in Path("page.html").read_text("utf-8")


def test_a_judge_that_has_stopped_catching_failures_is_revoked_although_it_mostly_agrees():
    for week, code in [(1, 0), (2, 0), (3, 0), (4, 0), (5, 1)]:
        grade(passed_run(week), ["fail"] + ["pass"] * 9)
        result = run_json("spot-check", f"week-{week}", code=code)
    assert "recall on fail" in result["tally"]["revoked"]


def test_the_next_judge_must_answer_the_spot_checks_that_revoked_the_last():
    grade(passed_run(1), ["fail"] * 10)
    run("spot-check", "week-1", code=1)
    revised = scripted_judge(version="2")
    give_verdicts("s", {f"i{n}": "pass" if n < 35 else "fail" for n in range(50)}, revised)
    assert run("calibrate", "s", code=3).stdout.endswith("Next: gradetui calibrate s week-1\n")
    give_verdicts("week-1", {f"i{n}": "pass" for n in range(100, 130)}, revised)
    record = run_json("calibrate", "s", "week-1", code=1)
    assert (record["counts"]["agree"], record["counts"]["n"]) == (50, 60)


def test_a_result_is_written_once_and_holds_no_text():
    grade(passed_run(1), ["pass"] * 10)
    path = Path(run_json("spot-check", "week-1")["path"])
    first = path.read_text()
    assert "10/10" in run("spot-check", "week-1").stdout
    assert [file.read_text() for file in path.parent.iterdir()] == [first]
    assert "Answer" not in first


def test_an_unsure_item_is_replaced_by_another():
    assert len(grade(passed_run(1), ["unsure"] * 2 + ["pass"] * 8)) == 12
    assert grade("week-1", ["pass", "fail"]) == []
    check = run_json("spot-check", "week-1")["check"]
    assert (check["unsure"], len(check["evidence"])) == (2, 10)


def test_outputs_that_the_certificate_rests_on_are_asked_last():
    grade(passed_run(1, start=30), ["pass"] * 10)
    asked = {row["item"] for row in run_json("spot-check", "week-1")["check"]["evidence"]}
    assert not asked & {row["item"] for row in json.loads(RECORD.read_text())["evidence"]}


def test_it_needs_a_certificate_and_a_person():
    assert "needs a terminal" in run("spot-check", passed_run(1), code=2).stderr
    RECORD.unlink()
    assert "no certificate" in run("spot-check", "week-1", code=2).stderr


def test_an_unreadable_result_is_not_passed_over():
    write("calibrations/spot-checks/cut.json", '{"format": "gradetui.spot')
    assert "cut.json" in run("verify", RECORD, code=2).stderr


def test_looking_every_week_seldom_revokes_a_sound_judge_and_soon_a_poor_one():
    assert share_by(YEAR, weeks_until_revoked([0.9] * YEAR, 400)) <= 0.05
    assert median(weeks_until_revoked([0.8] * YEAR, 200)) <= 13


def test_extreme_checks():
    assert revoking_check([(0, 100_000)], 0.9) == 1
    assert revoking_check([(10, 10), (9, 10)], 1) == 2


def test_a_folder_of_spot_checks_that_cannot_be_listed_is_not_an_empty_one(monkeypatch):
    def refusing(listing):
        def call(path="."):
            if str(path).rstrip("/").endswith("spot-checks"):
                raise PermissionError(13, "Permission denied", str(path))
            return listing(path)

        return call

    write("calibrations/spot-checks/._finder.json", "not a spot check")
    run("verify", RECORD)
    for name in ("listdir", "scandir"):  # a file's mode refuses nothing to root
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    assert "spot-checks" in run("verify", RECORD, code=2).stderr


def test_the_result_is_held_to_the_same_bar_as_verify():
    scene("tight", rubric=replace(RUBRIC, calibration=Policy(agreement=0.99)), tp=35, tn=15)
    run("calibrate", "tight")
    run("calibrate", "s")
    grade(passed_run(1, verdict="fail"), ["pass"] * 3 + ["fail"] * 7)
    assert "under 99%" in run_json("spot-check", "week-1", code=1)["tally"]["revoked"]
    assert "under 99%" in " ".join(run_json("verify", RECORD, code=1)["reasons"])


def test_outputs_of_the_model_behind_a_deployment_are_not_checked():
    labels = scene("deployed", start=500, tp=35, tn=15)
    with open_session("deployed") as session:
        session_rubric, keys = pick_rubric(session, None), item_keys(session)
        judge = register_judge(session_rubric, deployed := scripted_judge("deployed"))
        replies = [(keys[id], Reply(verdict=v, answered_by="m-7")) for id, v in labels.items()]
        save_replies(session_rubric, judge, replies)
    run("calibrate", "deployed", "--judge", "deployed")
    items = numbered_items(20, 100, model="m-7") + numbered_items(3, 200, model="other")
    give_verdicts(make_session("week", items), {item.id: "pass" for item in items}, deployed)
    with open_session("week") as session:
        assert len(SpotChecking(session).to_grade()) == 3


def test_the_next_command_works_from_a_folder_inside_the_project(monkeypatch):
    grade(passed_run(1), ["pass"] * 10)
    monkeypatch.chdir("calibrations")
    assert "gradetui gate ../criteria.yaml " in run("spot-check", "week-1").stdout
