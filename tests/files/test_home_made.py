"""Sheets that people made themselves, and rows from memory."""

import csv
import shlex
from pathlib import Path

import pyarrow
import pytest

from gradetui.errors import InputError
from gradetui.files.new_session import new_session
from gradetui.files.reading import ReadOptions, read_items
from gradetui.files.tables.column_names import field_by_parts
from tests.files.helpers import JUDGE, column, exported, new, refused, rubric, write_lines
from tests.support import SHARED, needs_shared, run, write

NAMES = {
    "output": "generated_answer|answer_llm|Predicted|generated_text|Assistant Answer|gpt4o_response"
    "|modelResponse|LLMOutput|bot_message|answer_v2|generated_summary",
    "input": "user_query|User message|Question text|customer_question|questions",
    "expected": "Reference_Answer|gold_answer|correct answer|ground_truths|target",
    "context": "retrieved_context|Source documents|retrieved_chunks",
    "note": "Expert comment|reviewer_notes|Critique",
    "reason": "judge_reasoning|LLM explanation|judge_response",
    "label": "Expert label|human_score",
    "verdict": "predicted_label|judge_score",
    None: "answer_relevancy|response_time|question_id|system_prompt|user|source|is_correct_answer"
    "|context_precision|num_documents|tool_output|user_feedback|reference_contexts|answer_correct",
}
UNNAMED = "id,asked,said,ok\n1,When does it open?,It opens at seven sharp.,pass\n"


def sheet(*rows):
    with Path("sheet.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return "sheet.csv"


def offered_command(said):
    return shlex.split(said.splitlines()[-1])[1:]


@pytest.mark.parametrize("field", NAMES)
def test_a_name_is_known_by_its_parts(field):
    names = NAMES[field].split("|")
    assert {name: field_by_parts(name) for name in names} == dict.fromkeys(names, field)


def test_a_home_made_sheet_needs_no_map():
    header = ["user_query", "answer_llm", "Reference_Answer", "retrieved_context"]
    row = ["Is ice cold?", "Yes.", "It is.", "Ice is at 0 C."]
    file = sheet(
        ["Run of Monday"], [*header, "Expert label", "Expert comment"], [*row, "0", "Curt"]
    )
    said = new(file, "--map", "label=Expert label").stdout
    [item] = exported("items")
    assert [item[name] for name in ("input", "output", "expected", "context")] == row
    assert column("labels", "note") == ["Curt"]
    assert "  Input     Is ice cold?\n" in said


def test_a_column_that_starts_empty_is_still_recognised():
    rows = [[f"Answer {n}", "A passage" if n == 99 else ""] for n in range(100)]
    new(sheet(["output", "retrieved_context"], *rows))
    assert column("items", "context")[99] == "A passage"


def test_every_ambiguous_field_is_in_one_error_and_only_a_clear_one_gets_a_command():
    header = ["question", "query", "answer", "llm_answer", "Human grade"]
    file = sheet(header, ["Is ice cold?", "ice", "It is", "Yes it is", "pass"])
    said = new(file, "--map", "label=Human grade", "--seed", "3", code=2).stderr
    assert "could each be the input" in said
    assert "could each be the output" in said
    assert "gradetui new" not in said
    said = new(file, "--map", "label=Human grade", "--map", "input=question", code=2).stderr
    run(*offered_command(said))
    assert (column("items", "output"), column("labels", "label")) == (["Yes it is"], ["pass"])


def test_verdicts_and_scores_are_never_offered_as_the_output():
    asked = {"user_input": "When?", "response": "At seven."}
    rows = [{"call": asked, "metric_output": 1, "prediction": "PASS"}]
    new(write_lines("rows.jsonl", rows))
    assert (column("items", "input"), column("items", "output")) == (["When?"], ["At seven."])
    assert "Choose" not in new(write("a.csv", "id,ok\n1,pass\n"), name="t", code=2).stderr


def test_a_column_that_could_be_the_input_is_never_hidden_in_silence():
    write("a.csv", UNNAMED)
    assert "no column for 'input'" in new("a.csv", "--map=output=said", code=2).stderr
    assert "No input was found" in new("a.csv", "--map=output=said", "--map=input=").stdout
    run("new", "t", "a.csv", "--like", "s")
    run("new", "u", "a.csv", "--map=output=said", "--rubric", rubric("o", "show: [output]\n"))
    assert column("items", "input", "t") == [None]


def test_a_terminal_asks_which_column_is_meant(monkeypatch):
    monkeypatch.setattr("gradetui.files.options.has_terminal", lambda: True)
    said = new(write("a.csv", UNNAMED), stdin="9\n1\n\n").stderr
    assert "It opens at seven sharp." in said
    assert "--map output=said --map input=asked" in said
    assert column("items", "input") == ["When does it open?"]


def test_a_file_that_leaves_nothing_to_grade_makes_no_session():
    assert "nothing to grade" in new(write("a.csv", "id,output\n1,#N/A\n"), code=2).stderr
    narrow = rubric("narrow", "applies_to: {group: refunds}\n")
    assert "refunds" in refused("new", "s", write("a.csv", "output\nA\n"), "--rubric", narrow)


@pytest.mark.parametrize(
    ("cell", "context"),
    [
        (str(["A\nB", "It's"]), ["A\nB", "It's"]),
        ("['A\\nB'\n \"It's\"]", ["A\nB", "It's"]),
        ('["A", "B"]', ["A", "B"]),
        (str([{"title": "T", "page": None}]), [{"title": "T", "page": None}]),
        ("[1] First passage [2]", "[1] First passage [2]"),
        ("['open' + 'x']", "['open' + 'x']"),
    ],
)
def test_a_cell_may_hold_a_list(cell, context):
    [item] = read_items(sheet(["context", "output"], [cell, cell]), ReadOptions())
    assert (item.context, item.output) == (context, cell)


def test_a_chat_that_pandas_wrote_is_a_chat():
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    [item] = read_items(sheet(["id", "messages"], ["a", str(chat)]), ReadOptions())
    assert (item.input, item.output) == (chat[:1], "Hello")


def test_the_history_of_a_chat_is_not_graded_in_place_of_its_answer():
    turns = {"user": "Hi", "assistant": "Hello"}.items()
    chat = [{"role": role, "content": text} for role, text in [*turns, ("user", "Is it in?")]]
    [item] = read_items([{"messages": chat, "generated_answer": "Not yet."}], ReadOptions())
    assert (item.input, item.output) == (chat, "Not yet.")
    [item] = read_items([{"messages": chat}], ReadOptions())
    assert item.output == "Hello"


def test_a_column_is_recognised_where_last_weeks_is_gone():
    new(write("1.csv", "output,retrieved_context\nA,First passage\n"))
    run("new", "t", write("2.csv", "output,Source documents\nB,Second passage\n"), "--like", "s")
    assert column("items", "context", "t") == ["Second passage"]


def test_a_space_after_a_quote_is_named():
    assert "space" in new(write("a.csv", 'id,output\na,"x, y" \n'), code=2).stderr


@pytest.mark.parametrize("changed", ["a,ok,9000,m,1", "a,ok,9,other,1", "a,ok,9,m,2"])
def test_import_items_refuses_any_change_that_a_check_could_see(changed):
    header = "id,output,latency_ms,model,tier\n"
    new(write("a.csv", header + "a,ok,9,m,1"))
    run("import", "items", "s", write("a.csv", header + "a,ok,9.0,m,1.0"))
    assert "with another" in refused("import", "items", "s", write("a.csv", header + changed))


def test_the_gate_is_told_of_rows_that_where_cannot_place():
    write("a.csv", "id,output,system,tier\n1,A,new,1\n2,B,,1\n3,C,old,1\n4,D,,2\n")
    where = {"system": "new", "tier": "1"}
    options = ReadOptions(map={"model": "system"}, where=where, keep_undecided=True)
    found = {item.id: options.where_lacks(item) for item in read_items("a.csv", options)}
    assert found == {"1": None, "2": "system"}
    assert "2 of them for having no value" in new("a.csv", "--where", "system=new").stdout


def test_rows_from_memory_are_read_as_a_file_is():
    rows = [{"id": 7, "user_query": "Q", "answer": "A"}, {"id": 8, "answer": float("nan")}]
    table = pyarrow.Table.from_pylist([rows[0], {"id": 8}])
    for name, source in {"list": rows, "stream": iter(rows), "arrow": table}.items():
        new_session(name, [source], [rubric()])
        found = [(row["id"], row.get("input"), row["output"]) for row in exported("items", name)]
        assert found == [("7", "Q", "A"), ("8", None, None)]
    for source in ([{"output": object()}], ["text"], {"output": ["A"]}, []):
        with pytest.raises(InputError):
            new_session("bad", [source])


def test_a_pandas_frame_with_its_own_kinds_of_nothing():
    pandas = pytest.importorskip("pandas")
    columns = {"id": [7, 8], "output": ["A", pandas.NA], "at": pandas.to_datetime(["2026", None])}
    new_session("s", [pandas.DataFrame(columns).set_index("id")])
    found = [(row["id"], row["output"], row.get("at")) for row in exported("items")]
    assert found == [("7", "A", "2026-01-01T00:00:00"), ("8", None, None)]


@needs_shared
@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("05-no-input", "input", "Is ice colder than steam?"),
        ("06-reference-and-context", "context", "Notice: open 7 to 9."),
        ("06-reference-and-context", "expected", "What the notice says."),
        ("13-generated-answer", "output", "It opens at seven."),
    ],
)
def test_sheets_in_the_shape_of_real_ones(name, field, value):
    new(SHARED / "files" / f"{name}.csv")
    assert column("items", field)[0] == value


@pytest.mark.parametrize(
    ("row", "output"),
    [
        ({"responses": [{"text": "Yes.", "model_id": "acme-2"}]}, "Yes."),
        ({"response": {"content": "Yes.", "modelName": "acme-2", "score": 1}}, "Yes."),
        ({"run": {"generation": "Yes.", "judge": {"response": "Fine, I think."}}}, "Yes."),
        ({"output": {"text": "Yes.", "model": "acme-2", "score": 1}}, {"text": "Yes."}),
        (
            {"output": {"a": "Yes.", "human_label": "fail", "by": "acme-2"}, "model": "acme-2"},
            {"a": "Yes."},
        ),
        (
            {"output": {"a": "Yes.", "llm": "gpt-5", "v": [{"value": 1, "user_id": "u"}]}},
            {"a": "Yes.", "v": []},
        ),
    ],
)
def test_what_wraps_an_answer_is_never_shown(row, output):
    [item] = read_items([{"question": "Is it?", **row}], ReadOptions())
    assert item.output == output


@pytest.mark.parametrize("name", ["output", "response", "generated_answer"])
@pytest.mark.parametrize(
    "answer",
    [
        {"make": "Ford", "model": "Focus"},
        {"label": "spam", "sender": "A friend of yours", "score": 0.9},
        {"answer": "Paris", "sources": ["The atlas"]},
        [{"user_id": 7, "rating": 5, "product": "A kettle"}],
    ],
)
def test_a_real_json_answer_is_shown_whole(name, answer):
    [item] = read_items([{"question": "Is it?", name: answer, "label": "spam"}], ReadOptions())
    assert item.shown(["output"]).sections() == [("output", answer)]


def test_an_answer_beside_a_score_is_the_users_to_choose():
    file = write_lines("a.jsonl", [{"response": {"text": "Yes.", "score": 1}}])
    said = new(file, code=2).stderr
    assert all(f"--map output={path} " in said for path in ("response", "response.text"))
    new(file, "--map=output=response", "--map=verdict=response.score", *JUDGE)
    assert column("items", "output") == [{"text": "Yes."}]


def test_a_name_or_a_time_is_never_offered_as_the_output():
    row = {
        "question": "Is it?",
        "created": "Mon Jan 5 at noon",
        "response_model": "gpt-4o",
        "run": {"model_name": "Acme the Second One"},
    }
    file = write_lines("a.jsonl", [row] * 60)
    assert "none looks like an answer" in new(file, code=2).stderr
    assert "a model's name" in new(file, "--map=output=run.model_name", code=2).stderr


def test_an_output_may_first_appear_after_the_sample():
    rows = [{"id": n, "why": "The call ran out of time"} for n in range(60)]
    new(write_lines("a.jsonl", [*rows, {"id": 60, "output": "Yes."}]))
    assert column("items", "output")[-1] == "Yes."


def test_items_with_no_input_are_always_mentioned():
    assert "No input was found for 1 item." in new(write("a.csv", "input,output\nQ,A\n,B\n")).stdout
    assert "for 1 item" in run("import", "items", "s", write("b.csv", "id,output\nc,C\n")).stdout


def test_an_agents_steps_are_not_taken_for_the_item():
    steps = [
        {"request": {"query": "open tickets"}, "output": [{"role": "assistant", "content": "Hm"}]}
    ]
    said = new(
        write_lines("a.jsonl", [{"asked": "What is open?", "tool_calls": steps}]), code=2
    ).stderr
    assert "none looks like an answer" in said


def test_one_entry_of_several_is_never_taken_unasked():
    row = {"result": {"completion": "Yes."}, "doc": {"references": ["No.", "Yes."]}, "gold": ["A"]}
    [item] = read_items([row], ReadOptions())
    assert (item.output, item.expected) == ("Yes.", ["A"])
    row = {"result": {"completions": ["Yes, it is.", "Yes, it is."]}}
    assert (
        "Most likely"
        not in new(write_lines("a.jsonl", [row | {"x": {"answer": "No"}}]), code=2).stderr
    )


def test_a_column_that_numbers_the_rows_is_offered_as_their_id():
    write("t.csv", "Ticket #,Team,input,output\n7,a,Q?,A.\n")
    assert "--map 'id=Ticket #'" in run("new", "s", "t.csv").stdout
    assert "own names" not in run("new", "t", "t.csv", "--map", "id=Ticket #").stdout
