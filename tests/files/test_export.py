import csv
from itertools import product
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from gradetui.files.matching import output_hash
from gradetui.files.reading import ReadOptions, read_items
from gradetui.files.tables.writer import write_table
from gradetui.model.hashing import short_digest
from gradetui.model.verdicts import Judge
from tests.files.helpers import exported, new, refused, rubric, small_session, write_lines
from tests.support import give_labels, give_verdicts, run, scripted_judge, write

FORMATS = ["csv", "tsv.gz", "xlsx", "jsonl", "json"]
AWKWARD = [
    "=1+1",
    "+x",
    "-2",
    "@a",
    "'=b",
    " =c",
    "\ttab",
    "a\r\nb",
    "\x1b[1m",
    "_x000D_",
    " _x0041_x0042_x0043_ and _x000D_",
    " ",
    "é",
    "\x7f\x9b\u202e’",
    "<r>&amp;</r>",
]
CHAT = [{"role": "user", "content": "Hi"}]
ROWS = [
    *({"id": f"={number}", "output": text} for number, text in enumerate(AWKWARD)),
    {"id": "007", "case": "c", "input": CHAT, "context": ["p"], "output": "", "latency_ms": 1.5},
    {"id": "gone", "output": None, "model": "m", "criteria": ["A-1"], "tags": ["rent"]},
    {"id": "gold", "output": "x", "reference": "r", "expected": None, "answer": "y"},
]


@pytest.mark.parametrize("format", FORMATS)
def test_everything_survives_a_round_trip(format, monkeypatch, tmp_path_factory):
    both = ("--rubric", rubric("polite"))
    new(write_lines("items.jsonl", ROWS), *both)
    notes = [{"id": f"={n}", "label": "pass", "note": text} for n, text in enumerate(AWKWARD)]
    run("import", "labels", "s", write_lines("notes.jsonl", notes), "--rubric", "polite")
    for queue in ("sample", "resolve", "disputed"):
        give_labels("s", {"007": "fail", "=1": "unsure"}, "Ana", "correct", queue)
    opus = Judge(name="opus", kind="llm", model="big", parts={"prompt": "=Grade", "top_k": 1.0})
    give_verdicts("s", {"007": "pass", "=1": "unknown"}, opus, "correct")
    give_verdicts("s", {"007": "fail"}, scripted_judge(pass_if=">=2"), "correct")
    give_verdicts("s", {"007": "pass"}, scripted_judge(), "polite")

    elsewhere, rows = tmp_path_factory.mktemp("with-no-ledger"), {}
    for what in ("items", "labels", "verdicts"):
        run("export", "s", "--what", what, "--out", elsewhere / f"{what}.{format}")
        rows[what] = sorted(map(str, exported(what)))
    monkeypatch.chdir(elsewhere)
    new(f"items.{format}", "--rubric", rubric("polite"))
    for what in ("labels", "verdicts"):
        run("import", what, "s", f"{what}.{format}")
    assert {what: sorted(map(str, exported(what))) for what in rows} == rows


@pytest.mark.parametrize("text", ["_x0041\r", "_x0041_x0042_\r"])
def test_text_that_a_cell_would_garble_is_refused(text):
    new(write_lines("items.jsonl", [{"id": "a", "output": text}]))
    said = run("export", "s", "--what", "items", "--out", "out.xlsx", code=2).stderr
    assert "the output of 'a'" in said
    assert not Path("out.xlsx").exists()


def test_no_cell_is_a_formula():
    new(write_lines("items.jsonl", ROWS))
    run("export", "s", "--what", "items", "--out", "out.csv")
    run("export", "s", "--what", "items", "--out", "out.xlsx")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not [
            c for row in csv.reader(file) for c in row if c.strip().startswith(tuple("=+-@"))
        ]
    assert "f" not in {cell.data_type for row in load_workbook("out.xlsx").active for cell in row}


def test_an_apostrophe_in_anyone_elses_file_is_text():
    [item] = read_items(write("a.csv", "output\n'=1\n"), ReadOptions())
    assert item.output == "'=1"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(), st.sampled_from(["csv", "xlsx"]))
def test_any_text_comes_back(text, format):
    path = Path(f"out.{format}")
    write_table(path, ["repeat", "output_missing"], [{"id": "a", "output": text}])
    assert [item.output for item in read_items(path, ReadOptions())] == [text]


@given(st.text(alphabet="ab \n\t\xa0"))
def test_the_output_hash_is_as_released_whatever_the_spacing(text):
    assert output_hash(text) == "h" + short_digest(" ".join(text.split()))[:12]


def test_a_workbook_never_cuts_text_short():
    new(write_lines("items.jsonl", [{"id": "a", "output": "x" * 40_000}]))
    assert "output of 'a'" in refused("export", "s", "--what", "items", "--out", "out.xlsx")
    assert not Path("out.xlsx").exists()


def test_no_rows_is_no_error():
    small_session()
    for format, what in product(FORMATS, ("labels", "verdicts")):
        run("export", "s", "--what", what, "--out", f"{what}.{format}")
        assert f"Added 0 {what}." in run("import", what, "s", f"{what}.{format}").stdout


@pytest.mark.parametrize("format", ["csv.gz", "xlsx", "jsonl"])
def test_an_export_replaces_only_its_own_untouched_export(format):
    small_session()
    words = ("export", "s", "--what", "labels", "--out", target := Path(f"labels.{format}"))
    run(*words)
    give_labels("s", {"a": "pass"})
    run(*words)
    target.write_bytes(edited := target.read_bytes() + b"b,Ana,fail\n")
    assert "--force" in refused(*words)
    assert target.read_bytes() == edited
    run(*words, "--force")
    assert target.read_bytes() != edited


def test_a_terminal_obeys_nothing_in_json_lines():
    new(write_lines("items.jsonl", [{"output": "\x1b\x7f\x9b\u202e\u2066’é"}]))
    assert r'"\u001b\u007f\u009b\u202e\u2066’é"' in run("export", "s", "--what", "items").stdout


@pytest.mark.parametrize("format", ["csv", "xlsx", "json"])
def test_a_column_that_only_late_rows_have_is_written(format):
    rows = [{"id": n, "output": f"A{n}"} for n in range(70)]
    rows[55]["late"], rows[65]["later"] = "x", "é"
    new(write_lines("items.jsonl", rows))
    run("export", "s", "--what", "items", "--out", f"out.{format}")
    new(f"out.{format}", name="t")
    assert exported("items", "t") == exported("items")


def test_labels_from_before_a_rewording_can_be_exported_but_not_passed_off_as_new():
    small_session()
    run("import", "labels", "s", write("l.csv", "id,reviewer,label,note\na,Ana,fail,Too sure\n"))
    new("items.csv", name="as-before")
    run("import", "rubric", "s", rubric(more="pass: It is right.\n"), "--yes")
    assert "Add --earlier for the 1 label" in run("export", "s", "--what", "labels").stderr
    [row] = exported("labels", "s", "--earlier")
    assert (row["label"], row["note"], row["rubric_question"]) == (
        "fail",
        "Too sure",
        "Is it correct?",
    )
    run("export", "s", "--what", "labels", "--earlier", "--out", "old.csv")
    assert "another wording" in refused("import", "labels", "s", "old.csv")
    run("import", "labels", "as-before", "old.csv")
    assert exported("labels", "as-before")[0]["note"] == "Too sure"


def test_only_labels_need_the_ledger():
    small_session()
    run("import", "labels", "s", write("l.csv", "id,label\na,pass\n"))
    step = next(Path("calibrations/ledger").rglob("*.json"))
    step.write_text("{")
    assert len(exported("items")) == 3
    assert step.name in refused("export", "s", "--what", "labels")


def test_no_export_overwrites_a_session_or_a_source():
    small_session()
    Path("link.csv").hardlink_to("items.csv")
    Path("copy.csv").write_bytes(Path("sessions/s.db").read_bytes())
    for target in ("items.csv", "link.csv", "copy.csv", "sessions/s.db"):
        before = Path(target).read_bytes()
        assert "--out" in refused("export", "s", "--what", "items", "--out", target, "--force")
        assert Path(target).read_bytes() == before


def test_an_export_of_no_notes_points_to_the_notes_on_labels():
    small_session()
    assert "--what labels" in run("export", "s", "--what", "notes").stderr
