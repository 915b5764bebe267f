"""What CI meets: no sessions, a run that has no rubric yet, and promptfoo's tests as the cases."""

from pathlib import Path

import pytest
import yaml

from gradetui.api import calibrate, gate, judge, new
from tests.gate.scenes import JUDGED, OK, criteria, rows
from tests.support import give_labels, run, write

GRADED = JUDGED | {"judge": "judges/says-ok.yaml", "threshold": 0.5, "max_drop": "2%"}


def test_a_new_sessions_folder_is_kept_out_of_git():
    new("one", rows("run.jsonl", "ok"))
    assert "*" in Path("sessions/.gitignore").read_text().splitlines()

    Path("sessions/.gitignore").unlink()
    new("two", "run.jsonl")
    new("elsewhere/three.db", "run.jsonl")
    assert not list(Path().rglob(".gitignore"))


@pytest.fixture
def released():
    """A certified grader, and one kept release that it judged."""
    write("graders/ok.py", "def get_assert(output, context):\n    return 'ok' in output\n")
    write("judges/says-ok.yaml", "python: graders/ok.py\n")
    criteria(OK, GRADED)
    sample = rows("sample.jsonl", *(f"{'ok' if n < 40 else 'no'} {n}" for n in range(60)))
    new("sample", sample, rubric="rubrics/correct.yaml")
    give_labels("sample", {f"i{n}": "pass" if n < 40 else "fail" for n in range(60)})
    judge("sample", "judges/says-ok.yaml")
    assert calibrate("sample")
    assert gate("criteria.yaml", rows("one.jsonl", "ok", "ok!"), run_judges=True, keep=True)


def test_a_run_that_is_not_judged_yet_blames_the_rubric_only_if_its_wording_differs(released):
    new("two", rows("two.jsonl", "ok", "ok?"))
    result = gate("criteria.yaml", "two").criteria[1]
    assert (result.status, result.unknown, result.baseline.comparable) == ("unknown", 2, True)
    assert result.reason == "No output has a result: the judge has given no verdict."

    old = write("old.yaml", "id: correct\nquestion: Is it polite?\n")
    new("three", "two.jsonl", rubric=old)
    result = gate("criteria.yaml", "three", run_judges=True).criteria[1]
    assert (result.status, "import rubric three" in result.reason) == ("unknown", True)


def golden_set():
    tests = [{"description": f"Renews {n}", "vars": {"question": f"Renew {n}"}} for n in "AB"]
    return write("golden.yaml", yaml.safe_dump(tests)).name


def test_flipped_promptfoo_tests_are_named_by_their_descriptions():
    criteria(OK, cases=golden_set())
    for name, good in (("old", "A"), ("new", "B")):
        source = f"def answer(case):\n    return 'ok' if '{good}' in case['question'] else 'no'\n"
        write(f"{name}_app.py", source)
        run("run", name, "golden.yaml", "--target", f"{name}_app:answer")
    decision = gate("criteria.yaml", "new", baseline="old", keep=True)
    compared = decision.criteria[0].baseline
    flipped = (*compared.newly_failing, *compared.newly_passing)
    assert [decision.case_ids[case] for case in flipped] == ["Renews A", "Renews B"]
    assert "Renews" not in next(Path("decisions").glob("*.json")).read_text()


def test_outputs_that_name_no_pinned_case_are_shown_the_way():
    criteria(OK, cases=golden_set())
    rows("run.jsonl", {"question": "Renew A", "output": "ok"})
    said = " ".join(run("gate", "criteria.yaml", "run.jsonl", code=3).stdout.split())
    assert "No output names a pinned case." in said
    assert said.endswith("gradetui run SESSION golden.yaml --target TARGET")
