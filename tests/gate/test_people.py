"""People's labels beside a judge's verdicts: ties, overturning and the true rate."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from scipy.stats import betabinom

from benchmarks import simulate_gate
from gradetui.api import ReadOptions, gate
from gradetui.gate.estimate import Stratum, labelled_rate
from tests.gate.scenes import JUDGED, certify, counts, criteria, first, judged, rows
from tests.support import SHARED, give_labels, give_verdicts, needs_shared, run, write


def labels(word, *numbers):
    return {f"i{n}": word for n in numbers}


@pytest.mark.parametrize("queue", ["sample", "disputed"])
def test_a_tie_does_not_fall_to_the_judge(queue):
    certify(), criteria(JUDGED)
    give_labels(judged("s", "ppp"), {"i0": "fail"}, reviewer="Ana", queue=queue)
    give_labels("s", {"i0": "pass"}, reviewer="Ben", queue=queue)
    assert (counts(first("s")), first("s").unknown_items) == (("unknown", 2, 0, 1), ["i0"])
    assert "Next: gradetui resolve s" in run("gate", "criteria.yaml", "s", code=3).stdout
    give_labels("s", {"i0": "pass"}, reviewer="Cy", queue=queue)
    assert first("s").status == "pass"


def test_an_unsure_output_is_unknown_until_resolved():
    certify(), criteria(JUDGED)
    give_labels(judged("s", "p" * 20), {"i0": "unsure"})
    assert counts(first("s")) == ("unknown", 19, 0, 1)
    give_labels("s", {"i0": "pass"}, queue="resolve")
    assert first("s").status == "pass"


def test_a_label_overrides_no_verdict_that_never_existed():
    criteria(JUDGED)
    give_labels(judged("s", "-f" + "p" * 30), labels("pass", 0, 1), queue="disputed")
    assert first("s").overrides == []  # nor one that does not count
    certify()
    assert [one.item for one in first("s").overrides] == ["i1"]


def test_overturning_is_charged_the_misses_to_be_expected():
    certify(), criteria(JUDGED | {"threshold": 0.9})  # its fp is 1, and its tn 19
    judged("s", "f" * 5 + "p" * 35)
    give_labels(
        "s", labels("fail", 0, 1, 2, 3) | labels("pass", 4, *range(5, 12)), queue="disputed"
    )
    result = first("s")
    assert counts(result) == ("unknown", 36, 4, 0)
    assert result.hidden_fails == pytest.approx(4 * 2 / 20 * 28 / 35)
    give_labels("s", labels("pass", *range(12, 40)), queue="disputed")
    assert first("s").status == "pass"
    give_labels(
        judged("t", "f" * 5 + "p" * 35, wording="!"), labels("fail", 0, 1, 2, 3), queue="disputed"
    )
    give_labels("t", labels("pass", 4), queue="disputed")
    for threshold, status in ((0.875, "pass"), (0.89, "pass"), (0.891, "unknown")):
        criteria(JUDGED | {"threshold": threshold})
        assert first("t").status == status


def test_the_rule_on_overturning_keeps_most_bad_runs_out_and_lets_good_ones_in():
    without, with_rule = simulate_gate.opening_rates(12, 0.93, 0.85, runs=200)
    assert with_rule < 0.15 < 0.35 < without
    assert simulate_gate.opening_rates(8, 0.93, 0.85, runs=200)[1] > 0.9


def test_once_the_runs_labels_revoke_a_judge_only_labels_count():
    certify(), criteria(JUDGED | {"threshold": 0.7})
    give_labels(judged("s", "p" * 50), labels("fail", *range(10)) | labels("pass", *range(10, 40)))
    assert counts(first("s")) == ("unknown", 30, 10, 10)
    assert "revoked" in first("s").reason
    give_labels("s", labels("pass", *range(40, 50)))
    assert first("s").status == "pass"


def test_a_clone_is_not_sent_to_a_session_that_it_lacks():
    certify(), criteria(JUDGED)
    judged("s", "p")
    with time_machine.travel(datetime.now(UTC) + timedelta(91)):
        assert "Next: gradetui status labelled" in run("gate", "criteria.yaml", "s", code=3).stdout
        Path("sessions/labelled.db").unlink()
        assert "Next: on a machine that has" in run("gate", "criteria.yaml", "s", code=3).stdout


def test_an_open_gate_asks_for_a_spot_check_and_says_when_one_casts_doubt():
    certify(), criteria(JUDGED | {"threshold": 0.97})
    judged("s", "p" * 100)
    assert "honest: gradetui spot-check s" in run("gate", "criteria.yaml", "s").stdout
    give_labels("s", labels("pass", *range(10)), queue="spot-check")
    said = run("gate", "criteria.yaml", "s").stdout
    assert "spot-check" not in said and "truly pass" not in said
    give_labels("s", labels("fail", 10, 11), queue="spot-check")
    assert "truly pass" in " ".join(run("gate", "criteria.yaml", "s").stdout.split())


def test_old_false_alarms_leave_a_doubt_that_an_expert_settles():
    certify(), criteria(JUDGED | {"threshold": 0.8, "max_drop": 0.02})
    give_labels(judged("s", "ff" + "p" * 28), labels("pass", 0, 1), queue="disputed")
    assert gate("criteria.yaml", "s", keep=True)
    judged("t", "ppff" + "p" * 26, wording="!")
    assert "check first: " in run("gate", "criteria.yaml", "t").stdout.splitlines()[-1]
    assert gate("criteria.yaml", "t", pack="check.html").pack
    give_labels("t", labels("fail", 2, 3), queue="disputed")
    run("gate", "criteria.yaml", "t", code=1)


def test_later_labels_do_not_make_a_release_fall_from_itself():
    certify(), criteria(JUDGED | {"threshold": 0.8, "max_drop": 0.01})
    assert gate("criteria.yaml", judged("s", "p" * 20), keep=True)
    give_labels("s", labels("fail", 0), queue="spot-check")
    assert (first("s").status, first("s").baseline) == ("pass", None)


def test_a_failed_criterion_still_says_that_its_judge_is_revoked():
    certify(), criteria(JUDGED | {"threshold": 0.9})
    give_labels(judged("s", "p" * 50), labels("fail", *range(10)))
    assert first("s").status == "fail" and "revoked" in first("s").reason


def test_a_reworded_rubric_leads_to_the_session_that_has_its_labels():
    certify()
    write("r.yaml", "id: correct\nquestion: Is it right, and whole?\n")
    criteria(JUDGED | {"rubric": "r.yaml"})
    run("import", "rubric", judged("s", "p"), "r.yaml", "--yes")
    give_verdicts("s", {"i0": "pass"})
    assert "Next: gradetui status labelled" in run("gate", "criteria.yaml", "s", code=3).stdout


def test_criteria_away_from_the_ledger_are_told_where_it_is_looked_for():
    certify(), criteria(JUDGED)
    judged("s", "p")
    assert "beside the criteria" not in first("s").reason
    moved = write(
        "ci/criteria.yaml", Path("criteria.yaml").read_text().replace("rubrics/", "../rubrics/")
    )
    assert "no calibrations/ beside the criteria" in gate(moved, "s").criteria[0].reason


def test_a_run_that_does_not_name_its_model():
    certify(), criteria(JUDGED)
    reading = ReadOptions(judge="scripted", model="judge-1")
    rows("run.jsonl", {"output": "a", "verdict": "pass", "model": ""})
    assert "may be the judge's own model" in first(options=reading).reason
    assert first(options=reading, tested_model="Judge 1").status == "unknown"
    assert first(options=reading, tested_model="other").status == "pass"
    assert "graded its own model" in gate("criteria.yaml", judged("s", "p")).statement


def test_an_uncertified_heuristic_lists_what_it_flagged():
    check = {"forbidden": "Answer 1", "heuristic": True}
    criteria({"id": "H", "rubric": "rubrics/correct.yaml", "check": check})
    give_labels(judged("s", "-" * 11), {"i10": "pass"})  # sealed, so its flag stays unseen
    assert (counts(first("s")), first("s").flagged) == (("unknown", 1, 0, 10), ["i1"])
    assert "decides nothing" in run("gate", "criteria.yaml", "s", "--verbose", code=3).stdout


def test_the_true_rate_comes_from_the_runs_labels_once_it_has_enough():
    certify(), criteria(JUDGED | {"threshold": 0.5})
    give_labels(judged("s", "f" * 10 + "p" * 90), labels("fail", 0, 1) | labels("pass", 10))
    assert first("s").judges[0].corrected.labels == 0
    give_labels("s", labels("pass", *range(11, 29)))
    found = first("s").judges[0].corrected
    assert found.labels == 21
    assert found.rate == pytest.approx((19 + 71 * 19.5 / 20 + 8 * 0.5 / 3) / 100)


def test_the_interval_is_the_beta_binomials():
    found = labelled_rate(Stratum(500, 40, 35), Stratum(10, 10, 2))
    expected = (37 + betabinom(460, 35.5, 5.5).ppf([0.025, 0.975])) / 510
    assert found.interval == pytest.approx(tuple(expected))
    assert labelled_rate(Stratum(500, 40, 35), Stratum(10, 0, 0)) is None


def sharpness(pairs, labels):
    methods = (simulate_gate.ours, simulate_gate.labels_alone)
    (width, covered), (alone, _) = (
        simulate_gate.width_and_coverage(method, pairs, labels, runs=150) for method in methods
    )
    return width / alone, covered


def test_the_estimate_is_worth_twice_the_labels():
    chance = random.Random(1)
    humans = [chance.random() < 0.6 for _ in range(600)]
    ratio, covered = sharpness([(one, one == (chance.random() < 0.9)) for one in humans], 100)
    assert (ratio <= 0.72, covered >= 0.92) == (True, True)


@needs_shared
def test_the_estimate_is_as_sharp_on_real_labels():
    data = SHARED / "data/mtrag"
    files = (data / "labels-final.csv", data / "verdicts-ragas-faithfulness.csv")
    ratio, covered = sharpness(simulate_gate.read_pairs(*files), 100)
    assert (ratio <= 0.72, covered >= 0.92) == (True, True)
