from tests.calibration.scenes import scene
from tests.support import give_labels, give_verdicts, make_session, numbered_items, run, run_json


def next_command():
    return run_json("status", "s")["next"].removeprefix("gradetui ")


def test_status_leads_from_an_empty_session_to_the_gate():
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
    assert next_command() == "gate criteria.yaml s"


def test_status_never_shows_a_score():
    scene(tp=31, fp=12, tn=14)
    run("calibrate", "s", code=1)
    assert next_command() == "review s --open 50"
    for text in (run("status", "s").stdout, str(run_json("status", "s"))):
        assert not any(figure in text for figure in ("45", "78.9", "31"))


def test_status_shows_how_people_agree_and_whose_habits_are_odd():
    labels = scene(tp=20, tn=5)
    give_labels("s", dict.fromkeys(labels, "pass"), " Nodder\x1b[2J")
    [rubric] = run_json("status", "s")["rubrics"]
    assert rubric["split_ids"] == ["i20", "i21", "i22", "i23", "i24"]
    assert [len(person["concerns"]) for person in rubric["reviewers"]] == [1, 0]
    text = run("status", "s").stdout
    assert "20/25 (80%)" in text
    assert "Nodder␛[2J" in text
