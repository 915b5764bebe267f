"""Labels belong to a text and a wording, in the whole project."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from tests.labelling.scenes import answers, grade, ledger_labels
from tests.support import RUBRIC, make_session, numbered_items, run, run_json, write


def outputs(seen):
    return {shown.output for shown in seen}


def test_a_new_session_in_a_clone_has_them_at_once(monkeypatch):
    write("r.yaml", f"id: r\nquestion: {RUBRIC.question}\n")
    write("i.csv", "input,output\n" + "".join(f"Q{n},A{n}\n" for n in range(5)))
    run("new", "s", "i.csv", "--rubric", "r.yaml")
    first = grade("s", "pass", "fail", "unsure", reviewer="Ana")
    shutil.copytree("calibrations", "clone/calibrations")
    Path("clone/.git").mkdir()
    monkeypatch.chdir("clone")
    assert run_json("new", "t", "../i.csv", "--rubric", "../r.yaml")["carried_labels"] == 3
    assert not outputs(first) & outputs(grade("t", "pass", "pass", reviewer="Ben"))
    assert sum(len(label.votes) for label in ledger_labels().values()) == 5


def test_a_session_that_exists_takes_in_labels_corrections_and_undos():
    for name in "st":
        make_session(name, numbered_items(3))
    grade("s", "pass", "pass", reviewer="Ana")
    grade("t", reviewer="Ben")
    assert answers("t") == answers("s")
    grade("s", "undo", "undo", "fail", reviewer="Ana")
    grade("t", reviewer="Ben")
    assert [*answers("t").values()] == ["fail"]
    grade("t", "undo", "unsure", reviewer="Ana")
    grade("s", reviewer="Ben")
    assert [*answers("s").values()] == ["unsure"]


def test_a_second_review_is_still_asked_of_another_person():
    grade(make_session("s", numbered_items(2)), "pass", "pass", reviewer="Ana")
    make_session("t", numbered_items(2), reviews=2)
    assert (
        "no item is left" in run("pack", "t", "--reviewer", "Ana", "--out", "a.db", code=2).stderr
    )
    assert len(outputs(grade("t", "pass", "pass", reviewer="Ben"))) == 2


def test_another_wording_has_none_of_them():
    grade(make_session("s", numbered_items(2)), "pass", reviewer="Ana")
    make_session("t", numbered_items(2), [replace(RUBRIC, question="Is it kind?")])
    grade("t", reviewer="Ben")
    assert answers("t") == {}


def test_withdrawn_labels_are_asked_for_again_everywhere():
    for name in "st":
        make_session(name, numbered_items(2))
    grade("s", "pass", "pass", reviewer="Ana")
    grade("t", reviewer="Ben")
    run("calibrate", "s", "--withdraw", "Ana", "--reason", "She read it the wrong way round.")
    grade("t", reviewer="Ben")
    assert answers("t") == {}
    grade("s", "fail", "fail", reviewer="Ana")
    assert [label.final for label in ledger_labels().values()] == ["fail", "fail"]


def test_a_copy_of_a_session_gets_what_was_labelled_in_the_other():
    make_session("s", numbered_items(2))
    shutil.copy("sessions/s.db", "copy.db")
    first = grade("copy.db", "pass", reviewer="Ana")
    assert grade("s", "fail", reviewer="Ben") != first
