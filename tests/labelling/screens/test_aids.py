"""Find, the evidence keys, and the marks that say where to look."""

import asyncio
import json

import pytest

from benchmarks.reading import measure
from gradetui.model.items import Item, Shown
from gradetui.ui.reading.contents import document_of
from gradetui.ui.reading.document import find_phrase
from gradetui.ui.reading.item import ReadableItem
from tests.labelling.screens.test_reading import call
from tests.support import SHARED, make_session, needs_shared

FILLER = "\n".join(f"Clause {number} is about something else." for number in range(200))


def found(phrase, text):
    document = document_of(text)
    return [document.text[a:b] for a, b in find_phrase(phrase, document.simplified_text)]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("notice period", "Notice\nperiod"),
        ("notice period", "notice \u00a0 period"),
        ("isn't", "isn’t"),
        ("isn’t", "ISN'T"),
        ('"so"', "“so”"),
        ("cafe nero", "Café Nero"),
        ("café nero", "Cafe\u0301 Nero"),
        ("termination", "termi-\nnation"),
        ("follow up", "follow‑up"),
        ("4-6", "4–6"),
        ("final", "ﬁnal"),
        ("Strasse", "Straße"),
        ("1200", "1,200"),
        ("1,200", "1200"),
        ("istanbul x", "İstanbul x"),
    ],
)
def test_find_matches_as_people_read(phrase, text):
    assert found(phrase, f"İ {text} end") == [text]


def test_find_passes_over_markdown_and_soft_hyphens_but_not_over_what_matters():
    assert found("is 15 mg", "It is **15** mg") == ["is 15 mg"]
    assert found("overdose", "over\xaddose") == ["over<U+00AD>dose"]
    assert found("15", "1.5 and 1,5") == found("-5", "at 5") == found("(.*", "any") == []


def underlined(output, **fields):
    item = ReadableItem(Shown(output=output, **fields))
    return [
        line.text[a:b]
        for line in item.boxes["Output"].lines
        for a, b in item.mentions.unmatched(line, 0, len(line.text))
    ]


def test_numbers_dates_and_names_that_are_nowhere_else_are_underlined():
    context = "Müller paid 1200.50 for six items on 5 March 2024, in 10 days."
    output = (
        "1. Sadly Muller paid 1,200.5 for 6 items on 2024-03-05 [4].\n"
        "2. Then Jones paid 100 on 2024-05-03, in April, by BACS. See [it](https://a.example/77)."
    )
    assert underlined(output, context=context) == ["Jones", "100", "2024-05-03", "April", "BACS"]


def test_a_calls_arguments_are_claims_and_its_results_are_evidence():
    chat = call(1, "charge", {"id": 7}, "42.1") + call(2, "refund", {"amount": 421.0}, "done 9")
    chat.append({"role": "assistant", "content": "I refunded 42.10."})
    assert underlined(chat, input="Refund charge 7") == ["421.0"]


def test_differences_are_marked_only_where_expected_is_close():
    item = ReadableItem(Shown(expected="Pay 90 euros by Friday.", output="Pay 60 euros by Friday."))
    assert item.differences == {"Expected": [(4, 6)], "Output": [(4, 6)]}
    assert not ReadableItem(Shown(expected="Ninety.", output="Pay 60 by Friday.")).differences


def test_sentences_do_not_end_at_a_title_or_a_decimal_and_keep_their_citations():
    item = ReadableItem(Shown(output="# Dose\nDr. Lee gave 1.5 mg, e.g. once. [2] Why? 是。否。"))
    sentences = [item.boxes["Output"].text[a:b] for a, b in item.claims]
    assert sentences == ["Dr. Lee gave 1.5 mg, e.g. once. [2]", "Why?", "是。", "否。"]


def test_the_evidence_keys_lead_to_the_best_match_the_next_best_and_a_citation(sit):
    context = [
        f"{FILLER}\nEither party may terminate on ninety days of notice.\n{FILLER}",
        f"{FILLER}\nA notice goes by post.\n{FILLER}",
        f"Rent is due monthly.\n{FILLER}",
    ]
    output = "A party may terminate on 60 days notice. Either party may terminate [3]. So [4]."
    make_session("s", [Item(id="a", case="a", context=context, output=output)])
    seat = sit()
    assert "▌    Either party may terminate on ninety" in seat.press("]")
    pane = seat.screen.reader.panes["Context"]
    shared = [pane.document.text[a:b] for a, b in pane.marks["shared"]]
    assert shared == ["party", "may", "terminate", "days", "notice"]
    assert "▌    A notice goes by post." in seat.press("e")
    assert "▌[3] Rent is due monthly." in seat.press("]")
    assert "There is no passage [4]" in seat.press("]")
    assert "Sentence 2 of 3" in seat.press("[")
    assert "▌" not in seat.press("escape")
    assert "Sentence 1 of 3" in seat.click("60 days")


def shared_rows(name, every):
    lines = (SHARED / "data" / name / "items.jsonl").read_text("utf-8").strip().split("\n")
    return [json.loads(line) for line in lines[::every]]


@needs_shared
def test_marked_evidence_is_on_screen_within_three_keys():
    _, links = asyncio.run(measure(shared_rows("faithbench", every=3), (80, 24)))
    assert sum(on_screen <= 3 for on_screen, _ in links) >= 0.9 * len(links)


@needs_shared
def test_paging_through_retrieved_passages_takes_few_presses():
    paging, _ = asyncio.run(measure(shared_rows("mtrag", every=5), (120, 36)))
    assert sum(presses for presses, _ in paging) <= 3.65 * len(paging)
