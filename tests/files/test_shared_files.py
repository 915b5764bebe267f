"""Files in the shape of real ones, each with its right result. They lie outside the project."""

import json
import shlex
import shutil

import pytest

from gradetui.files.reading import ReadOptions, read_items
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import plain_text
from gradetui.model.chat.replies import final_answer
from gradetui.model.items import SHOWN_FIELDS
from gradetui.model.tool_calls import tool_calls
from tests.files.helpers import JUDGE, column, exported, new
from tests.support import SHARED, needs_shared, run

pytestmark = needs_shared

POOL, SEVEN, MORNING = (
    "When does the pool open?",
    "It opens at seven.",
    "It opens at seven in the morning.",
)
PAYMENT, REJECTED = (
    "Why did payment 0419 fail?",
    "Payment 0419 was rejected: insufficient funds (AM04).",
)
REFUND, REFUNDED = "Refund order 1 please", "Order 1 has been refunded."
SECRETS = ("secret", "gpt-", "JUDGE", "acme", "large-2", "score", "u-1", "openai", "\\n")


def file(pattern):
    [path] = (SHARED / "files").glob(f"{pattern}*")
    return path


def items(pattern, **map):
    return list(read_items(file(pattern), ReadOptions(map=map)))


def shown(item):
    return "\n".join(plain_text(value) for _, value in item.shown(SHOWN_FIELDS).sections())


@pytest.mark.parametrize(
    ("pattern", "to_grade", "asked", "answered"),
    [
        ("01", 3, "", SEVEN),
        *[(n, 3, POOL, SEVEN) for n in ("02", "03", "06", "08", "09", "12", "13", "14", "15")],
        ("04", 3, None, None),
        ("05", 3, "Is ice colder than steam?", "Yes."),
        ("07", 4, None, None),
        ("10", 1, None, None),
        ("16", 2, None, None),
        *[(f"traces/agent-{name}", 4, None, None) for name in ("chats", "split")],
        *[(f"traces/{name}", 3, REFUND, REFUNDED) for name in ("langfuse", "langsmith", "phoenix")],
        ("traces/openai", 3, None, None),
        ("traces/otel", 3, "Refund 1", "Refunded"),
        *[(f"more/{n}", 2, POOL, MORNING) for n in ("01", "04", "05", "09", "13", "17")],
        *[(f"more/{n}", 1, POOL, MORNING) for n in ("11", "14", "15")],
        ("more/24", 1, PAYMENT, REJECTED),
        ("more/25", 2, PAYMENT, REJECTED),
        ("more/26", 1, PAYMENT, REJECTED),
    ],
)
def test_a_file_needs_no_options(pattern, to_grade, asked, answered):
    read = [item for item in items(pattern) if item.output is not None]
    assert len({item.shown(SHOWN_FIELDS).content_hash() for item in read}) == to_grade
    for item in read:
        assert not [word for word in SECRETS if word in shown(item)]
        assert bool(item.input) == (asked != "")
    if answered:
        requests = [turn.text for turn in read_chat(read[0].input) or ()] or [read[0].input or ""]
        assert (requests[-1], final_answer(read[0].output) or read[0].output) == (asked, answered)


def test_context_and_references():
    assert items("06")[0].context == "Notice: open 7 to 9."
    assert items("06")[0].expected == "What the notice says."
    assert len(items("11")[0].context) == 2
    assert items("more/11")[0].context == [{"source": "d1", "text": "Open 07:00 to 21:00."}]
    assert (items("more/01")[0].model, items("more/01")[0].expected) == (
        "acme-large-2",
        "At 07:00.",
    )
    assert len(items("hard-to-read")) == 12


def test_steps_and_history():
    for pattern in ("traces/one-call", "traces/ends-in-call", "more/15", "more/26"):
        assert len(tool_calls(items(pattern)[0])) == 1
    assert "07:00" in shown(items("more/15")[0])
    said = [turn.text for turn in read_chat(items("more/20")[1].input)]
    assert said == [
        "Which of your two ferries takes bikes?",
        "The 9:00 ferry does.",
        "And the other one?",
    ]


@pytest.mark.parametrize(
    ("pattern", "offered"),
    [
        ("more/02", ["output=fields.response_0", "output=fields.response_1"]),
        ("more/03", ["output=inputs.input_answer", "output=inputs.input_prediction"]),
        ("more/07", []),
    ],
)
def test_an_unclear_file_gets_a_list_and_no_command(pattern, offered):
    said = new(file(pattern), code=2).stderr
    assert [line.split()[1] for line in said.splitlines() if line.startswith("  ")] == offered
    for option in offered:
        [first, _] = items(pattern, output=option.partition("=")[2])
        assert first.input == POOL
        assert not [word for word in SECRETS if word in shown(first)]


def test_votes_and_scores_stay_hidden_even_when_mapped():
    assert "first" not in shown(items("more/02", output="responses")[0])
    assert "nothing to grade" in new(file("more/03"), "--map=output=outputs", code=2).stderr
    votes = ("--map=label=responses.better.0.value", "--word=first=pass")
    new(file("more/02"), "--map=output=fields.response_0", *votes)
    assert column("labels", "label") == ["pass"]


def test_a_reference_is_not_pressed_as_the_input():
    said = new(file("more/08"), "--map", "output=Ответ модели", code=2).stderr
    assert [line.split()[1] for line in said.splitlines() if line.startswith("  ")] == [
        "input=",
        "'input=Эталонный",
    ]
    new(file("more/08"), "--map", "output=Ответ модели", "--map", "expected=Эталонный ответ")
    assert column("items", "input") == [None, None]


@pytest.mark.parametrize(
    ("pattern", "options", "labels", "verdicts"),
    [
        ("more/13", "--map verdict=scores.relevance", [], ["pass", "fail"]),
        (
            "more/16",
            "--map label=human.right --map verdict=scores.right",
            ["fail", "pass"],
            ["pass", "pass"],
        ),
        ("more/17", "", ["fail"], ["pass", "pass"]),
        ("more/19", "--map verdict=faithfulness --pass-if >=0.5", [], ["pass", "unknown", "fail"]),
        ("more/22", "", ["fail"], []),
        ("07", "--map label=label", ["pass", "pass", "fail", "fail"], []),
    ],
)
def test_answers_that_come_with_the_items(pattern, options, labels, verdicts):
    new(file(pattern), *options.split(), *(JUDGE if "verdict" in options else ()))
    assert sorted(column("labels", "label")) == sorted(labels)
    assert column("verdicts", "verdict") == verdicts


def test_comments_are_notes_and_reasons():
    assert "comment" not in new(file("more/13")).stdout.partition("To import")[2]
    new(file("more/17"), name="thumbs")
    assert column("labels", "note", "thumbs") == ["There is no sauna."]
    new(file("21"), "--map", "label=Expert label", name="notes")
    assert set(column("labels", "note", "notes")) == {"Too curt."}


def test_verdicts_in_a_file_of_their_own():
    new(shutil.copy(file("more/11"), "."))
    maps = ("--map=id=context.span_id", "--map=verdict=label")
    run("import", "verdicts", "s", shutil.copy(file("more/12"), "."), *maps, *JUDGE)
    assert column("verdicts", "id") == ["trace1"]
    new(file("17-items"), "--map=id=trace_id", name="t")
    words = (
        "import",
        "verdicts",
        "t",
        file("17-verdicts"),
        "--map=verdict=predicted_label",
        *JUDGE,
    )
    assert "--map output= --map input=" in run(*words, code=2).stderr
    new(file("17-items"), name="u")
    words = ("--map=verdict=score", "--word=good=pass", *JUDGE)
    run("import", "verdicts", "u", shutil.copy(file("18"), "."), *words)
    assert len(exported("verdicts", "u")) == 3


def test_slips_are_named():
    assert "space" in new(file("19"), code=2).stderr
    words = ("--map=label=human", "--map=verdict=judge", "--judge=j", "--model=model-a")
    assert "use another model" in " ".join(new(file("20"), *words).stdout.split())


def test_one_may_mean_bad():
    maps = ("--map=label=human_hallucination", "--map=verdict=judge_hallucination")
    run(*shlex.split(new(file("more/18"), *maps, *JUDGE, code=2).stderr.splitlines()[-2])[1:])
    assert column("labels", "label").count("fail") == 17


def test_a_label_meets_the_verdict_of_its_own_row():
    new(file("more/23"), "--map=label=human", "--map=verdict=judge", *JUDGE)
    assert "50/50" in run("calibrate", "s").stdout


def test_a_tools_results_hold_the_chat_that_the_model_saw():
    follow_ups = [
        item for item in items("tools/promptfoo-conv") if "Are you sure" in str(item.input)
    ]
    assert (
        len({item.case for item in follow_ups})
        == len({str(item.input) for item in follow_ups})
        == 2
    )
    assert read_chat(items("tools/inspect-multiturn")[0].input)[-1].text.startswith("FOLLOWUP")
    assert "tx_status=ACSP" in plain_text(items("tools/inspect-template")[0].input)


def test_a_tools_judges():
    def judges(name, *words):
        return json.loads(new(file(f"tools/{name}."), *words, "--json", name=name).stdout)[
            "verdicts"
        ]

    assert judges("inspect-multi")[0]["model"] == "mockllm/j1 + mockllm/j2"
    judges("deepeval-nothreshold", "--pass-if", ">=0.5")
    assert set(column("verdicts", "verdict", "deepeval-nothreshold")) == {"pass", "fail"}
    # These two files record nothing but their run times differently, so the user must say it.
    [first], [second] = (judges(f"deepeval-params{n}", "--judge-version", n) for n in "12")
    assert first["fingerprint"] != second["fingerprint"]
