"""Find, the evidence keys, and the marks that say where to look."""

import asyncio
import json

import pytest

from benchmarks.reading import measure, measure_marks
from gradetui.model.items import Item, Shown
from gradetui.ui.reading.contents import document_of
from gradetui.ui.reading.item import ReadableItem
from gradetui.ui.reading.search import find_phrase
from tests.labelling.screens.test_reading import call
from tests.support import SHARED, make_session, needs_shared

FILLER = "\n".join(f"Clause {number} is about something else." for number in range(200))


def found(phrase, text):
    document = document_of(text)
    return [document.text[a:b] for a, b in find_phrase(phrase, document.text)]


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


def marked(output, style="differs", **fields):
    item = ReadableItem(Shown(output=output, **fields))
    text = item.boxes["Output"].text
    return [text[a:b] for a, b, name in item.marks["Output"] if name == style]


@pytest.mark.parametrize(
    ("context", "output", "claimed", "sourced"),
    [
        ("Start warfarin at 5 mg.", "Start warfarin at 75 mg.", "75", "5"),
        ("Give warfarin at 5 mg. Give aspirin at 75 mg.", "Give warfarin at 75 mg.", "75", "5"),
        ("She takes warfarin 5 mg and aspirin 75 mg.", "She takes warfarin 75 mg.", "75", "5"),
        ("Give warfarin at 5 mg.", "Give warfarin at 5 g.", "g", "mg"),
        ("Give warfarin at 5 mg.", "Give heparin at 5 milligrams.", "heparin", "warfarin"),
        ("Take 0.5 mg now.", "Take 5 mg now.", "5", "0.5"),
        ("It fell to -5 today.", "It fell to 5 today.", "5", "-5"),
        ("It takes five days.", "It takes three days.", "three", "five"),
        ("Give vitamin B12 weekly.", "Give vitamin B6 weekly.", "B6", "B12"),
        ("It costs $15.", "It costs €15.", "€", "$"),
        (
            "It was Allan Johnston who left.",
            "It was Allan Johnson who left.",
            "Johnson",
            "Johnston",
        ),
        ("It is safe in pregnancy.", "It isn’t safe in pregnancy.", "isn’t", "safe"),
        ("It is safe in pregnancy.", "It is unsafe in pregnancy.", "unsafe", "safe"),
        ("Do not take it with alcohol.", "You can take it with alcohol.", "take", "not"),
        ("Доза варфарина 5 мг в день.", "Доза варфарина 75 мг в день.", "75", "5"),
        ("九十日前の通知で解除できる。", "六十日前の通知で解除できる。", "六", "九"),
    ],
)
def test_only_what_differs_is_marked_on_both_sides(context, output, claimed, sourced):
    assert marked(output, context=context) == [claimed]
    item = ReadableItem(Shown(context=context, output=output))
    best = item.matches(item.claim_spans[0])[0].marks
    assert [output[a:b] for a, b, style in best["Output"] if style == "differs"] == [claimed]
    assert [context[a:b] for a, b, style in best["Context"] if style != "sentence"] == [sourced]


@pytest.mark.parametrize(
    ("context", "output"),
    [
        (
            "Give warfarin at 5 mg. Give aspirin at 75 mg.",
            "Give aspirin at 75 mg, warfarin at 5 mg.",
        ),
        ("It is open from 7:00 to 21:00 on weekdays.", "It opens at 07:00 on weekdays."),
        ("Take 0.50 mg for six days.", "Take .5 milligrams for 6 days."),
        ("It is not safe in pregnancy.", "It isn't safe in pregnancy."),
        ("It was Franc\u0327ois who won.", "It was François who won."),
        ("Rent is due monthly.", "Yes. Is there anything else that you need help with today?"),
    ],
)
def test_what_the_source_says_too_stays_quiet(context, output):
    assert ReadableItem(Shown(context=context, output=output)).suspects == []


def test_a_sentence_below_the_floor_is_marked_and_has_no_match():
    output = "A trace has no fee. No, penguins never fly over high mountains."
    item = ReadableItem(Shown(context="There is no fee for a trace.", output=output))
    [claim] = item.suspects
    assert (claim.span, claim.is_unsupported, claim.similar) == (item.claim_spans[1], True, [])
    [match] = item.matches(claim.span)
    assert match.description == "Sentence 2 of 2: nothing similar was found in the Context"


def test_with_only_a_question_to_go_by_nothing_is_marked():
    item = ReadableItem(Shown(input="Who wrote it?", output="It was Jane Austen, in 1813."))
    assert item.suspects == []


def test_numbers_dates_and_names_that_are_nowhere_else_are_marked():
    context = "Müller paid 1200.50 for six items on 5 March 2024, in 10 days."
    output = (
        "1. Sadly Muller paid 1,200.5 for 6 items on 2024-03-05 [4].\n"
        "2. Then Jones paid 100 on 2024-05-03, in April, by BACS. See [it](https://a.example/77)."
    )
    assert marked(output, context=context) == ["Jones", "100", "2024-05-03", "April", "BACS"]


def test_in_a_table_only_a_clash_is_marked():
    table = "| Month | Balance |\n|-|-|\n| First | 9,189 |\n| Second | 8,378 |\n| Rate | 7% |"
    assert marked(table, context="The rate is 6%. The loan is 10,000.") == ["7"]
    assert marked(table, "unsupported", context="The loan is 10,000.") == []


def test_a_calls_arguments_are_claims_and_its_results_are_evidence():
    chat = call(1, "charge", {"id": 7}, "42.1") + call(2, "refund", {"amount": 421.0}, "done 9")
    chat.append({"role": "assistant", "content": "I refunded 42.10."})
    assert marked(chat, input="Refund charge 7") == ["421.0"]


def test_differences_are_marked_only_where_expected_is_close():
    item = ReadableItem(Shown(expected="Pay 90 euros by Friday.", output="Pay 60 euros by Friday."))
    assert item.differences == {"Expected": [(4, 6)], "Output": [(4, 6)]}
    assert not ReadableItem(Shown(expected="Ninety.", output="Pay 60 by Friday.")).differences


def test_sentences_do_not_end_at_a_title_or_a_decimal_and_keep_their_citations():
    item = ReadableItem(Shown(output="# Dose\nDr. Lee gave 1.5 mg, e.g. once. [2] Why? 是。否。"))
    sentences = [item.boxes["Output"].text[a:b] for a, b in item.claim_spans]
    assert sentences == ["Dr. Lee gave 1.5 mg, e.g. once. [2]", "Why?", "是。", "否。"]


def test_the_evidence_keys_lead_to_the_best_match_the_next_best_and_a_citation(sit):
    context = [
        f"{FILLER}\nEither party may terminate on ninety days of notice.\n{FILLER}",
        f"{FILLER}\nNotice to terminate goes by post.\n{FILLER}",
        f"Rent is due monthly.\n{FILLER}",
    ]
    output = "A party may terminate on 60 days notice. Either party may terminate [3]. So [4]."
    make_session("s", [Item(id="a", case="a", context=context, output=output)])
    seat = sit()
    assert "▌    Either party may terminate on ninety" in seat.press("]")
    reader = seat.screen.reader
    text = reader.item.boxes["Context"].text
    marks = reader.marks_in("Context", 0, len(text))
    assert [text[a:b] for a, b, style in marks if style != "sentence"] == ["ninety"]
    assert "▌    Notice to terminate goes by post." in seat.press("e")
    assert "▌[3] Rent is due monthly." in seat.press("]")
    assert "There is no passage [4]" in " ".join(seat.press("]").split())
    assert "Sentence 2 of 3" in seat.press("[")
    assert "▌" not in seat.press("escape")
    assert "Sentence 1 of 3" in seat.click("60 days")


def shared_rows(name, every):
    lines = (SHARED / "data" / name / "items.jsonl").read_text("utf-8").strip().split("\n")
    return [json.loads(line) for line in lines[::every]]


@needs_shared
def test_marked_evidence_is_on_screen_within_three_keys():
    _, links = asyncio.run(measure(shared_rows("faithbench", every=6), (80, 24)))
    assert sum(on_screen <= 3 for on_screen, _ in links) >= 0.9 * len(links)


@needs_shared
def test_marks_reach_flagged_spans_and_leave_sound_text_alone():
    shares = measure_marks(shared_rows("faithbench", every=1))["before any key"]
    assert shares["spans"] >= 0.2
    assert shares["sound"] <= 0.03


@needs_shared
def test_paging_through_retrieved_passages_takes_few_presses():
    rows = [row | {"expected": None} for row in shared_rows("mtrag", every=10)]
    paging, _ = asyncio.run(measure(rows, (120, 36)))
    assert sum(presses for presses, _ in paging) <= 3.9 * len(paging)


def test_marks_do_not_wait_for_a_search_of_the_cited_passages(monkeypatch):
    monkeypatch.delattr("gradetui.ui.reading.evidence.EvidenceIndex.best_in")
    assert marked("Rent is due in 6 days [1].", context=["Rent is due in 5 days."]) == ["6"]


def test_an_item_too_long_to_mark_is_not_indexed_for_its_suspects(monkeypatch):
    monkeypatch.setattr("gradetui.ui.reading.item._LONGEST_MARKED", 10)
    monkeypatch.delattr("gradetui.ui.reading.item.EvidenceIndex")
    assert ReadableItem(Shown(context="It takes 5 days.", output="It takes 6 days.")).suspects == []
