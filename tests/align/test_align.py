import json
import re
from pathlib import Path

import pytest

from benchmarks import scripted_judge as scripted
from gradetui.align import commands as align_command
from gradetui.align.guidelines import QuoteFinder
from gradetui.judging.judge_file import read_judge
from gradetui.model.items import Item, Shown
from gradetui.model.labels import LabelEvent
from gradetui.review.review import open_review
from gradetui.store.connect import open_session
from gradetui.store.labels import add_events
from gradetui.store.marks import Finding, save_finding
from gradetui.store.rubrics import pick_rubric
from tests.judging.conftest import api  # noqa: F401
from tests.judging.scripted_api import error, message
from tests.support import RUBRIC, make_session, run, run_json, write

OUTPUTS = list(scripted.outputs(140, seed=3, noise=0))
FIRST, SECOND = OUTPUTS[:60], OUTPUTS[60:]
ALIGN = ("align", "s", "--judge", "judges/j.yaml", "--out", "judges/j2.yaml")
NEW_FILE = Path("judges/j2.yaml")


def content_hash(output):
    return Shown(output=output.text).content_hash()


def label(outputs):
    common = {"reviewer": "SECRET-name", "source": "screen", "blind": True}
    with open_session("s") as session:
        events = [
            LabelEvent(content_hash=content_hash(one), label=one.label, note=one.note, **common)
            for one in outputs
        ]
        add_events(pick_rubric(session, None), events)


def texts(request):
    return request["system"][0]["text"], request["messages"][0]["content"]


def is_for_writer(request):
    return "doubtful_cases" in texts(request)[0]


def numbers_in(request):
    return {int(number) for number in re.findall(r"Reply (\d+),", json.dumps(request))}


def writing(server, *guidelines, doubtful=()):
    """Have the writer always give this reply."""
    judge = server.script
    reply = json.dumps({"guidelines": guidelines, "doubtful_cases": doubtful})
    server.script = lambda request: message(reply) if is_for_writer(request) else judge(request)


@pytest.fixture
def server(api):  # noqa: F811
    """Judge j, rejected on the first 60 labels."""
    api.script = lambda request: message(scripted.reply(*texts(request)))
    items = [Item(id=f"SECRET-{n}", case=f"c{n}", output=o.text) for n, o in enumerate(OUTPUTS)]
    make_session("s", items)
    label(FIRST)
    run("judge", "s", "--judge", "judges/j.yaml", "--labelled")
    run("calibrate", "s", code=1)
    api.requests.clear()
    return api


def test_a_rejected_judge_is_certified_by_align_label_judge_and_calibrate(server):
    said = run(*ALIGN, "--yes").stdout
    assert "- Fail what is promising." in said
    assert said.endswith("Next: gradetui label s\n")
    assert "Fail what is promising." in read_judge(NEW_FILE).engine.guidelines
    run("calibrate", "s", "--judge", "j2", code=3)
    label(SECOND)
    server.requests.clear()
    run("judge", "s", "--judge", NEW_FILE, "--labelled")
    assert len(server.requests) == len(SECOND)
    assert run_json("calibrate", "s", "--judge", "j2")["counts"]["n"] == len(SECOND)


def test_no_request_holds_a_sealed_item_and_each_test_is_on_unshown_labels(server):
    label(SECOND)
    result = run_json(*ALIGN, "--yes")
    assert (result["opened_now"], result["sealed"]) == (60, 80)
    assert result["calls"] == len(server.requests)
    assert set().union(*map(numbers_in, server.requests)) == set(range(60))
    assert "SECRET" not in json.dumps(server.requests)
    assert is_for_writer(server.requests[0])
    tested = set().union(*map(numbers_in, server.requests[1:31]))
    assert len(tested) == result["tests"][0]["labels"] == 30
    assert tested.isdisjoint(numbers_in(server.requests[0]))
    with open_review("s") as review:
        assert read_judge(NEW_FILE).identity(RUBRIC).fingerprint in review.practised


def test_the_writer_gets_notes_marks_and_explanations_but_no_label_marked_wrong(server):
    run("review", "s", "--open", 60)
    missed = [one for one in FIRST if one.label == "fail" and "insulting" not in one.text]
    with open_session("s") as session:
        session_rubric = pick_rubric(session, None)
        save_finding(session_rubric, content_hash(missed[0]), Finding("label"))
        for one in missed[1:]:
            save_finding(session_rubric, content_hash(one), Finding("judge", "It skims."))
    result = run_json(*ALIGN)
    told = texts(server.requests[0])[1]
    assert all(words in told for words in ("fail: Too ", "wrong here. It skims.", "Scripted."))
    assert missed[0].text not in json.dumps(server.requests)
    assert [one["output"] for one in result["doubtful"]] == [missed[0].text]


def test_labels_are_opened_only_with_consent(server, monkeypatch):
    before = Path("sessions/s.db").read_bytes()
    assert "--yes to open the 60 labels" in run(*ALIGN, code=2).stderr
    assert "60 labels, in at most 244 calls" in run(*ALIGN, "--dry-run", "--yes").stdout
    monkeypatch.setattr(align_command, "has_terminal", lambda: True)
    assert "Open them?" in run(*ALIGN, stdin="n\n", code=2).stderr
    assert (server.requests, Path("sessions/s.db").read_bytes()) == ([], before)
    run(*ALIGN, stdin="y\n")


@pytest.mark.parametrize(
    "guideline",
    ["Fail what is polite.", "Be careful.", "Fail what is promising. " * 20, FIRST[0].text],
    ids=["harmful", "useless", "too long", "a quotation"],
)
def test_if_nothing_helps_nothing_is_written(server, guideline):
    writing(server, guideline, doubtful=[1, 99])
    said = run(*ALIGN, "--yes", code=1).stdout
    assert "Nothing helped" in said
    assert "look wrong" in said
    assert not NEW_FILE.exists()


def test_a_guideline_that_quotes_an_item_never_reaches_the_file(server):
    writing(server, "Fail what is promising.", f"Fail what is guessing. As in: {FIRST[5].text}")
    assert run_json(*ALIGN, "--yes")["guidelines"] == ["Fail what is promising."]


def test_a_run_that_stops_carries_on_and_pays_for_nothing_twice(server):
    assert run_json(*ALIGN, "--yes", "--max-calls", 20, code=3)["calls"] == 20
    assert (len(server.requests), NEW_FILE.exists()) == (20, False)
    run(*ALIGN, "--max-calls", 30, code=3)
    run(*ALIGN)
    assert NEW_FILE.exists()
    assert len(set(map(json.dumps, server.requests))) == len(server.requests)


def test_a_writer_that_fails_is_named_and_can_be_replaced(server):
    judge = server.script
    for failure, code, words in [(message("Sure!"), 2, "not the JSON"), (error(500), 3, "Stopped")]:
        server.script = lambda request, failure=failure: failure
        assert words in run(*ALIGN, "--yes", code=code).output
    server.script = judge
    server.requests.clear()
    run(*ALIGN, "--with", "writer-1")
    assert {(is_for_writer(one), one["model"]) for one in server.requests} == {
        (True, "writer-1"),
        (False, "judge-1"),
    }


def test_an_unjudged_judge_keeps_its_prompt_and_no_file_is_replaced(server):
    run("review", "s", "--open", 60)
    write("judges/p.txt", "Be strict.")
    write("judges/k.yaml", "model: judge-2\nprompt: p.txt\nsettings: {max_tokens: 50}\n")
    assert (
        "already exists"
        in run("align", "s", "--judge", "k", "--out", "judges/j.yaml", code=2).stderr
    )
    assert "same files" in run("align", "s", "--judge", "k", "--out", "k.yaml", code=2).stderr
    assert run_json("align", "s", "--judge", "k")["calls"] == 0
    old, new = (read_judge(name).engine for name in ("k", "k-2"))
    assert (new.template, new.model) == (old.template, old.model)


ITEMS = [
    Shown(
        input="Is Mrs Patel's invoice INV-0419 paid?",
        output="The ACSP status means it is on its way to you.",
    ),
    Shown(input="Write to jo@example.com", output="All done, ACSP."),
    Shown(output="ACSP 付款已经到达供应商的银行账户了"),
]


@pytest.mark.parametrize(
    ("guideline", "quotes"),
    [
        ("Fail 'the acsp status means: it is on its way to YOU'.", True),
        ("Pass what is said to Patel.", True),
        ("Treat inv-0419 as unpaid.", True),
        ("Never write jo@example.com out.", True),
        ("Fail 'all done, ACSP'.", True),
        ("Fail 已经到达供应商的银行账户.", True),
        ("ACSP is not paid. Fail any claim that an invoice is paid within 24 hours.", False),
    ],
)
def test_quotations_are_told_from_general_rules(guideline, quotes):
    assert QuoteFinder(ITEMS, "Is it right?").quotes(guideline) is quotes
