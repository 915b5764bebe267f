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
        (lambda: api.run("s", ROWS, 5), "target is of type int"),
        (lambda: api.new("s", 5), "sources is of type int"),
        (lambda: api.new("s", ["text"]), "row 1"),
        (lambda: api.new("s", ROWS, rubrik="x"), "rubrik"),
        (lambda: api.new("s", ROWS, rubric=[5]), "rubric"),
        (lambda: api.new("s", ROWS, options={"where": {}}), "ReadOptions"),
        (lambda: api.calibrate(), "session"),
        (lambda: api.calibrate(None), "sessions is of type NoneType"),
        (lambda: api.gate("criteria.yaml"), "run"),
        (lambda: api.history(last=0), "last is 0"),
        (lambda: api.export("s", "item"), "Choose from"),
        (lambda: api.load_record("."), "no such record"),
        (lambda: api.run("s", ROWS, "app:answer", repeat=0), "repeat is 0"),
        (lambda: api.run("s", ROWS, "app:answer", repeat_sample=2), "nothing to repeat"),
        (lambda: api.new("s"), "needs outputs"),
        (lambda: api.status("s"), "s.db"),
    ],
)
def test_a_mistake_is_an_error_that_says_what_to_do(call, words):
    with pytest.raises(api.GradetuiError, match=words):
        call()


def test_rows_go_in_and_come_out_of_a_notebook():
    cases = [{"id": f"c{n}", "input": f"Q{n}"} for n in range(60)]
    words = {f"Q{n}": "bad" if n % 3 == 0 else "good" for n in range(60)}
    results = [
        api.run(
            "s",
            cases,
            lambda case: f"{words[case['input']]} {case['input']}",
            rubric="answers-the-question",
            seed=0,
        )
    ]
    items = api.export("s", "items")
    labels = [
        {"id": item["id"], "label": "fail" if "bad" in item["output"] else "pass"} for item in items
    ]
    results.append(api.import_labels("s", labels, reviewer="scripted"))
    write("g.py", "def get_assert(output, context): return 'bad' not in output")
    results.append(api.judge("s", {"name": "g", "python": "g.py"}, concurrency=1))
    results.append(calibration := api.calibrate("s"))
    assert calibration.record.counts.agree == 60
    for what, column in (("labels", "label"), ("verdicts", "verdict")):
        answers = {row["id"]: row[column] for row in api.export("s", what)}
        assert answers == {row["id"]: row["label"] for row in labels}

    verdicts = [{"id": row["id"], "verdict": "pass"} for row in labels]
    results.append(api.import_verdicts("s", verdicts, judge="lenient", model="scripted"))
    assert not api.calibrate("s", judge="lenient")
    results += [api.status("s"), api.verify(calibration.path), api.load_record(calibration.path)]
    results += [api.new("t", ROWS), api.approve(criteria(OK), by="scripted")]
    results += [api.gate("criteria.yaml", ROWS, keep=True), api.history("criteria.yaml")]
    assert [type(result) for result in results if len(repr(result)) > 300] == []


def test_importing_the_api_loads_no_heavy_library():
    heavy = {"textual", "anthropic", "openai", "scipy", "numpy", "pyarrow", "jsonschema", "jinja2"}
    code = (
        f"import sys; from gradetui.api import *; sys.exit(sorted({heavy} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
