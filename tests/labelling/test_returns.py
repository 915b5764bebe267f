"""What holds for a page, a workbook and a .db pack alike, with a session and without."""

import json
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest
import time_machine
from msgspec.structs import replace

from gradetui.labelling.packs.merging import merge
from gradetui.labelling.packs.sending import pack, packs_out
from gradetui.labelling.packs.writing import Disputed, disputed_pack, write_pack
from gradetui.model.items import Item, Shown
from gradetui.model.rubric import Rubric
from gradetui.store.connect import open_session
from tests.labelling.answering import answer_pack
from tests.labelling.scenes import grade, history, ledger_labels
from tests.support import RUBRIC, make_session, numbered_items, run

any_kind = pytest.mark.parametrize("kind", ["html", "xlsx", "db"])
with_or_without = pytest.mark.parametrize("session", [["s"], []], ids=["session", "no session"])


@pytest.fixture(autouse=True)
def session_of_four(own_folder):
    make_session("s", numbered_items(4), reviews=2)


def filled(sent, name, *labels, reviewer=None):
    """A copy of the pack with these answers to its first items."""
    copy, given = Path(name + Path(sent).suffix), iter(labels)
    shutil.copy(sent, copy)
    file = answer_pack(copy, lambda shown: next(given, None), reviewer)
    return file.rename(file.with_stem(name))


def votes():
    return Counter((v.reviewer, v.label) for label in ledger_labels().values() for v in label.votes)


@any_kind
@with_or_without
def test_half_done_then_whole_then_twice(kind, session):
    sent = pack("s", "Ana", f"ana.{kind}").path
    half = filled(sent, "half", "pass", "fail")
    assert "2 of 4 labelled" in run("merge", *session, half).stdout
    whole = filled(sent, "whole", "pass", "fail", "fail", "unsure")
    run("merge", *session, whole)
    files = sorted(Path("calibrations").rglob("*"))
    assert run("merge", *session, whole, half).stdout.count("nothing new") == 2
    assert sorted(Path("calibrations").rglob("*")) == files
    assert votes() == {("ana", "pass"): 1, ("ana", "fail"): 2, ("ana", "unsure"): 1}


@any_kind
def test_a_merged_pack_is_no_longer_waited_for(kind):
    sent = pack("s", "Ana", f"ana.{kind}").path
    assert "Next: gradetui merge" in run("status", "s").stdout
    merged = run("merge", "s", filled(sent, "back", "pass")).stdout
    assert "Next: gradetui merge" not in merged + run("status", "s").stdout


def test_the_placeholder_of_a_next_line_is_nobodys_name():
    words = ("pack", "s", "--out", "a.html", "--reviewer")
    assert "in its place" in run(*words, "NAME", code=2).stderr
    run(*words, "Namé")


def test_a_page_given_as_a_session_is_sent_to_a_browser():
    assert "browser" in run("label", pack("s", "Ana", "ana.html").path, code=2).stderr


@any_kind
def test_a_session_that_was_made_again_takes_the_answers(kind):
    sent = pack("s", "Ana", f"ana.{kind}").path
    Path("sessions/s.db").unlink()
    make_session("s", numbered_items(3), seed=9)
    said = run("merge", "s", filled(sent, "back", *["pass"] * 4)).stdout
    assert "1 answer went to the ledger alone" in said
    assert (len(history("s")), votes()) == (3, {("ana", "pass"): 4})


@pytest.mark.parametrize("kind", ["xlsx", "db"])
@with_or_without
def test_a_copy_that_another_person_filled_in_replaces_nothing(kind, session):
    sent = pack("s", "Ana", f"sent.{kind}").path
    ana, ben = filled(sent, "ana", "fail", "pass"), filled(sent, "ben", "pass", "pass")
    remedy = " ".join(["gradetui merge", *session, str(ben), "--reviewer NAME"])
    assert remedy in run("merge", *session, ana, ben, code=2).stderr
    assert votes() == {}
    run("merge", *session, ana)
    assert remedy in run("merge", *session, ben, code=2).stderr
    run("merge", *session, ben, "--reviewer", "Ben")
    assert votes() == {("ana", "fail"): 1, ("ana", "pass"): 1, ("ben", "pass"): 2}
    assert "nothing new" in run("merge", *session, ben, "--reviewer", "Ben").stdout


@pytest.mark.parametrize("kind", ["xlsx", "db"])
@with_or_without
def test_the_lead_can_say_that_a_differing_copy_is_the_newest(kind, session):
    sent = pack("s", "Ana", f"sent.{kind}").path
    run("merge", *session, filled(sent, "first", "fail"))
    run("merge", *session, filled(sent, "second", "pass"), "--reviewer", "Ana")
    assert votes() == {("ana", "pass"): 1}


@with_or_without
def test_an_emptied_answer_is_withdrawn_only_by_the_copy_that_is_called_the_newest(session):
    sent = pack("s", "Ana", "sent.xlsx").path
    full, erased = filled(sent, "full", "pass", "fail"), filled(sent, "erased", (None, ""), "fail")
    run("merge", *session, full)
    said = run("merge", *session, erased).stdout
    assert "item 1 is empty, and what Ana answered in another copy still counts" in said
    assert votes() == {("ana", "pass"): 1, ("ana", "fail"): 1}
    assert "is withdrawn" in run("merge", *session, erased, "--reviewer", "Ana").stdout
    assert votes() == {("ana", "fail"): 1}
    assert "is empty" not in run("merge", *session, erased, "--reviewer", "Ana").stdout
    run("merge", *session, full, "--reviewer", "Ben")
    assert "still counts" in run("merge", *session, erased, "--reviewer", "Ben").stdout
    assert votes()["ben", "pass"] == 1


@with_or_without
def test_an_older_copy_does_not_bring_back_a_withdrawn_answer(session):
    sent = pack("s", "Ana", "sent.xlsx").path
    full = filled(sent, "full", "pass")
    run("merge", *session, full)
    run("merge", *session, sent, "--reviewer", "Ana")
    run("merge", *session, full, code=2)
    assert votes() == {}
    run("merge", *session, full, "--reviewer", "Ana")
    assert votes() == {("ana", "pass"): 1}


@with_or_without
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_pages_latest_answer_stands_and_a_forwarded_page_is_another_person(session, order):
    sent = pack("s", "Ana", "ana.html").path
    files = [filled(sent, "old", "pass", "pass"), filled(sent, "new", "fail", "unsure")]
    for at in order:
        run("merge", *session, files[at])
    run("merge", *session, filled(sent, "ben", "pass", reviewer="Ben"))
    assert votes() == {("ana", "fail"): 1, ("ana", "unsure"): 1, ("ben", "pass"): 1}
    run("merge", *session, filled(sent, "undone", "fail", (None, "")))
    run("merge", *session, *files)
    assert votes() == {("ana", "fail"): 1, ("ben", "pass"): 1}


@any_kind
def test_notes_are_shown_with_no_session_and_kept_by_a_later_merge_with_one(kind):
    back = filled(pack("s", "Ana", f"ana.{kind}").path, "back", ("fail", "The sum is wrong."))
    assert "Item 1, fail: The sum is wrong." in run("merge", back).stdout
    run("merge", "s", back)
    assert "The sum is wrong." in run("export", "s", "--what", "labels").stdout
    assert votes() == {("ana", "fail"): 1}


@pytest.mark.parametrize("kind", ["html", "xlsx"])
def test_a_pack_of_disputed_outputs_needs_no_session_either_way(kind):
    Path("sessions/s.db").unlink()
    fails, passes = ([Shown(output=f"{word} {n}") for n in range(9)] for word in ("Bad", "Good"))
    disputed = disputed_pack([Disputed(RUBRIC, fails[:3], passes)])
    assert Counter(shown.output[:3] for shown in disputed.shown.values()) == {"Bad": 3, "Goo": 3}
    write_pack(disputed, Path(f"ci.{kind}"))
    back = filled(f"ci.{kind}", "back", *["pass"] * 6)
    assert "--reviewer NAME" in run("merge", back, code=2).stderr
    assert "commit calibrations" in run("merge", back, "--reviewer", "Ana").stdout
    labels = ledger_labels()
    assert all(labels[shown.content_hash()].final == "pass" for shown in fails[:3])
    assert all(label.picked for label in labels.values())


def test_a_merge_outside_any_project_writes_nothing(tmp_path_factory, monkeypatch):
    back = filled(pack("s", "Ana", "ana.html").path, "back", "pass").resolve()
    monkeypatch.chdir(tmp_path_factory.mktemp("downloads"))
    assert "in no project" in run("merge", back, code=2).stderr
    assert not [*Path().iterdir()]


@pytest.mark.parametrize("days", [-400, 400])
def test_a_wrong_clock_at_the_experts_loses_nothing(days):
    sent = pack("s", "Ana", "ana.html").path
    with time_machine.travel(time.time() + days * 86_400):
        back = filled(sent, "back", "pass", "fail")
    run("merge", "s", back)
    assert "nothing new" in run("merge", "s", back).stdout
    assert [abs(event.at - time.time()) < 600 for event in history("s")] == [True, True]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda saved: saved["answers"][0].update(question=4),
        lambda saved: saved["answers"][0].update(label="yes"),
        lambda saved: saved["manifest"].update(queue="resolve"),
        lambda saved: saved["manifest"]["questions"][0].update(rubric=1),
        lambda saved: saved["manifest"]["rubrics"][0].update(question="Is it short?"),
        lambda saved: saved.update(reviewer="\x1b[31m"),
    ],
)
def test_a_spoilt_answers_file_is_refused(spoil):
    back = filled(pack("s", "Ana", "ana.html").path, "back", "pass")
    saved = json.loads(back.read_text())
    spoil(saved)
    back.write_text(json.dumps(saved))
    assert run("merge", "s", back, code=2).stderr.startswith("Error: back.json")
    assert votes() == {}


def test_the_wrong_file_is_named_for_what_it_is():
    pack("s", "Ana", "ana.html")
    assert "holds no answers" in run("merge", "s", "ana.html", code=2).stderr
    assert "no such file" in run("merge", "s", "ana.json", code=2).stderr
    assert "no such session" in run("merge", "t", "ana.json", code=2).stderr
    assert "file that came back" in run("merge", "s", code=2).stderr


def test_a_pack_is_out_until_an_answer_is_back():
    sent = pack("s", "Ana", "ana.html").path
    with open_session("s") as session:
        assert [(out.reviewer, out.file) for out in packs_out(session, RUBRIC)] == [("Ana", sent)]
        merge("s", filled(sent, "back", "pass"))
        assert packs_out(session, RUBRIC) == []


def test_an_items_questions_follow_one_another_whatever_each_rubric_shows():
    kind = Rubric(id="kind", question="Is it kind?", show=["output"])
    make_session("two", numbered_items(30, 10), [RUBRIC, kind])
    pack("two", "Ana", "ana.db", count=3)
    pack("two", "Ben", "ben.html", count=3)
    on_page = []
    answer_pack("ben.html", lambda shown: on_page.append(shown) or "pass")
    in_terminal = [grade("ana.db", *["pass"] * 6), grade("two", *["pass"] * 6, reviewer="Cy")]
    for seen in (on_page, *in_terminal):
        outputs = [shown.output for shown in seen]
        assert outputs[::2] == outputs[1::2]
        assert len(set(outputs)) == 3
    assert [shown.input is None for shown in in_terminal[0]] == [False, True] * 3


def test_a_question_left_open_comes_first_at_the_next_visit():
    make_session("two", numbered_items(5, 10), [RUBRIC, replace(RUBRIC, id="k", question="Kind?")])
    assert grade("two", "pass", reviewer="Ana") == grade("two", "fail", reviewer="Ana")


def test_the_lead_is_told_of_images_that_a_judge_will_not_see():
    pixel = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
    make_session("pictures", [Item(id="a", case="a", output=f"![](data:image/gif;base64,{pixel})")])
    said = run("pack", "pictures", "--reviewer", "Ana", "--out", "a.html").stdout
    assert "Ana will see 1 image. A judge sees none." in said
    assert "image" not in run("pack", "s", "--reviewer", "Ana", "--out", "b.html").stdout
