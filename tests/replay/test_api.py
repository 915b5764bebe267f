"""`new`, `run`, `judge` and `status` from Python."""

import subprocess
import sys

import pytest

from gradetui import api
from tests.gate.scenes import OK, criteria
from tests.support import write

ROWS = [{"question": f"Q{n}", "answer": f"ok {n}"} for n in range(3)]
APP = "def answer(case):\n    return 'ok ' + case['question'][1]\n"


@pytest.mark.parametrize("as_frame", [False, True])
def test_rows_become_a_session_that_can_be_judged(as_frame, capsys):
    rows = pytest.importorskip("pandas").DataFrame(ROWS) if as_frame else ROWS
    made = api.new("s", rows, rubric="answers-the-question")
    assert isinstance(made, api.NewSession)
    assert made.items == 3
    write("g.py", "def get_assert(output, context): return True")
    judged = api.judge("s", write("judges/g.yaml", "python: g.py"), limit=2, concurrency=1)
    assert isinstance(judged, api.Judging)
    assert judged
    [rubric] = api.status("s").rubrics
    assert [(one.name, one.verdicts, one.counts) for one in rubric.judges] == [("g", 2, False)]
    assert capsys.readouterr() == ("", "")


def test_a_function_is_replayed_and_gated(monkeypatch):
    monkeypatch.syspath_prepend(write("bots/api_bot.py", APP).parent.resolve())
    monkeypatch.delitem(sys.modules, "api_bot", raising=False)
    answer = __import__("api_bot").answer
    cases = [{"question": "Q1"}, {"question": ""}]
    replayed = api.run("s", cases, answer, concurrency=1)
    assert isinstance(replayed, api.Replay)
    assert (bool(replayed), replayed.outputs, replayed.missing) == (False, 1, 1)
    assert api.run("t", cases[:1], "bots/api_bot.py:answer", concurrency=1)
    assert api.gate(criteria(OK), "t")
    assert not api.gate("criteria.yaml", "s")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: api.run("s", ROWS, lambda case: "ok"), "top level of a module"),
        (lambda: api.run("s", ROWS, "app:answer", repeat=0), "repeat is 0"),
        (lambda: api.run("s", ROWS, "app:answer", repeat_sample=2), "nothing to repeat"),
        (lambda: api.new("s"), "needs outputs"),
        (lambda: api.status("s"), "s.db"),
    ],
)
def test_a_mistake_is_an_error_that_says_what_to_do(call, words):
    with pytest.raises(api.GradetuiError, match=words):
        call()


def test_importing_the_api_loads_no_heavy_library():
    heavy = {"textual", "anthropic", "openai", "scipy", "numpy", "pyarrow", "jsonschema", "jinja2"}
    code = (
        f"import sys; from gradetui.api import *; sys.exit(sorted({heavy} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
