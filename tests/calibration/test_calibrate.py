import json
import time
from datetime import date
from pathlib import Path

import pytest
import time_machine
from msgspec.structs import replace

from gradetui.ledger.entries import Entry, Labels
from gradetui.ledger.files import read_ledger
from gradetui.ledger.sessions import add_entries
from gradetui.model.items import Item
from gradetui.model.rubric import Example, Rubric
from gradetui.store.connect import open_session
from gradetui.store.items import add_items, item_keys
from gradetui.store.rubrics import pick_rubric
from gradetui.store.verdicts import add_metric_gaps, pick_judge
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
GOOD = {"tp": 33, "fn": 1, "fp": 1, "tn": 14, "unknown_on_pass": 1}
DAY = 86_400


def test_a_certificate_holds_the_published_fields_and_no_item_text():
    scene(**GOOD)
    record = run_json("calibrate", "s", "--by", "Lead")
    assert record == json.loads(RECORD.read_text())
    assert (record["outcome"], record["reasons"], record["by"]) == ("certified", [], "Lead")
    counts = {"n": 50, "agree": 47, "tp": 33, "fn": 1, "fp": 1, "tn": 14, "unknown": 1}
    assert record["counts"].items() >= counts.items()
    assert record["metrics"]["interval"] == pytest.approx([0.83, 0.99], abs=0.005)
    assert set(record["evidence"][0]) == {"item", "human", "judge", "blind"}
    assert "Answer" not in RECORD.read_text()


def test_the_report_can_go_into_a_ticket():
    scene(**GOOD)
    text = run("calibrate", "s").stdout
    for part in ("CERTIFIED", "47/50 (94%)", "83.4% to 98.7%", "90% needed", "14/15", "33/35"):
        assert part in text
    assert max(map(len, text.splitlines())) <= 80
    assert text.splitlines()[-1].startswith("Next: gradetui init")


@pytest.mark.parametrize(("cells", "code"), [(GOOD, 0), ({"tp": 30, "fp": 20}, 1)])
def test_calibrating_again_changes_nothing(cells, code):
    scene(**cells)
    run("calibrate", "s", "--by", "Lead", code=code)
    first = RECORD.read_bytes(), Path("sessions/s.db").read_bytes()
    RECORD.unlink()
    with time_machine.travel(time.time() + DAY):
        run("calibrate", "s", code=code)
    assert (RECORD.read_bytes(), Path("sessions/s.db").read_bytes()) == first


def test_insufficient_shows_no_score_and_spends_nothing():
    scene(tp=20, fp=10)
    record = run_json("calibrate", "s", code=3)
    assert (record["counts"], record["metrics"], record["evidence"]) == (None, None, [])
    assert "20/30" not in run("calibrate", "s", code=3).output
    assert not RECORD.exists()


def test_what_is_left_out_is_counted_by_reason():
    example = Example(input="Question 0?\n", output="Answer 0.\n", label="pass")
    rubric = replace(RUBRIC, examples=[example], applies_to={"id": "i*"})
    scene(rubric=rubric, tp=41, tn=10)
    scene(model="Vendor:Judge-1", fp=3)
    extra = [
        Item(id="i-none", case="a"),
        Item(id="outside", case="b", output="Elsewhere"),
        Item(id="i-again", case="c", input="Question 1?", output="Answer 1."),
        Item(id="i-gap", case="d", output="No metric"),
        Item(id="i-disputed", case="e", output="Disputed"),
    ]
    with open_session("s") as session:
        add_items(session, extra)
        judge = pick_judge(pick_rubric(session, None), None)
        add_metric_gaps(session, judge, [item_keys(session)["i-gap"]])
    give_labels("s", {"i-gap": "fail"})
    give_labels("s", {"i-disputed": "fail"}, "other", queue="disputed")
    with open_session("s") as session:
        add_items(session, numbered_items(200, 100))  # so that its turn has not come
    record = run_json("calibrate", "s")
    assert record["counts"]["agree"] == record["counts"]["n"] == 50
    assert record["sample"]["left_out"] == {
        **dict.fromkeys(["no_output", "not_covered", "no_metric", "repeated", "example"], 1),
        "own_model": 3,
        "chosen_by_verdict": 1,
    }


def test_labels_count_in_the_whole_project_and_shared_items_count_once():
    scene("a", tp=20, tn=10)
    scene("b", start=25, tn=5, tp=0)
    scene("b", start=30, tp=20)
    run("calibrate", "a", "a", code=3)
    record = run_json("calibrate", "a", "b")
    assert record["counts"]["n"] == 50
    assert run_json("calibrate", "b") == record
    run("verify", RECORD)


def test_named_sessions_must_share_the_judge_and_the_rubric():
    scene("a", tp=30)
    scene("b", start=30, judge=scripted_judge(model="judge-2"), tn=30)
    scene("c", start=60, rubric=replace(RUBRIC, question="Is it kind?"), tn=30)
    assert "not the same" in run("calibrate", "a", "b", code=2).stderr
    assert "lacks rubric" in run("calibrate", "a", "c", code=2).stderr


def test_a_rubric_file_that_was_edited_is_brought_in_first():
    scene(**GOOD)
    write("rubrics/correct.yaml", "id: correct\nquestion: Is it kind?\n")
    assert "gradetui import rubric s" in run("calibrate", "s", code=2).stderr
    write("rubrics/correct.yaml", f"id: correct\nquestion: {RUBRIC.question}\n")
    run("calibrate", "s")


def test_insufficient_leaves_a_certificate_as_it_was():
    scene(**GOOD)
    scene(tp=5)
    run("calibrate", "s")
    written = RECORD.read_bytes()
    give_labels("s", dict.fromkeys(["i0", "i1", "i2"], "fail"), "second")
    assert "3 conflicts" in run("calibrate", "s", code=3).stdout
    assert RECORD.read_bytes() == written
    run("verify", RECORD)


def test_a_rejection_replaces_every_copy_of_the_certificate():
    scene(**GOOD)
    run("calibrate", "s")
    copy = write("calibrations/copy.json", RECORD.read_text())
    scene(fn=4)
    run("calibrate", "s", "--out", "elsewhere/new.json", code=1)
    for path in (RECORD, copy, "elsewhere/new.json"):
        assert "rejected" in run("verify", path, code=1).stdout


def test_another_fingerprints_record_is_set_aside():
    labels = scene(**GOOD)
    run("calibrate", "s")
    first = RECORD.read_bytes()
    give_verdicts("s", labels, scripted_judge(version="2"))
    run("calibrate", "s")
    [aside] = set(RECORD.parent.glob("*.json")) - {RECORD}
    assert aside.read_bytes() == first != RECORD.read_bytes()


def test_out_never_overwrites_what_is_not_a_record():
    scene(tp=30, fp=20)
    before = Path("sessions/s.db").read_bytes()
    assert "not a record" in run("calibrate", "s", "--out", "sessions/s.db", code=2).stderr
    write("plain", "")
    run("calibrate", "s", "--out", "plain/record.json", code=2)
    assert Path("sessions/s.db").read_bytes() == before
    assert run_json("calibrate", "s", code=1)["attempts"] == []


def test_a_record_that_cannot_be_read_is_not_passed_over():
    scene(**GOOD)
    write("calibrations/notes.json", "[]")
    write("calibrations/old.json", '{"format": "gradetui.calibration/1", "outcome": "rej')
    assert "old.json" in run("calibrate", "s", code=2).stderr


def test_a_judges_name_cannot_steer_the_record_out_of_its_folder():
    scene(judge=scripted_judge("../../No Arrival [GEval]"), **GOOD)
    run("calibrate", "s")
    assert {path.parent.name for path in Path().rglob("*.json")} == {"calibrations", "ledger"}


def test_renewing_takes_new_verdicts_and_no_new_labels():
    labels = scene(**GOOD)
    with time_machine.travel(time.time() + 80 * DAY):
        run("calibrate", "s")
        assert run_json("verify", RECORD)["warnings"]
    with time_machine.travel(time.time() + 91 * DAY):
        assert "expired" in run("verify", RECORD, code=1).stdout
        assert "from the last 90 days" in run("calibrate", "s", code=3).stdout
        give_verdicts("s", labels)
        run("calibrate", "s")
        assert run_json("verify", RECORD)["warnings"] == []


def test_every_label_in_a_named_session_needs_a_verdict_and_others_do_not():
    scene(**GOOD)
    make_session("other", numbered_items(3, 500))
    give_labels("other", {"i500": "pass"})
    assert run_json("calibrate", "s", "other", code=3)["sample"]["without_verdict"] == 1
    run("calibrate", "s")


def test_all_of_a_sessions_rubrics_are_covered_with_the_worst_exit_code():
    rubrics = [Rubric(id=name, question=f"Is it {name}?") for name in ("true", "kind", "brief")]
    make_session("s", numbered_items(50), rubrics)
    labels = {f"i{n}": "pass" if n % 4 else "fail" for n in range(50)}
    for rubric, verdicts in (("true", labels), ("kind", dict.fromkeys(labels, "pass"))):
        give_labels("s", labels, rubric=rubric)
        give_verdicts("s", verdicts, rubric=rubric)
    assert "--rubric" in run("calibrate", "s", "--out", "copy.json", code=2).stderr
    records = run_json("calibrate", "s", code=1)
    outcomes = {record["rubric"]["id"]: record["outcome"] for record in records}
    assert outcomes == {"true": "certified", "kind": "rejected"}
    assert run_json("calibrate", "s", "--rubric", "true") == records[0]


def test_the_record_says_that_imported_labels_were_taken_to_be_random():
    labels = scene(**GOOD)
    assert run_json("calibrate", "s")["assumptions"] == []
    make_session("more", numbered_items(2, 500))
    give_verdicts("more", {"i500": "pass", "i501": "pass"})
    run("import", "labels", "more", write("l.csv", "id,label\ni500,pass\ni501,pass\n"))
    record = run_json("calibrate", "more")
    assert record["counts"]["n"] == len(labels) + 2
    assert record["assumptions"] == [
        "2 imported labels were taken to be a random sample of the outputs."
    ]


def test_recall_on_a_session_of_known_failures_is_reported_apart():
    scene(tp=50, tn=5)
    scene("known", start=100, tn=9, fp=1)
    known = run_json("calibrate", "s", "known")["sample"]["known_failures"]
    assert known == {"sessions": ["known"], "fails": 10, "caught": 9}


def test_a_sample_in_which_half_fail_is_not_called_known_failures():
    scene(tp=27, tn=32)
    scene("week", start=100, tp=6, tn=4)
    assert run_json("calibrate", "s", "week")["sample"]["known_failures"] is None


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_withdrawal_undoes_a_revocation_and_the_record_shows_it(is_lost):
    scene(**GOOD)
    run("calibrate", "s")
    scene("week", start=100, fn=15, fp=5)
    assert "Judge 'scripted' is revoked." in run("status", "week").stdout
    assert json.loads(RECORD.read_text())["outcome"] == "rejected"
    if is_lost:
        Path("sessions/week.db").unlink()
    withdraw = ("calibrate", "week", "--withdraw")
    assert "reason" in run(*withdraw, "scripted", code=2).stderr
    assert "Did you mean 'scripted'" in run(*withdraw, "scriptd", "--reason", "x", code=2).stderr
    assert "20 labels" in run(*withdraw, "Scripted", "--reason", "An inverted column").stdout
    record = json.loads(RECORD.read_text())
    assert (record["outcome"], record["counts"]["n"]) == ("certified", 50)
    assert record["withdrawals"][0]["reason"] == "An inverted column"
    run("verify", RECORD)


def test_labels_that_were_merged_with_no_session_can_be_withdrawn():
    given = Labels(
        reviewer="ana", queue="sample", blind=True, day=date.today(), texts={"fail": ["a"]}
    )
    entry = Entry(rubric=RUBRIC.id, wording_key=RUBRIC.wording_key, labels=[given])
    add_entries(read_ledger(RECORD.parent), [entry])
    withdraw = ("--withdraw", "Ana", "--reason", "She misread the question")
    assert "no-session" in run("calibrate", "lost", *withdraw, code=2).stderr
    run("calibrate", "no-session", *withdraw)
    assert read_ledger(RECORD.parent).of(RUBRIC).labels == {}
