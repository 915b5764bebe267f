import csv
from statistics import mean

import pytest

from gradetui.model.text import percent
from tests.calibration.scenes import scene
from tests.status.team import said
from tests.support import (
    SHARED,
    give_labels,
    give_verdicts,
    make_session,
    needs_shared,
    numbered_items,
    run,
    run_json,
)


def next_command():
    return run_json("status", "s")["next"].removeprefix("gradetui ")


def test_status_leads_from_an_empty_session_to_a_release():
    make_session("s", numbered_items(60))
    labels = {f"i{n}": "pass" if n % 3 else "fail" for n in range(55)}
    assert next_command() == "label s"
    give_labels("s", labels)
    assert next_command() == "init s"
    run("init", "s")
    assert next_command().startswith("judge s --judge")
    give_verdicts("s", {"i0": "fail"})
    assert next_command() == "import verdicts s FILE --judge scripted --model judge-1"
    give_verdicts("s", labels)
    give_labels("s", {"i0": "pass"}, "second")
    assert next_command() == "resolve s"
    give_labels("s", {"i0": "fail"}, "lead", queue="resolve")
    assert next_command() == "calibrate s"
    run("calibrate", "s")
    assert next_command() == "init s"
    run("init", "s")
    assert next_command() == "new RELEASE FILE --like s"


def test_status_does_not_say_which_way_calibrate_will_go(tmp_path, monkeypatch):
    printed = []
    for misses in (0, 20):
        (tmp_path / str(misses)).mkdir()
        monkeypatch.chdir(tmp_path / str(misses))
        scene(tp=40 - misses, fn=misses, tn=20)
        printed.append((run("status", "s").stdout, run_json("status", "s")))
    assert printed[0] == printed[1]


def test_the_budget_is_one_line_that_falls_with_each_miss():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    assert "7 misses in hand, at most 3 of them on people's fails." in said(run("status", "s"))
    scene("week", start=100, tp=8, fp=2)
    [judge] = run_json("status", "week")["rubrics"][0]["judges"]
    # 4 saved + 1 earned - 2 spent, and 2 saved + 0.4 earned - 2 spent.
    assert (judge["misses_in_hand"], judge["missed_fails_in_hand"]) == (6, 2)


def test_status_shows_how_people_agree_and_whose_habits_are_odd():
    labels = scene(tp=20, tn=5)
    give_labels("s", dict.fromkeys(labels, "pass"), " Nodder\x1b[2J")
    [rubric] = run_json("status", "s")["rubrics"]
    assert rubric["split_ids"] == ["i20", "i21", "i22", "i23", "i24"]
    assert [len(person["concerns"]) for person in rubric["reviewers"]] == [1, 0]
    text = run("status", "s").stdout
    assert "20/25 (80%)" in text
    assert "Nodder␛[2J" in text


@needs_shared
def test_on_nq301_the_question_is_blamed_and_the_tie_breaker_is_in_no_figure():
    data = SHARED / "data" / "nq301"
    run("new", "s", data / "items.jsonl", "--rubric", data / "rubric.yaml", "--seed", 1)
    run("import", "labels", "s", data / "labels.csv")
    run("import", "verdicts", "s", data / "verdicts-gpt-4.csv", "--judge", "j", "--model", "gpt-4")
    printed = run("calibrate", "s", code=1)
    assert "points to the question" in said(printed)
    assert "Krippendorff's alpha is 0.7" in said(printed)
    assert next_command() == "review s"
    overview = run_json("review", "s")
    assert overview["next"]["command"][:3] == ["import", "rubric", "s"]
    assert [person["breaks_ties"] for person in overview["reviewers"]] == [False, False, True]
    with (data / "labels.csv").open(encoding="utf-8") as file:
        given = {(row["id"], row["reviewer"]): row["label"] for row in csv.DictReader(file)}
    second = {item: label for (item, rater), label in given.items() if rater == "rater-2"}
    agreement = mean(given[item, "rater-1"] == label for item, label in second.items())
    assert overview["ceiling"]["people"] == pytest.approx(agreement, abs=0.001)
    assert f"({percent(agreement)}): " in said(printed)


def test_labels_that_spend_the_budget_say_so_once():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    run("init", "s")
    scene("week", start=100, tp=8, fp=2)
    printed = said(run("status", "week"))
    assert "Since it was certified it has agreed on 8/10 (80%)." in printed
    assert printed.count("in hand") == said(run("review", "week")).count("in hand") == 1


def test_a_judge_that_declines_does_not_make_people_seem_to_agree_less():
    labels = scene(tp=38, fn=2, tn=20)
    run("calibrate", "s")
    give_labels("s", dict.fromkeys(labels, "fail") | dict(list(labels.items())[:38]), "Ben")
    before = run_json("status", "s")["rubrics"][0]["ceiling"]["people"]
    scene("week", start=100, tp=5, fn=12)
    run("status", "week")
    [rubric] = run_json("status", "s")["rubrics"]
    assert rubric["judges"][0]["outcome"] == "revoked"
    assert rubric["ceiling"]["people"] == before == pytest.approx(58 / 60)
    assert rubric["judges"][0]["cause"] != "question"


def test_status_needs_no_name_while_there_is_one_session():
    assert "gradetui new" in run("status", code=2).stderr
    make_session("first", numbered_items(2))
    assert run("status").stdout == run("status", "first").stdout
    make_session("second", numbered_items(2))
    assert "first, second" in run("status", code=2).stderr
