"""Whatever a release wrote opens, whole, in every later one. Never edit these folders."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from gradetui.api import calibrate, gate, load_record, verify
from tests.support import run, run_json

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


def test_a_record_holds_and_its_session_still_gives_it():
    record = load_record(RECORD)
    assert verify(RECORD, rubric="rubrics/correct.yaml").spot_checks.n == 10
    assert verify(RECORD).valid
    again = calibrate("s", judge="scripted").record
    for name in ("outcome", "counts", "metrics", "evidence", "created_at", "expires_at"):
        assert getattr(again, name) == getattr(record, name)
    assert run_json("review", "s")["labels"]["opened"] == 5


def test_a_kept_decision_is_read_and_its_criteria_still_open_the_gate():
    assert "week-1" in run("history").stdout
    assert gate("criteria.yaml", "week-1").open


def test_a_pack_can_be_merged():
    packs = sorted(Path().glob("pack.*"))
    assert run("merge", "week-1", *packs).stdout.count("nothing new") == len(packs) > 0
