from contextlib import chdir
from pathlib import Path

import pytest

from gradetui.errors import StoreError
from gradetui.model.items import Item
from gradetui.model.labels import LabelEvent
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import read_rubric
from gradetui.review.answers import noted_items
from gradetui.store.cards import hashes_by_item
from gradetui.store.labels import add_events
from gradetui.store.marks import Finding, findings
from tests.calibration.scenes import scene
from tests.review.driver import HOSTILE, HOSTILE_SHOWN, open_review, reviewing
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
        content_hash = hashes_by_item(review.session_rubric)[item]
        how = {"source": "screen", "blind": True, "queue": queue, "reviewer": reviewer}
        event = LabelEvent(content_hash=content_hash, label=label, note=note, **how)
        add_events(review.session_rubric, [event])


def test_nothing_is_opened_until_the_cost_is_seen_and_accepted(rejected):
    with reviewing() as screen:
        text = screen.press()
        for words in (
            "REJECTED",
            "50/60",
            "●",
            "60 sealed · 0 opened",
            "second look",
            "judge fail",
        ):
            assert words in text
        assert screen.tabs() == ["Overview", "Slices"]
        text = screen.press("o 2 0")
        assert "cannot be undone" in text
        assert "may then take more outputs than" in text
        assert "0 opened" in screen.press("escape")
        assert "Type a number" in screen.press("o x enter")
        assert "40 sealed · 20 opened" in screen.press("2 0 enter")
        assert "Disagreements" in screen.tabs()


def test_disagreements_are_filtered_searched_and_marked(opened):
    with reviewing((120, 36)) as screen:
        text = screen.press("t")
        for words in ("1 of 10", "missed failure", "People said ✗ fail", "scripted: ✓ pass"):
            assert words in text
        assert "10 of 10" in screen.press("l end enter")
        assert "1 of 4" in screen.press("i i")
        screen.press("escape")
        screen.type("l/i57")
        assert "1 of 1 " in screen.press("enter")
        screen.type("2nodd, qtl 123")  # none of the note's letters may act as a key
        assert "You: the label is wrong" in screen.press("tab enter")
        review = screen.state.review
        assert [*findings(review.session_rubric).values()] == [Finding("label", "odd, qtl 123")]
        assert "of 9" in screen.press("escape i i i i")
        assert "Nothing fits" in screen.press("l / z z enter 1 n a")
        assert "People said" not in screen.press("escape l")
        assert "10 of 10" in screen.click("no answer  ")
        assert "scripted: ? no answer" in screen.press("enter")


def test_an_item_whose_label_is_wrong_becomes_an_example_of_the_opposite(opened):
    with reviewing() as screen:
        assert "Why it is a pass" in screen.press("t 2 a")
        screen.press("o k enter")
        [example] = read_rubric("rubrics/correct.yaml").examples
        assert (example.label, example.why) == ("pass", "ok")
        assert "already" in screen.press("a")


def test_a_rival_is_compared_on_the_opened_labels(opened):
    give_verdicts("s", {"i0": "pass"}, scripted_judge("third"))
    with reviewing() as screen:
        screen.click("Compare")
        assert "No opened item flipped" in screen.press("v")
        text = screen.press("v")
        assert "practice, on 25 opened labels" in text
        assert "5 opened items flipped" in text
        assert "rival: ✗ fail" in screen.press("enter")
        assert "McNemar" in screen.press("escape")
        screen.click("Overview")
        assert screen.click("rival").startswith(" rival · s")


def test_the_items_on_which_people_split_are_read_with_no_label_opened(rejected):
    give_note(1, "fail", "It names no date.", reviewer="other")
    with reviewing() as screen:
        text = screen.click("Splits")
        for words in ("1 of 1 ", "other ✗ fail: It names no date.", "scripted ✓ pass", "0 opened"):
            assert words in text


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
                assert "Disagreements" not in screen.tabs()
                seen.append([screen.click("Notes"), screen.press("l / t e r s enter")])
                assert len(noted_items(screen.state.review.session_rubric)) == 2
            run("report", "s", "--out", "r.md")
            seen[-1].append(Path("r.md").read_text().split("What people noted")[1].split("##")[0])
            run("report", "s", "--out", "r.md", "--no-text")
            assert "invented" not in Path("r.md").read_text()
    assert seen[0] == seen[1]
    notes, found, report = seen[0]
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
    give_note(2, "pass", HOSTILE, reviewer="[/s]")
    for name, verdicts in (("[/u]", labels), ("[/b]", dict.fromkeys(labels, "pass"))):
        give_verdicts("s", verdicts, scripted_judge(name, model=HOSTILE))
        run("calibrate", "s", "--judge", name, code=1 if name == "[/b]" else 0)
    run("review", "s", "--open", 60)
    with reviewing((120, 44)) as screen:
        for tab in ("Overview", "Disagreements", "Splits", "Slices", "Compare", "Notes"):
            text = screen.click(tab)
            text = screen.press("enter") if tab == "Compare" else text
            assert HOSTILE_SHOWN[:24] in text
            assert not {"\x1b", "\u202e"} & set(text)


def saved_notes():
    with open_review("s") as review:
        return [one.note for one in findings(review.session_rubric).values()]


def test_what_cannot_be_saved_is_not_shown_as_saved_and_a_note_is_asked_again(opened, monkeypatch):
    def locked(*_):
        raise StoreError("the session is locked.", "Try again.")

    with reviewing() as screen:
        with monkeypatch.context() as patch:
            patch.setattr("gradetui.review.review.save_finding", locked)
            text = screen.press("t 1")
            assert ("session is locked" in text, "marked" in text) == (True, False)
            screen.app.clear_notifications()
            assert "session is locked" not in screen.press("n")
            assert "session is locked" in screen.type("too vague\r")
        screen.press("enter")
    assert saved_notes() == ["too vague"]


def test_a_half_typed_note_outlives_ctrl_c(opened):
    with reviewing() as screen:
        screen.press("t n")
        screen.type("too vag")
        screen.press("ctrl+c")
    assert saved_notes() == ["too vag"]


def test_a_long_list_is_paged_without_losing_its_place():
    scene(fp=230)
    run("calibrate", "s", code=1)
    run("review", "s", "--open", 230)
    with reviewing() as screen:
        assert "230 of 230" in screen.press("t l end enter 1")
        screen.type("l" + "k" * 30)
        assert "200 of 230" in screen.press("enter 2")
        review = screen.state.review
        blames = [review.finding(text).blame for text in review.state.opened]
    assert blames[199::30] == ["label", "judge"]


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
def test_snapshots(opened, size):
    run("calibrate", "s", "--judge", "rival", "--practice")
    with reviewing(size) as screen:
        for tab in ("Overview", "Disagreements", "Slices", "Compare"):
            screen.click(tab)
            screen.assert_snapshot(tab.lower())


def test_bias_has_a_tab_only_where_one_is_shown():
    scene(tp=35, tn=10, fp=15)
    run("calibrate", "s", code=1)
    with reviewing() as screen:
        assert "It is more lenient than people overall." in screen.click("Bias")


def test_a_label_that_was_opened_in_another_session_is_marked_in_this_one():
    scene("first", fp=3)
    run("review", "first", "--open", 3)
    scene(fp=3)
    with open_review("s") as review:
        review.mark(next(iter(review.state.opened)), Finding("judge", "Here too."))
    assert saved_notes() == ["Here too."]


def test_every_tab_survives_a_tiny_window_and_a_session_with_no_judge(opened):
    with reviewing((20, 5)) as screen:
        screen.press("t l end enter z space z t end t c t ? escape")
        assert "60 opened" in screen.resize(80, 24)
    Path("empty").mkdir()
    with chdir("empty"):
        Path("sessions").mkdir()
        make_session("s", numbered_items(3))
        with reviewing() as screen:
            assert "no verdicts yet" in screen.press("t c o 1 l")
            assert screen.tabs() == ["Overview"]
            screen.press("q")
            assert screen.has_quit


def test_quick_keys_pass_through_a_tab_and_are_not_pulled_back_to_it(opened):
    with reviewing() as screen:
        tabs = screen.tabs()
        screen.press("t")
        screen.type("TT")
        assert tabs[-1] == screen.app.screen.tab.HEADING
