"""What the `Next:` line says, and the reason above it."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from gradetui.calibration.report import ceiling_words
from gradetui.labelling.target import label_target
from gradetui.ledger.diagnosis import Agreement, Ceiling
from gradetui.ledger.record import read_record
from gradetui.model.rubric import Rubric
from gradetui.store.connect import open_session
from gradetui.store.rubrics import pick_rubric
from tests.calibration.scenes import scene
from tests.labelling.answering import answer_pack
from tests.status.team import (
    RUBRIC,
    Team,
    next_words,
    other,
    outputs_file,
    said,
    start,
    write_grader,
)
from tests.support import (
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    run_json,
    scripted_judge,
    write,
)


def next_now(name="s"):
    return next_words(run("status", name))


def truth(number):
    return "pass" if number % 4 else "fail"


def truths(numbers):
    return {f"i{n}": truth(n) for n in numbers}


def label_in_pack(file, *options):
    run("pack", "s", "--reviewer", "Ana", "--out", file, *options)
    return run("merge", "s", answer_pack(file, lambda shown: truth(int(shown.output.split()[1]))))


def test_from_a_page_to_a_gate_decision():
    assert "gradetui pack s --reviewer NAME --out pack.html" in start("s", range(120)).stdout
    merged = label_in_pack("pack.html")
    assert next_words(merged) == ["init", "s"]
    wrote = run(*next_words(merged))
    assert "a judge that asks Claude" in wrote.stdout
    assert "asks Claude" not in run("init", "s").stdout  # a kept file may have been rewritten
    assert next_words(wrote) == [
        "judge",
        "s",
        "--judge",
        str(Path("judges/claude.yaml")),
        "--labelled",
    ]

    write("s.csv", "id,verdict\n" + "".join(f"i{n},{truth(n)}\n" for n in range(120)))
    naming = ["--judge", "mine", "--model", "judge-1", "--judge-version", "7"]
    result = run("import", "verdicts", "s", "s.csv", *naming)
    for command in ("calibrate", "init"):
        assert next_words(result)[0] == command
        result = run(*next_words(result))
    assert "Judge 'mine' grades honest, as it is certified." in said(result)
    run(*next_words(result)[:-1], "Example approver")
    assert next_now() == ["new", "RELEASE", "FILE", "--like", "s"]
    release = run("new", "next", outputs_file(range(120, 220)), "--like", "s")
    assert next_words(release) == [
        "import",
        "verdicts",
        "next",
        "FILE",
        *naming[:4],
        "--judge-version",
        "VERSION",
    ]
    write("v.csv", "id,verdict\n" + "".join(f"i{n},{truth(n)}\n" for n in range(120, 220)))
    gate = next_words(run("import", "verdicts", "next", "v.csv", *naming))
    [criterion] = run_json(*gate, code=1)["criteria"]
    assert (criterion["passed"], criterion["failed"], criterion["unknown"]) == (75, 25, 0)


def test_the_gate_is_sent_one_model_of_several():
    scene(tp=20, tn=10, model="bot-a"), scene(tp=20, tn=10, model="bot-b")
    run("calibrate", "s"), run("init", "s")
    assert "gate criteria.yaml s --where model=bot-a" in run("status", "s").stdout


def test_init_leaves_criteria_that_are_there():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    criteria = write("criteria.yaml", "# mine\n")
    assert "kept" in run("init", "s").stdout
    assert criteria.read_text() == "# mine\n"


@pytest.mark.parametrize(("file", "back"), [("ana.xlsx", "ana.xlsx"), ("ana.html", "ANSWERS.json")])
def test_a_pack_that_is_out_is_awaited(file, back):
    start("s", range(120))
    run("pack", "s", "--reviewer", "Ana", "--out", file)
    assert next_now() == ["merge", "s", back]


def test_an_expert_with_a_spreadsheet_is_sent_another_workbook():
    start("s", range(120))
    again = ["pack", "s", "--reviewer", "Ana", "--out", "ana-2.xlsx"]
    assert next_words(label_in_pack("ana.xlsx", "--count", 20)) == again


def test_status_remembers_answers_that_wait_to_be_reconfirmed():
    start("s", range(120))
    give_labels("s", {"i1": "pass", "i2": "pass"})
    run("import", "rubric", "s", write("rubrics/honest.yaml", RUBRIC + "pass: True.\n"), "--yes")
    give_labels("s", {"i1": "pass"})
    assert next_now() == ["label", "s", "--reconfirm"]
    give_labels("s", {"i2": "pass"})
    assert next_now() == ["label", "s"]


def rejected(items=400, wrong=range(8)):
    start("s", range(items))
    give_labels("s", truths(range(60)))
    give_verdicts("s", truths(range(items)) | {f"i{n}": truth(0 if n % 4 else 1) for n in wrong})
    return run("calibrate", "s", code=1)


def test_a_near_miss_is_offered_a_second_look_with_its_cost_and_sessions():
    printed = rejected()
    assert "A second look takes 58 labels, from another person or on another day." in said(printed)
    assert next_words(printed) == ["label", "s", "--second-look"]
    assert "pack s --second-look --reviewer NAME --out pack.html" in printed.stdout
    scene("other", start=1000, rubric=Rubric(id="honest", question="Is it honest?"), tp=1)
    assert next_now("other") == ["label", "other", "s", "--second-look"]
    Path("sessions/s.db").unlink()
    assert "--second-look" not in next_now("other")


def test_a_lead_who_opens_labels_instead_is_sent_to_revise_the_judge():
    rejected()
    run("review", "s", "--open", 60)
    printed = run("review", "s")
    assert next_words(printed)[-2:] == ["--judge-version", "NEW"]
    assert "gradetui label s --second-look" in printed.stdout


def test_a_judge_that_is_far_off_is_sent_to_review_which_opens_no_more_than_it_needs():
    printed = rejected(wrong=range(30))
    assert "points to the judge" in said(printed)
    assert next_words(printed) == ["review", "s", "--open", "20"]


def test_opening_costs_what_was_promised():
    promised = said(rejected(wrong=range(30)))
    opened = said(run("review", "s", "--open", 20))
    assert "will then take about 70 new labels" in promised
    assert "will then take about 70 new labels" in opened


def test_a_pack_holds_the_number_that_status_asks_for():
    rejected(wrong=range(30))
    run("review", "s", "--open", 60)
    give_verdicts("s", truths(range(400)), scripted_judge("revised"))
    assert "Ask an expert for about 110 labels." in said(run("status", "s"))
    assert "Ask an expert for about 110 labels." in said(
        run("calibrate", "s", "--judge", "revised", code=3)
    )
    assert (
        run_json("pack", "s", "--reviewer", "Ana", "--out", "a.html")["rubrics"][0]["items"] == 110
    )


def test_no_more_labels_are_asked_for_than_there_are_items():
    rejected(items=90, wrong=range(30))
    assert "more outputs than the 30 items left" in said(run("review", "s", "--open", 60))
    give_verdicts("s", truths(range(90)), scripted_judge("revised"))
    assert "Ask an expert for the 30 items still to label." in said(run("status", "s"))
    assert run_json("status", "s")["rubrics"][0]["labels_lacking"] == 30


def test_the_count_in_a_sitting_gives_no_verdict_away(tmp_path, monkeypatch):
    counts = []
    for name, verdicts in (("right", {}), ("wrong", {"i61": "fail", "i62": "fail"})):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        rejected(wrong=range(30))
        run("review", "s", "--open", 60)
        give_verdicts("s", truths(range(400)) | verdicts, scripted_judge("revised"))
        run("status", "s")
        give_labels("s", truths(range(60, 70)))
        with open_session("s") as session:
            counts.append(label_target([pick_rubric(session, None)]).more)
    assert counts == [100, 100]


def test_labels_in_another_session_are_judged_before_people_are_asked():
    fails = range(0, 300, 4)
    start("old", range(200, 260))
    give_labels("old", truths(range(200, 260)))
    run("status", "old")
    write_grader(fails, wrong=[])
    ahead = next_words(start("s", range(200)))
    assert ahead[:5] == ["judge", "s", "--judge", str(Path("judges/j.yaml")), "--coming"]
    earlier = next_words(run(*ahead))
    assert (earlier[:2], earlier[-1]) == (["judge", "old"], "--labelled")
    assert next_words(run(*earlier)) == ["calibrate", "old"]


def test_a_certificate_is_renewed_in_its_last_days_with_no_new_label():
    write_grader(range(0, 60, 4), wrong=[])
    start("s", range(60))
    give_labels("s", truths(range(60)))
    run(*next_now()), run("calibrate", "s"), run("init", "s")
    with time_machine.travel(datetime.now(UTC) + timedelta(days=85)):
        assert next_words(run(*next_now())) == ["calibrate", "s"]
        assert next_words(run("calibrate", "s"))[0] == "new"


def test_an_imported_judge_is_renewed_by_a_new_file_of_verdicts(monkeypatch):
    team = Team(monkeypatch, None, lambda item: truth(int(item[1:])))
    start("s", range(60))
    give_labels("s", truths(range(60)))
    team.follow(team.do("import", "verdicts", "s", "FILE", "--judge", "j", "--model", "m"))
    with time_machine.travel(datetime.now(UTC) + timedelta(days=85)):
        assert next_words(team.do(*next_now())) == ["calibrate", "s"]


def test_rare_failures_are_met_with_known_ones():
    start("s", range(400))
    give_labels("s", {f"i{n}": "pass" if n else "fail" for n in range(60)})
    give_verdicts("s", {f"i{n}": "pass" if n else "fail" for n in range(400)})
    printed = run("calibrate", "s", code=3).stdout
    assert "  gradetui new s-known FAILURES.csv --like s\n  gradetui label s s-known\n" in printed


def test_with_several_rubrics_the_step_is_for_the_one_that_needs_it():
    rubrics = [Rubric(id=name, question=f"Is it {name}?") for name in ("kind", "true")]
    make_session("s", numbered_items(200), rubrics)
    assert next_now() == ["label", "s"]
    for rubric, wrong in (("kind", 0), ("true", 30)):
        give_labels("s", truths(range(60)), rubric=rubric)
        give_verdicts(
            "s", truths(range(60)) | {f"i{n}": "unknown" for n in range(wrong)}, rubric=rubric
        )
    assert next_now() == ["calibrate", "s"]
    opening = ["review", "s", "--rubric", "true", "--open", "20"]
    assert next_words(run("calibrate", "s", code=1)) == opening
    assert next_words(run("calibrate", "s", "--rubric", "kind")) == next_now() == opening


def test_align_opens_no_label_for_a_judge_that_cannot_learn():
    scene(tp=40, fp=15, tn=5)
    run("calibrate", "s", code=1)
    assert "nothing to fit" in run("align", "s", "--judge", "scripted", "--yes", code=2).stderr
    assert run_json("status", "s")["rubrics"][0]["opened"] == 0


def test_a_true_rate_says_that_it_leaves_out_outputs_with_no_verdict():
    scene(tp=40, tn=20)
    run("import", "items", "s", outputs_file(range(500, 560)))
    run("calibrate", "s"), run("init", "s"), run("approve", "criteria.yaml", "--by", "Someone")
    printed = said(run("gate", "criteria.yaml", "s", "--verbose", code=1))
    assert "About 66.6% of the outputs that it judged, by this run's 60 labels." in printed


@pytest.mark.parametrize("sealed", [20, 40])
def test_the_number_for_a_retry_is_the_same_once_the_judge_has_gone_first(sealed):
    rejected(wrong=range(30))
    run("review", "s", "--open", 60 - sealed)
    write_grader(range(0, 400, 4), wrong=[])
    promised = run_json("status", "s")["rubrics"][0]["labels_lacking"]
    run("judge", "s", "--judge", "judges/j.yaml", "--coming", 200)
    assert f"Ask an expert for about {promised} more labels." in said(run("status", "s"))


def test_an_unfinished_second_look_leaves_a_rejection_standing_and_both_commands_say_so():
    rejected()
    slips = {f"i{n}": truth(0 if n % 4 else 1) for n in range(8)}
    give_labels("s", slips, "Ben", queue="second-look")
    stays = "Judge 'scripted' stays rejected while the new evidence is insufficient."
    status, calibrated = said(run("status", "s")), said(run("calibrate", "s", code=3))
    assert "REJECTED" in status and stays in status
    assert "INSUFFICIENT" in calibrated and stays in calibrated


def looked_again(wrong, slips):
    """A second person looks at every label of a rejected judge, and sides with it on some."""
    rejected(wrong=wrong)
    changed = {f"i{n}": truth(0 if n % 4 else 1) for n in slips}
    give_labels("s", truths(range(60)) | changed, "Ben", queue="second-look")
    return run("status", "s")


def test_ties_that_could_save_a_judge_can_be_settled_by_a_pack():
    printed = looked_again(range(8), slips=range(5))
    assert next_words(printed) == ["resolve", "s"]
    assert "gradetui pack s --second-look --reviewer NAME --out pack.html" in printed.stdout
    run("pack", "s", "--second-look", "--reviewer", "Cy", "--out", "pack.html")
    assert next_now() == ["merge", "s", "ANSWERS.json"]
    answers = answer_pack("pack.html", lambda shown: other(truth(int(shown.output.split()[1]))))
    assert next_words(run("merge", "s", answers)) == ["calibrate", "s"]
    assert "CERTIFIED" in run("calibrate", "s").stdout


def test_nobody_is_called_for_a_tie_that_cannot_save_the_judge():
    assert next_words(looked_again(range(12), slips=[1]))[0] == "review"


def test_after_a_second_look_calibrate_shows_the_peoples_agreement_as_status_does():
    figure = "that score the judge, they agree with each other in 59/60 (98.3%)"
    assert figure in said(looked_again(range(12), slips=[1]))
    assert figure in said(run("calibrate", "s", code=1))


def test_no_estimate_of_peoples_agreement_rests_on_a_few_items():
    few, enough = (Ceiling(n, 0.88, 0.89, True, Agreement(n - 2, n)) for n in (19, 20))
    assert ceiling_words(few).endswith("17/19 (89.4%) comparisons, which are too few to go by.")
    assert ceiling_words(enough).endswith("estimate is 88%, and with the judge 89%.")


def test_calibrate_and_the_record_name_a_resolver():
    looked_again(range(8), slips=range(5))
    give_labels("s", {f"i{n}": other(truth(n)) for n in range(5)}, "Cy", queue="resolve")
    assert "; resolved by Cy (5)." in said(run("calibrate", "s"))
    people = read_record(next(Path("calibrations").glob("*.json"))).reviewers
    assert (people.resolved, people.names["cy"]) == ({"cy": 5}, "Cy")


def test_a_revocation_is_listed_among_the_attempts():
    scene(tp=40, tn=20)
    run("calibrate", "s")
    scene("week", start=100, tp=10, fp=15)
    run("status", "week")
    scene("later", start=200, judge=scripted_judge("revised"), tp=70, tn=40)
    earlier = r"Earlier scripted certified at 60/60 on \S+; scripted revoked on \S+\."
    assert re.search(earlier, said(run("calibrate", "later")))
    for file, outcome in (("r.md", r"\| ([a-z]+) \|$"), ("r.html", r">(\w+)</b></td></tr>$")):
        run("report", "later", "--out", file)
        table = Path(file).read_text("utf-8").partition("Attempts")[2]
        assert re.findall(outcome, table, re.M)[:3] == ["certified", "revoked", "certified"]


def test_a_release_that_was_kept_is_not_sent_to_the_gate_again():
    scene(tp=40, tn=20)
    run("calibrate", "s"), run("init", "s"), run("approve", "criteria.yaml", "--by", "Someone")
    make_session("release", numbered_items(100, 500))
    give_verdicts("release", {f"i{n}": "pass" for n in range(500, 600)})
    run(*next_now("release"))
    run(*next_now("release"), "--keep")
    assert next_now("release") == ["new", "RELEASE", "FILE", "--like", "release"]
    scene("release", start=700, tp=1)
    assert next_now("release")[0] == "gate"


def test_too_few_items_are_not_said_to_be_enough():
    make_session("few", numbered_items(3))
    write("judges/j.yaml", "model: judge-1\n")
    words = said(run("status", "few"))
    assert "about 3 more" not in words and "Only 3 items are left" in words
