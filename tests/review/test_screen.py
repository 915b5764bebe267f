import asyncio

import pytest

from gradetui.formats.rubric_file import read_rubric
from gradetui.store.findings import Finding, findings
from gradetui.tui.presses import Press
from gradetui.tui.review import TABS, review_app
from gradetui.tui.review.tab import Sitting
from gradetui.workflows.reviewing.review import open_review
from tests.calibration.scenes import scene
from tests.support import give_verdicts, make_session, numbered_items, run, scripted_judge


class Screen:
    """Presses keys as the app does, without the wait for a terminal."""

    def __init__(self, review):
        self.review = review
        self.page = review_app(Sitting(review, review.pick(None))).page

    def press(self, keys="", width=80, height=24):
        for key in keys.split():
            self.page.draw(width, height)
            self.page.press(Press(key, key if len(key) == 1 else "", 0))
            self.page = self.page.successor
        rows = self.page.draw(width, height)
        return "\n".join("".join(part.text for part in row) for row in rows)


@pytest.fixture
def screen():
    scene(model="a", tp=20, tn=10, fn=4, unknown_on_pass=1)
    labels = scene(model="b", tp=10, tn=10, fp=5)
    give_verdicts("s", labels, scripted_judge("rival"))
    run("calibrate", "s", "--judge", "scripted", code=1)
    with open_review("s") as review:
        yield Screen(review)


def test_the_overview_shows_outcomes_counts_and_the_next_step(screen):
    text = screen.press()
    for words in ("REJECTED", "50/60", "90%", "●", "60 sealed · 0 opened", "Press o", "judge fail"):
        assert words in text


def test_nothing_is_opened_until_the_cost_is_seen_and_accepted(screen):
    assert "Every label is sealed" in screen.press("2")
    text = screen.press("o 2 0")
    assert "cannot be undone" in text
    assert "leaves 40 sealed" in " ".join(text.split())
    assert "0 opened" in screen.press("escape")
    assert "Type a number" in screen.press("o x enter")
    assert "40 sealed · 20 opened" in screen.press("2 0 enter")


def test_disagreements_are_filtered_searched_and_marked(screen):
    text = screen.press("o 6 0 enter")
    assert "▸ missed failure" in text
    assert "People: ✗ fail" in text
    assert "scripted: ✓ pass" in text
    assert "1 of 4" in screen.press("f f")
    assert "1 of 1" in screen.press("escape / i 5 7 enter")
    assert "You: the label is wrong" in screen.press("l n o d d enter")
    review = screen.review
    assert list(findings(review.session, review.stored).values()) == [Finding("label", "odd")]
    assert "of 9" in screen.press("escape m")
    assert "No disagreement fits" in screen.press("m")


def test_an_item_whose_label_is_wrong_becomes_an_example_of_the_opposite(screen):
    assert "Why it is a pass" in screen.press("o 6 0 enter l e")
    assert "the new rubrics" in screen.press("o k enter")
    [example] = read_rubric("rubrics/correct.yaml").examples
    assert (example.label, example.why) == ("pass", "ok")
    assert "already" in screen.press("e")


def test_a_rival_is_scored_only_once_asked_to_practise(screen):
    assert "rival has not been decided on" in screen.press("o 6 0 enter 5")
    for tab in "234":
        assert "rival has not been decided on" in screen.press("c " * (tab == "2") + tab)
    assert screen.review.practised == set()
    text = screen.press("c 5 p")
    assert "practice, on 25 opened labels" in text
    assert "5 opened items flipped" in text
    assert "rival: ✗ fail" in screen.press("enter")


@pytest.mark.parametrize("size", [(20, 5), (60, 16), (160, 50)])
def test_every_page_draws_at_any_size(screen, size):
    screen.press("o enter 2 enter end enter z space z 3 end 4 5 p enter escape ? escape 1", *size)
    assert "50 opened" in screen.press()


def test_a_session_with_no_judge_says_so_on_every_tab():
    with open_review(make_session("s", numbered_items(3))) as review:
        screen = Screen(review)
        assert all("no verdicts yet" in screen.press("c p w right") for _ in TABS)


def test_the_app_takes_keys_and_clicks(screen):
    async def use():
        app = review_app(Sitting(screen.review, screen.review.pick(None)))
        async with app.run_test() as pilot:
            await pilot.press("3")
            titles = [app.page.title]
            app.page.point(14, 1, 0)
            return [*titles, app.page.successor.title]

    assert asyncio.run(use()) == ["Slices", "Disagreements"]
