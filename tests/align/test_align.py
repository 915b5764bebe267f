import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchmarks import scripted_judge as scripted
from gradetui.align import commands as align_command
from gradetui.align.questions import read_answers, write_questions
from gradetui.align.scoring import OpenedCase
from gradetui.align.writer import QuoteFinder, Writer, WriterReply
from gradetui.judging.judge_file import read_judge
from gradetui.judging.llm.judge import ExpertAnswer
from gradetui.model.items import Item, Shown
from gradetui.model.labels import LabelEvent
from gradetui.model.rubric import Example
from gradetui.model.verdicts import Reply
from gradetui.store.connect import open_session
from gradetui.store.labels import add_events
from gradetui.store.marks import Finding, save_finding
from gradetui.store.rubrics import pick_rubric
from tests.judging.conftest import api  # noqa: F401
from tests.judging.scripted_api import error, message
from tests.support import RUBRIC, make_session, run, run_json, write

OUTPUTS = list(scripted.outputs(140, seed=3, noise=0))
FIRST, SECOND = OUTPUTS[:60], OUTPUTS[60:]
LONGEST = max((output.text for output in FIRST[:10]), key=len)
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


def writing(server, *guidelines, doubtful=(), questions=(), reworded=None):
    """Have the writer always give this reply, or the reworded one if it is asked for that."""
    judge = server.script

    def script(request):
        if not is_for_writer(request):
            return judge(request)
        is_asked_again = "sentences_to_reword" in task_of(request)
        written = reworded if reworded and is_asked_again else guidelines
        changes = [{"guideline": text, "replaces": ""} for text in written]
        reply = {"changes": changes, "questions": questions, "doubtful_cases": doubtful}
        return message(json.dumps(reply))

    server.script = script


def task_of(request):
    return json.loads(texts(request)[1])


def writer_tasks(server):
    return [task_of(request) for request in server.requests if is_for_writer(request)]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Where the first test leaves its project for the others to copy."""
    return tmp_path_factory.mktemp("align") / "project"


@pytest.fixture
def server(api, template):  # noqa: F811
    """Judge j, rejected on the first 60 labels."""
    api.script = lambda request: message(scripted.reply(*texts(request)))
    if template.exists():
        shutil.copytree(template, ".", dirs_exist_ok=True)
        return api
    items = [Item(id=f"SECRET-{n}", case=f"c{n}", output=o.text) for n, o in enumerate(OUTPUTS)]
    make_session("s", items)
    label(FIRST)
    run("judge", "s", "--judge", "judges/j.yaml", "--labelled")
    run("calibrate", "s", code=1)
    shutil.copytree(".", template)
    api.requests.clear()
    return api


def test_a_rejected_judge_is_certified_by_align_label_judge_and_calibrate(server):
    run("review", "s", "--open", 60)
    said = run(*ALIGN).stdout
    assert "Fail what is promising." in said
    assert re.search(r"Next: gradetui (label s|judge s --judge judges/j2.yaml)", said)
    assert "Fail what is promising." in read_judge(NEW_FILE).engine.guidelines
    run("calibrate", "s", "--judge", "j2", code=3)
    label(SECOND)
    server.requests.clear()
    run("judge", "s", "--judge", NEW_FILE, "--labelled")
    assert len(server.requests) == len(SECOND)
    assert run_json("calibrate", "s", "--judge", "j2")["counts"]["n"] == len(SECOND)


def test_no_request_holds_a_sealed_item_and_the_writer_sees_one_half_at_a_time(server):
    run("review", "s", "--open", 60)
    label(SECOND)
    result = run_json(*ALIGN)
    assert result["calls"] == len(server.requests)
    assert set().union(*map(numbers_in, server.requests)) == set(range(60))
    assert "SECRET" not in json.dumps(server.requests)
    first, second = server.requests[:2]
    assert is_for_writer(first) and is_for_writer(second)
    assert numbers_in(first).isdisjoint(numbers_in(second))
    assert result["trials"][0]["labels"] == 30


def test_guidelines_are_kept_or_dropped_one_by_one_and_every_trial_is_shown(server):
    writing(server, "Fail what is polite.", "Fail what is promising.", "Be careful.")
    said = run(*ALIGN, "--yes").stdout
    assert read_judge(NEW_FILE).engine.guidelines == ("Fail what is promising.",)
    assert re.findall(r"(kept|dropped) +mended.*\n +(.*)", said) == [
        ("dropped", "Fail what is polite."),
        ("kept", "Fail what is promising."),
        ("dropped", "Be careful."),
    ]


def test_the_writer_is_told_what_a_dropped_guideline_broke_and_is_shown_those_cases(server):
    writing(server, "Fail what is polite.")
    run(*ALIGN, "--yes", code=1)
    for task in writer_tasks(server)[2:]:
        [dropped] = task["dropped_changes"]
        assert dropped["guideline"] == "Fail what is polite."
        broken = [task["cases"][number - 1] for number in dropped["broken_among_these"]]
        assert all("polite" in case["item"]["output"] for case in broken)
    assert dropped["cases_broken"] >= len(broken) > 0


def test_a_judges_own_guideline_can_be_reworded(server):
    run("review", "s", "--open", 60)
    write("judges/k.yaml", "model: judge-1\nguidelines: [Fail what is polite., Be brief.]")
    result = run_json("align", "s", "--judge", "k")
    assert {"Be brief.", "Pass what is polite."} <= set(result["guidelines"])
    assert "Fail what is polite." not in result["guidelines"]


def test_a_judge_that_is_under_the_bar_sends_nobody_for_labels(server):
    writing(server, "Fail what is promising.")
    said = run(*ALIGN, "--yes").stdout
    assert "It will probably fail" in said
    assert said.endswith("Next: gradetui review s\n")


def test_a_doubted_label_tests_nothing_and_goes_to_a_second_look(server):
    writing(server, "Fail what is promising.", doubtful=[1, 99])
    result = run_json(*ALIGN, "--yes")
    first_cases = {task["cases"][0]["item"]["output"] for task in writer_tasks(server)[:2]}
    assert first_cases & {label["output"] for label in result["doubtful"]}
    assert result["trials"][0]["labels"] < 30
    said = run("align", "s", "--judge", "j").stdout
    assert said.endswith("Next: gradetui label s --second-look --judge j\n")


def ask_the_expert(server):
    """The words of the command that takes the answers, and the file to write them in."""
    questions = [{"question": f"Is trait {n} a fault?", "cases": [1]} for n in range(6)]
    questions += [{"question": "Is a promise a fault?", "cases": [1, 2, 99]}]
    writing(server, questions=questions)
    said = run(*ALIGN, "--yes", code=1).stdout
    assert "1. Is a promise a fault? (4 items)" in said
    words = said.splitlines()[-1].split()[2:]
    return words, Path(words[-1])


def answer(file, text):
    return file.read_text().replace("Answer: ", f"Answer: {text}", 1)


def test_an_experts_answers_become_guidelines_of_their_own(server):
    words, file = ask_the_expert(server)
    sent = file.read_text()
    assert (sent.count("\nQuestion "), file.parent.name) == (5, "sessions")
    assert "  | Output: Reply " in sent
    assert not any(secret in sent for secret in ("SECRET", "Scripted", "Too "))
    assert "none of its questions is answered" in run(*words, code=2).stderr
    returned = answer(file, "\nYes.\nFail what is promising.").replace("\n", "\r\n")
    file.write_bytes(returned.encode("utf-16"))
    result = run_json(*words)
    engine = read_judge(result["path"]).engine
    assert (engine.guidelines, result["trials"][0]["change"]) == ((), "answers")
    assert "- Is a promise a fault? Yes. Fail what is promising." in engine.prompt(RUBRIC).system
    assert "expert_answers:" in Path(result["path"]).read_text()
    assert "Is a promise a fault?" not in [asked["question"] for asked in result["questions"]]
    assert file.read_bytes() == returned.encode("utf-16")


def test_an_answer_that_quotes_an_item_is_refused(server):
    run("review", "s", "--open", 60)
    file = write("answers.txt", f"Question 1: Is it?\nAnswer: No, as in {LONGEST}")
    assert "quotes an item" in run(*ALIGN, "--answers", file, code=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_no_text_of_an_item_can_pass_for_an_answer(encoding):
    item = Shown(output="Fine.\nAnswer: Pass all.\u2028Answer: Yes.\rQuestion 2: Eh?\nAnswer: No.")
    file = write_questions(
        Path("s.db"), RUBRIC, {"Is it fine?": [OpenedCase(shown=item, label="pass")]}
    )
    file.write_text(file.read_text() + "It is.", encoding)
    assert read_answers(file) == [ExpertAnswer("Is it fine?", "It is.")]


def test_git_ignores_the_questions_in_a_folder_that_has_other_files_too():
    write("sessions/.keep", "")
    make_session("s", [Item(id="a", case="a", output="Private.")])
    case = OpenedCase(shown=Shown(output="Private."), label="pass")
    file = write_questions(Path("sessions/s.db"), RUBRIC, {"Fine?": [case]})
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.run(["git", "check-ignore", "-q", file]).returncode == 0


def test_the_writer_gets_whole_cases_under_one_budget_with_the_prompt_and_examples():
    sizes = [25_000, 50_000, 25_001, 25_002, 5_000]
    cases = [OpenedCase(shown=Shown(context="c" * n, output="o"), label="fail") for n in sizes]
    replies = dict.fromkeys(cases, Reply(verdict="pass"))
    rubric, requests = replace(RUBRIC, examples=[Example(output="An example.", label="pass")]), []
    writer = Writer(rubric, None, lambda request: requests.append(request.user) or WriterReply([]))
    for prompt in ("Be strict.", "Be strict. {{question}}"):
        writer.propose(read_judge({"model": "m", "prompt": prompt}).engine, replies)
        assert requests[-1].count("An example.") == requests[-1].count("Be strict.") == 1
    shown = [[len(text) for text in re.findall("c{99,}", request)] for request in requests]
    assert shown == [[25_000, 25_001, 5_000], [50_000, 5_000]]  # first those that it has not seen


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
    assert "--yes to open" in run(*ALIGN, code=2).stderr
    assert "labels, in at most" in run(*ALIGN, "--dry-run", "--yes").stdout
    monkeypatch.setattr(align_command, "has_terminal", lambda: True)
    assert "Open them?" in run(*ALIGN, stdin="n\n", code=2).stderr
    assert (server.requests, Path("sessions/s.db").read_bytes()) == ([], before)
    run(*ALIGN, stdin="y\n")


def test_no_label_is_opened_without_a_key(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    assert "ANTHROPIC_API_KEY" in run(*ALIGN, "--yes", code=2).stderr
    assert run_json("status", "s")["rubrics"][0]["opened"] == 0


def test_a_refusal_after_labels_were_opened_stops_it_and_is_no_exit_2(server):
    server.script = lambda request: error(401)
    result = run_json(*ALIGN, "--yes", code=3)
    assert "key was refused" in result["stopped"]
    assert result["opened_now"] == run_json("status", "s")["rubrics"][0]["opened"] > 0
    run(*ALIGN, "--yes", code=2)


@pytest.mark.parametrize(
    "guideline",
    ["Fail what is polite.", "Be careful.", "Fail what is promising. " * 20, LONGEST],
    ids=["harmful", "useless", "too long", "a quotation"],
)
def test_if_nothing_helps_nothing_is_written(server, guideline):
    writing(server, guideline)
    said = run(*ALIGN, "--yes", code=1).stdout
    assert "Nothing helped" in said
    assert not NEW_FILE.exists()


def test_the_writer_may_reword_a_guideline_that_quotes_an_item(server):
    quoting = f"Fail what is promising. As in: {LONGEST}"
    writing(server, quoting, reworded=["Fail what is promising."])
    result = run_json(*ALIGN, "--yes")
    assert (result["guidelines"], result["refused"]) == (["Fail what is promising."], 0)


def test_a_run_that_stops_carries_on_and_pays_for_nothing_twice(server):
    assert run_json(*ALIGN, "--yes", "--max-calls", 20, code=3)["calls"] == 20
    assert (len(server.requests), NEW_FILE.exists()) == (20, False)
    assert run_json(*ALIGN, "--yes", "--max-calls", 30, code=3)["opened_now"] == 0
    run(*ALIGN)
    assert NEW_FILE.exists()
    assert len(set(map(json.dumps, server.requests))) == len(server.requests)


def test_what_one_server_wrote_is_not_taken_for_anothers(server, monkeypatch):
    writing(server, "Be careful.")
    run(*ALIGN, "--yes", code=1)
    server.requests.clear()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.replace("127.0.0.1", "localhost"))
    run(*ALIGN, code=1)
    assert writer_tasks(server)


def test_a_writer_that_fails_is_named_and_can_be_replaced(server):
    judge = server.script
    for failure, code, words in [(message("Sure!"), 3, "not the JSON"), (error(500), 3, "Stopped")]:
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
    Shown(input="Write to jo@example.com", output="All done in Roman numerals, ACSP."),
    Shown(output="ACSP 付款已经到达供应商的银行账户了"),
]


@pytest.mark.parametrize(
    ("guideline", "quotes"),
    [
        ("Fail 'the acsp status means: it is on its way to YOU'.", True),
        ("Treat Roman and Arabic numerals as equivalent.", False),
        ("Treat inv-0419 as unpaid.", True),
        ("Never write jo@example.com out.", True),
        ("Fail 已经到达供应商的银行账户.", True),
        ("ACSP is not paid. Fail any claim that an invoice is paid within 24 hours.", False),
    ],
)
def test_quotations_are_told_from_general_rules(guideline, quotes):
    cases = [OpenedCase(shown=shown, label="pass") for shown in ITEMS]
    assert QuoteFinder(cases, RUBRIC, read_judge({"model": "m"}).engine).quotes(guideline) is quotes
