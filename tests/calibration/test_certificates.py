"""One answer to whether a judge counts, from `status`, `review`, `verify` and the gate."""

import shutil
import time
from pathlib import Path

import pytest
import time_machine
from msgspec.structs import replace

from gradetui.api import calibrate, verify
from gradetui.calibration.certificates import Certificates
from gradetui.model.rubric import Policy
from gradetui.model.verdicts import Reply
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.rubrics import pick_rubric
from gradetui.store.verdicts import register_judge, save_replies
from tests.calibration.scenes import scene
from tests.support import (
    RUBRIC,
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    run_json,
    scripted_judge,
    write,
)

RECORD = Path("calibrations/correct.scripted.json")
RUBRIC_FILE = "id: correct\nquestion: Is the answer correct?\n"
THIN = {"tp": 32, "fn": 3, "fp": 1, "tn": 14}


def check(*names, rubric=RUBRIC):
    sessions = [open_session(name) for name in names]
    try:
        return Certificates(Path("calibrations"), sessions).check(rubric, scripted_judge())
    finally:
        for session in sessions:
            session.db.close()


def counts_everywhere(session="s"):
    """The answer, which must be the same wherever it is asked."""
    [judge] = run_json("status", session)["rubrics"][0]["judges"]
    reviewed = run_json("review", session)["judges"][0]["outcome"] == "certified"
    assert judge["counts"] == reviewed == verify(RECORD).valid
    return reviewed


@pytest.mark.parametrize(
    ("later", "counts"),
    [
        ({"tp": 36, "fn": 1, "tn": 13}, True),
        ({"tp": 30, "fn": 8, "tn": 12}, False),  # together, under 90%
        ({"tp": 40, "fp": 3}, False),  # together, recall on fail under 80%
    ],
)
def test_later_labels_in_its_own_session_can_overrule_a_certificate(later, counts):
    scene(**THIN)
    calibrate("s")
    scene(**later)
    assert counts_everywhere() is counts
    assert run_json("status", "s")["next"] == "gradetui calibrate s"


@pytest.mark.parametrize(
    ("in_run", "counts"),
    [
        ({"tp": 17, "fn": 3}, True),
        ({"tp": 15, "fn": 5}, False),
        ({"fp": 1}, True),
        ({"fp": 2}, False),
    ],
)
def test_the_runs_labels_alone_can_overrule_a_strong_certificate(in_run, counts):
    scene(tp=300, tn=100)
    calibrate("s")
    scene("run", start=1000, **in_run)
    assert check("run").valid is counts
    assert check("run").discredited is not counts
    assert check().valid is counts
    if not counts:
        assert run_json("status", "run")["next"] == "gradetui calibrate run s"
    assert calibrate("run", "s")
    assert check().valid


def test_moving_the_session_or_calibrating_on_another_sheds_no_bad_news():
    scene(**THIN)
    calibrate("s")
    scene(tp=20, fn=20)
    Path("sessions/old").mkdir()
    shutil.move("sessions/s.db", "sessions/old/renamed.db")
    assert verify(RECORD).overruled
    scene("easy", start=500, tp=35, tn=15)
    result = calibrate("easy")
    assert (result.record.outcome, result.path) == ("insufficient", None)
    assert str(result.next) == "gradetui calibrate easy sessions/old/renamed.db"


def test_a_certificates_session_that_cannot_be_read_is_not_passed_over():
    scene(**THIN)
    calibrate("s")
    session = Path("sessions/s.db")
    session.write_bytes(session.read_bytes()[:-100])
    assert "may hold labels that overrule it" in verify(RECORD).reasons[0]
    session.unlink()
    assert verify(RECORD).valid  # as in CI, which has no sessions


def test_the_newest_record_decides_wherever_it_lies():
    scene(**THIN)
    calibrate("s")
    certificate = RECORD.read_text()
    scene(fp=10)
    calibrate("s")
    Path("sessions/s.db").unlink()
    for name in ("a.json", "z.json"):
        write(f"calibrations/{name}", certificate)
    assert check().state == "rejected"
    RECORD.write_text(certificate)
    assert check().state == verify(RECORD).state == "rejected"


def test_of_two_certificates_the_newer_is_used():
    scene(**THIN)
    calibrate("s")
    older = RECORD.read_text()
    scene(tp=10)
    calibrate("s")
    for name in ("a.json", "z.json"):
        write(f"calibrations/{name}", older)
    assert check().record.counts.n == 60


@pytest.mark.parametrize(
    "tighter",
    [Policy(strict=True), Policy(min_labels=51), Policy(agreement=0.91), Policy(valid_days=89)],
)
def test_a_rubric_that_now_asks_for_more_ends_its_certificate(tighter):
    scene(**THIN)
    calibrate("s")
    assert "asks for more" in check(rubric=replace(RUBRIC, calibration=tighter)).reasons[0]


def test_a_record_dated_in_the_future_does_not_count():
    with time_machine.travel(time.time() + 2 * 86_400):
        scene(**THIN)
        calibrate("s")
    assert "in the future" in verify(RECORD).reasons[0]


@pytest.mark.parametrize(
    ("edit", "counts"),
    [
        ("# a comment\nversion: 2\n", True),
        ("fail: It is wrong.\n", False),
        ("calibration: {strict: true}\n", False),
    ],
)
def test_an_edited_rubric_file_is_noticed(edit, counts):
    scene(**THIN)
    calibrate("s")
    write("rubrics/correct.yaml", RUBRIC_FILE.replace("Is the", "Is  the") + edit)
    assert counts_everywhere() is counts
    if not counts:
        step = "gradetui import rubric s rubrics/correct.yaml"
        assert run_json("status", "s")["next"] == step
        assert step in run("calibrate", "s", code=2).stderr
        assert step in run("calibrate", "s", "--practice", code=2).stderr


def test_an_edited_judge_file_is_noticed():
    write("graders/g.py", "def get_assert(output, context):\n    return int(output[7:-1]) < 35\n")
    write("judges/scripted.yaml", "python: graders/g.py")
    make_session("s", numbered_items(50))
    give_labels("s", {f"i{n}": "pass" if n < 35 else "fail" for n in range(50)})
    run("judge", "s", "--judge", "judges/scripted.yaml")
    run("calibrate", "s")
    assert counts_everywhere()
    write("graders/g.py", "def get_assert(output, context):\n    return True\n")
    assert not counts_everywhere()
    step = "gradetui judge s --judge judges/scripted.yaml --labelled"
    assert run_json("status", "s")["next"] == step
    assert step in run("calibrate", "s", code=2).stderr
    assert step in run("verify", RECORD, code=1).stdout


def test_the_record_holds_the_model_that_answered():
    make_session("s", numbered_items(52))
    labels = {f"i{n}": "pass" if n < 35 else "fail" for n in range(52)}
    with open_session("s") as session:
        session_rubric, keys = pick_rubric(session, None), item_keys(session)
        replies = [
            (keys[id], Reply(verdict=label, answered_by="fallback" if id == "i51" else "judge-1-a"))
            for id, label in labels.items()
        ]
        save_replies(session_rubric, register_judge(session_rubric, scripted_judge()), replies)
    give_labels("s", labels)
    assert "Another model answered for 1 labelled" in calibrate("s").record.reasons[0]
    give_labels("s", {"i51": None})
    assert calibrate("s").record.answered_by == "judge-1-a"
    assert [check().accepts_model(name) for name in ("judge-1-a", "fallback")] == [True, False]


def test_a_certificate_covers_only_what_its_rubric_then_applied_to():
    scene(rubric=replace(RUBRIC, applies_to={"id": "i*"}), **THIN)
    calibrate("s")
    [inside] = numbered_items(1)
    assert [check().covers(item) for item in (inside, replace(inside, id="x"))] == [True, False]


@pytest.mark.parametrize(("missed", "outcome"), [(0, "certified"), (1, "insufficient")])
def test_labels_picked_by_verdict_are_weighed_back(missed, outcome):
    scene(tn=25, tp=40 - missed, fp=missed)
    run(
        "import",
        "items",
        "s",
        write("more.csv", "id,output\n" + "".join(f"u{n},Other {n}\n" for n in range(935))),
    )
    give_verdicts("s", {f"u{n}": "pass" for n in range(935)})
    record = calibrate("s").record
    assert record.outcome == outcome
    assert ("picked by the judge's verdict" in "".join(record.reasons)) == bool(missed)


def test_a_thin_certificate_says_what_would_make_it_firm():
    scene(tp=33, fn=2, tn=15)
    assert "About 40 more labels at this rate" in " ".join(run("calibrate", "s").stdout.split())
    scene(tp=50)
    assert "firm" not in run("calibrate", "s").stdout


def test_rare_failures_are_counted_and_known_ones_offered_and_reported_apart():
    scene(tp=48, tn=1, fp=1)
    [rubric] = run_json("status", "s")["rubrics"]
    assert (rubric["labels_lacking"], rubric["rare_class"]) == (200, "fail")
    assert rubric["known_failures_route"][1::3] == [
        "gradetui label s s-known",
        "gradetui calibrate s s-known",
    ]
    scene("s-known", start=100, tn=14, fp=1)
    text = " ".join(run("calibrate", "s", "s-known").stdout.split())
    assert "1/2 (50%) of the sample's failures, and 14/15 (93.3%) of the known ones" in text


def test_more_labels_cannot_help_a_judge_that_is_the_tested_model():
    scene(model="judge-1", **THIN)
    for result in (run("status", "s"), run("calibrate", "s", code=3)):
        text = " ".join(result.stdout.split())
        assert "more labels cannot help" in text
        assert "label 50 more" not in text
