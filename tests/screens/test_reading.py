"""Every character of an item can be seen, and none can act."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradetui.items import Item, Shown
from gradetui.rubric import Rubric
from gradetui.text import visible
from gradetui.tui.pane import Pane
from gradetui.tui.panes import Panes, panes_of
from gradetui.tui.rows import width_of
from tests.screens.seat import labels, text_of
from tests.support import make_session

CHAT = [{"role": "user", "content": "Has it\narrived?"}, {"role": "assistant", "content": "No."}]
LONG = "\n".join(f"line {number}" for number in range(500))


def drawn(content, size=(60, 20)):
    return text_of(Panes([Pane("Text", content)]).draw(*size))


def lines(content):
    return [line[2:-2].rstrip() for line in drawn(content).splitlines()[1:-1] if line[2:-2].strip()]


@pytest.mark.parametrize("written", [lambda value: value, json.dumps])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CHAT, ["User", "  Has it", "  arrived?", "Assistant", "  No."]),
        (["a", "b"], ["• a", "• b"]),
        (["a\nb", "c"], ["Passage 1", "a", "b", "Passage 2", "c"]),
        ({"a": [], "b": "中😀"}, ["{", '  "a": [],', '  "b": "中😀"', "}"]),
        ([{"role": "tool", "id": 1.5}], ["Tool", "  {", '    "id": 1.5', "  }"]),
    ],
)
def test_structure_reads_the_same_held_as_json_or_as_text(content, expected, written):
    assert lines(written(content)) == expected


def test_json_text_loses_nothing():
    assert lines('{"a":1.10,"a":2}')[1:3] == ['  "a": 1.10,', '  "a": 2']
    assert "hidden" in drawn('[{"role":"user","content":"hidden","content":"shown"}]')
    assert lines('{"cut": ') == ['{"cut":']
    assert "ud83d" in drawn('[{"role":"user","name":"\\ud83d"}]')
    assert "NaN" in drawn('[{"role":"user","score":NaN}]')
    assert "[[[[" in drawn("[" * 100_000)


def test_markup_and_controls_are_text():
    assert lines("[/INST] \x1b[2J\x07 \u202eabc <!-- x --> [a](b)") == [
        "[/INST] ␛[2J␇ <U+202E>abc <!-- x --> [a](b)"
    ]


@given(
    st.text(st.characters() | st.sampled_from(" \n\t中😀א\u0301\u200d\x1b")), st.integers(20, 60)
)
def test_any_text_is_all_there_and_fits(text, width):
    rows = Panes([Pane("Text", "x" + text)]).draw(width, 3 + 10 * len(text))
    assert {width_of(row) for row in rows} == {width}
    body = "".join(text_of([row[1:-1]]) for row in rows[1:-1])
    assert "".join(body.split()) == "".join(visible("x" + text.replace("\r\n", "\n")).split())


@given(
    st.integers(0, 130), st.integers(0, 30), st.lists(st.sampled_from(["tab", "z", "end", "space"]))
)
def test_any_size_is_filled_exactly(width, height, keys):
    panes = Panes(*panes_of(Shown(CHAT, [LONG, LONG], "expected", LONG)))
    for key in keys:
        panes.press(key)
    rows = panes.draw(width, height)
    assert len(rows) == height
    assert {width_of(row) for row in rows} in ({width}, {0}, set())


def test_an_empty_output_is_shown_as_empty_and_can_be_graded(sit):
    make_session("s", [Item(id="a", case="a", input="Well?", output="")])
    seat = sit()
    assert "(empty)" in seat.text
    assert "All done" in seat.press("f")
    assert labels() == ["fail"]


@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
def test_long_text_scrolls_and_can_be_searched(sit, size):
    make_session("s", [Item(id="a", case="a", context=LONG + " NEEDLE", output=LONG)])
    seat = sit(size=size)
    assert "Output: more below" in seat.text
    assert "line 499" in seat.press("end")
    assert "Output: more below" not in seat.text
    assert "more above" in seat.text
    assert "line 499 NEEDLE" in seat.press("/", *"needle", "enter")
    assert "match 2 of 22" in seat.press("/", *"line 25", "enter", "enter")
    assert "is not in this item" in seat.press("/", *"(.*", "enter")
    assert "Is the answer correct?" in seat.text
    assert labels() == []


def test_a_long_chat_opens_at_the_turn_being_answered():
    turns = [{"role": "user", "content": f"turn {number}."} for number in range(40)]
    assert "turn 39." in text_of(Panes(*panes_of(Shown(turns, output="Yes."))).draw(80, 20))


def test_only_what_is_in_view_is_wrapped():
    pane = Pane("Output", "word " * 200_000)
    Panes([pane]).draw(80, 20)
    assert len(pane._rows) < 30


def test_guidance_is_one_key_away_and_fields_outside_show_are_not(sit):
    rubric = Rubric(id="r", question="Q?", pass_when="[/b]Good", fail_when="Bad", show=["output"])
    make_session("s", [Item(id="a", case="a", input="SECRET", output="Yes.")], [rubric])
    text = sit().press("r")
    assert all(words in text for words in ("[/b]Good", "Bad", "Yes."))
    assert "SECRET" not in text


def test_space_reads_through_every_cramped_box_and_comes_to_an_end():
    texts = {name: LONG.replace("line", name)[:1500] for name in ("input", "context", "output")}
    panes, seen = Panes(*panes_of(Shown(expected=None, **texts))), ""
    for _ in range(100):
        seen += (screen := text_of(panes.draw(80, 19)))
        panes.press("space")
    assert "more below" not in screen
    assert all(f"{line} " in seen for text in texts.values() for line in text.splitlines()[:-1])


def test_a_long_gap_takes_one_line():
    assert lines("a\n\nb" + "\n \r\n" * 20 + "c") == ["a", "b", "(39 blank lines)", "c"]
