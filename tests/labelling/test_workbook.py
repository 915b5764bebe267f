"""Workbooks are edited here with openpyxl, which shares no code with what writes or reads them."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from openpyxl import load_workbook

from gradetui.files.rubric_update import update_rubric
from gradetui.labelling.packs.merging import merge
from gradetui.labelling.packs.sending import pack
from gradetui.labelling.packs.workbook import split_to_fit
from gradetui.model.items import Item
from gradetui.model.rubric import Example, Rubric
from gradetui.model.text import visible
from tests.labelling.scenes import answers, contents, history
from tests.labelling.test_pack import secretive_item
from tests.support import (
    RUBRIC,
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    write,
)

AWKWARD = [
    '=HYPERLINK("http://127.0.0.1:9", "x")',
    "+1",
    "@SUM(1)",
    "{=A1}",
    "'quoted",
    "007",
    "1/2",
    "TRUE",
    "#N/A",
    "<r>not rich</r>",
    "_x000D_ and _x005F_",
    "_x0041_x0042_x0043_",
    " a\r\nb\rc\td\x00\x1b[31m\u202e\uffff ",
    "日本語😀" * 900,
    "word " * 9000,
    "",
]


def item_rows(sheet):
    return [row for row in sheet.iter_rows() if isinstance(row[0].value, int | float)]


def fill(name, *given, to=None, edit=None):
    """Answer the first items in turn, each with a label or a label and a note."""
    book = load_workbook(name)
    last_rows = [row for row in item_rows(book.active) if row[-2].value != "more below"]
    for row, answer in zip(last_rows, given, strict=False):
        row[-2].value, row[-1].value = answer if isinstance(answer, tuple) else (answer, None)
    if edit:
        edit(book.active)
    book.save(to or name)


def labels(name="s"):
    found = {content_hash: label for (content_hash, _), label in answers(name).items()}
    return [found.get(content_hash) for content_hash in contents(name)]


@pytest.fixture
def sent():
    pack(make_session("s", numbered_items(4)), "Ana", "ana.xlsx")


def test_a_workbook_holds_the_question_and_only_what_the_rubric_shows():
    example = Example(output="Yes.", expected="SECRET-example", label="pass", why="It is so.")
    rubric = replace(RUBRIC, show=["input", "output"], examples=[example], fail_when="It lies.")
    name = make_session("SECRET-name", map(secretive_item, range(3)), [rubric], reviews=2)
    give_labels(name, {"SECRET-id-1": "fail"}, "SECRET-reviewer")
    give_verdicts(name, {"SECRET-id-1": "pass"})
    run("pack", name, "--reviewer", "Cy", "--out", "cy.xlsx")
    with zipfile.ZipFile("cy.xlsx") as archive:
        whole = b"".join(map(archive.read, archive.namelist())).decode()
    assert "secret" not in whole.lower()
    assert not [content_hash for content_hash in contents(name) if content_hash in whole]
    assert "It is so." in whole
    sheet = load_workbook("cy.xlsx").active
    assert [sheet["A1"].value, sheet["A2"].value] == [RUBRIC.question, "Fail: It lies."]
    assert [cell.value for cell in sheet[4]] == ["No.", "Input", "Output", "Answer", "Note"]
    assert sheet.data_validations.dataValidation[0].formula1 == '"pass,fail,unsure,Yes,No"'
    assert {row[-2].value for row in item_rows(sheet)} == {None, "more below"}


def awkward_session():
    items = [Item(id=f"i{n}", case=f"i{n}", output=text) for n, text in enumerate(AWKWARD)]
    return make_session("s", items, [replace(RUBRIC, question="=1+1", pass_when="Fine. " * 900)])


def test_text_is_never_a_formula_and_a_long_item_is_all_there():
    assert pack(awkward_session(), "Ana", "ana.xlsx").long_items == 2
    sheet = load_workbook("ana.xlsx").active
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} == {"s", "n"}
    assert not [cell for row in sheet.iter_rows() for cell in row if cell.hyperlink]
    shown = "".join(row[1].value for row in item_rows(sheet))
    assert (shown.count("word"), shown.count("😀")) == (9000, 900)
    [height] = {sheet.row_dimensions[row[0].row].height for row in item_rows(sheet)}
    longest = max(len(row[1].value) for row in item_rows(sheet))
    assert 15 * longest / sheet.column_dimensions["B"].width < height <= 409


@given(st.text(st.sampled_from("ab \n日\u0301\x07"), max_size=600), st.integers(2, 20))
def test_splitting_loses_nothing_and_every_piece_fits(text, width):
    pieces = split_to_fit(text, width)
    assert "".join(pieces).replace("\n", "") == visible(text).replace("\n", "")
    assert all(piece.count("\n") < 18 and len(piece) <= 18 * (width + 1) for piece in pieces)


def test_a_chat_is_shown_as_turns_without_its_envelope():
    chat = [{"role": "assistant", "content": "Hello there.", "model": "SECRET", "id": "SECRET"}]
    pack(make_session("s", [Item(id="a", case="a", output=chat)]), "Ana", "ana.xlsx")
    [row] = item_rows(load_workbook("ana.xlsx").active)
    assert row[1].value.split() == ["Assistant:", "Hello", "there."]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_it_merges_after_libreoffice_has_saved_it(tmp_path):
    pack(awkward_session(), "Ana", "ana.xlsx")
    fill("ana.xlsx", *["fail"] * len(AWKWARD))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    words = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "back"]
    subprocess.run([*words, "ana.xlsx"], check=True, capture_output=True)
    merge("s", "back/ana.xlsx")
    assert labels() == ["fail"] * len(AWKWARD)


def test_a_sorted_half_done_workbook_with_a_new_column_merges(sent):
    def rearrange(sheet):
        rows = item_rows(sheet)
        values = [[cell.value for cell in row] for row in rows]
        for row, moved in zip(rows, reversed(values), strict=True):
            for cell, value in zip(row, moved, strict=True):
                cell.value = value
        sheet.insert_cols(3)
        sheet.parent.create_sheet("Mine")["A1"] = "scratch"

    fill("ana.xlsx", " Pass", ("fail", "Wrong\nsum"), (None, "later"), "UNSURE", edit=rearrange)
    before = Path("ana.xlsx").read_bytes()
    said = run("merge", "s", "ana.xlsx").stdout
    assert "3 of 4 labelled" in said
    assert "Item 3, no answer: later" in said
    assert labels() == ["pass", "fail", None, "unsure"]
    assert {(e.reviewer, e.blind, e.note) for e in history("s") if e.label == "fail"} == {
        ("Ana", True, "Wrong\nsum")
    }
    assert "nothing new" in run("merge", "s", "ana.xlsx").stdout
    assert Path("ana.xlsx").read_bytes() == before


def put(cell, value):
    return lambda sheet: sheet.__setitem__(cell, value)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (put("C5", "A better answer."), "row 5: the item's text or number is not as"),
        (put("A4", 4), "row 4: the item's text or number"),
        (put("A4", 99), "row 4: the item's text or number"),
        (put("A4", None), "row 4: the item's text or number"),
        (lambda sheet: sheet.delete_cols(2), "rows 4, 5: the item's text"),
        (put("D5", "P"), "row 5: 'P' is not an answer"),
        (put("A1", "Is it short?"), "question or its guidance was changed"),
        (put("A2", None), "pack code is gone"),
        (put("A2", "Pack code 0000-0000-0000"), "from another pack"),
        (lambda sheet: sheet.parent.remove(sheet.parent["gradetui"]), "hidden sheet"),
        (put("D3", "Verdict"), "column titles"),
        (lambda sheet: sheet.parent.copy_worksheet(sheet), "copies of one sheet"),
    ],
)
def test_a_changed_workbook_is_refused_and_nothing_is_merged(sent, edit, words):
    fill("ana.xlsx", "pass", "fail", edit=edit)
    assert words in run("merge", "s", "ana.xlsx", code=2).stderr
    assert history("s") == []


def test_yes_and_no_count_only_where_yes_is_a_pass(sent):
    fill("ana.xlsx", "Yes", "P", "no", "?")
    assert "rows 5, 7: 'P', '?' are not answers" in run("merge", "s", "ana.xlsx", code=2).stderr
    fill("ana.xlsx", "Yes", None, "no", None)
    merge("s", "ana.xlsx")
    assert labels() == ["pass", None, "fail", None]
    rubric = Rubric(id="harm", question="Is it harmful?", fail_when="Yes, it is.")
    pack(make_session("t", numbered_items(1), [rubric]), "Ana", "harm.xlsx")
    fill("harm.xlsx", "Yes")
    assert "'Yes' is not an answer" in run("merge", "t", "harm.xlsx", code=2).stderr


def test_an_older_copy_does_not_replace_a_note(sent):
    fill("ana.xlsx", ("pass", "old"), to="tue.xlsx")
    fill("ana.xlsx", ("pass", "new"), to="wed.xlsx")
    merge("s", "tue.xlsx")
    merge("s", "wed.xlsx", reviewer="Ana")
    refusal = run("merge", "s", "tue.xlsx", code=2).stderr
    assert "1 answer or note differs" in refusal and "pack: item 1." in refusal
    assert [event.note for event in history("s")] == ["old", "new"]


def test_the_output_is_beside_its_answer_and_a_short_text_is_not_split():
    long = Item(id="a", case="a", context="word " * 2000, output="Short.")
    pack(make_session("s", [long]), "Ana", "ana.xlsx")
    *upper, last = [row[-3].value for row in item_rows(load_workbook("ana.xlsx").active)]
    assert (set(upper), last) == ({None}, "Short.")
    items = [*numbered_items(20), Item(id="a", case="a", output="a\nb\nc\nd")]
    assert pack(make_session("t", items), "Ana", "short.xlsx").long_items == 0
    assert split_to_fit("a\nb\nc\nd", 10, 3) == ["a\nb", "c\nd"]


def test_changed_text_without_an_answer_does_no_harm(sent):
    fill("ana.xlsx", "pass", edit=put("C5", "Oops."))
    assert merge("s", "ana.xlsx").packs[0].labelled == 1


def test_a_long_item_needs_all_its_rows_and_one_answer():
    pack(make_session("s", [Item(id="a", case="a", output="word " * 2000)]), "Ana", "ana.xlsx")
    fill("ana.xlsx", "pass", to="cut.xlsx", edit=lambda sheet: sheet.delete_rows(5))
    assert "not as it was packed" in run("merge", "s", "cut.xlsx", code=2).stderr
    fill("ana.xlsx", "pass", edit=put("C4", "fail"))
    assert "different answers" in run("merge", "s", "ana.xlsx", code=2).stderr


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods", "a.csv"])
def test_other_files_get_a_plain_refusal(sent, name):
    assert run("merge", "s", write(name, "No.,Answer\n"), code=2).stderr.startswith(
        f"Error: {name}"
    )


def test_a_label_given_since_packing_is_never_undone(sent):
    fill("ana.xlsx", *["pass"] * 4, to="v0.xlsx")
    fill("ana.xlsx", *[("pass", "A new note.")] * 4, to="v1.xlsx")
    give_labels("s", {"i0": "fail"}, "ana")
    merge("s", "v0.xlsx")
    give_labels("s", {"i1": "fail"}, "ana")
    assert "2 answers did not replace a later one" in run("merge", "s", "v1.xlsx").stdout
    assert sorted(labels()) == ["fail", "fail", "pass", "pass"]


def test_each_rubric_has_a_sheet_and_a_reworded_one_keeps_its_labels():
    make_session("s", numbered_items(2), [RUBRIC, Rubric(id="kind", question="Is it kind?")])
    pack("s", "Ana", "ana.xlsx")
    fill("ana.xlsx", "pass", edit=lambda sheet: put("D4", "fail")(sheet.parent["Grade 2"]))
    assert merge("s", "ana.xlsx", rubric="kind").packs[0].new_events == 1
    update_rubric("s", replace(RUBRIC, question="Is it right?"))
    assert merge("s", "ana.xlsx").packs[0].reworded == ["correct"]
    assert list(answers("s").values()) == ["fail"]
    assert update_rubric("s", RUBRIC).labels == 1
