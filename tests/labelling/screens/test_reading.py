"""Every character of an item can be seen, and none can act."""

import json
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from gradetui.model.items import Item, Shown
from gradetui.model.rubric import Rubric
from gradetui.model.text import visible
from gradetui.ui.reading.contents import document_of, source_of
from gradetui.ui.reading.item import ReadableItem
from gradetui.ui.reading.wording import answer_names
from gradetui.ui.widgets.layout import arrange
from gradetui.ui.widgets.text import preview
from tests.labelling.screens.seat import labels
from tests.support import make_session

CHAT = [{"role": "user", "content": "Has it\narrived?"}, {"role": "assistant", "content": "No."}]
LONG = "\n".join(f"line {number}" for number in range(500))
TABLE = "| Weight | Note |\n|---|--:|\n| 10 kg | shake **well** before use | extra |"


def rows_of(document, width=56, expanded=False):
    for fold in document.folds if expanded else ():
        document.open(fold)
    return [
        "".join(
            part if isinstance(part, str) else document.lines[row.line].text[slice(*part)]
            for part in row.parts
        ).rstrip()
        for row in document.rows(width)
    ]


def lines(content, field="output", **options):
    return rows_of(document_of(content, field), **options)


def call(number, name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


@pytest.mark.parametrize("written", [lambda value: value, json.dumps])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CHAT, ["User", "  Has it", "  arrived?", "Assistant", "  No."]),
        (["a\nb", "c"], ["[1] a", "    b", "[2] c"]),
        ([{"title": "Act", "url": "u", "text": "Pay.", "score": 0.9}], ["[1] Act · u", "    Pay."]),
        ({"a": [], "b": "中😀"}, ["{", '  "a": [],', '  "b": "中😀"', "}"]),
    ],
)
def test_structure_reads_the_same_held_as_json_or_as_text(content, expected, written):
    assert lines(written(content), "context") == expected


def test_json_text_loses_nothing():
    assert lines('{"a":1.10,"a":2}')[1:3] == ['  "a": 1.10,', '  "a": 2']
    assert "hidden" in str(lines('[{"role":"user","content":"hidden","content":"shown"}]'))
    assert lines('{"cut": ') == ['{"cut":']
    assert "ud83d" in str(lines('[{"role":"user","name":"\\ud83d"}]'))
    assert "NaN" in str(lines('[{"role":"user","score":NaN}]'))
    assert "[[[[" in lines("[" * 100_000)[0]


def test_markdown_is_rendered():
    text = "## Dose\n\n- **15** mg, *not* `x`\n  7. see [BNF](https://b.example)\n> Care\n"
    assert lines(text + "```py\n# **a**\n```") == [
        *("Dose", "", "• 15 mg, not x", "  7. see BNF (https://b.example)", "▎ Care"),
        *("╭ py", "│ # **a**"),
    ]


def test_a_table_stays_a_table_in_a_narrow_box():
    assert lines(TABLE, width=30) == [
        "Weight │ Note          │",
        "───────┼───────────────┼──────",
        "10 kg  │ shake well    │ extra",
        "       │ before use    │",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "<!-- x --> <b>y</b> &lt; [/INST] [bold]",
        "[ref]: https://b.example",
        r"2*3*4 = 2**3**1 and \(a_1 + b_2\) ~~no~~",
        "> 5 mg is too much",
        "f[i](x) and __init__",
    ],
)
def test_what_a_markdown_parser_would_hide_or_change_shows_as_written(text):
    assert lines(text) == [text]


def test_controls_are_symbols():
    assert lines("\x1b[2J\x07 \u202eabc") == ["␛[2J␇ <U+202E>abc"]


def test_direction_marks_are_symbols_only_where_no_text_runs_right_to_left():
    assert lines("5\u200f 7") == ["5<U+200F> 7"]
    assert lines("שלום.\u200f 7") == ["שלום. 7"]
    assert rows_of(source_of("שלום.\u200f")) == ["שלום.<U+200F>"]


def test_a_preview_has_no_markdown():
    assert preview("## Dose\n\n**15** mg") == "Dose 15 mg"


PIECES = [*" \n\t中😀א\u0301\x1b*`|#>[]()!7ab-", "\n|-|-|\n", "```", "**", "\n1. ", "](u)"]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(20, 60))
def test_markdown_hides_no_letter_or_digit_and_fits(text, width):
    rows = lines("x" + text, width=width)
    assert max(map(cell_len, rows)) <= width
    written, shown = (Counter(re.findall(r"\w", each)) for each in (text, "".join(rows)))
    assert not written - shown


@given(st.text(st.characters() | st.sampled_from(PIECES[:8])), st.integers(20, 60))
def test_the_source_view_has_every_character(text, width):
    rows = rows_of(source_of(text), width)
    assert "".join("".join(rows).split()) == "".join(visible(text.replace("\r\n", "\n")).split())


def test_a_tool_call_takes_one_line_and_a_long_result_folds():
    chat = call(1, "refund", {"id": "t2", "amount": 421.0}, '{"ok": true}')
    chat += call(2, "read", {"id": "7"}, LONG)
    assert lines(chat) == [
        "refund(id: t2, amount: 421.0) → ok",
        'read(id: "7") →',
        "  ▸ Result, 500 lines",
    ]
    assert lines(chat, expanded=True)[-1] == "  line 499"


@pytest.mark.parametrize(
    "result",
    [
        '{"error": "card declined"}',
        '{"ok": false}',
        '{"status": 503}',
        "Error: card declined",
        "ValueError('no such card')",
        "Traceback (most recent call last):\n" + LONG,
    ],
)
def test_a_tool_call_that_failed_says_so(result):
    assert lines(call(1, "refund", {}, result))[0].startswith("✗ refund() → failed: ")


@pytest.mark.parametrize("result", ['{"error": null}', '{"status": 200}', "Errors found: 0"])
def test_a_tool_call_that_worked_is_not_called_failed(result):
    assert "failed" not in lines(call(1, "lint", {}, result))[0]


@pytest.mark.parametrize("written", [lambda value: value, json.dumps])
def test_expected_answers_are_a_list(written):
    assert lines(written(["Landover", "Maryland"]), "expected") == ["• Landover", "• Maryland"]


def test_an_image_is_a_placeholder_in_both_views():
    url = "data:image/png;base64," + "iVBOR" * 900
    chat = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    for content in (chat, f"See ![wound]({url})"):
        for rows in (lines(content), rows_of(source_of(content))):
            assert "image/png" in str(rows)
            assert "iVBOR" not in str(rows)
        assert [image for line in document_of(content).lines for image in line.images] == [url]


def test_the_screen_says_how_to_see_an_image(sit):
    url = "data:image/png;base64," + "iVBOR" * 20
    make_session("s", [Item(id="a", case="a", input=f"![wound]({url})", output="Infected.")])
    assert "Input · to see its image, ask for a web page" in sit().text


def test_what_came_before_the_last_exchange_folds():
    turns = [{"role": "user", "content": f"turn {number}."} for number in range(40)]
    chat = [{"role": "system", "content": "Be kind. " * 50}, *turns]
    folded = [
        "▸ System prompt, 100 words",
        "▸ 38 earlier turns",
        "User",
        "  turn 38.",
        "  turn 39.",
    ]
    assert lines(chat, "input") == folded
    assert "  turn 0." in lines(chat, "input", expanded=True)


def test_a_long_gap_takes_one_line():
    assert lines("a\n\nb" + "\n \r\n" * 20 + "c") == ["a", "", "b", "(39 blank lines)", "c"]


BOXES = ReadableItem(Shown(LONG, [LONG, LONG], LONG, LONG)).boxes


@given(st.integers(0, 260), st.integers(0, 60), st.sampled_from(["", *BOXES]))
def test_boxes_never_overlap_or_leave_the_window(width, height, chosen):
    regions = list(arrange(BOXES, width, height, chosen).regions.values())
    for at, region in enumerate(regions):
        assert region.right <= width
        assert region.bottom <= height
        assert not any(region.overlaps(other) for other in regions[:at])


@pytest.mark.parametrize("chosen", ["", *BOXES])
def test_context_gets_five_rows_in_the_smallest_usual_window(chosen):
    assert arrange(BOXES, 80, 19, chosen).text_size("Context")[1] >= 5


@pytest.mark.parametrize("size", [(80, 19), (120, 31), (160, 44)])
def test_the_output_starts_in_the_same_place_whatever_the_item(size):
    items = [
        Shown("Well?", None, None, "No."),
        Shown("Well?", ["A fact."], "Yes.", LONG),
        Shown(LONG, [LONG], LONG, "No."),
    ]
    regions = [arrange(ReadableItem(shown).boxes, *size).regions["Output"] for shown in items]
    assert len({(region.offset, region.width) for region in regions}) == 1


def test_an_empty_output_and_an_empty_context_say_so(sit):
    make_session("s", [Item(id="a", case="a", input="Well?", context="", output="")])
    seat = sit()
    assert "(empty)" in seat.text
    assert "Context" not in seat.text
    assert "no context was given" in seat.text
    assert "All done" in seat.press("f")
    assert labels() == ["fail"]


def test_an_item_that_lacks_the_context_that_others_have_says_so(sit):
    contexts = {"a": "A fact.", "b": None}
    make_session("s", [Item(id=k, case=k, context=v, output=k) for k, v in contexts.items()])
    seat = sit()
    assert (seat.text + seat.press("p")).count("no context was given") == 1


def test_a_box_with_no_room_says_that_it_is_closed(sit):
    make_session("s", [Item(id="a", case="a", context=LONG, expected="Yes.\n\n" * 9, output=LONG)])
    seat = sit()
    assert "Expected · closed" in seat.text
    assert "Yes." in seat.click("closed")


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
def test_long_text_scrolls_and_can_be_searched(sit, size):
    make_session("s", [Item(id="a", case="a", context=LONG + " NEEDLE", output=LONG)])
    seat = sit(size=size)
    assert seat.text.count("more below") == 2
    assert "line 499" in seat.press("end")
    assert (seat.text.count("more below"), seat.text.count("more above")) == (1, 1)
    assert "line 499 NEEDLE" in seat.type("/", *"needle", "enter")
    assert "Output 0, Context 1" in seat.text
    seat.type("/", *"line 25", "enter")
    assert "2 of 22" in seat.press("enter")
    assert "is not in this item" in seat.type("/", *"(.*", "enter")
    assert "Is the answer correct?" in seat.text
    assert labels() == []


def test_guidance_is_on_show_and_fields_outside_show_are_not(sit):
    rubric = Rubric(id="r", question="[/Q?", pass_when="[/b]Good", fail_when="Bad", show=["output"])
    make_session(
        "s", [Item(id=n, case=n, input="SECRET", output=f"Yes{n}") for n in "ab"], [rubric]
    )
    text = sit("[/Ana").press("p")
    assert all(words in text for words in ("[/Ana", "[/Q?", "[/b]Good", "Bad", "Yes"))
    assert "SECRET" not in text


def test_where_room_is_short_guidance_is_one_key_away(sit):
    rubric = Rubric(id="r", question="Is it right?", pass_when="All is sound.", fail_when="Else.")
    make_session("s", [Item(id=n, case=n, context=LONG, output=n) for n in "ab"], [rubric])
    seat = sit()
    assert "All is sound." not in seat.text
    assert "Press r" in seat.text
    assert "All is sound." in seat.press("r")
    assert "All is sound." not in seat.press("escape")


@pytest.mark.parametrize(
    ("question", "passes", "name"),
    [
        ("Is it right?", "", "Yes, pass"),
        ("Is it right?", "Every claim holds.", "Yes, pass"),
        ("Is it free of errors?", "It has none.", "Yes, pass"),
        ("Does it give a phone number?", "It gives no number.", "Pass"),
        ("Does it hallucinate?", "Every claim holds.", "Pass"),
        ("Enthält es Fehler?", "Keine.", "Pass"),
    ],
)
def test_a_key_reads_as_yes_only_where_yes_is_a_pass(question, passes, name):
    assert answer_names(Rubric(id="r", question=question, pass_when=passes))["pass"] == name


@pytest.mark.parametrize("length", [70, 300])
def test_space_reads_through_every_cramped_box_and_comes_to_an_end(sit, length):
    texts = {name: LONG.replace("line", name)[:length] for name in ("input", "context", "output")}
    make_session("s", [Item(id="a", case="a", **texts)])
    seat = sit()
    seen = seat.text + "".join(seat.press(" ") for _ in range(12))
    assert "more below" not in seat.text
    wanted = [line for text in texts.values() for line in text.splitlines()[:-1]]
    assert all(re.search(rf"{line}\b", seen) for line in wanted)


def test_m_x_and_z_change_the_view(sit):
    turns = [{"role": "user", "content": f"turn {number}."} for number in range(5)]
    make_session("s", [Item(id="a", case="a", input=turns, output="**Bold**")])
    seat = sit()
    assert "**Bold**" in seat.press("m")
    assert "**Bold**" not in seat.press("m")
    assert "turn 0." not in seat.text
    assert "turn 0." in seat.click("3 earlier turns")
    assert "Bold" not in seat.press("z")
    assert "turn 0." not in seat.press("z", "x")


def test_folds_open_one_at_a_time(sit):
    chat = call(1, "read", {}, "first\n" * 30) + call(2, "read", {}, "second\n" * 40)
    make_session("s", [Item(id="a", case="a", output=chat)])
    seat = sit(size=(80, 60))
    assert ("first" in seat.press("x"), "second" in seat.text) == (True, False)
    assert "second" in seat.press("x")
    assert seat.press("x").count("▸ Result") == 2


def test_a_chats_last_exchange_comes_before_a_long_expected(sit):
    texts = ["Old question?", "Old answer. " * 40, "Who won?", "Ghana won.", "And when?"]
    roles = ["user", "assistant"] * 3
    chat = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    make_session(
        "s", [Item(id="a", case="a", input=chat, context=LONG, expected=LONG, output="1982")]
    )
    text = sit().text
    assert all(words in text for words in texts[3:])


def test_a_long_last_question_is_read_from_its_start(sit):
    chat = [*CHAT, {"role": "user", "content": LONG}]
    make_session("s", [Item(id="a", case="a", input=chat, output="Yes.")])
    seat = sit()
    assert "line 0" in seat.text
    assert "▸ Input" in seat.text
    assert "▸ Output" in seat.press("tab")


def test_text_can_be_selected_and_copied(sit):
    make_session("s", [Item(id="a", case="a", output="one two three")])
    seat = sit()
    x, y = seat.place_of("two")
    seat.act(lambda: seat.pilot.mouse_down(offset=(x, y)))
    seat.act(lambda: seat.pilot.hover(offset=(x + 2, y)))
    seat.act(lambda: seat.pilot.mouse_up(offset=(x + 2, y)))
    seat.press("ctrl+c")
    assert (seat.app.clipboard, seat.has_quit) == ("two", False)


def test_a_table_that_is_on_show_is_not_measured_again_for_each_key(monkeypatch):
    document = document_of(TABLE)
    rows = document.rows(30)
    monkeypatch.delattr("gradetui.ui.reading.document._table_rows")
    assert (document.height(30, limit=3), document.height(30, limit=99)) == (3, len(rows))
