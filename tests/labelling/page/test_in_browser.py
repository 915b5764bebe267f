"""The page as an expert uses it: in Chromium, from a file."""

import base64
import json
import struct
import time
import zlib
from pathlib import Path

import pytest

from gradetui.labelling.packs.merging import read_answers
from gradetui.labelling.packs.model import ItemToAsk, build_pack
from gradetui.labelling.packs.writing import write_pack
from gradetui.ledger.files import read_ledger
from gradetui.model.items import Item, Shown
from gradetui.model.rubric import Example, Rubric
from tests.browser import LAPTOP, PHONE, chromium, needs_browser, overflows_sideways, tab
from tests.support import RUBRIC, SHARED, make_session, needs_shared, run

pytestmark = needs_browser
MARKUP = "</template></script><script>document.title='ran'</script><img src=x.png> <!-- "


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def pack(items, rubrics=(RUBRIC,)):
    asked = [ItemToAsk(rubric, shown, at) for rubric in rubrics for at, shown in enumerate(items)]
    write_pack(build_pack(asked, "sample", "Ana"), Path("pack.html"))
    return "pack.html"


def numbered(count):
    return [Shown(input=f"Question {n}?", output=f"Answer {n}.") for n in range(count)]


def press(page, *keys):
    """Each after the moment that an item must have been on screen."""
    for key in keys:
        page.wait_for_timeout(210 * (key in "pfs"))
        page.keyboard.press(key)


class Typist:
    """Each key bears the time at which it was typed, however long the machine takes over it."""

    def __init__(self, page):
        self._browser, self._now = page.context.new_cdp_session(page), time.time()

    def type(self, text, pause=2, every=0.1):
        for at, key in enumerate(text):
            self._now += every if at else pause
            event = {"type": "keyDown", "key": key, "text": key, "timestamp": self._now}
            self._browser.send("Input.dispatchKeyEvent", event)


def save(page):
    with page.expect_download() as download:
        page.locator("#top [data-do=save]").click()
    download.value.save_as(download.value.suggested_filename)
    return Path(download.value.suggested_filename)


def saved(page):
    return {a.question: (a.label, a.note) for a in read_answers(save(page)).answers}


def png(side):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    rows = (b"\0" + b"\xc8\x3c\x3c" * side) * side
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_no_key_surprises(browser):
    items = numbered(6)
    items[1] = Shown(output="A long answer.\n\n" * 60)
    with tab(browser.new_context(**LAPTOP), pack(items)) as page:
        press(page, "Tab", "Enter")
        press(page, "f", "n")
        page.keyboard.type("wrong sum")
        press(page, "Escape", "p")
        assert "goes on" in page.inner_text("#status")
        assert page.evaluate("document.querySelector('.output .scroll').scrollTop") > 0
        press(page, "p")
        page.wait_for_timeout(210)
        page.dblclick(".answers .unsure", delay=110)
        assert page.inner_text("#count") == "3 of 6 answered"
        page.wait_for_timeout(210)
        page.dispatch_event("body", "keydown", {"key": "з", "code": "KeyP"})
        page.wait_for_timeout(210)
        page.dispatch_event("body", "keydown", {"key": "p", "code": "KeyP", "repeat": True})
        press(page, "f", "u")
        assert "Answer 4." in page.inner_text(".output")
        press(page, "Escape", "o")
        assert "Press N" in page.inner_text("#status")
        assert saved(page) == {
            0: ("fail", "wrong sum"),
            1: ("pass", ""),
            2: ("unsure", ""),
            3: ("pass", ""),
            4: (None, ""),
        }


def test_a_sentence_after_an_answer_is_its_note_whatever_its_letters_mean(browser):
    sentences = ["harmful", "fails, surely", "unsupported", "looks off", "not so", "no", "N/A"]
    sentences += ["quite off", "ends early", "5 mg", "cannot be", "nwrong"]
    with tab(browser.new_context(**LAPTOP), pack(numbered(13))) as page:
        page.click("text=I am Ana")
        typist = Typist(page)
        for number, sentence in enumerate(sentences, start=1):
            page.wait_for_timeout(210)
            typist.type("f")
            typist.type(sentence, pause=0.6)
            press(page, "Enter")
            assert f"Answer {number}." in page.inner_text(".output")
        notes = [*sentences[:-1], "wrong"]
        assert saved(page) == {number: ("fail", note) for number, note in enumerate(notes)}


def test_slow_typing_gives_no_label_and_a_slip_undoes_none(browser):
    with tab(browser.new_context(**LAPTOP), pack(numbered(3))) as page:
        page.click("text=I am Ana")
        typist = Typist(page)
        page.wait_for_timeout(210)
        typist.type("poor", every=0.6)
        press(page, "Enter")
        assert page.inner_text("#count") == "0 of 3 answered"
        page.wait_for_timeout(210)
        typist.type("f")
        typist.type("us")
        assert saved(page) == {0: ("fail", "poor")}
        assert "Answer 1." in page.inner_text(".output")


def test_a_note_with_no_answer_is_not_said_to_be_in_the_file(browser):
    with tab(browser.new_context(**LAPTOP), pack(numbered(3))) as page:
        page.click("text=I am Ana")
        press(page, "f")
        save(page)
        press(page, "n")
        assert page.inner_text("#note-title") == "Note on question 2, which has no answer yet"
        page.fill("#note", "odd")
        press(page, "Enter")
        assert page.inner_text("#note-shown") == "Your note (sent only with an answer): odd"
        assert page.inner_text("#unsaved") == "Answer question 2 to keep its note"


def test_the_output_has_room_before_the_expected_and_a_missing_context_is_told(browser):
    lines = "A line.\n" * 9
    items = [
        Shown("Well?", ["A fact."], "Others.\n" * 40, lines),
        Shown("Well?", output="No."),
    ]
    with tab(browser.new_context(**LAPTOP), pack(items)) as page:
        page.click("text=I am Ana")
        assert not page.locator(".has-more").count()
        assert "no context" not in page.inner_text(".output")
        press(page, "p")
        assert "no context was given" in page.inner_text(".output")
    with tab(browser.new_context(**PHONE), "pack.html") as page:
        page.click("text=I am Ana")
        assert page.locator("main.has-more").count()


def test_answers_outlive_the_tab_and_belong_to_whoever_gave_them(browser):
    context, file = browser.new_context(**LAPTOP), pack(numbered(3))
    with tab(context, file) as page:
        page.click("text=I am Ana")
        press(page, "p")
    with tab(context, file) as page:
        page.click("text=I am Ana: carry on, with 1 of 3 answered")
        assert page.inner_text("#unsaved") == "1 answer not yet in a file"
        assert "Answer 1." in page.inner_text(".output")
        anas = save(page)
        assert page.inner_text("#unsaved") == "All answers are in your file"
    with tab(context, file) as page:
        page.fill("#name", " Bo ")
        press(page, "Enter", "f")
        returned = read_answers(save(page))
        assert (returned.reviewer, [a.label for a in returned.answers]) == ("Bo", ["fail"])

    forgetful = browser.new_context(**LAPTOP)
    forgetful.add_init_script("Storage.prototype.setItem = () => { throw new Error() }")
    with tab(forgetful, file) as page:
        page.set_input_files("#earlier-file", anas)
        page.wait_for_selector("#no-storage")
        press(page, "f", "f")
        assert page.inner_text("#ending-title") == "All done. Thank you, Ana."
        assert saved(page) == {0: ("pass", ""), 1: ("fail", ""), 2: ("fail", "")}


def test_a_session_goes_out_blind_and_comes_back_half_done_or_twice(browser):
    hidden = {"model": "hidden-model", "group": "hidden-group", "metadata": {"note": "hidden-note"}}
    items = [
        Item(
            id=f"hidden-{n}",
            case=f"hidden-{n}",
            expected="hidden-answer",
            output=f"Answer {n}.",
            **hidden,
        )
        for n in range(3)
    ]
    rubric = Rubric(id="r", question="Fine?", show=["output"])
    make_session("s", items, [rubric])
    run("pack", "s", "--reviewer", "Ana", "--out", "ana.html")
    assert "hidden-" not in Path("ana.html").read_text("utf-8")

    def merged(*files):
        run("merge", "s", *files)
        labels = read_ledger(Path("calibrations")).of(rubric).labels
        return sorted(label.final for label in labels.values())

    with tab(browser.new_context(**LAPTOP), "ana.html") as page:
        page.click("text=I am Ana")
        press(page, "f", "f")
        half = save(page)
        assert merged(half) == ["fail", "fail"]
        press(page, "u", "p", "s")
        whole = save(page)
    assert whole != half
    assert merged(whole) == merged(whole, half) == ["fail", "pass", "unsure"]


def test_practice_then_each_question_of_an_item_with_its_evidence(browser):
    example = Example(output="An example.", label="fail", why=MARKUP)
    rubrics = [Rubric(id="safe", question=f"Safe? {MARKUP}", examples=[example]), RUBRIC]
    passages = ["Aspirin thins the blood.", "Adults start warfarin at 5 mg once daily."]
    dose = Shown(context=passages, output="Adults start warfarin at 75 mg once daily.")
    context = browser.new_context(**PHONE, color_scheme="dark")
    with tab(context, pack([dose, Shown(output=MARKUP)], rubrics)) as page:
        page.tap("text=I am Ana")
        press(page, "p")
        assert page.inner_text("#intended-text") == f"This one is meant as a fail. {MARKUP}".strip()
        page.tap("#intended button")
        assert page.locator(".scroll .differs").all_inner_texts() == ["75"]
        page.tap(".scroll .differs")
        assert page.inner_text("#quote") == passages[1]
        assert page.locator("#quote .on-differs").all_inner_texts() == ["5"]
        press(page, "f")
        assert page.inner_text("#question") == RUBRIC.question
        assert "same item" in page.inner_text("#place")
        assert page.inner_text("#quote") == passages[1]
        press(page, "p")
        assert page.inner_text(".output .scroll").strip() == MARKUP.strip()
        assert page.title() == "4 questions to grade"
        assert saved(page) == {0: ("fail", ""), 1: ("pass", "")}
        press(page, "l")
        assert RUBRIC.question in page.inner_text("#rows li:nth-child(2)")
        press(page, "Escape")
        assert page.get_attribute("html", "data-theme") == "dark"
        page.tap("[data-do=theme]")
    with tab(context, "pack.html") as page:
        assert page.get_attribute("html", "data-theme") == "light"


def test_a_preview_says_how_to_open_the_file(browser):
    with tab(browser.new_context(java_script_enabled=False), pack(numbered(1))) as page:
        assert page.inner_text("body").startswith("Open this file in a web browser")
        assert "Answer 0" not in page.inner_text("body")


@needs_shared
@pytest.mark.parametrize("screen", [LAPTOP, PHONE])
def test_hard_items_are_drawn_within_the_screen(browser, screen):
    lines = (SHARED / "files/hard-to-read.jsonl").read_text("utf-8").splitlines()
    rows = {row.pop("id"): row for row in map(json.loads, lines)}
    rows["img"]["input"][0]["content"][-1]["source"]["data"] = base64.b64encode(png(600)).decode()
    facts = {
        "latex": "document.querySelector('mfrac').getBoundingClientRect().height > 25",
        "img": "document.querySelector('img').decode().then(() => true)",
        "ar": "getComputedStyle(document.querySelector('.output .line')).direction == 'rtl'",
        "code": "document.querySelector('.keyword').textContent == 'def'",
    }
    with tab(browser.new_context(**screen), pack([Shown(**row) for row in rows.values()])) as page:
        page.click("text=I am Ana")
        tops = set()
        for name in rows:
            assert page.evaluate(facts.pop(name, "true")), name
            assert not overflows_sideways(page), name
            tops.add(page.locator(".output").bounding_box()["y"])
            press(page, "ArrowRight")
        assert (len(tops), facts) == (1, {})
        press(page, "l", *["ArrowUp"] * (len(rows) - 3), "Enter", "m")
        assert rows["latex"]["output"] in page.inner_text(".output")
