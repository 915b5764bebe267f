from pathlib import Path

import pytest

from gradetui.files.new_session import open_run
from gradetui.files.reading import ReadOptions
from gradetui.model.rubric_file import read_rubric
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.rubrics import pick_rubric, source_file
from gradetui.store.verdicts import named_judges
from tests.files.helpers import ITEMS, JUDGE, column, new, refused, rubric, small_session
from tests.support import give_labels, run, run_json, write

SHEET = "id,output,Human,Judge\na,A,PASS,2\nb,B,0,1\nc,C,,\n"
SHEET_OPTIONS = ("--map", "label=human", "--map", "verdict=judge", "--pass-if", ">=2", *JUDGE)


def test_new_prints_its_mapping_and_the_next_command():
    said = new(write("a.csv", "Question,Answer,label\nQ,A,yes\n")).stdout
    assert "output  ←  Answer" in said
    assert "--map label=label" in said
    assert said.endswith("Next: gradetui label s\n")
    assert column("labels", "label") == []


def test_a_large_sheet_that_cannot_be_decided_on_is_not_sent_to_calibrate():
    rows = "".join(f"{n},Answer {n},PASS,2\n" for n in range(1000))
    said = new(write("a.csv", f"id,output,Human,Judge\n{rows}"), *SHEET_OPTIONS).stdout
    assert said.endswith("Next: gradetui import items s FILE\n")


def test_one_sheet_is_ready_to_calibrate():
    more = "".join(f"{n},Answer {n},{n % 2},{n % 3}\n" for n in range(50))
    said = new(write("full.csv", SHEET + more), *SHEET_OPTIONS, name="full").stdout
    assert "Next: gradetui calibrate full" in said
    new(write("sheet.csv", SHEET), *SHEET_OPTIONS)
    assert column("labels", "label") == ["pass", "fail"]
    assert column("verdicts", "verdict") == ["pass", "fail", "unknown"]
    assert column("items", "Judge") == [None] * 3


def test_bad_input_leaves_no_session():
    write("sheet.csv", SHEET + "d,D,maybe,1\n")
    assert "sheet.csv, line 5" in new("sheet.csv", *SHEET_OPTIONS, code=2).stderr
    assert "--judge NAME --model MODEL" in new("sheet.csv", "--map", "verdict=Judge", code=2).stderr
    assert (
        "same column" in new("sheet.csv", "--map=label=Human", "--map=verdict=Human", code=2).stderr
    )
    assert "Did you mean 'output'" in new("sheet.csv", "--map", "ouput=id", code=2).stderr
    assert "need a rubric" in run("new", "s", "sheet.csv", "--map=label=Human", code=2).stderr
    assert "absent.csv" in new("absent.csv", code=2).stderr
    assert not Path("sessions").exists()


@pytest.mark.parametrize(
    ("more", "said"), [("pas: x\n", "line 3: 'pas'"), ("questions: [a, b]\n", "has several")]
)
def test_a_bad_rubric_is_refused(more, said):
    assert said in refused("new", "s", write("a.csv", ITEMS), "--rubric", rubric("odd", more))


def test_a_session_with_no_rubric_leads_to_explore():
    assert run("new", "s", write("a.csv", ITEMS)).stdout.endswith("Next: gradetui explore s\n")
    assert column("items", "id") == ["a", "b", "c"]
    answers = write("answers.csv", "id,label,verdict\na,pass,pass\n")
    for words in (
        ["calibrate", "s"],
        ["pack", "s", "--reviewer", "Ana", "--out", "ana.db"],
        ["import", "labels", "s", answers],
        ["import", "verdicts", "s", answers, *JUDGE],
    ):
        assert "gradetui explore s" in refused(*words)


def test_the_rubrics_file_is_remembered_through_like():
    small_session()
    run("new", "t", "items.csv", "--like", "s", "--rubric", "groundedness")
    with open_session("t") as session:
        assert source_file(session, "rubric", "correct") == Path("correct.yaml")
        assert source_file(session, "rubric", "groundedness") is None


def test_a_session_is_never_replaced():
    small_session()
    assert "already exists" in refused("new", "s", "items.csv", "--rubric", rubric())


def test_an_id_may_not_come_in_two_files():
    said = new(write("a.csv", ITEMS), write("b.csv", "id,output\nb,x\n"), code=2).stderr
    assert "b.csv, line 2: the id 'b' is repeated; the first is at line 3 of a.csv" in said


def test_import_items_adds_only_what_is_new():
    small_session()
    result = run_json("import", "items", "s", write("more.csv", ITEMS + "d,Q4,A4\n"))
    assert (result["items"], result["known_items"]) == (1, 3)
    changed = write("changed.csv", "id,input,output\ne,Q5,A5\na,Q1,Another\n")
    assert "line 3: the session already has 'a'" in refused("import", "items", "s", changed)


def test_like_keeps_the_mapping_and_the_labels_of_unchanged_outputs():
    new(write("1.csv", "id,reply\na,Same\nb,Old\n"), "--map", "output=reply", "--reviews", "2")
    give_labels("s", {"a": "fail", "b": "pass"})
    made = run_json("new", "t", write("2.csv", "id,reply\nz,Same\nb,New\n"), "--like", "s")
    assert (made["carried_labels"], made["reviews"]) == (1, 2)
    assert column("labels", "label", "t") == ["fail"]


def test_like_adds_nothing_for_a_label_that_the_sheet_repeats():
    new(write("sheet.csv", SHEET), *SHEET_OPTIONS)
    made = run_json("new", "t", "sheet.csv", "--like", "s")
    assert (made["carried_labels"], made["labels"]["added"], made["verdicts"]) == (2, 0, [])
    assert column("labels", "reviewer", "t") == ["Human", "Human"]


def test_like_carries_no_label_to_a_reworded_rubric():
    small_session()
    give_labels("s", {"a": "pass"})
    reworded = rubric(more="pass: It is right.\n")
    made = run_json("new", "t", "items.csv", "--like", "s", "--rubric", reworded)
    assert (made["carried_labels"], len(made["rubrics"])) == (0, 1)


def test_a_file_opens_as_a_session_in_memory():
    write("sheet.csv", SHEET)
    options = ReadOptions(map={"verdict": "Judge"}, judge="j", model="m", pass_if=">=2")
    with open_run("sheet.csv", [], options) as session:
        assert list(item_keys(session)) == ["a", "b", "c"]
    with open_run("sheet.csv", [read_rubric(rubric())], options) as session:
        judge = named_judges(pick_rubric(session, None))["j"].judge
        assert (session.path, judge.parts) == (None, {"name": "j", "pass_if": ">=2"})
