"""What commands write to calibrations/ledger/, and what reading it takes."""

import json
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.ledger import files
from gradetui.ledger.sessions import catch_up, open_recorded
from gradetui.model.items import Item
from gradetui.store.connect import open_session
from gradetui.store.items import add_items
from tests.calibration.scenes import scene
from tests.support import (
    RUBRIC,
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    run_json,
    write,
)

LEDGER = Path("calibrations/ledger")
RECORD = Path("calibrations/correct.scripted.json")


def steps():
    return sorted(LEDGER.glob("*.json"))


def evidence():
    return files.read_ledger(LEDGER.parent).of(RUBRIC)


def name_it(session):
    run("export", session, "--what", "labels")


def import_labels(session, labels, *more, code=0):
    rows = "".join(f"{item},{label}\n" for item, label in labels.items())
    return run("import", "labels", session, write("l.csv", f"id,label\n{rows}"), *more, code=code)


def test_a_command_that_stores_evidence_adds_one_step_and_others_add_none():
    make_session("s", numbered_items(5))
    name_it("s")
    assert not LEDGER.exists()
    import_labels("s", {"i0": "pass", "i1": "fail"})
    verdicts = write("v.csv", "id,verdict\ni0,pass\ni1,pass\ni2,pass\n")
    run("import", "verdicts", "s", verdicts, "--judge", "j", "--model", "m")
    name_it("s")
    assert [path.name[:7] for path in steps()] == ["000001-", "000002-"]
    [fingerprint] = evidence().judges
    assert evidence().verdicts(fingerprint).keys() == evidence().labels.keys()


def test_steps_fit_the_published_schema_and_hold_no_text_or_note():
    scene(tp=40, tn=10, fn=7)
    run(
        "import",
        "labels",
        "s",
        write("l.csv", "id,label,note\ni0,fail,A secret\n"),
        "--reviewer",
        "b",
    )
    run("calibrate", "s", code=1)
    run("calibrate", "s", "--withdraw", "b", "--reason", "Wrong file")
    schema = json.loads(run("schema", "ledger").stdout)
    assert len(steps()) == 4
    for path in steps():
        jsonschema.validate(json.loads(path.read_text()), schema)
        assert not any(word in path.read_text() for word in ("Answer 0", "Question 0", "secret"))


def test_what_a_kill_kept_out_is_added_by_the_next_command_given_that_session():
    scene(tp=3)
    scene("other", start=10, tp=2)
    name_it("s")
    assert len(evidence().labels) == 3


def test_an_interrupted_command_still_writes_its_step():
    make_session("s", numbered_items(2))
    with pytest.raises(KeyboardInterrupt), open_recorded("s") as session:
        give_labels("s", {"i0": "pass"})
        add_items(session, numbered_items(1, 5))
        raise KeyboardInterrupt
    assert len(evidence().labels) == 1


def test_a_read_only_folder_loses_no_label_and_gives_no_certificate(monkeypatch):
    def refuse(path, content):
        raise InputError("it cannot be written.", file=path)

    scene(tp=40, tn=10)
    with monkeypatch.context() as read_only:
        read_only.setattr(files, "write_atomically", refuse)
        import_labels("s", {"i0": "pass"}, "--reviewer", "b")
        with open_session("s") as session:
            ledger = catch_up(session)
        assert (ledger.unsaved, len(ledger.of(RUBRIC).labels)) == (True, 50)
        assert "cannot be written" in run("calibrate", "s", code=2).stderr
    assert run_json("calibrate", "s")["reviewers"]["labels"] == {"b": 1, "scripted": 50}


def test_a_decision_and_its_records_are_written_together_or_not_at_all(monkeypatch):
    def refuse(path, content):
        raise InputError("it cannot be written.", file=path)

    scene(tp=40, tn=10)
    name_it("s")
    before = steps()
    with monkeypatch.context() as read_only:
        read_only.setattr(files, "write_atomically", refuse)
        run("calibrate", "s", "--out", "copy.json", code=2)
    RECORD.mkdir()
    run("calibrate", "s", "--out", "copy.json", code=2)
    assert (steps(), Path("copy.json").exists()) == (before, False)
    RECORD.rmdir()
    run("calibrate", "s", "--out", RECORD)
    run("verify", RECORD)


def test_an_old_copy_of_a_session_takes_nothing_back():
    scene(tp=2)
    name_it("s")
    shutil.copy("sessions/s.db", "sessions/backup.db")
    give_labels("s", {"i0": "fail"})
    name_it("s")
    name_it("backup")
    assert sorted(evidence().final_labels().values()) == ["fail", "pass"]


def test_a_verdict_joins_when_its_text_is_labelled_elsewhere():
    make_session("judged", numbered_items(2))
    give_verdicts("judged", {"i0": "pass", "i1": "pass"})
    name_it("judged")
    make_session("labelled", [Item(id="x", case="x", input="Question 0?\r\n", output=" Answer 0.")])
    give_labels("labelled", {"x": "fail"})
    assert run_json("calibrate", "judged", "labelled", code=3)["sample"]["labels"] == 1


@pytest.mark.parametrize("labels_first", [False, True])
def test_imported_labels_picked_by_verdict_score_once_the_rest_are_labelled(labels_first):
    make_session("s", numbered_items(400))
    verdicts = {f"i{n}": "fail" if n < 40 else "pass" for n in range(400)}
    picked = {item: verdicts[item] for item in list(verdicts)[:60]}
    for is_labels in (labels_first, not labels_first):
        import_labels("s", picked) if is_labels else give_verdicts("s", verdicts)
    assert run_json("calibrate", "s", code=3)["sample"]["left_out"]["chosen_by_verdict"] > 55
    import_labels("s", verdicts)
    assert run_json("calibrate", "s")["counts"]["n"] == 400


@pytest.mark.parametrize(("prefix", "code"), [("i", 1), ("x", 0)])
def test_a_narrow_certificate_answers_for_its_items_under_a_wider_rubric(prefix, code):
    scene("cal", rubric=replace(RUBRIC, applies_to={"id": "i*"}), tp=45, tn=15)
    run("calibrate", "cal")
    items = [replace(item, id=f"{prefix}{item.id}") for item in numbered_items(15, 100)]
    give_verdicts(make_session("week", items), {item.id: "pass" for item in items})
    import_labels("week", {item.id: "fail" for item in items})
    written = steps()
    run("verify", RECORD, code=code)
    name_it("week")
    assert steps() == written


def test_a_record_that_cannot_be_rewritten_fails_no_command_that_saved_its_step(monkeypatch):
    scene(tp=45, tn=15)
    run("calibrate", "s")

    def refuse(*_):
        raise InputError("it is read-only.")

    monkeypatch.setattr("gradetui.ledger.record_writer.write_atomically", refuse)
    [reviewer] = evidence().reviewer_names
    run("calibrate", "s", "--withdraw", reviewer, "--reason", "inverted")
    run("verify", RECORD, code=1)


def test_an_imported_random_sample_scores_at_once():
    make_session("s", numbered_items(400))
    verdicts = {f"i{n}": "fail" if n % 5 == 0 else "pass" for n in range(400)}
    give_verdicts("s", verdicts)
    import_labels("s", dict(list(verdicts.items())[:60]))
    run("calibrate", "s")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-20],
        lambda text: text.replace("step/1", "step/2"),
        lambda text: text.replace('"fail"', '"unsure"', 1),
    ],
    ids=["cut short", "newer", "edited"],
)
def test_a_step_that_cannot_be_read_is_named_and_nothing_is_changed(damage):
    scene(tp=40, tn=10)
    run("calibrate", "s")
    path, session = steps()[0], Path("sessions/s.db").read_bytes()
    path.write_text(damage(path.read_text()))
    assert path.name in run("verify", RECORD, code=2).stderr
    assert path.name in import_labels("s", {"i0": "fail"}, code=2).stderr
    assert Path("sessions/s.db").read_bytes() == session


def test_a_step_may_be_reformatted():
    scene(tp=40, tn=10)
    run("calibrate", "s")
    for path in steps():
        text = json.dumps(json.loads(path.read_text()), indent=2)
        path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    run("verify", RECORD)


def test_no_command_reads_a_session_that_it_was_not_given():
    scene(tp=40, tn=10)
    write("sessions/damaged.db", "no database")
    run("calibrate", "s")
    run("verify", RECORD)


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_two_branches_that_labelled_and_judged_merge_without_a_conflict():
    def git(*words):
        identity = ["-c", "user.name=scripted", "-c", "user.email=scripted@example.com"]
        subprocess.run(["git", *identity, *words], check=True, capture_output=True)

    def commit():
        git("add", "calibrations")
        git("commit", "-m", "Label")

    git("init", "-b", "main")
    scene(tp=40, tn=10)
    run("calibrate", "s")
    commit()
    for branch, start in (("one", 100), ("two", 200)):
        git("checkout", "-b", branch, "main")
        scene(branch, start=start, tp=5, fp=3)
        name_it(branch)
        run("verify", RECORD)
        commit()
    git("merge", "one", "-m", "Merge")
    assert "revoked" in run("verify", RECORD, code=1).stdout


def test_an_applications_own_sessions_folder_is_no_project(monkeypatch):
    write("sessions/__init__.py", "")
    write("evals/r.yaml", "id: r\nquestion: Right?")
    monkeypatch.chdir("evals")
    make_session("pilot", numbered_items(1))
    assert Path("sessions/pilot.db").exists()
    monkeypatch.chdir("..")
    make_session("beside", numbered_items(1))
    assert Path("sessions/.gitignore").read_text().splitlines()[-1] == "*.db"


def test_a_name_is_shown_as_typed_and_compared_without_its_case():
    scene(tp=40, tn=10)
    give_labels("s", {"i0": "pass"}, "Ana")
    name_it("s")
    give_labels("s", {"i1": "pass"}, "ANA ")
    assert "Ana (2)" in run("calibrate", "s").stdout
    assert json.loads(RECORD.read_text())["reviewers"]["labels"]["ana"] == 2
    make_session("other", numbered_items(1))
    assert '"Ana"' in run("export", "other", "--what", "labels").stdout
