import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files import commands as import_rubric
from gradetui.files.rubric_update import Cost, update_rubric
from gradetui.labelling.queue import RubricCards, SampleDeck
from gradetui.model.rubric import Example, Policy, Rubric
from gradetui.store.cards import hashes_by_item
from gradetui.store.connect import open_session
from gradetui.store.items import add_items, item_keys
from gradetui.store.labels import current_labels_by_item
from gradetui.store.rubric_edits import earlier_answers
from gradetui.store.rubrics import active_rubrics, pick_rubric, source_file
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

FILE = Path("sessions/s.db")
REWORDED = replace(RUBRIC, question="Is it right?")


@pytest.fixture(autouse=True)
def labelled(own_folder):
    make_session("s", numbered_items(4, group="a") + numbered_items(6, 4, group="b"))
    give_labels("s", {"i0": "pass", "i1": "fail", "i9": "pass"})
    write("new.yaml", "id: correct\nquestion: Is it right?\n")


def labelled_and_left(rubric=None):
    with open_session("s") as session:
        session_rubric = pick_rubric(session, rubric)
        left = SampleDeck([RubricCards(session_rubric)], "sample", "someone new").count_left()
        return len(current_labels_by_item(session_rubric)), left


@pytest.mark.parametrize(
    "edit",
    [
        {"examples": [Example(output="Yes.", label="pass")]},
        {"calibration": Policy(strict=True)},
        {"version": "2"},
        {"id": "renamed"},
        {"show": ["output", "input", "expected", "context"]},
    ],
)
def test_edits_besides_the_wording_keep_every_label(edit):
    edited = replace(RUBRIC, **edit)
    update = update_rubric("s", edited)
    assert (update.change, list(update.before), update.labels) == ("edited", list(edit), 3)
    assert labelled_and_left() == (3, 7)
    with open_session("s") as session:
        assert [session_rubric.rubric for session_rubric in active_rubrics(session)] == [edited]
    assert update_rubric("s", edited).change == "unchanged"


def test_labels_leave_and_come_back_with_applies_to():
    update = update_rubric("s", replace(RUBRIC, applies_to={"group": "a"}))
    assert (update.labels, update.labels_uncovered, update.to_grade) == (2, 1, 4)
    assert labelled_and_left() == (2, 2)
    assert update_rubric("s", RUBRIC).to_grade == 10
    assert labelled_and_left() == (3, 7)


def test_applies_to_that_matches_nothing_changes_nothing():
    with pytest.raises(InputError, match="matches none"):
        update_rubric("s", replace(RUBRIC, applies_to={"grop": "a"}))
    assert labelled_and_left() == (3, 7)


def test_old_wording_revives_its_labels_and_covers_items_added_since():
    give_verdicts("s", {"i0": "pass"})
    update = update_rubric("s", REWORDED, reword=True)
    assert update.set_aside == Cost(labels=3, verdicts=1)
    assert update.before == {"question": RUBRIC.question}
    assert labelled_and_left() == (0, 10)
    with open_session("s") as session:
        add_items(session, numbered_items(2, 10))
    assert update_rubric("s", RUBRIC).labels == 3
    assert labelled_and_left() == (3, 9)


def test_a_new_id_is_added_and_cannot_take_anothers_wording():
    assert update_rubric("s", Rubric(id="kind", question="Is it kind?")).change == "added"
    assert [labelled_and_left(id) for id in ("correct", "kind")] == [(3, 7), (0, 10)]
    with pytest.raises(InputError, match="same wording as its rubric 'correct'"):
        update_rubric("s", replace(RUBRIC, id="kind"))


def test_without_a_terminal_new_wording_needs_yes():
    before = FILE.read_bytes()
    assert "3 labels would stop counting" in run("import", "rubric", "s", "new.yaml", code=2).stderr
    assert FILE.read_bytes() == before
    result = json.loads(run("import", "rubric", "s", "new.yaml", "--yes", "--json").stdout)
    assert (result["change"], result["set_aside"]["labels"]) == ("reworded", 3)


@pytest.mark.parametrize(("answer", "code", "labels"), [("y\n", 0, 0), ("\n", 2, 3)])
def test_a_terminal_is_told_the_cost_and_asked(monkeypatch, answer, code, labels):
    monkeypatch.setattr(import_rubric, "has_terminal", lambda: True)
    result = run("import", "rubric", "s", "new.yaml", stdin=answer, code=code)
    assert result.stderr.index("3 labels") < result.stderr.index("Go ahead?")
    assert labelled_and_left()[0] == labels


SPACED = Rubric(id="café", question="Is the café open?", pass_when="It says so.\nClearly.")
RESPACED = [
    replace(SPACED, question="Is  the\tcafé\u00a0open? "),
    replace(SPACED, question="Is the cafe\u0301 open?"),
    replace(SPACED, pass_when="It says so.\r\nClearly.\r\n"),
    replace(SPACED, pass_when="It says\nso. Clearly."),
]


@pytest.mark.parametrize("respaced", RESPACED)
def test_white_space_changes_nothing(respaced):
    make_session("t", numbered_items(3), [SPACED])
    give_labels("t", {"i0": "pass"})
    update = update_rubric("t", respaced)
    assert (update.change, update.labels) == ("unchanged", 1)
    update_rubric("t", replace(SPACED, question="Is it shut?"), reword=True)
    assert update_rubric("t", respaced).labels == 1
    with open_session("t") as session:
        assert pick_rubric(session, None).rubric.sha256 == SPACED.sha256
    with pytest.raises(InputError, match="same id or wording"):
        make_session("u", [], [SPACED, replace(respaced, id="twin")])


def earlier_by_id(reviewer):
    with open_session("s") as session:
        session_rubric = pick_rubric(session, None)
        found, hashes = earlier_answers(session_rubric, reviewer), hashes_by_item(session_rubric)
        ids = {hashes[key]: id for id, key in item_keys(session).items()}
    return {ids[key]: (answer.label, answer.rubric.question) for key, answer in found.items()}


def test_a_reviewer_finds_their_own_latest_answers_under_earlier_wordings():
    give_labels("s", {"i2": "fail"}, reviewer="Ben")
    give_labels("s", {"i9": None})
    assert earlier_by_id("scripted") == {}
    assert "--reconfirm" in run("import", "rubric", "s", "new.yaml", "--yes").stdout
    give_labels("s", {"i1": "pass"})
    narrower = replace(RUBRIC, question="Is it true?", show=["output"])
    update_rubric("s", narrower, reword=True)
    update_rubric("s", replace(narrower, id="renamed"))
    assert earlier_by_id(" Scripted") == {
        "i0": ("pass", RUBRIC.question),
        "i1": ("pass", REWORDED.question),
    }
    assert earlier_by_id("Ben") == {"i2": ("fail", RUBRIC.question)}


def test_like_keeps_labels_and_the_hash_through_a_change_of_white_space():
    write("spaced.yaml", "id: correct\r\nquestion: |\r\n  Is  the answer\r\n  correct?\r\n")
    write("more.csv", "id,input,output\ni0,Question 0?,Answer 0.\nx,Why?,Because.\n")
    made = run_json("new", "t", "more.csv", "--like", "s", "--rubric", "spaced.yaml")
    assert made["carried_labels"] == 1
    with open_session("t") as session:
        assert pick_rubric(session, None).rubric.sha256 == RUBRIC.sha256


def test_the_file_that_a_rubric_came_from_is_noted_until_a_shipped_one_replaces_it():
    write("mine.yaml", "id: groundedness\nquestion: Is it grounded?\n")
    for name, noted in (("mine.yaml", Path("mine.yaml")), ("groundedness", None)):
        run("import", "rubric", "s", name)
        with open_session("s") as session:
            assert source_file(session, "rubric", "groundedness") == noted
