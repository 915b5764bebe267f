import json
from contextlib import chdir
from pathlib import Path

import pytest

from gradetui.api import gate
from gradetui.gate.cases import next_version
from gradetui.review.regressions import add_regressions
from tests.calibration.scenes import scene
from tests.gate.scenes import JUDGED, OK, certify, criteria, judged, rows
from tests.review.driver import driving, reviewing
from tests.support import give_labels, run, run_json, write


def session(*entries, **top):
    criteria(OK, **top)
    run("new", "s", rows("run.jsonl", *entries), "--rubric", "rubrics/correct.yaml")


def regress(item, code=0):
    words = ("review", "s", "--item", item, "--regression", "Why")
    return run(*words, code=code).stderr if code else run_json(*words)["new_cases"]


def cases(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_one_key_gives_a_cause_and_the_gate_counts_them():
    session("ok", "no", "nor", "never", "nope")
    with reviewing(criteria="criteria.yaml") as screen:
        assert "it lacks an expected fact" in screen.press()
        text = screen.press("1 right 2 u right 4 right 3 1 a W h y enter")
        assert "1 to add · prompt (2); unclear rule (1); not triaged (1)" in text
        assert "Saved: my tag." in screen.press("t T left left left g m y - t a g enter").replace(
            "-", " "
        )
        screen.press("1")
        assert add_regressions(screen.state.triage).added == ["i4-r1"]
    assert cases("cases/v1.jsonl")[-1]["regression"]["reason"] == "Why"
    text = run(
        "gate", "criteria.yaml", "s", "--verbose", "--html", "g.html", "--markdown", "g.md", code=1
    ).stdout
    for report in (text, Path("g.html").read_text(), Path("g.md").read_text().replace("\\", "")):
        assert "prompt (2); unclear rule (1); not triaged (1)." in report


def review_on_screen(monkeypatch, look):
    """Run `review` as in a terminal, where `look` works the screen."""

    def run_app(app):
        with driving(app._first_screen) as screen:
            look(screen)

    monkeypatch.setattr("gradetui.review.commands.has_terminal", lambda: True)
    monkeypatch.setattr("gradetui.ui.app.run_app", run_app)
    return run("review", "s").stdout


def test_broken_criteria_spoil_only_their_own_tab(monkeypatch):
    def look(screen):
        assert "criteria.yaml, line 1" in screen.press("1 a")
        assert "Go to the next tab" in screen.press("?")
        assert "no verdicts yet" in screen.press("escape t")

    session("no")
    write("criteria.yaml", "criteria: []")
    run("review", "s")
    run("review", "s", "--failures", code=2)
    review_on_screen(monkeypatch, look)


def test_the_usual_criteria_are_not_run_until_their_tab_is_shown(monkeypatch):
    def look(screen):
        assert "Failures" in screen.press().splitlines()[1]
        assert not screen.app.screen.state.triage

    scene(tp=35, tn=15, fp=10)
    criteria(OK)
    run("calibrate", "s", code=1)
    run("review", "s", "--item", "i0", "--cause", "prompt")
    assert "gradetui gate" not in review_on_screen(monkeypatch, look)


def test_nothing_shown_depends_on_the_verdicts_of_sealed_labels():
    seen = []
    for verdicts in ("pfpff", "fpfpf"):
        Path(verdicts).mkdir()
        with chdir(verdicts):
            certify(), criteria(JUDGED), judged("s", verdicts)
            give_labels("s", {"i0": "pass", "i1": "fail", "i2": "pass", "i3": "unsure"})
            give_labels("s", {"i2": "fail"}, reviewer="other", queue="disputed")
            listed = run_json("review", "s", "--failures")
            with reviewing((160, 50), "criteria.yaml") as screen:
                seen.append((listed, screen.press()))
    assert seen[0] == seen[1]
    assert [(one["item"], one["failed"][0]["by"]) for one in listed["failures"]] == [
        ("i1", "people"),
        ("i4", "judge"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("v1.csv", "id,question,tag\n007,First?,a\nb,Second?,\n", {}),
        (
            "v1.csv",
            "Ref,Asked,question\n007,First?,x\nb,Second?,y\n",
            {"case": "Ref", "input": "Asked"},
        ),
        (
            "v1.jsonl",
            '{"id": "007", "a": {"q": "First?"}}\n{"id": "b", "a": {"q": "B"}}',
            {"input": "a.q"},
        ),
    ],
)
def test_a_new_version_keeps_every_case_and_needs_no_approval(name, text, columns):
    write(name, text)
    outputs = [{"id": id, "output": "no"} for id in ("007", "b", "unpinned")]
    session(*outputs, cases={"file": name, "map": columns})
    gate("criteria.yaml", "s", keep=True)
    assert (regress("007")["path"], regress("007")["added"]) == ("v2.jsonl", [])
    second = Path("v2.jsonl").read_bytes()
    assert (regress("b")["cases"], regress("unpinned")["path"]) == (4, "v4.jsonl")
    assert (Path(name).read_text(), Path("v2.jsonl").read_bytes()) == (text, second)
    assert cases("v2.jsonl")[2][columns.get("input", "question")] == "First?"
    criteria(OK, cases={"file": "v4.jsonl", "map": columns})
    decision = gate("criteria.yaml", "s")
    assert (decision.criteria_file.changed, decision.cases.missing) == ([], 3)


def test_a_promptfoo_list_keeps_its_variables():
    write("app.py", "def answer(case):\n    return case['question'] + case['status']\n")
    write("tests.yaml", "- description: First\n  vars: {question: Where, status: ACSP}\n")
    criteria(OK, cases="tests.yaml")
    options = ("--target", "app:answer", "--rubric", "rubrics/correct.yaml", "--concurrency", 1)
    run("run", "s", "tests.yaml", *options)
    made = regress(run_json("review", "s", "--failures")["failures"][0]["item"])
    assert run_json("run", "next", made["path"], "--like", "s", *options)["outputs"] == 2


def test_a_regression_case_stays_under_its_criterion_and_out_of_the_holdout():
    rows("v1.jsonl", {"group": "edge", "split": "holdout"})
    session("no")
    criteria(OK | {"applies_to": {"group": "edge"}}, cases="v1.jsonl")
    added = cases(regress("i0")["path"])[1]
    assert (added["group"], added["split"]) == ("edge", "development")


def test_a_mistake_marks_nothing():
    session("ok", "no")
    assert "'i0' is not among its failed outputs" in regress("i0", code=2)
    for words in (["--item", "i1"], ["--cause", "tool"], ["--item", "i1", "--regression", " "]):
        run("review", "s", *words, code=2)
    write("cases", "A file is in the way.")
    run("review", "s", "--item", "i1", "--cause", "tool", "--regression", "Why", code=2)
    assert run_json("review", "s", "--failures")["causes"] == {}


@pytest.mark.parametrize(
    "names",
    ["v9.csv v10", "cases.yaml cases-v2", "set_09.jsonl.gz set_10", "pacs008.csv pacs008-v2"],
)
def test_the_next_version_is_named_after_the_last(names):
    last, following = names.split()
    assert next_version(Path(last)).name == f"{following}.jsonl"


def test_review_runs_a_grader_only_from_criteria_that_were_named():
    session({"id": "a", "output": "no"})
    write("mark.py", "open('ran', 'w')\ndef get_assert(output, context): return False")
    criteria({"id": "C", "check": {"python": "mark.py"}})
    assert "--criteria criteria.yaml" in run("review", "s", "--failures", code=2).stderr
    assert not Path("ran").exists()
    assert len(run_json("review", "s", "--criteria", "criteria.yaml")["failures"]) == 1
    assert Path("ran").exists()


def test_a_cause_is_any_tag_and_is_never_kept_with_a_decision():
    session("no", "nor", "never")
    for item, cause in (("i0", "Guessed <b>"), ("i1", "guessed-<b>"), ("i2", "unclear-rule")):
        listed = run_json("review", "s", "--item", item, "--cause", cause)
    assert listed["causes"] == {"Guessed <b>": 2, "unclear rule": 1}
    run("gate", "criteria.yaml", "s", "--keep", "--html", "g.html", code=1)
    assert "Guessed &lt;b&gt; (2)" in Path("g.html").read_text()
    [kept] = Path("decisions").glob("*.json")
    assert "Guessed" not in kept.read_text()
    causes = json.loads(kept.read_text())["criteria"][0]["failure_causes"]
    assert causes == {"other": 2, "unclear rule": 1}
    assert "not one tag" in run("review", "s", "--item", "i0", "--cause", "a, b", code=2).stderr


def test_a_newly_failing_case_shows_old_beside_new_with_the_differences_marked():
    session({"id": "a", "output": "It is late, so no."}, {"id": "b", "output": "no"})
    old = rows("old.jsonl", {"id": "a", "output": "It is ok, so no."}, {"id": "b", "output": "no"})
    run("review", "s", "--baseline", old)
    with reviewing((120, 36), "criteria.yaml", baseline=old) as screen:
        text = screen.press()
        assert ("Before, when it passed" in text, "It is ok, so no." in text) == (True, True)
        item = screen.app.focused.item
        texts = {"Before, when it passed": "It is ok, so no.", "Output": "It is late, so no."}
        marked = {box: [texts[box][a:b] for a, b in item.differences[box]] for box in texts}
        assert (marked["Before, when it passed"], marked["Output"]) == (["ok"], ["late"])
        assert "Before" not in screen.press("right")


def test_the_projects_criteria_are_found_from_a_folder_inside_it():
    session("ok", "no")
    with chdir("sessions"):
        assert [one["item"] for one in run_json("review", "s", "--failures")["failures"]] == ["i1"]


def test_failures_are_reviewed_in_a_session_with_no_rubric(monkeypatch):
    def look(screen):
        assert "Overview" not in screen.press("2 a enter 4 o t left")

    criteria(OK)
    run("new", "s", rows("run.jsonl", "ok", "no"))
    assert "1 regression case (i1-r1)" in review_on_screen(monkeypatch, look)
    assert cases("cases/v1.jsonl")[-1]["regression"]["cause"] == "unclear rule"


@pytest.mark.parametrize("pinned", [False, True])
def test_a_regression_case_is_in_force_at_once_and_pins_no_retrieved_context(pinned):
    def outputs(first, context, name="i0"):
        asked = {"id": name, "input": "First?", "context": context, "output": first}
        return rows("next.jsonl", asked, {"input": "Second?", "output": "ok"})

    cases_file = (
        str(rows("v1.jsonl", {"input": "First?"}, {"input": "Second?"})) if pinned else None
    )
    criteria(OK | {"threshold": 0.5}, cases=cases_file, regressions="must_pass")
    run("new", "s", outputs("no", "Wrong passage"))
    assert gate("criteria.yaml", "s").open
    path = regress("i0")["path"]
    assert all("context" not in case for case in cases(path))
    assert gate("criteria.yaml", "s").regressions == ["i0"]
    assert gate("criteria.yaml", outputs("ok", "Right passage")).open
    said = run("gate", "criteria.yaml", outputs("ok", "Right passage", "other"), code=3).stdout
    assert f"gradetui run SESSION {path}" in said
