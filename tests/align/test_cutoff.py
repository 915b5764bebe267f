import random
import shlex
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from gradetui.align.cutoff import fit_cutoff
from gradetui.align.scoring import OpenedCase, flips_between
from gradetui.judging.judge_file import read_judge
from gradetui.model.items import Shown
from gradetui.model.verdicts import Reply
from tests.support import give_labels, make_session, numbered_items, run, run_json, write

GRADER = """
def get_assert(output, context):
    score = int(output.split()[1].strip(".")) % 10 / 10
    return {"score": score, "pass": score != context["config"].get("veto")}
"""
ALIGN = ("align", "s", "--judge", "g", "--concurrency", 1)
LABELLED = ("--labelled", "--concurrency", 1)


@pytest.fixture
def labelled():
    """People pass the items whose number ends in 4 or more. Half are labelled."""
    make_session("s", numbered_items(120))
    give_labels("s", truth(range(60)))


def truth(numbers):
    return {f"i{n}": "pass" if n % 10 >= 4 else "fail" for n in numbers}


def reject(settings):
    write("g.py", GRADER)
    write("judges/g.yaml", f"python: g.py\n{settings}\n")
    run("judge", "s", "--judge", "g", *LABELLED)
    run("calibrate", "s", code=1)


@pytest.mark.parametrize("threshold", [0.1, 0.8])
def test_a_graders_threshold_is_fitted_and_then_certified_on_other_labels(labelled, threshold):
    reject(f"threshold: {threshold}")
    run("review", "s", "--open", 60)
    result = run_json(*ALIGN)
    assert (result["cutoff"], result["after"]["agree"]) == (">=0.35", 60)
    assert read_judge("g-2").engine.threshold == 0.35
    give_labels("s", truth(range(60, 120)))
    run("judge", "s", "--judge", "g-2", *LABELLED)
    assert run_json("calibrate", "s", "--judge", "g-2")["counts"]["n"] == 60


def test_a_lower_threshold_is_not_credited_with_what_the_grader_itself_fails(labelled):
    reject("threshold: 0.8\nconfig: {veto: 0.5}")
    run("review", "s", "--open", 60)
    assert run_json(*ALIGN)["after"]["agree"] == 54


def test_verdicts_under_a_new_threshold_are_as_old_as_their_scores(labelled):
    reject("threshold: 0.1")
    run("review", "s", "--open", 60)
    with time_machine.travel(timedelta(days=50)):
        assert run_json(*ALIGN)["calls"] == 0
        assert run_json("judge", "s", "--judge", "g-2", *LABELLED)["rubrics"][0]["calls"] == 0
    with time_machine.travel(timedelta(days=80)):
        assert run_json("judge", "s", "--judge", "g-2", *LABELLED)["rubrics"][0]["calls"] == 60


def test_a_pass_without_a_score_is_not_cached_for_the_new_threshold(labelled):
    write("g.py", GRADER.replace('"score": score,', '"score": "high" if score > 0.8 else score,'))
    write("judges/g.yaml", "python: g.py")
    run("review", "s", "--open", 60)
    assert run_json(*ALIGN)["cutoff"] == ">=0.35"
    assert run_json("judge", "s", "--judge", "g-2", *LABELLED)["rubrics"][0]["unknown"] == 6


def test_a_grader_without_scores_has_nothing_to_fit(labelled):
    run("review", "s", "--open", 60)
    write("g.py", "def get_assert(output, context):\n    return True\n")
    write("judges/g.yaml", "python: g.py\n")
    assert "no scores" in run(*ALIGN, code=2).stderr
    assert not Path("judges/g-2.yaml").exists()


@pytest.mark.parametrize(("sign", "old", "new"), [(1, ">=1", ">=3.5"), (-1, "<-7", "<=-3.5")])
def test_imported_scores_get_a_better_pass_if(labelled, sign, old, new):
    write("v.csv", "id,verdict\n" + "".join(f"i{n},{sign * (n % 10)}\n" for n in range(120)))
    run("import", "verdicts", "s", "v.csv", "--judge", "j", "--model", "m", "--pass-if", old)
    run("calibrate", "s", code=1)
    run("review", "s", "--open", 60)
    command = shlex.split(run("align", "s", "--judge", "j").stdout.splitlines()[-1])[2:]
    assert command[-2:] == ["--pass-if", new]
    run(*["v.csv" if word == "FILE" else word for word in command])
    assert run_json("calibrate", "s", "--practice")["counts"]["agree"] == 60


def cases_of(labels):
    return [OpenedCase(shown=Shown(), label=label) for label in labels]


def test_a_cutoff_that_is_right_already_is_seldom_moved_by_noise():
    moved = 0
    for chance in map(random.Random, range(40)):
        scores = [chance.random() for _ in range(50)]
        labels = ["pass" if (s >= 0.4) != (chance.random() < 0.1) else "fail" for s in scores]
        replies = [Reply(verdict="pass" if s >= 0.4 else "fail", score=s) for s in scores]
        moved += bool(fit_cutoff(dict(zip(cases_of(labels), replies, strict=True)), ">=").cutoff)
    assert moved <= 4


@pytest.mark.parametrize(
    ("labels", "helps"), [("fp", True), ("ffppp", False), ("fpp", False), ("p", False)]
)
def test_a_missed_failure_weighs_most_but_never_buys_lower_agreement(labels, helps):
    cases = cases_of({"f": "fail", "p": "pass"}[letter] for letter in labels)
    passing, failing = (dict.fromkeys(cases, Reply(verdict=word)) for word in ("pass", "fail"))
    assert flips_between(passing, failing).helps is helps


def test_no_more_labels_are_opened_than_can_be_used(labelled, monkeypatch):
    monkeypatch.setattr("gradetui.align.cases.MOST_CASES", 20)
    reject("threshold: 0.1")
    result = run_json(*ALIGN, "--yes")
    assert (result["opened_now"], result["opened"]) == (20, 20)


def test_too_few_labels_to_learn_from_stay_sealed(labelled):
    reject("threshold: 0.1")
    make_session("few", numbered_items(6))
    run("judge", "few", "--judge", "g")
    assert "of 10 needed" in run("align", "few", "--judge", "g", "--yes", code=2).stderr
    assert run_json("status", "few")["rubrics"][0]["opened"] == 0


def test_a_judge_is_not_fitted_to_a_rubric_whose_file_has_changed(labelled):
    run("import", "rubric", "s", write("r.yaml", "id: correct\nquestion: Is the answer correct?"))
    reject("threshold: 0.1")
    write("r.yaml", "id: correct\nquestion: Is it kind?")
    assert "import rubric s r.yaml" in run(*ALIGN, "--yes", code=2).stderr


def test_a_judge_with_no_verdict_on_the_opened_labels_is_not_said_to_agree_with_them(labelled):
    write("v.csv", "id,verdict\n" + "".join(f"i{n},{n % 10}\n" for n in range(60, 120)))
    run("import", "verdicts", "s", "v.csv", "--judge", "j", "--model", "m", "--pass-if", ">=1")
    run("review", "s", "--open", 60)
    assert "nothing to fit" in run("align", "s", "--judge", "j", code=2).stderr
