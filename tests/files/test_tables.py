"""Tables as people save them."""

import gzip
import json
import re
import tracemalloc
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from gradetui.errors import InputError
from gradetui.files.reading import ReadOptions, read_items
from gradetui.files.tables.source import open_archive, open_source
from gradetui.files.tables.workbook import Workbook as WorkbookReader
from tests.files.helpers import column, new, write_lines
from tests.support import write

CLEAN = [("007", "Has it arrived?", "Yes,\nit has; café."), ("NA", "null", "")]
RECORDS = [dict(zip(("id", "input", "output"), row, strict=True)) for row in CLEAN]
BODY = '007,Has it arrived?,"Yes,\nit has; café."\nNA,null,\n'
SAVED = {
    "plain.csv": "id,input,output\n" + BODY,
    "bom.csv": "\ufeffid,input,output\n" + BODY,
    "names.csv": "ID , Question,ANSWER\n" + BODY,
    "title.csv": "Output\nModel,pay-small\n,,\n\nid,input,output\n,,\n" + BODY + "\n \n,,\n",
    "joined.csv": "id,input,output\n" + BODY + "id,input,output\n",
    "margins.csv": ',id,input,output,\n,007,Has it arrived?,"Yes,\nit has; café.",\n,NA,null,,\n',
    "spaced.csv": 'id, input, output\n007, Has it arrived?, "Yes,\nit has; café."\nNA, null, \n',
    "semi.csv": 'sep=;\r\nid;input;output\r\n007;Has it arrived?;"Yes,\nit has; café."\r\nNA;null;',
    "tabs.txt": 'id\tinput\toutput\n007\tHas it arrived?\t"Yes,\nit has; café."\nNA\tnull\t\n',
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"name": "run", "items": RECORDS}),
    "lines.json": "\n\n".join(map(json.dumps, RECORDS)),
    "lines.jsonl": "\ufeff" + "\r\n".join(map(json.dumps, RECORDS)) + "\r\n\r\n",
    "list.jsonl": json.dumps(RECORDS),
    "rows.yaml": '- {id: 007, input: "Has it arrived?", output: "Yes,\\nit has; café."}\n'
    '- {id: NA, input: "null", output: ""}\n',
}


def items(path, **options):
    return list(read_items(path, ReadOptions(**options)))


def texts(path, **options):
    return [(item.id, item.input, item.output) for item in items(path, **options)]


def fault(path, **options):
    with pytest.raises(InputError) as caught:
        items(path, **options)
    return str(caught.value)


def workbook(**sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return book


def rewritten(pattern, replacement):
    """A copy of book.xlsx, with this change in its parts and in their names."""
    with zipfile.ZipFile("book.xlsx") as old, zipfile.ZipFile("new.xlsx", "w") as book:
        for part in old.namelist():
            name, text = (re.sub(pattern, replacement, t) for t in (part, old.read(part).decode()))
            book.writestr(name, text)
    return "new.xlsx"


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_clean_result(name):
    Path(name).write_bytes(SAVED[name].encode())
    Path(f"{name}.gz").write_bytes(gzip.compress(SAVED[name].encode()))
    assert texts(name) == texts(f"{name}.gz") == CLEAN


@pytest.mark.parametrize("name", ["semi.csv", "list.json", "lines.jsonl", "rows.yaml"])
def test_standard_input_is_known_by_its_content(name):
    new("-", stdin=gzip.compress(SAVED[name].encode()))
    assert column("items", "output") == [row[2] for row in CLEAN]


def test_a_workbook_is_read_as_its_owner_sees_it():
    book = workbook(
        Notes=[["Read me"]],
        Run=[["Last night"], [], ["id", "Prompt", "Response"], [7, 1.5, True], [8.0, "a_x000D_b"]],
    )
    book["Run"]["A4"].number_format = "000"
    book.save("book.xlsx")
    assert texts("book.xlsx") == [("007", "1.5", "TRUE"), ("8", "a\rb", "")]


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_a_number_is_a_date_only_where_its_format_says_so(epoch):
    cells = [date(2026, 6, 3), datetime(2026, 6, 3, 10, 30), time(9, 30), 46176, 46176, "#N/A"]
    book = workbook(Run=[["input", "output"], *([cell, "A"] for cell in cells)])
    book.epoch = epoch
    book["Run"]["A5"].number_format = '0 "days";[Red]0\\h'
    book["Run"]["A6"].number_format = "[$-409]General"
    book.save("book.xlsx")
    wanted = ["2026-06-03", "2026-06-03 10:30:00", "09:30:00", "46176", "46176", "#N/A"]
    assert [item.input for item in items("book.xlsx")] == wanted


def test_a_workbook_with_runs_of_text_and_no_addresses():
    """As the standard allows, with a prefix on each tag, and a guide to pronunciation."""
    rows = """<x:row><x:c t="inlineStr"><x:is><x:t>output</x:t></x:is></x:c></x:row>
    <x:row><x:c t="inlineStr"><x:is><x:r><x:t>Not </x:t></x:r><x:r><x:t>yet</x:t></x:r>
    <x:rPh><x:t>not yet</x:t></x:rPh></x:is></x:c></x:row>
    <x:row><x:c t="str"><x:f>A1</x:f><x:v>a_x000A_b_xD83D_</x:v></x:c></x:row>"""
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    sheet = f'<x:worksheet xmlns:x="{main}"><x:sheetData>{rows}</x:sheetData></x:worksheet>'
    workbook()
    with zipfile.ZipFile("book.xlsx") as old, zipfile.ZipFile("new.xlsx", "w") as book:
        for part in old.namelist():
            book.writestr(part, sheet if part.endswith("sheet1.xml") else old.read(part))
    assert [item.output for item in items("new.xlsx")] == ["Not yet", "a\nb_xD83D_"]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"workbook\.xml", "workbook2.xml"),
        (r"^xl/styles", "xl/Styles"),
        (r'Target="/xl/', 'Target="'),
        (r"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006", r"purl.oclc.org/\1"),
        (r'(?<=t="b"><v>)1', "true"),
        ("😀|&#128512;", "_xD83D__xDE00_"),
        (r' r="\w+"', ""),
    ],
)
def test_a_workbook_as_other_programs_write_it(pattern, replacement):
    workbook(Run=[["id", "input", "output"], [date(2026, 6, 3), "😀", True]])
    assert texts(rewritten(pattern, replacement)) == [("2026-06-03", "😀", "TRUE")]
    with zipfile.ZipFile("book.xlsx") as old, zipfile.ZipFile("new.xlsx") as book:
        assert {n: old.read(n) for n in old.namelist()} != {
            n: book.read(n) for n in book.namelist()
        }


@pytest.mark.parametrize("as_iso", [False, True])
def test_the_first_and_last_dates(as_iso):
    cells = [date(1900, 1, 1), datetime(2026, 6, 3), datetime(2026, 6, 3, 10), date(9999, 12, 31)]
    book = workbook(Run=[["output"], *([cell] for cell in [*cells, 5, 10**9])])
    book.iso_dates = as_iso
    book["Run"]["A6"].number_format = "0;0;0;@ d"
    book["Run"]["A7"].number_format = "yyyy"
    book.save("book.xlsx")
    wanted = ["1900-01-01", "2026-06-03", "2026-06-03 10:00:00", "9999-12-31", "5", "1000000000"]
    assert [item.output for item in items("book.xlsx")] == wanted


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [('r="B2"', 'r="2"'), ("</sheetData>.*", ""), ("^xl/worksheets/sheet2", "gone")],
)
def test_a_damaged_workbook_is_not_read_in_part(pattern, replacement):
    workbook(Run=[["id", "output"], ["a", "A"]])
    assert "new.xlsx: it is damaged" in fault(rewritten(pattern, replacement))


def test_a_workbooks_rows_do_not_stay_in_memory():
    workbook(Run=[[1]])
    peaks = []
    for count in (2000, 12_000):
        with open_source(rewritten("<row.*</row>", "<row><c><v>1</v></c></row>" * count)) as source:
            book = WorkbookReader(source, open_archive(source))
            tracemalloc.start()
            assert sum(1 for _ in book.rows("Run")) == count
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] - peaks[0] < 200_000


def test_a_table_may_start_anywhere_on_its_sheet():
    book = workbook(
        Run=[[], [], [None, None, "id", "output"], [None, None, 7, "A"], [None, None, 7]]
    )
    book["Run"]["C4"].number_format = "000"
    book.save("book.xlsx")
    assert texts("book.xlsx") == [("007", None, "A"), ("7", None, "")]
    book["Run"]["C5"].number_format = "000"
    book.save("book.xlsx")
    assert "row 5: the id '007' is repeated; the first is at row 4" in fault("book.xlsx")


def test_a_stray_cell_far_away_is_refused_before_it_fills_the_memory():
    book = workbook(Run=[["output"], ["A"]])
    book["Run"]["XFD1048576"] = "x"
    book.save("book.xlsx")
    assert "spans 1,048,576 rows and 16,384 columns" in fault("book.xlsx")


def test_two_fitting_sheets_need_a_choice():
    workbook(Old=[["output"], ["old"]], New=[["output"], ["new"]])
    assert "--sheet with one of: Old, New" in fault("book.xlsx")
    assert items("book.xlsx", sheet="new")[0].output == "new"


def test_a_formula_without_a_result_is_not_read_as_empty():
    workbook(Run=[["id", "output"], ["a", "=1+1"]])
    assert "cell B2" in fault("book.xlsx")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(encoding):
    Path("items.csv").write_bytes(SAVED["plain.csv"].encode(encoding))
    assert "--encoding" in fault("items.csv")
    assert texts("items.csv", encoding=encoding) == CLEAN


def test_a_note_in_the_margin_is_not_a_column():
    [item] = items(write("a.csv", "id,output,\na,A,Ask Ana about this\n"))
    assert item.metadata == {}


def test_a_cell_of_a_megabyte():
    cell = "line\n" * 220_000
    assert items(write("big.csv", f'id;output\na;"{cell}"\n'))[0].output == cell


def test_missing_and_empty_outputs_differ():
    write("rows.jsonl", '{"id": 1}\n{"id": 2.0, "output": NaN}\n{"id": 3, "output": ""}\n')
    assert texts("rows.jsonl") == [("1", None, None), ("2", None, None), ("3", None, "")]


def test_latencies_as_people_type_them():
    write("a.csv", "output;Latency (ms)\na;1\xa0200\nb;850,5 ms\nc;n/a\n")
    assert [item.latency_ms for item in items("a.csv")] == [1200, 850.5, None]
    write("a.csv", 'output,latency_ms\na,"1,200"\nb,"1,200.5"\nc,"2,000,000"\nd,1.200\n')
    assert [item.latency_ms for item in items("a.csv")] == [1200, 1200.5, 2_000_000, 1.2]
    assert items(write("a.csv", "output;latency_ms\na;1.200,5\n"))[0].latency_ms == 1200.5
    write("a.csv", "output;latency_ms\na;1.250\nb;830,5\nc;1,250\n")
    assert [item.latency_ms for item in items("a.csv")] == [1250, 830.5, 1.25]


def test_half_an_emoji_is_replaced():
    assert items(write("a.jsonl", '{"output": "cut \\ud83d"}\n'))[0].output == "cut \ufffd"


def test_two_candidates_show_the_map_to_add():
    write("two.csv", "answer,Model Output\nx,y\n")
    assert "--map output=answer x --map 'output=Model Output' y" in " ".join(
        fault("two.csv").split()
    )
    [item] = items("two.csv", map={"output": "model output"})
    assert (item.output, item.metadata) == ("y", {"answer": "x"})
    wrapped = {"answer": {"text": "It has not arrived.", "model": "gpt-4o"}, "response": "OK"}
    assert "2 columns could each be the output" in fault([wrapped])
    write_lines("two.jsonl", [{"answer": "x"}, {"response": "y"}])
    assert "line 2" in fault("two.jsonl")
    rows = [{"input": "a", "output": "x"}, {"question": "b", "output": "y"}]
    assert "row 2: 2 columns could each be the input" in fault(rows)


@pytest.mark.parametrize("count", [1, 60])
@pytest.mark.parametrize(
    ("first", "later", "chosen"),
    [
        ("output", "Output", {}),
        ("generated_answer", "generatedAnswer", {}),
        ("my_text", "myText", {"output": "my_text"}),
    ],
)
def test_rows_may_spell_one_key_in_two_ways(first, later, chosen, count):
    last = items([*[{first: "Not yet."}] * count, {later: "It has."}], map=chosen)[-1]
    assert (last.output, last.metadata) == ("It has.", {})


def test_two_spellings_in_one_row_are_two_columns():
    for source in ([{"output": "a", "Output": "b"}], write("a.csv", "output,Output\na,b\n")):
        assert "2 columns could each be the output" in fault(source)


def test_a_key_that_only_late_rows_have_is_matched_like_any_other():
    rows = [{"answer": f"A{n}"} for n in range(60)]
    late = items([*rows, {"answer": "A", "Ground Truth": "B", "tier": 1}])[-1]
    assert (late.expected, late.metadata) == ("B", {"tier": 1})
    assert "row 61: 2 columns could each be the output" in fault([*rows, {"output": "A"}])


def test_a_column_with_the_fields_own_name_needs_no_map():
    assert items(write("a.csv", "answer,output\nx,y\n"))[0].output == "y"


def test_map_reaches_nested_fields_and_json_in_cells():
    write_lines("a.jsonl", [{"reply": {"choices": [{"text": "Hi"}]}}, {"reply": None}])
    found = items("a.jsonl", map={"output": "reply.choices.0.text"})
    assert [item.output for item in found] == ["Hi", None]
    assert "no column 'reply.typo'" in fault("a.jsonl", map={"output": "reply.typo"})
    write("a.csv", 'reply\n"{""text"": ""Hi""}"\n')
    assert items("a.csv", map={"output": "reply.text"})[0].output == "Hi"


def test_a_chat_that_ends_with_the_reply_needs_no_output():
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    [item] = items(write_lines("chats.jsonl", [{"messages": chat}]))
    assert (item.input, item.output) == (chat[:1], "Hello")


def test_a_case_is_the_same_whatever_the_model():
    first, again, other = items(write("a.csv", "input,output,model\nQ,1,x\nQ,2,x\nQ,3,y\n"))
    assert first.case == again.case == other.case
    assert [again.id, other.id] == [f"{first.case}@x#2", f"{first.case}@y"]


def test_where_comes_before_the_check_for_repeated_ids():
    write("a.csv", "id,answer,system\nq1,A,old\nq1,B,new\n")
    assert "--map case=id" in fault("a.csv")
    assert texts("a.csv", map={"model": "system"}, where={"system": "new"}) == [("q1", None, "B")]
    assert "Choose from: old, new" in fault("a.csv", where={"system": "next"})


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.csv", "id,text\na,b\n", "a.csv, line 1: it has no column for 'output'"),
        ("a.csv", 'id,output\na,"x\ny"\na,z\n', "line 4: the id 'a' is repeated"),
        ("a.csv", "id,output\na,x,y\n", "line 2: the header has 2 columns"),
        ("a.csv", "id,input,output\na,b,c\nd,e", "line 3: the header has 3 columns"),
        ("a.csv", 'id,output\na,"open\nb,c\n', "line 2: a cell in this row opens a quote"),
        ("a.csv", "id,output,output\na,b,c\n", "two columns are named 'output'"),
        ("a.csv", "id,output\n,x\n", "line 2: 'id' is blank"),
        ("a.csv", "output,latency_ms\nx,slow\n", "line 2: 'latency_ms' needs a number"),
        ("a.csv", "id,output\n", "it has no rows"),
        ("a.csv", "", "it is empty"),
        ("a.csv", "output,repeat\nx,1.5\n", "line 2: 'repeat' needs a whole number"),
        ("a.csv", "output,latency_ms\nx,-5\n", "line 2: 'latency_ms' cannot be negative"),
        ("a.db", "SQLite format 3", "a.db: this is a database"),
        ("a.json", '{"a": [{"x": 1}], "b": [{"x": 1}]}', "a.json: it has several lists of rows"),
        ("a.csv", "id,output,cost\na,x,1\nTotal,,1\n", "line 3: the last row is a total"),
        ("a.csv", "output;latency_ms\nx;1.200\n", "may mean thousands or decimals"),
        ("a.jsonl", '{"output": "a"}\n{"output": \n', "line 2: this is not valid JSON"),
        ("a.jsonl", '{"output": "a"}\n[1]\n', "line 2: this row is not an object"),
        ("a.json", '[\n{"output": "a"},\n]', "this is not valid JSON"),
        ("a.yaml", "- output: a\n  output: b\n", "line 2: 'output' is given twice"),
    ],
)
def test_bad_input_names_its_place(name, text, said):
    assert said in fault(write(name, text))
