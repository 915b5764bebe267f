import csv
import json
from pathlib import Path

import pytest

from gradetui.errors import InputError
from gradetui.explore.exploration import create_rubric, draft_rubric, open_exploration
from gradetui.model.items import Item
from gradetui.model.rubric_file import read_rubric
from gradetui.model.tags import Observation, parse_tags
from gradetui.store.cards import coverage
from gradetui.store.marks import Mark, marks, save_marks
from gradetui.store.rubrics import active_rubrics, pick_rubric
from tests.support import make_session, numbered_items, run, write


@pytest.fixture
def exploration():
    make_session("s", [*numbered_items(30), Item(id="lost", case="lost")], rubrics=())
    with open_exploration("s") as opened:
        yield opened


def describe(exploration, key, note, tags):
    exploration.write_note(key, note)
    exploration.set_tags(key, tags)


def rubric_ids(exploration):
    return [session_rubric.rubric.id for session_rubric in active_rubrics(exploration.session)]


def test_items_with_an_output_come_in_a_seeded_order_and_it_resumes(exploration):
    order = exploration.order
    assert sorted(order) == list(range(1, 31)) != order
    exploration.mark_fine(order[0])
    describe(exploration, order[2], " Late ", "")
    with open_exploration("s") as again:
        assert (again.order, again.resume_at()) == (order, 3)
        assert again.observations == {order[0]: Observation(), order[2]: Observation("Late")}
        assert again.next_unanswered(29) == 1


def test_spellings_of_a_tag_are_one_tag():
    assert parse_tags(" WRONG-date, tone,, Tone ", ["wrong date"]) == ("wrong date", "tone")
    with pytest.raises(InputError, match="over 60"):
        parse_tags("x" * 61)


def test_an_item_is_never_called_fine_by_an_empty_note_or_a_removed_tag(exploration):
    describe(exploration, 1, " ", " , ")
    exploration.toggle_tag(1, "tone")
    exploration.toggle_tag(1, "tone")
    assert exploration.observations == {}


def test_twenty_items_with_nothing_new_are_saturation(exploration):
    describe(exploration, 1, "", "tone")
    for key in range(2, 21):
        describe(exploration, key, "", "Tone") if key % 2 else exploration.mark_fine(key)
    assert (exploration.since_anything_new(), exploration.is_saturated) == (19, False)
    exploration.mark_fine(21)
    assert exploration.is_saturated
    describe(exploration, 22, "", "rude")
    assert exploration.since_anything_new() == 0
    exploration.rename_tag("rude", "tone")
    assert exploration.since_anything_new() == 21
    describe(exploration, 23, "Something odd, with no tag", "")
    assert not exploration.is_saturated


def test_merging_tags_counts_an_item_once_and_reaches_the_causes(exploration):
    describe(exploration, 1, "a", "rude, tone")
    describe(exploration, 2, "b", "rude")
    save_marks(exploration.session, {5: Mark("rude")})
    assert exploration.rename_tag("rude", "TONE") == "tone"
    assert exploration.tag_counts() == {"tone": 2}
    assert marks(exploration.session) == {5: Mark("tone")}
    assert exploration.rename_tag("tone", "Tone") == "Tone"


def test_a_tag_becomes_a_rubric_in_a_file_and_in_the_session(exploration):
    describe(exploration, 1, "It guessed.", "Wrong date")
    describe(exploration, 2, "", "tone")
    exploration.mark_fine(3)
    made = create_rubric(exploration, draft_rubric(exploration, "Wrong date"))
    rubric, session_rubric = read_rubric(made), pick_rubric(exploration.session, None)
    assert (made, rubric) == (Path("rubrics/wrong-date.yaml"), session_rubric.rubric)
    assert [(one.output, one.label, one.why) for one in rubric.examples] == [
        ("Answer 0.", "fail", "It guessed."),
        ("Answer 2.", "pass", ""),
    ]
    assert coverage(session_rubric).cards == 30


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "first", "question": "Other?"}, "has a rubric"),
        ({"id": "other"}, "asks this already"),
        ({"id": "mine", "question": "Other?"}, "already exists"),
        ({"id": "../up", "question": "Other?"}, "cannot be a rubric's name"),
        ({"id": "other", "question": " "}, "no question"),
    ],
)
def test_a_new_rubric_replaces_nothing(exploration, change, message):
    mine, draft = write("rubrics/mine.yaml", "# mine"), draft_rubric(exploration, "first")
    create_rubric(exploration, draft)
    for name, value in change.items():
        setattr(draft, name, value)
    with pytest.raises(InputError, match=message):
        create_rubric(exploration, draft)
    assert (rubric_ids(exploration), mine.read_text()) == (["first"], "# mine")


def test_the_session_takes_no_rubric_whose_file_cannot_be_written(exploration):
    write("rubrics", "A file is in the way.")
    with pytest.raises(InputError, match="cannot be written"):
        create_rubric(exploration, draft_rubric(exploration, "tone"))
    assert rubric_ids(exploration) == []


def test_notes_and_tags_export(exploration):
    describe(exploration, 2, "=1+1", "tone, wrong date")
    exploration.mark_fine(1)
    rows = map(json.loads, run("export", "s", "--what", "notes").stdout.splitlines())
    assert list(rows) == [
        {"id": "i0", "fine": True, "note": "", "tags": ""},
        {"id": "i1", "fine": False, "note": "=1+1", "tags": "tone, wrong date"},
    ]
    run("export", "s", "--what", "notes", "--out", "n.csv")
    assert list(csv.DictReader(Path("n.csv").read_text().splitlines()))[1]["note"] == "'=1+1"
