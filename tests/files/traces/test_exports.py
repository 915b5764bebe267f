"""Traces, logs and data sets, as other tools export them."""

import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradetui.errors import InputError
from gradetui.files.json_text import JsonStream
from gradetui.files.reading import ReadOptions, read_items
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import plain_text
from gradetui.model.chat.turns import ToolCall, ToolResult, Turn
from gradetui.model.items import SHOWN_FIELDS
from gradetui.model.tool_calls import tool_calls
from tests.files.helpers import JUDGE, column, exported, new, write_lines
from tests.files.traces import exports
from tests.files.traces.exports import (
    ANSWER,
    ARGUMENTS,
    ASK,
    MODEL,
    POLICY,
    QUESTION,
    REPLY,
    RESULT,
)
from tests.support import run, write

WORK = [
    Turn("assistant", calls=[ToolCall("lookup", ARGUMENTS, 1)]),
    Turn("tool", result=ToolResult("lookup", RESULT, number=1)),
    Turn("assistant", ANSWER),
]


def items(file, **map):
    return list(read_items(file, ReadOptions(map=map)))


def shown(item):
    return "\n".join(plain_text(value) for _, value in item.shown(SHOWN_FIELDS).sections())


def assert_two_runs(file):
    found = items(file)
    assert [item.id for item in found] == ["t1", "t2"]
    for item in found:
        assert (item.input, item.context, read_chat(item.output)) == (ASK, [POLICY], WORK)
        assert (item.model, item.latency_ms) == (MODEL, 9000)
        assert "secret" not in shown(item)


def write_sheet(rows, spell=exports.text, **dialect):
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows({k: "" if v is None else spell(v) for k, v in row.items()} for row in rows)
    return write("export.csv", sheet.getvalue())


@pytest.mark.parametrize("tool", exports.ROWS)
def test_a_trace_is_one_item(tool):
    assert_two_runs(write_lines("export.jsonl", exports.ROWS[tool]))
    assert_two_runs(write("export.json", json.dumps(exports.ROWS[tool], indent=1)))


@pytest.mark.parametrize("tool", exports.DOCUMENTS_BY_TOOL)
def test_traces_inside_a_document(tool):
    assert_two_runs(write("export.json", json.dumps(exports.DOCUMENTS_BY_TOOL[tool])))


def test_traces_in_sheets_and_parquet():
    import pyarrow as pa
    from pyarrow.parquet import write_table

    for tool in ("langfuse observations", "langsmith", "braintrust", "phoenix"):
        assert_two_runs(write_sheet(exports.ROWS[tool]))
        shouted = [{name.upper(): cell for name, cell in row.items()} for row in exports.ROWS[tool]]
        assert_two_runs(write_sheet(shouted, delimiter=";"))
    twice = write_sheet(
        exports.ROWS["langfuse observations"], lambda v: json.dumps(exports.text(v))
    )
    assert_two_runs(twice)
    table = pa.Table.from_pylist(exports.ROWS["phoenix"])
    at = table.column_names.index("end_time")
    write_table(
        table.set_column(at, "end_time", table[at].cast(pa.timestamp("ns", "UTC"))), "t.parquet"
    )
    assert_two_runs("t.parquet")
    Path("cut.parquet").write_bytes(Path("t.parquet").read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged or cut short"):
        items("cut.parquet")


def span(id, attributes, **more):
    pairs = [
        {"key": key, "value": {"stringValue": exports.text(v)}} for key, v in attributes.items()
    ]
    return {"traceId": "t", "spanId": id, "name": "chat", "attributes": pairs, **more}


def test_messages_spelled_out_in_attributes_or_logged_apart():
    prefix = "llm.output_messages.0.message.tool_calls.0.tool_call.function"
    first = {"llm.input_messages.0.message.content": ASK, "llm.model_name": MODEL}
    first |= {f"{prefix}.name": "lookup", f"{prefix}.arguments": ARGUMENTS}
    tool = {"gen_ai.tool.name": "lookup", "gen_ai.tool.call.result": RESULT}
    spans = [span("1", first), span("2", tool), span("3", {"gen_ai.request.model": MODEL})]
    logs = [
        {
            "traceId": "t",
            "spanId": "3",
            "eventName": name,
            "body": {"kvlistValue": {"values": [pair]}},
        }
        for name, pair in [
            ("gen_ai.user.message", {"key": "content", "value": {"stringValue": ASK}}),
            ("gen_ai.choice", {"key": "message", "value": {"stringValue": json.dumps(REPLY)}}),
        ]
    ]
    document = exports.otlp(spans, resourceLogs=[{"scopeLogs": [{"logRecords": logs}]}])
    [item] = items(write("otlp.json", json.dumps(document)))
    assert (item.input, read_chat(item.output), item.model) == (ASK, WORK, MODEL)


@pytest.mark.parametrize(
    ("asking", "tool", "answering"),
    [
        (
            {
                "ai.prompt.messages": [QUESTION],
                "ai.model.id": MODEL,
                "ai.response.toolCalls": [{"toolName": "lookup", "args": ARGUMENTS}],
            },
            {"ai.toolCall.name": "lookup", "ai.toolCall.result": RESULT},
            {"ai.model.id": MODEL, "ai.response.text": ANSWER},
        ),
        (
            {
                "llm.request.type": "chat",
                "gen_ai.prompt.0.content": [{"type": "text", "text": ASK}],
                "gen_ai.completion.0.function_call.name": "lookup",
                "gen_ai.completion.0.function_call.arguments": ARGUMENTS,
            },
            {
                "traceloop.span.kind": "tool",
                "traceloop.entity.name": "lookup",
                "traceloop.entity.input": {"args": [], "kwargs": ARGUMENTS},
                "traceloop.entity.output": {"output": RESULT, "kwargs": {}},
            },
            {"llm.request.type": "chat", "gen_ai.completion.0.content": ANSWER},
        ),
    ],
    ids=["vercel", "openllmetry"],
)
def test_other_conventions_of_attributes(asking, tool, answering):
    spans = [span("1", asking), span("2", tool), span("3", answering)]
    [item] = items(write("otlp.json", json.dumps(exports.otlp(spans))))
    assert (item.input, read_chat(item.output)) == (ASK, WORK)


def test_a_trace_that_failed_has_no_output_and_one_with_no_steps_has_no_record_of_calls():
    rows = exports.ROWS["langsmith"]
    failed = rows[-2] | {"outputs": None, "error": "Timed out"}
    first, second = items(write_lines("runs.jsonl", [*rows[:-2:2], failed, rows[-1]]))
    assert (first.output, first.latency_ms, first.metadata["error"]) == (None, None, "Timed out")
    assert (second.output, tool_calls(second)) == (ANSWER, None)


def test_traces_without_text_or_cut_short_are_refused():
    with pytest.raises(InputError, match="none of its traces holds"):
        items(write("bare.json", json.dumps(exports.otlp([span("1", {"http.route": "/"})]))))
    with pytest.raises(InputError, match="cut short"):
        items(write("cut.json", json.dumps(exports.DOCUMENTS_BY_TOOL["otlp"])[:-3]))


def test_scores_become_labels_and_verdicts_when_mapped():
    scores = [
        {"name": "right", "value": 1, "source": "ANNOTATION", "authorUserId": "u1"},
        {
            "name": "right",
            "value": 0,
            "source": "ANNOTATION",
            "authorUserId": "u2",
            "comment": "Late",
        },
        {"name": "right", "value": 0.2, "source": "EVAL", "comment": "Unsure of the date"},
    ]
    file = write_lines("traces.jsonl", [exports.langfuse_trace("t1", scores)])
    new(
        file,
        "--map",
        "label=human.right",
        "--map",
        "verdict=scores.right",
        "--pass-if",
        ">=0.5",
        *JUDGE,
    )
    labels = [(row["reviewer"], row["label"], row["note"] or "") for row in exported("labels")]
    assert sorted(labels) == [("u1", "pass", ""), ("u2", "fail", "Late")]
    assert column("verdicts", "verdict") == ["fail"]
    assert column("verdicts", "reason") == ["Unsure of the date"]


def test_mapping_the_id_of_a_span_gives_an_item_for_each():
    rows = [row for row in exports.ROWS["langsmith"] if row["run_type"] == "llm"]
    assert len(items(write_lines("runs.jsonl", rows), id="id")) == len(rows)


def test_batch_results():
    message = {"type": "message", "model": MODEL, **REPLY}
    rows = [
        {"custom_id": "a", "response": {"status_code": 200, "body": exports.response(REPLY)}},
        {
            "custom_id": "b",
            "response": {"status_code": 429, "body": {"error": {"message": "Slow"}}},
        },
        {"custom_id": "c", "result": {"type": "succeeded", "message": message}},
        {"custom_id": "d", "result": {"type": "expired"}},
    ]
    found = [(i.id, i.output, i.model) for i in items(write_lines("batch.jsonl", rows))]
    assert found == [
        ("a", ANSWER, MODEL),
        ("b", None, None),
        ("c", ANSWER, MODEL),
        ("d", None, None),
    ]


SAMPLE = {"metric_input": {"user_input": ASK, "response": ANSWER}, "metric_output": 1}


@pytest.mark.parametrize(
    "document",
    [
        {
            "columns": ["inputs", "outputs", "right/v1/justification"],
            "data": [[ASK, ANSWER, "secret"]],
        },
        [{"inputs": {"question": ASK}, "outputs": {"answer": ANSWER}}],
        {"right": [SAMPLE], "kind": [SAMPLE]},
        {"question": [ASK], "answer": [ANSWER]},
        [{"instruction": ASK, "input": "", "output": ANSWER}],
        {"conversations": [{"from": "human", "value": ASK}, {"from": "gpt", "value": ANSWER}]},
        {"request": {"model": MODEL, "messages": [QUESTION]}, "response": exports.response(REPLY)},
        {"messages": [QUESTION, {"role": "agent", "content": ANSWER}, QUESTION]},
    ],
    ids=["mlflow", "functions", "ragas", "columns", "alpaca", "sharegpt", "log", "chat"],
)
def test_a_question_and_its_answer(document):
    [item] = items(write("file.json", json.dumps(document)))
    assert item.input in (ASK, [QUESTION])
    assert item.output == ANSWER
    assert "secret" not in shown(item)


def test_steps_at_the_end_of_an_input_belong_to_the_output():
    [item] = items(write_lines("a.jsonl", [{"input": exports.HISTORY, "output": ANSWER}]))
    assert (item.input, read_chat(item.output)) == ([QUESTION], WORK)


def test_nothing_is_a_missing_output():
    outputs = [[], "[]", {"role": "assistant", "content": None}, "", {}]
    found = items(write_lines("a.jsonl", [{"output": output} for output in outputs]))
    assert [item.output for item in found] == [None, None, None, "", {}]


class Trickle(io.StringIO):
    def read(self, size):
        return super().read(3)


TEXTS = st.text(st.sampled_from('a "\\\n,]}é😀'))
LEAVES = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS


@given(
    st.lists(LEAVES | st.dictionaries(TEXTS, LEAVES), max_size=4),
    LEAVES,
    st.sampled_from([None, 1]),
)
def test_a_stream_gives_what_parsing_it_whole_does(rows, other, indent):
    text = json.dumps({"before": other, "rows": rows, "after": [other]}, indent=indent)
    assert list(JsonStream(Trickle(text + text)).values_at(["rows"])) == rows * 2
    document = JsonStream(Trickle(text)).document([["rows"]])
    assert document | {"rows": list(document["rows"])} == json.loads(text)


def test_a_graphs_state_gives_its_steps_answer_and_passages():
    state = {
        "question": ASK,
        "messages": exports.HISTORY,
        "answer": ANSWER,
        "documents": exports.DOCUMENTS,
    }
    run = {"id": "r", "run_type": "chain", "inputs": {"input": ASK}, "outputs": state}
    [item] = items(write_lines("runs.jsonl", [run]))
    assert (item.input, item.context, read_chat(item.output)) == (ASK, [POLICY], WORK)


def test_a_trace_that_ends_in_a_tool_has_each_call_once():
    again = exports.CALL | {"tool_calls": [{"name": "refund", "args": ARGUMENTS}]}
    steps = [
        ("0", None, "span", "request", None, None),
        ("1", "0", "llm", "chat", exports.HISTORY, again),
        ("2", "0", "tool", "refund", ARGUMENTS, "Paid"),
    ]
    [item] = items(write_lines("spans.jsonl", [exports.observation("t", *step) for step in steps]))
    assert [call.name for call in tool_calls(item)] == ["lookup", "refund"]


def root(**more):
    return exports.otlp_span("t", "0", None, "chain", "POST /chat", "", "") | more


def call(id, ask, answer):
    reply = {"role": "assistant", "content": answer}
    return exports.otlp_span("t", id, "0", "llm", "chat", [QUESTION | {"content": ask}], reply)


@pytest.mark.parametrize(
    ("spans", "output"),
    [
        ([root(), call("1", ASK, ANSWER)], ANSWER),
        ([root(status={"code": 2}), call("1", ASK, ANSWER)], None),
        ([root(endTimeUnixNano="0"), call("1", ASK, ANSWER)], None),
        ([call("1", ASK, ANSWER)], None),
        ([root(parentSpanId="caller", kind=2), call("1", ASK, ANSWER)], ANSWER),
        (
            [
                root(),
                call("1", ASK, ANSWER),
                call("2", f"Give this chat a title: {ASK}", "Returns"),
            ],
            ANSWER,
        ),
        (
            [root(), call("1", f"Classify: {ASK}", "returns"), call("2", f"Answer: {ASK}", ANSWER)],
            ANSWER,
        ),
        ([root(), call("1", ASK, ANSWER), call("2", "Pick an icon", "box")], None),
    ],
    ids=["sound", "failed", "open", "no root", "called", "titled", "two steps", "unclear"],
)
def test_only_a_trace_that_ended_well_has_an_answer(spans, output):
    [item] = items(write("t.json", json.dumps(exports.otlp(spans))))
    assert (item.output, "error" in item.metadata) == (output, output is None)


def test_spans_without_their_roots_are_refused_with_a_way_through():
    file = write("t.json", json.dumps(exports.otlp([call("1", ASK, ANSWER)])))
    assert "root span is not in the file" in new(file, code=2).stderr
    new(file, "--map", "id=spanId")
    assert column("items", "output") == [ANSWER]


def test_earlier_traces_of_a_chat_are_its_history():
    def run_of(second, thread):
        texts = {"question": f"Q{second}"}, {"answer": f"A{second}"}
        made = exports.langsmith_run(f"t{second}", str(second), None, "chain", "ask", *texts)
        return made | {"session_id": "the project", "extra": {"metadata": {"thread_id": thread}}}

    file = write_lines("runs.jsonl", [run_of(3, "a"), run_of(2, None), run_of(1, "a")])
    chat = [Turn("user", "Q1"), Turn("assistant", "A1"), Turn("user", "Q3")]
    inputs = {item.id: read_chat(item.input) or item.input for item in items(file)}
    assert inputs == {"t1": "Q1", "t2": "Q2", "t3": chat}
    assert sorted(item.input for item in items(file, input="input")) == ["Q1", "Q2", "Q3"]
    new(file)
    run("import", "verdicts", "s", write("v.csv", "id,input,verdict\nt3,Q3,pass\n"), *JUDGE)
    assert column("verdicts", "id") == ["t3"]
