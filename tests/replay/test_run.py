import json
import shlex
import signal
import subprocess
import sys
import time
from hashlib import sha256
from pathlib import Path

import pytest

from gradetui.replay.targets import split_command
from gradetui.store.cards import coverage
from gradetui.store.connect import open_session
from gradetui.store.items import all_items
from gradetui.store.rubrics import pick_rubric
from tests.support import GRADETUI, give_labels, make_session, numbered_items, run, run_json, write

APP = """\
import json, os, time

def answer(case):
    with open("calls.log", "a") as log:
        log.write(case["id"] + "\\n")
    return "About " + case["question"]

async def echo(case):
    return case

def faulty(case):
    if os.path.exists("mended"): return answer(case)
    if case["id"] == "a": raise KeyError("gone")
    if case["id"] == "b": time.sleep(60)
    return {"c": None, "d": ""}[case["id"]]

def stall(case):
    while case["id"] != "a" and not os.path.exists("go"):
        time.sleep(0.02)
    return "Done."

def odd(case):
    deep = []
    for _ in range(150): deep = [deep]
    return {"a": object(), "b": b"x", "c": deep, "d": 7}[case["id"]]
"""
RUN = ("run", "s", "cases.csv", "--rubric", "r.yaml", "--concurrency", "1")
ANSWER = (*RUN, "--target", "app:answer")


@pytest.fixture(autouse=True)
def project(own_folder):
    write("app.py", APP)
    write("r.yaml", "id: r\nquestion: Is it right?")
    write("cases.csv", "id,question,status\na,A?,ACSP\nb,B?,ACSC\nc,C?,RJCT\nd,D?,PDNG\n")


def items(name="s"):
    with open_session(name) as session:
        return {item.id: item for _, item in all_items(session)}


def outputs():
    return {id: item.output for id, item in items().items()}


def calls():
    return sorted(Path("calls.log").read_text().split())


def python(source):
    return shlex.join([sys.executable, "-S", str(write("my app.py", source))])


def test_outputs_are_stored_with_what_was_tested_and_can_be_graded():
    write("prompt.txt", "Be brief.\n")
    tested = ("--candidate", "v2", "--model", "m-1", "--prompt", "prompt.txt")
    assert run_json(*ANSWER, *tested)["outputs"] == 4
    item = items()["b"]
    assert (item.output, item.case, item.repeat, item.model) == ("About B?", "b", 1, "m-1")
    assert item.latency_ms > 0
    with open_session("s") as session:
        settings = [session.setting(name) for name in ("candidate", "model", "prompt_sha256")]
        assert coverage(pick_rubric(session, None)).cards == 4
    assert settings == ["v2", "m-1", sha256(b"Be brief.\n").hexdigest()]
    assert run_json(*ANSWER, *tested)["already"] == 4
    assert calls() == ["a", "b", "c", "d"]


def test_an_async_function_in_a_file_gets_the_case_and_may_return_json():
    run(*RUN, "--target", "./app.py:echo")
    assert {"input": "A?", "question": "A?", "status": "ACSP"}.items() <= outputs()["a"].items()


def test_a_failed_call_leaves_no_output_until_the_next_run():
    printed = run(*RUN, "--target", "app:faulty", "--timeout", 0.5, code=3).stdout
    assert outputs() == {"a": None, "b": None, "c": None, "d": ""}
    for words in ("KeyError at app.py line 13: 'gone' (item a)", "over 0.5 s", "returned None"):
        assert words in printed
    write("mended", "")
    run(*RUN, "--target", "app:faulty")
    assert (calls(), outputs()["d"]) == (["a", "b", "c"], "")


def test_what_is_not_text_or_json_is_no_output():
    run(*RUN, "--target", "app:odd", code=3)
    assert outputs() == {"a": None, "b": None, "c": None, "d": "7"}


def test_repeats_share_a_case_and_can_be_added_later():
    run(*ANSWER, "--repeat", 2)
    assert run_json(*ANSWER, "--repeat", 3)["outputs"] == 4
    found = [(id, item.repeat) for id, item in items().items() if item.case == "a"]
    assert found == [("a", 1), ("a#2", 2), ("a#3", 3)]
    assert len(calls()) == 12


def test_a_command_gets_the_case_on_stdin_alone():
    hostile = "$(touch hacked); `touch hacked` é"
    write("cases.jsonl", json.dumps({"id": "a", "input": hostile}))
    source = "import json, sys; print(json.dumps([sys.argv[1:], json.load(sys.stdin)['input']]))"
    command = f"{python(source)} 'two words'"
    run("run", "s", "cases.jsonl", "--rubric", "r.yaml", "--command", command)
    assert outputs()["a"] == json.dumps([["two words"], hostile])
    assert not Path("hacked").exists()


def test_a_command_that_fails_floods_or_hangs_gives_no_output():
    source = """import json, os, sys, time
id = json.load(sys.stdin)["id"]
if id == "a": print("partial"); sys.exit("no database")
if id == "b": os.write(1, b"\\xff")
while id == "c": os.write(1, b"y" * 2**20)
if id == "d": time.sleep(60)"""
    printed = run(*RUN, "--command", python(source), "--timeout", 1, code=3).stdout
    assert set(outputs().values()) == {None}
    for words in ("code 1: no database", "UTF-8", "printed over", "took over 1 s"):
        assert words in printed


def test_a_promptfoo_test_list_is_a_file_of_cases():
    write(
        "tests.yaml", "- description: AC-2 late\n  vars: {question: Paid?, status: ACSP, id: P1}\n"
    )
    run("run", "s", "tests.yaml", "--rubric", "r.yaml", "--target", "app:echo")
    [case] = outputs().values()
    assert case["id"] == "P1"
    assert (case["question"], case["status"], case["description"]) == ("Paid?", "ACSP", "AC-2 late")


def test_an_earlier_runs_results_give_each_case_once_without_its_output():
    write("cases.csv", "case,question,output,model\na,A?,Old,m1\na,A?,Older,m2\n")
    run(*RUN, "--target", "app:echo")
    [case] = outputs().values()
    assert not {"output", "model"} & case.keys()


def test_like_lends_rubrics_and_the_labels_of_unchanged_outputs():
    run(*ANSWER)
    give_labels("s", {"a": "pass", "b": "fail"})
    write("cases.csv", "id,question\na,A?\nb,Changed?\n")
    result = run_json("run", "next", "cases.csv", "--like", "s", *ANSWER[-4:])
    assert result["carried_labels"] == 1


def test_another_run_is_never_mixed_in():
    prompt = write("prompt.txt", "One.")
    same = (*ANSWER, "--candidate", "v1", "--model", "m", "--prompt", prompt, "--repeat", 2)
    run(*same)
    before = Path("sessions/s.db").read_bytes()
    assert "--candidate was 'v1'" in run(*same, "--candidate", "v2", code=2).stderr
    assert "--model was 'm'" in run(*same, "--model", "n", code=2).stderr
    assert "--prompt was" in run(*same, "--prompt", write("two.txt", "Two."), code=2).stderr
    assert "--repeat" in run(*same, "--repeat", 1, code=2).stderr
    write("cases.csv", Path("cases.csv").read_text().replace("ACSP", "ACSC"))
    assert "'a' has changed" in run(*same, code=2).stderr
    assert Path("sessions/s.db").read_bytes() == before


def test_an_imported_session_is_not_replayed_into():
    make_session("s", numbered_items(1))
    assert "not made by" in run(*ANSWER, code=2).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "needs one system"),
        (("--target", "app"), "module:function"),
        (("--target", "gone:answer"), "No module named 'gone'"),
        (("--target", "app:anser"), "Did you mean 'answer'"),
        (("--command", "no-such-program"), "no program"),
        (("--command", "cat | cat"), "sh -c"),
        (("--command", "cat 'open"), "quotes"),
        (("--target", "app:answer", "--prompt", "Be brief."), "no such file"),
        (("--target", "app:answer", "--map", "input=", "--map", "id="), "--map input=COLUMN"),
        (("--target", "app:answer", "--repeat", 10**9), "limit"),
    ],
)
def test_a_run_that_cannot_start_makes_no_session(options, words):
    assert words in run(*RUN, *options, code=2).stderr
    assert not list(Path().glob("sessions/*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_killed_run_keeps_its_outputs_and_an_item_for_every_case():
    with subprocess.Popen(
        [*GRADETUI, *RUN, "--target", "app:stall", "--concurrency", "2"]
    ) as process:
        while process.poll() is None and not (Path("sessions/s.db").exists() and outputs()["a"]):
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    write("go", "")
    assert outputs() == {"a": "Done.", "b": None, "c": None, "d": None}
    assert run_json(*RUN, "--target", "app:stall")["outputs"] == 3


def test_a_whole_run_is_never_passed_off_as_another_targets():
    run(*ANSWER)
    assert "Nothing was replayed" in run(*ANSWER).stdout
    assert "another --target" in run(*RUN, "--target", "app:echo", code=2).stderr


def test_old_outputs_are_never_passed_off_as_those_of_edited_code():
    write("system.py", "from words import WORD\ndef answer(case): return WORD")
    write("words.py", "WORD = None")
    run(*RUN, "--target", "system:answer", code=3)
    write("words.py", "WORD = 'mended'")
    run(*RUN, "--target", "system:answer")
    run(*RUN, "--target", "system:answer")
    for edit in ("WORD = 'worse'", "WORD = ("):
        write("words.py", edit)
        assert "has been edited" in run(*RUN, "--target", "system:answer", code=2).stderr
    assert set(outputs().values()) == {"mended"}


def test_a_run_is_never_finished_by_another_target():
    run(*RUN, "--target", "app:odd", code=3)
    write("cases.csv", Path("cases.csv").read_text() + "e,E?,ACSP\n")
    assert "another --target" in run(*ANSWER, code=2).stderr
    assert outputs() == {"a": None, "b": None, "c": None, "d": "7"}


def test_a_target_that_gave_nothing_can_be_corrected():
    run(*RUN, "--target", "json:loads", code=3)
    assert run_json(*ANSWER)["outputs"] == 4


def test_a_backslash_is_part_of_a_windows_path():
    write("bots/one.py", "def answer(case): return 'Hello'")
    run(*RUN, "--target", r".\bots\one.py:answer")
    assert outputs()["a"] == "Hello"
    written = r'.venv\Scripts\python "C:\My bots\ask.py" #1'
    words = [r".venv\Scripts\python", r"C:\My bots\ask.py", "#1"]
    assert split_command(written, windows=True) == words
    assert split_command(r"a\ b 'c d'", windows=False) == ["a b", "c d"]


def test_a_sample_of_the_cases_is_repeated_and_the_same_in_each_run():
    sampled = ("--target", "app:answer", "--repeat", 3, "--repeat-sample", 2, "--concurrency", 1)
    assert run_json("run", "s", "cases.csv", *sampled)["items"] == 8
    write("other.csv", "id,question\nd,D?\nc,C?\nb,B?\na,A?\n")
    run("run", "t", "other.csv", *sampled)
    assert items("s").keys() == items("t").keys()
    assert sorted(item.repeat for item in items().values()) == [1, 1, 1, 1, 2, 2, 3, 3]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_long_run_shows_its_progress_on_a_terminal():
    from benchmarks.terminal import Terminal

    with Terminal([*GRADETUI, *RUN, "--target", "app:stall"]) as terminal:
        terminal.wait_for("1/4")
        write("go", "")
        assert terminal.exit_code() == 0
        assert "Running cases" not in terminal.text
