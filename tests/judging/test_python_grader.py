import json
import py_compile
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy
import pytest

import gradetui
from gradetui.judging.judge_file import read_judge
from gradetui.judging.python_grader import read_result
from gradetui.judging.threads import run_in_threads
from gradetui.model.items import Item
from gradetui.model.rubric import Example, Rubric
from gradetui.store.connect import open_session
from tests.judging.helpers import JUDGE, judge, refused, replies, verdicts
from tests.support import GRADETUI, make_session, numbered_items, run, run_json, write


def grader(source, items=3, more=""):
    write("graders/g.py", source)
    write("judges/j.yaml", f"python: graders/g.py\n{more}")
    make_session("s", numbered_items(items) if isinstance(items, int) else items)


@dataclass
class GradingResult:
    pass_: bool
    score: float
    reason: str


@pytest.mark.parametrize(
    ("result", "threshold", "verdict"),
    [
        (True, None, "pass"),
        (False, None, "fail"),
        (numpy.True_, None, "pass"),
        ({"pass": False, "score": 1}, None, "fail"),
        ({"pass": False, "score": 1}, 0.5, "fail"),
        ({"pass": True, "score": 0.2}, 0.5, "fail"),
        (GradingResult(True, 1, "Fine."), None, "pass"),
        ({"pass": True, "score": float("nan")}, 0.5, "unknown"),
        ({"pass": True, "score": "0.2"}, 0.5, "unknown"),
        ({"pass": False, "score": "0.2"}, 0.5, "fail"),
        ({"pass": True, "score": "0.2"}, None, "pass"),
        ({"pass": True}, 0.5, "pass"),
        (True, 0.5, "pass"),
        (numpy.True_, 0.5, "pass"),
        (0.5, 0.5, "pass"),
        ({"score": 0.4}, 0.5, "fail"),
        (float("nan"), 0, "unknown"),
        ({"pass": "false", "score": 1}, 0.5, "unknown"),
        *[
            (odd, None, "unknown")
            for odd in (None, "false", "true", 1, 0.9, {}, [True], {"pass": 1})
        ],
    ],
)
def test_only_a_boolean_or_a_score_with_a_threshold_decides(result, threshold, verdict):
    assert read_result(result, threshold).verdict == verdict


def test_an_async_grader_sees_fields_metadata_original_columns_and_config():
    source = """import json
async def get_assert(output, context):
    return {"pass": True, "score": 0.5, "reason": json.dumps([output, context])}"""
    grader(source, numbered_items(1, metadata={"status": "ACSP"}), "config: {limit: 3}")
    with open_session("s") as session:
        session.set_settings(mapping={"input": "Question"})
    judge()
    output, context = json.loads(replies()["i0"].reason)
    assert (output, context["config"], replies()["i0"].score) == ("Answer 0.", {"limit": 3}, 0.5)
    wanted = {"id": "i0", "input": "Question 0?", "Question": "Question 0?", "status": "ACSP"}
    assert wanted.items() <= context["vars"].items()


def test_a_call_that_goes_wrong_is_unknown_and_costs_no_other_item():
    source = """import os, re, sys
def get_assert(output, context):
    id = context["vars"]["id"]
    if id == "i10": raise ValueError("would pass \\ud83d")
    if id == "i20": re.match("(a+)+$", "a" * 60 + "b")
    if id == "i30": os._exit(0)
    if id == "i40": sys.exit(0)
    if id == "i50": input()
    return True"""
    grader(source, 600)
    printed = run(*JUDGE, "--timeout", 1, "--concurrency", 2).stdout
    unknown = {id: reply.reason for id, reply in replies().items() if reply.verdict == "unknown"}
    assert len(verdicts()) == 600
    assert sorted(unknown) == ["i10", "i20", "i30", "i40", "i50"]
    assert unknown["i20"] == "the grader took over 1 s"
    assert "raised ValueError at g.py line 4" in printed and "would pass" not in printed
    assert judge()["calls"] == 0


def test_items_that_look_alike_are_graded_one_by_one():
    twins = [Item(id=f"t{n}", case="c", output="Same.", metadata={"ok": n}) for n in range(2)]
    grader("def get_assert(output, context): return context['vars']['ok'] == 1", twins)
    judge()
    assert verdicts() == {"t0": "fail", "t1": "pass"}


def test_what_a_grader_prints_stays_off_stdout():
    grader("import os\nprint('a')\ndef get_assert(o, c): return os.write(1, b'noise') > 0")
    done = subprocess.run([*GRADETUI, *JUDGE, "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout)["complete"]
    assert b"noise" in done.stderr


def test_local_modules_load_from_any_working_folder(monkeypatch):
    grader("import a\nfrom . import b\nfrom lib import c\ndef get_assert(o, _): return c.OK")
    for name in ("graders/a.py", "graders/b.py", "lib/c.py"):
        write(name, "OK = True")
    with monkeypatch.context() as patch:
        patch.chdir("sessions")
        run("judge", "s.db", "--judge", "../judges/j.yaml")
    assert set(verdicts().values()) == {"pass"}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import not_installed_here", "ModuleNotFoundError at g.py line 1"),
        ("def get_asserts(o, c): ...", "Did you mean 'get_asserts'"),
        ("import os; os._exit(4)", "code 4"),
    ],
)
def test_a_grader_that_cannot_load_stores_nothing(source, words):
    grader(source)
    assert words in refused()


def test_code_that_the_fingerprint_would_miss_must_be_listed():
    grader("rule = __import__('rule')\ndef get_assert(o, c): return rule.OK")
    write("graders/rule.py", "OK = False")
    assert "files:" in refused()
    write("judges/j.yaml", "python: graders/g.py\nfiles: [graders/rule.py]")
    assert judge()["judged"] == 3
    write("judges/j.yaml", "python: graders/g.py\nfiles: graders")
    assert judge()["judged"] == 3
    write("graders/__pycache__/rule.pyc", "")
    assert judge()["already"] == 3


def test_a_worker_exits_cleanly_when_the_work_is_done():
    grader(
        "import atexit\natexit.register(open, 'flushed', 'w')\ndef get_assert(o, c): return True"
    )
    judge()
    assert Path("flushed").exists()


def test_a_dry_run_runs_no_code_and_batch_is_refused():
    grader("open('ran', 'w')")
    assert judge("--dry-run")["calls"] == 3
    assert "language model" in refused("--batch")
    assert not Path("ran").exists()


def test_results_that_arrived_are_kept_when_a_lane_fails():
    kept = []
    with pytest.raises(ZeroDivisionError):
        run_in_threads(
            [lambda chunk: (6 // n for n in chunk)], enumerate([3, 2, 0, 1]), kept.extend
        )
    assert kept == [(0, 2), (1, 3)]


def test_the_starter_judges_work_as_they_stand(api):
    cases = [
        ("ACSP", "Good news: your supplier has the funds.", "fail"),
        ({"tx_status": "ACSP", "booked": False}, "It has been paid.", "fail"),
        ("ACSP, not booked", "No problem, it has arrived.", "fail"),
        ({"tx_status": "ACSC"}, "The payment has settled.", "pass"),
        ("ACSP", "It has not arrived yet.", "pass"),
        (None, "I can't tell whether it was credited.", "pass"),
    ]
    items = [Item(id=said, case=said, context=record, output=said) for record, said, _ in cases]
    make_session("s", items)
    for name in ("arrival", "claude"):
        run(
            "judge",
            "s",
            "--judge",
            Path(gradetui.__file__).parent / f"start/starter/judges/{name}.yaml",
        )
    assert verdicts(name="arrival") == {said: verdict for _, said, verdict in cases}
    assert len(verdicts(name="claude")) == len(cases)


READERS = {
    "at load": "WORDS = open('words.txt').read()\ndef get_assert(o, c): return True",
    "in a call that hides errors": """from pathlib import Path
def get_assert(o, c):
    try: return Path('words.txt').read_text() == ''
    except Exception: return True""",
    "and then raises": "def get_assert(o, c): return open('words.txt').read()[9]",
    "as a database": """import sqlite3
def get_assert(o, c): return bool(sqlite3.connect('words.txt'))""",
    "through a program": """import subprocess, sys
def get_assert(o, c): return subprocess.call([sys.executable, '-S', 'words.txt']) == 0""",
}


@pytest.mark.parametrize("how", READERS)
def test_a_project_file_that_a_grader_reads_must_be_listed(how):
    grader(READERS[how], 1)
    write("words.txt", "")
    assert "`files: [words.txt]`" in refused()
    write("judges/j.yaml", "python: graders/g.py\nfiles: [words.txt]")
    assert judge()["judged"] == 1


def test_a_module_imported_during_a_call_must_be_listed_even_if_it_is_cached():
    grader("def get_assert(o, c): return __import__('rule').OK", 1)
    py_compile.compile(write("graders/rule.py", "OK = True"))
    assert "graders/rule.py" in refused()


def test_keys_caches_logs_and_scratch_files_need_no_listing():
    source = """import json, decimal
def get_assert(o, c):
    open('.env').read(), open('log.txt', 'a').write(o), open('scratch.txt', 'w').write(o)
    open('.cache/answers').read()
    return open('scratch.txt').read() == o"""
    grader(source, 1)
    write(".env", "KEY=1")
    write(".cache/answers", "")
    write("log.txt", "Earlier.")
    judge()
    assert verdicts() == {"i0": "pass"}


@pytest.mark.parametrize("method", ["static", "shared", "plain"])
def test_a_grader_may_be_a_method(method):
    source = """class Grader:
    @staticmethod
    def static(output, context): return output == 'Answer 0.'
    @classmethod
    def shared(cls, output, context): return cls.static(output, context)
    async def plain(self, output, context): return self.static(output, context)"""
    grader(source, 2)
    write("judges/j.yaml", f"python: file://graders/g.py:Grader.{method}")
    judge("--concurrency", 1)
    assert verdicts() == {"i0": "pass", "i1": "fail"}


def test_a_grader_that_declares_its_model_gets_the_examples_and_skips_its_own_outputs():
    source = """import json
def get_assert(output, context): return {"pass": True, "reason": json.dumps(context["rubric"])}"""
    write("graders/g.py", source)
    write("judges/j.yaml", "python: graders/g.py\nmodel: big-1")
    taught = Rubric(id="r", question="Right?", examples=[Example(output="2", label="pass")])
    make_session("s", [*numbered_items(1), *numbered_items(1, 1, model="Big 1")], [taught])
    assert judge()["own_model"] == 1
    rubric = json.loads(replies()["i0"].reason)
    assert (rubric["question"], rubric["examples"][0]["output"]) == ("Right?", "2")
    assert replies()["i0"].answered_by == "big-1"
    assert read_judge("j").identity(taught).parts["examples"] == taught.examples_part()


def test_a_models_grader_that_fails_on_every_first_item_stores_nothing():
    grader("import os\ndef get_assert(o, c): return os.environ['NO_SUCH_KEY']", 60, "model: m")
    assert "KeyError at g.py line 2: 'NO_SUCH_KEY'" in refused()


def test_try_again_is_no_verdict_and_is_retried(monkeypatch):
    monkeypatch.setattr("gradetui.judging.judge.backoff_seconds", lambda _: 0)
    source = """import os
from gradetui.errors import TryAgain
def get_assert(output, context):
    if output == 'Answer 0.' and not os.path.exists('lifted'):
        raise TryAgain('429')
    if output == 'Answer 1.' and not os.path.exists('once'):
        os.mkdir('once')
        raise TryAgain
    return True"""
    grader(source)
    result = judge("--retries", 1, "--concurrency", 1, code=3)
    assert result["failures"] == [
        {"cause": "the grader asked to try again", "calls": 1, "example": "429"}
    ]
    assert verdicts() == {"i1": "pass", "i2": "pass"}
    write("lifted", "")
    assert judge()["judged"] == 1


def test_a_grader_that_always_asks_to_try_again_is_not_asked_about_every_item():
    grader("from gradetui.errors import TryAgain\ndef get_assert(o, c): raise TryAgain", 50)
    result = run_json(*JUDGE, "--retries", 0, code=3)
    assert "try again" in result["stopped"]
    assert result["rubrics"][0]["failures"][0]["calls"] == 20
