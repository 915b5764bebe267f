from contextlib import chdir
from pathlib import Path

import pytest

from gradetui.errors import StoreError
from gradetui.model.items import Item
from gradetui.model.labels import LabelEvent
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import read_rubric
from gradetui.review.review import noted_items, open_review
from gradetui.store.labels import add_events
from gradetui.store.marks import Finding, findings
from tests.calibration.scenes import scene
from tests.review.driver import HOSTILE, HOSTILE_SHOWN, reviewing
from tests.support import (
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    scripted_judge,
)


@pytest.fixture
def rejected():
    scene(model="a", tp=20, tn=10, fn=4, unknown_on_pass=1)
    labels = scene(model="b", tp=10, tn=10, fp=5)
    give_verdicts("s", labels, scripted_judge("rival"))
    run("calibrate", "s", "--judge", "scripted", code=1)


@pytest.fixture
def opened(rejected):
    run("review", "s", "--open", 60)


def give_note(item, label, note, queue="sample", reviewer="scripted"):
    with open_review("s") as review:
        [content_hash] = [key for key, card in review.cards.items() if card.item == item]
        how = {"source": "screen", "blind": True, "queue": queue, "reviewer": reviewer}
        event = LabelEvent(content_hash=content_hash, label=label, note=note, **how)
        add_events(review.session_rubric, [event])


def test_nothing_is_opened_until_the_cost_is_seen_and_accepted(rejected):
    with reviewing() as screen:
        for words in ("REJECTED", "50/60", "●", "60 sealed · 0 opened", "Press o", "judge fail"):
            assert words in screen.press()
        assert "Every label is sealed" in screen.click("2 Disagreements")
        text = screen.press("o 2 0")
        assert "cannot be undone" in text
        assert "leaves 40 sealed" in text
        assert "0 opened" in screen.press("escape")
        assert "Type a number" in screen.press("o x enter")
        assert "40 sealed · 20 opened" in screen.press("2 0 enter")


def test_disagreements_are_filtered_searched_and_marked(opened):
    with reviewing((120, 36)) as screen:
        text = screen.press("right")
        for words in ("1 of 10", "missed failure", "People said ✗ fail", "scripted: ✓ pass"):
            assert words in text
        assert "10 of 10" in screen.press("end")
        assert "1 of 4" in screen.press("f f")
        screen.press("escape")
        screen.type("/i57")
        assert "1 of 1 " in screen.press("enter")
        screen.type("lnodd, qwu 123")  # none of the note's letters may act as a key
        assert "You: the label is wrong" in screen.press("tab enter")
        review = screen.state.review
        assert [*findings(review.session_rubric).values()] == [Finding("label", "odd, qwu 123")]
        assert "of 9" in screen.press("escape m")
        assert "No disagreement fits" in screen.press("m w n e")
        assert "People said" not in screen.press("escape enter")
        assert "10 of 10" in screen.click("no answer  ")
        assert "scripted: ? no answer" in screen.press("enter")


def test_an_item_whose_label_is_wrong_becomes_an_example_of_the_opposite(opened):
    with reviewing() as screen:
        assert "Why it is a pass" in screen.press("2 l e")
        screen.press("o k enter")
        [example] = read_rubric("rubrics/correct.yaml").examples
        assert (example.label, example.why) == ("pass", "ok")
        assert "already" in screen.press("e")
        assert "Sentence 1 of 1" in screen.press("] e")  # now e is the reader's key


def test_a_rival_is_scored_only_once_asked_to_practise(opened):
    with reviewing() as screen:
        for keys in ("5", "c 2", "3", "4"):
            assert "rival has not been calibrated" in screen.press(keys)
        assert screen.state.review.practised == set()
        text = screen.press("c 5 p")
        assert "practice, on 25 opened labels" in text
        assert "5 opened items flipped" in text
        assert "rival: ✗ fail" in screen.press("enter")
        assert "McNemar" in screen.press("escape")
        screen.press("1")
        assert screen.click("rival").startswith(" rival · s")


def test_notes_are_read_and_no_view_depends_on_which_sealed_items_the_judge_missed():
    seen = []
    for wrong in (range(10), range(10, 20)):
        Path(str(wrong[0])).mkdir()
        with chdir(str(wrong[0])):
            make_session("s", numbered_items(60, start=100))
            labels = {f"i{100 + n}": "fail" if n < 20 else "pass" for n in range(60)}
            give_labels("s", labels)
            give_verdicts("s", labels | {f"i{100 + n}": "pass" for n in wrong})
            give_note(1, "fail", "The date is invented.")
            give_note(30, "pass", "Terse, but right.")
            give_note(2, "fail", "From a queue chosen by verdict.", "disputed", "other")
            run("calibrate", "s", code=1)
            with reviewing((120, 36)) as screen:
                seen.append([screen.press(keys) for keys in ("2", "7", "/ t e r s enter")])
                assert len(noted_items(screen.state.review)) == 2
            run("report", "s", "--out", "r.md")
            seen[-1].append(Path("r.md").read_text().split("What people noted")[1].split("##")[0])
            run("report", "s", "--out", "r.md", "--no-text")
            assert "invented" not in Path("r.md").read_text()
    assert seen[0] == seen[1]
    _, notes, found, report = seen[0]
    assert "scripted ✗ fail: The date is invented." in notes
    assert ("Answer 129." in found, "invented" in found) == (True, False)
    assert "**scripted (fail):** The date is invented." in report


def test_users_text_is_inert_in_every_tab():
    items = [
        Item(
            id=f"[/{n}", case="c", input=HOSTILE, output=f"`{HOSTILE}` {n}", group=HOSTILE[n % 2 :]
        )
        for n in range(60)
    ]
    make_session("s", items, [Rubric(id="r", question=HOSTILE)])
    labels = {item.id: "fail" if n < 20 else "pass" for n, item in enumerate(items)}
    give_labels("s", labels, reviewer="[/i]")
    give_note(1, "fail", HOSTILE, reviewer="[/i]")
    for name, verdicts in (("[/u]", labels), ("[/b]", dict.fromkeys(labels, "pass"))):
        give_verdicts("s", verdicts, scripted_judge(name, model=HOSTILE))
        run("calibrate", "s", "--judge", name, code=1 if name == "[/b]" else 0)
    run("review", "s", "--open", 60)
    with reviewing((160, 50)) as screen:
        for keys in ("1", "2", "3", "5 enter", "7"):
            text = screen.press(keys)
            assert HOSTILE_SHOWN[:24] in text
            assert not {"\x1b", "\u202e"} & set(text)


def test_a_mark_that_cannot_be_saved_is_not_shown_as_saved(opened, monkeypatch):
    def locked(*_):
        raise StoreError("the session is locked.", "Try again.")

    monkeypatch.setattr("gradetui.review.disagreements.save_finding", locked)
    with reviewing() as screen:
        text = screen.press("2 w")
        assert ("session is locked" in text, "marked" in text) == (True, False)


def saved_notes():
    with open_review("s") as review:
        return [one.note for one in findings(review.session_rubric).values()]


def test_a_note_that_cannot_be_saved_is_offered_again(opened, monkeypatch):
    def locked(*_):
        raise StoreError("the session is locked.", "Try again.")

    with reviewing() as screen:
        with monkeypatch.context() as patch:
            patch.setattr("gradetui.review.disagreements.save_finding", locked)
            screen.press("2 n")
            assert "session is locked" in screen.type("too vague\r")
        screen.press("enter")
    assert saved_notes() == ["too vague"]


def test_a_half_typed_note_outlives_ctrl_c(opened):
    with reviewing() as screen:
        screen.press("2 n")
        screen.type("too vag")
        screen.press("ctrl+c")
    assert saved_notes() == ["too vag"]


def test_a_long_list_is_paged_without_losing_its_place():
    scene(fp=230)
    run("review", "s", "--open", 230)
    with reviewing() as screen:
        assert "230 of 230" in screen.press("p 2 end w")
        screen.type("k" * 30)
        assert "200 of 230" in screen.press("l")
        review = screen.state.review
        marked = findings(review.session_rubric)
        assert [marked.get(key, Finding()).blame for key in review.opened][199::30] == [
            "label",
            "judge",
        ]


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
def test_snapshots(opened, size):
    with reviewing(size) as screen:
        for keys, name in (("1", "overview"), ("2", "disagreements"), ("3", "slices")):
            screen.press(keys)
            screen.assert_snapshot(name)
        for keys, name in (("4", "bias"), ("5 p", "compare")):
            screen.press(keys)
            screen.assert_snapshot(name)


def test_every_tab_survives_a_tiny_window_and_a_session_with_no_judge(opened):
    with reviewing((20, 5)) as screen:
        screen.press("2 enter end enter z space z 3 end 4 5 p enter escape 6 7 ? escape 1")
        assert "60 opened" in screen.resize(80, 24)
    Path("empty").mkdir()
    with chdir("empty"):
        Path("sessions").mkdir()
        make_session("s", numbered_items(3))
        with reviewing() as screen:
            assert all("no verdicts yet" in screen.press(f"{tab} c p w") for tab in "12345")
            assert "no criteria.yaml" in screen.press("6 p a g")
            assert "Nobody has written a note" in screen.press("7 /")
            screen.press("q")
            assert screen.has_quit
