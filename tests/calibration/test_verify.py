import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import time_machine
from msgspec.structs import replace

from gradetui.judging.judge_file import read_judge
from gradetui.ledger.record import JudgeFacts
from gradetui.model.rubric import Example, Policy
from gradetui.model.verdicts import Judge
from tests.calibration.scenes import scene
from tests.support import RUBRIC, give_labels, make_session, numbered_items, run, run_json, write

RECORD = Path("calibrations/correct.scripted.json")
RUBRIC_YAML = "id: renamed\nquestion: Is the answer correct?\n"


def edit(path, value):
    record = parent = json.loads(RECORD.read_text())
    *steps, last = path
    for step in steps:
        parent = parent[step]
    parent[last] = value
    RECORD.write_text(json.dumps(record))


@pytest.fixture
def certified():
    scene(rubric=replace(RUBRIC, calibration=Policy(strict=True, valid_days=30)), tp=35, tn=15)
    run("calibrate", "s")


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (["outcome"], "rejected", "checksum"),
        (["counts", "tp"], 36, "counts do not match"),
        (["evidence", 0, "judge"], "unknown", "counts do not match"),
        (["evidence"], [], "counts do not match"),
        (["policy", "agreement"], 0.5, "policy.agreement"),
        (["policy", "strict"], False, "checksum"),
        (["policy", "valid_days"], 90, "checksum"),
        (["metrics", "interval"], [0.99, 1], "checksum"),
        (["sample", "conflicts"], 9, "checksum"),
        (["expires_at"], "2999-01-01T00:00:00Z", "over 30 days"),
        (["rubric", "question"], "Is it kind?", "wording"),
        (["judge", "model"], "judge-2", "fingerprint"),
    ],
)
def test_an_edited_record_is_not_valid(certified, path, value, reason):
    edit(path, value)
    assert reason in " ".join(run_json("verify", RECORD, code=1)["reasons"])


def test_a_rejection_cannot_be_edited_into_a_certificate():
    scene(tp=30, fp=20)
    run("calibrate", "s", code=1)
    edit(["outcome"], "certified")
    assert "edited" in run("verify", RECORD, code=1).stdout


def test_reformatting_is_no_edit(certified):
    RECORD.write_text(json.dumps(json.loads(RECORD.read_text()), sort_keys=True, indent=8))
    assert run_json("verify", RECORD)["valid"]


@pytest.mark.parametrize(
    ("more", "code"),
    [("version: 7", 0), ("fail: It is wrong.", 1), ("calibration: {min_labels: 100}", 1)],
)
def test_the_rubric_must_have_the_same_wording_and_no_tighter_policy(certified, more, code):
    run("verify", RECORD, "--rubric", write("r.yaml", RUBRIC_YAML + more), code=code)


def test_the_judge_must_have_the_same_fingerprint():
    rubric = replace(RUBRIC, examples=[Example(output="No.", label="fail")])
    judge = write("a.yaml", "name: scripted\nmodel: first")
    scene(rubric=rubric, judge=read_judge(judge).identity(rubric), tp=35, tn=15)
    run("calibrate", "s")
    run("verify", RECORD, "--judge", write("b.yaml", "name: renamed\nmodel: first"))
    other = write("c.yaml", "name: scripted\nmodel: second")
    assert "its model changed" in run("verify", RECORD, "--judge", other, code=1).stdout
    without_examples = write("r.yaml", RUBRIC_YAML)
    assert "examples" in run("verify", RECORD, "--rubric", without_examples, code=1).stdout


@pytest.mark.parametrize("text", ["", "[]", "id,label", '{"a":' * 100_000], ids=len)
def test_another_file_is_bad_input(text):
    assert "not a calibration record" in run("verify", write("x.json", text), code=2).stderr


def test_verify_loads_no_heavy_library(certified):
    command = [sys.executable, "-X", "importtime", "-m", "gradetui", "verify", RECORD]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "msgspec" in loaded
    assert not loaded & {"scipy", "textual", "anthropic", "yaml", "sqlite_utils"}


def test_a_record_with_no_ledger_stands_on_its_own_evidence(certified):
    shutil.rmtree("calibrations/ledger")
    run("verify", RECORD)
    with time_machine.travel(time.time() + 31 * 86_400):
        assert "expired" in run("verify", RECORD, code=1).stdout


def test_where_there_is_a_ledger_it_alone_decides(certified):
    written = RECORD.read_bytes()
    scene("week", start=100, fp=10)
    run("export", "week", "--what", "labels")
    RECORD.write_bytes(written)  # as when a merge keeps the other branch's record
    assert "revoked" in run("verify", RECORD, code=1).stdout


def test_an_edited_judge_file_is_noticed_wherever_it_lies():
    write("evals/grader.py", "def get_assert(output, context): return '0.' not in output")
    judge = write("evals/scripted.yaml", "python: grader.py")
    make_session("s", numbered_items(100))
    give_labels("s", {f"i{n}": "pass" if n % 10 else "fail" for n in range(100)})
    run("judge", "s", "--judge", judge)
    run("calibrate", "s")
    shutil.rmtree("sessions")
    run("verify", RECORD)
    write("evals/grader.py", "def get_assert(output, context): return True")
    assert "no longer the judge" in " ".join(run("verify", RECORD, code=1).stdout.split())


def test_a_change_of_our_own_prompt_is_not_put_down_to_the_user():
    def facts(model="m", **parts):
        return JudgeFacts.of(Judge(name="j", kind="llm", model=model, parts=parts))

    old, new = facts(schema=1), {"schema": 2, "wording": 1, "max_tokens": 9}
    assert old.differences(facts(**new)) == "the prompt that gradetui adds"
    assert old.differences(facts("n", **new)) == "its model and the prompt that gradetui adds"
    assert facts(**new).differences(facts(**new | {"max_tokens": 8})) == "its max_tokens"
