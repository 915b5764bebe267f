"""Whatever a release wrote opens, whole, in every later one. Never edit these folders."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from gradetui.api import calibrate, gate, load_record, verify
from gradetui.ledger.files import read_ledger
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.standing import standing
from tests.support import RUBRIC, give_verdicts, run, run_json, scripted_judge, write

RECORD = Path("calibrations/correct.scripted.json")
RELEASES = sorted(folder.name for folder in Path(__file__).parent.glob("v*"))


@pytest.fixture(autouse=True, params=RELEASES)
def project(request, own_folder):
    shutil.copytree(Path(__file__).with_name(request.param), ".", dirs_exist_ok=True)
    with time_machine.travel(load_record(RECORD).created_at + timedelta(days=1)):
        yield


def test_a_session_gives_back_all_that_it_held():
    exports = sorted(Path().glob("*.jsonl"))
    assert len(exports) >= 3
    for export in exports:
        then = export.read_text("utf-8").splitlines()
        now = run("export", "s", "--what", export.stem).stdout.splitlines()
        for old, new in zip(then, now, strict=True):
            assert json.loads(old).items() <= json.loads(new).items()


def test_a_record_holds_before_and_after_its_sessions_join():
    record = load_record(RECORD)
    for session in ("s", "week-1", "s"):
        current = verify(RECORD, rubric="rubrics/correct.yaml").standing
        assert (current.state, current.expires_at) == ("certified", record.expires_at)
        assert current.scoring.counts.n == 70  # with the spot check
        run("export", session, "--what", "labels")
    assert load_record(RECORD) == record
    again = calibrate("s", judge="scripted")
    assert (again.record.outcome, again.record.counts.agree) == ("certified", 68)
    assert not any(pair.looked_again for pair in again.assessment.scoring.tally)
    assert run_json("review", "s")["labels"]["opened"] == 5


def test_opened_labels_score_no_new_judge():
    give_verdicts("s", {f"i{n}": "pass" for n in range(60)}, scripted_judge("new"))
    assert calibrate("s", judge="new").record.sample.left_out["opened"] == 5


def test_a_revocation_by_spot_checks_holds_although_the_budget_would_allow_it():
    if not Path("calibrations/spot-checks").exists():
        pytest.skip("this release keeps spot checks in the ledger")
    [path] = Path("calibrations/spot-checks").iterdir()
    check = json.loads(path.read_text())
    for row in check["evidence"][:6]:
        row["judge"] = "fail"
    path.write_text(json.dumps(check))
    assert verify(RECORD).standing.state == "revoked"
    assert calibrate("s", judge="scripted").record.sample.left_out["before_revocation"] == 60


def test_what_was_left_under_sessions_reaches_a_clone():
    if load_record(RECORD).format != "gradetui.calibration/1":
        pytest.skip("only release 0.1 wrote there")
    shutil.move("calibrations", "sessions")
    run("status", "s")
    on_laptop = read_ledger(Path("calibrations")).steps
    shutil.rmtree("sessions")
    in_clone = read_ledger(Path("calibrations"))
    assert standing(in_clone.of(RUBRIC), JudgeFacts.of(scripted_judge())).scoring.counts.n == 70
    assert len(in_clone.steps) == len(on_laptop)


def test_a_rejection_holds_after_its_record_is_rewritten():
    record = json.loads(RECORD.read_text())
    shutil.rmtree("calibrations")
    for row in record["evidence"][:20]:
        row["judge"] = "unknown"
    record |= {"outcome": "rejected", "created_at": "2027-01-02T12:00:00Z"}
    write(RECORD, json.dumps(record))
    run("export", "s", "--what", "labels")
    RECORD.unlink()
    evidence = read_ledger(RECORD.parent).of(RUBRIC)
    assert standing(evidence, evidence.judges[record["judge"]["fingerprint"]]).state == "rejected"


def test_a_kept_decision_is_read_and_its_criteria_still_open_the_gate():
    assert "week-1" in run("history").stdout
    if "sha256" not in Path("criteria.yaml").read_text():  # an approval that was typed is none
        run("approve", "criteria.yaml", "--by", "scripted")
    assert gate("criteria.yaml", "week-1").open


def test_a_pack_can_be_merged():
    packs = sorted(Path().glob("pack.*"))
    assert run("merge", "week-1", *packs).stdout.count("nothing new") == len(packs) > 0


def test_the_answers_from_a_page_can_be_merged_with_no_session():
    if not Path("page-answers.json").exists():
        pytest.skip("this release wrote no pages")
    shutil.rmtree("sessions")
    [merged] = run_json("merge", "page-answers.json")["packs"]
    assert (merged["reviewer"], merged["labelled"]) == ("scripted page", 3)
