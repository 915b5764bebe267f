import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from gradetui.api import gate
from gradetui.gate.estimate import corrected_rate
from gradetui.judging.judge_file import read_judge
from gradetui.model.verdicts import Reply
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.rubrics import pick_rubric
from gradetui.store.verdicts import register_judge, save_replies
from tests.gate.scenes import JUDGED, OK, certify, counts, criteria, first, judged, rows
from tests.judging.conftest import api  # noqa: F401
from tests.judging.scripted_api import number
from tests.support import (
    RUBRIC,
    SHARED,
    give_labels,
    make_session,
    needs_shared,
    numbered_items,
    run,
    run_json,
    scripted_judge,
    write,
)

FROM_FILE = JUDGED | {"judge": "judges/j.yaml"}


def test_verdicts_count_with_a_certificate():
    criteria(JUDGED | {"threshold": 0.6})
    path = certify()
    result = first(judged("s", "ppppppfu-p"))
    assert counts(result) == ("pass", 7, 1, 2)
    assert result.judges[0].certificate.path == str(path)
    assert result.judges[0].corrected.rate == pytest.approx((7 / 9 + 0.95 - 1) / (0.975 + 0.95 - 1))


@pytest.mark.parametrize(("tested", "passed"), [("vendor/m-7", 0), ("m-8", 3)])
def test_a_deployment_cannot_judge_the_model_behind_it(tested, passed):
    criteria(JUDGED)
    certify()
    make_session("s", numbered_items(3, 1000, model=tested))
    with open_session("s") as session:
        session_rubric, reply = pick_rubric(session, None), Reply(verdict="pass", answered_by="m-7")
        replies = [(key, reply) for key in item_keys(session).values()]
        save_replies(session_rubric, register_judge(session_rubric, scripted_judge()), replies)
    assert counts(first("s")) == ("pass" if passed else "unknown", passed, 0, 3 - passed)


@pytest.mark.parametrize("fault", ["missing", "edited", "expired", "judge", "rubric", "own model"])
def test_verdicts_are_unknown_without_one_that_holds(fault):
    criteria(JUDGED)
    path = certify()
    judge = scripted_judge(version="2") if fault == "judge" else None
    judged("s", "ppf", judge, model="vendor/Judge-1" if fault == "own model" else None)
    if fault == "missing":
        path.unlink()
    elif fault == "edited":
        path.write_text(path.read_text().replace('"agree": 58', '"agree": 60'))
    elif fault == "rubric":
        write("rubrics/correct.yaml", "id: correct\nquestion: Is it right?\n")
    with time_machine.travel(datetime.now(UTC) + timedelta(91 * (fault == "expired"))):
        decision = gate("criteria.yaml", "s")
    assert counts(decision.criteria[0]) == ("unknown", 0, 0, 3)
    assert decision.quoted.failures == []


def test_the_gate_warns_before_a_certificate_expires():
    criteria(JUDGED)
    certify()
    judged("s", "p")
    with time_machine.travel(datetime.now(UTC) + timedelta(80)):
        assert "expires on" in run("gate", "criteria.yaml", "s").stdout


def test_people_need_no_certificate():
    criteria(JUDGED | {"judge": "human"})
    give_labels(judged("s", "ppp"), {"i0": "pass", "i1": "pass", "i2": "unsure"})
    assert counts(first("s")) == ("unknown", 2, 0, 1)
    assert "Next: gradetui label t" in run("gate", "criteria.yaml", judged("t", "p"), code=3).stdout
    assert "Next: gradetui resolve s" in run("gate", "criteria.yaml", "s", code=3).stdout
    give_labels("s", {"i2": "pass"})
    assert counts(first("s")) == ("pass", 3, 0, 0)


def test_disputed_labels_override_verdicts_and_are_reported():
    criteria(JUDGED)
    certify()
    give_labels(judged("s", "fupp"), {"i0": "pass", "i1": "pass", "i2": "pass"}, queue="disputed")
    result = first("s")
    assert (counts(result), result.labelled) == (("pass", 4, 0, 0), 3)
    assert [(one.item, one.verdict, one.disputed) for one in result.overrides] == [
        ("i0", "fail", True),
        ("i1", "unknown", True),
    ]
    assert "Overridden to pass" in run("gate", "criteria.yaml", "s").stdout
    give_labels("s", {"i3": "fail"})
    give_labels("s", {"i3": "unsure"}, queue="disputed")
    assert counts(first("s")) == ("fail", 3, 1, 0)


def test_an_output_must_pass_both_and_no_label_overrides_a_check():
    criteria(JUDGED | {"check": {"forbidden": ["Answer 0", "Answer 1"]}})
    certify()
    give_labels(judged("s", "p-f-p"), {"i0": "pass"})
    result = first("s")
    assert (counts(result), result.failing) == (("fail", 1, 3, 1), ["i0", "i1", "i2"])


def test_a_file_with_a_verdict_column_goes_straight_to_the_gate():
    criteria(JUDGED)
    answers = ["fail"] * 15 + ["pass"] * 45
    sheet = [{"output": str(n), "human": word, "verdict": word} for n, word in enumerate(answers)]
    reading = ("--judge", "scripted", "--model", "m")
    rows("sheet.jsonl", *sheet)
    run("new", "s", "sheet.jsonl", "--rubric", "correct", "--map", "label=human", *reading)
    run("calibrate", "s")
    rows("run.jsonl", {"output": "a", "verdict": "pass"})
    run("gate", "criteria.yaml", "run.jsonl", *reading)
    run("gate", "criteria.yaml", "run.jsonl", *reading, "--judge-version", "2", code=3)


def certify_file():
    certify(read_judge("judges/j.yaml").identity(RUBRIC))


def test_run_judges_asks_only_for_what_can_matter(api):  # noqa: F811
    criteria(FROM_FILE | {"check": {"forbidden": "Answer 0"}, "threshold": 0.75})
    give_labels(make_session("s", numbered_items(4)), {"i1": "pass"})
    assert "could not count" in gate("criteria.yaml", "s", run_judges=True).warnings[0]
    certify_file()
    before = Path("sessions/s.db").read_bytes()
    assert run("gate", "criteria.yaml", "s", code=3).stdout.endswith("s --run-judges\n")
    assert (api.requests, Path("sessions/s.db").read_bytes()) == ([], before)
    for _ in range(2):
        run("gate", "criteria.yaml", "s", "--run-judges")
        assert sorted(map(number, api.requests)) == [1, 2, 3]
    write("judges/j.yaml", "name: j\nmodel: judge-2\n")
    assert counts(first("s")) == ("unknown", 1, 1, 2)


def test_no_judge_is_paid_once_a_required_check_has_failed(api):  # noqa: F811
    certify_file()
    rows("run.jsonl", "Answer 1.")
    for approval in ({}, {"approved": None}):
        criteria(FROM_FILE, OK, **approval)
        decision = gate("criteria.yaml", "run.jsonl", run_judges=True)
        assert (api.requests, decision.warnings) == (
            [],
            ["No judge was run, as C had already failed."],
        )
    criteria(FROM_FILE, OK | {"required": False})
    assert gate("criteria.yaml", "run.jsonl", run_judges=True).open
    assert len(api.requests) == 1


def test_a_baseline_pairs_cases_and_holds_max_drop():
    certify()
    judged("old", "p" * 19 + "f")
    judged("new", "f" * 7 + "p" * 13)
    for max_drop, status in (("30%", "pass"), ("29.9%", "fail")):
        criteria(JUDGED | {"threshold": 0.5, "max_drop": max_drop})
        result = first("new", baseline="old")
        assert result.status == status
    assert "fell from 95% to 65%: 30 points" in result.reason
    assert result.baseline.newly_failing == [f"i{n}" for n in range(7)]
    assert result.baseline.newly_passing == ["i19"]
    assert result.baseline.mcnemar_p == pytest.approx(9 / 128)
    assert "there is no baseline" in first("new").reason


@pytest.mark.parametrize(
    ("verdicts", "judge", "words"),
    [
        ("p", None, "has only 1 of the run's 4 cases"),
        ("pppp", scripted_judge(version="2"), "the judge differs"),
        ("pp--", None, "Unknowns could hide a fall of 25 points"),
    ],
)
def test_max_drop_is_unknown_where_the_baseline_cannot_tell(verdicts, judge, words):
    criteria(JUDGED | {"threshold": 0.5, "max_drop": 0.1})
    certify()
    result = first(judged("new", "pppf"), baseline=judged("old", verdicts, judge))
    assert result.status == "unknown"
    assert words in result.reason


def test_one_file_can_be_run_and_baseline():
    criteria(OK)
    answers = (("old", "ok"), ("new", "no"))
    file = rows("r.jsonl", *({"case": "a", "model": m, "output": text} for m, text in answers))
    both = ("--where", "model=new", "--baseline", file, "--baseline-where", "model=old")
    decision = run_json("gate", "criteria.yaml", file, *both, code=1)
    assert decision["criteria"][0]["baseline"]["newly_failing"] == ["a"]


def test_the_corrected_interval_covers_the_true_rate():
    from random import Random

    chance = Random(1)

    def draw(trials, rate):
        return sum(chance.random() < rate for _ in range(trials)), trials

    seen = 0.8 * 0.95 + 0.2 * 0.15
    found = [corrected_rate(draw(100, seen), draw(40, 0.95), draw(20, 0.85)) for _ in range(2000)]
    assert 0.94 < sum(one.interval[0] <= 0.8 <= one.interval[1] for one in found) / 2000 < 0.98
    assert corrected_rate((0, 0), (9, 10), (9, 10)) is None
    assert corrected_rate((5, 10), (5, 10), (5, 10)) is None


def test_the_gate_loads_no_heavy_library():
    criteria(JUDGED, OK | {"required": False})
    certify()
    judged("s", "p")
    code = (
        "import sys; from gradetui.cli import main\n"
        "assert main(['gate', 'criteria.yaml', 's'], standalone_mode=False) == 0\n"
        "assert not {'textual', 'anthropic', 'scipy', 'jinja2', 'jsonschema'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@needs_shared
@pytest.mark.parametrize(
    ("model", "calibrated", "code", "expected"),
    [("OpenHands", 0, 0, ["pass", 159, 207, 0]), ("GPT-Pilot", 1, 3, ["unknown", 0, 0, 366])],
)
def test_devai_verdicts_count_only_where_the_judge_is_certified(model, calibrated, code, expected):
    data, skip = SHARED / "data/devai", "--skip-unmatched"
    for name in ("labelled", "run"):
        where = ("--where", f"model={model}")
        run("new", name, data / "items.jsonl", "--rubric", data / "rubric.yaml", *where)
        verdicts = data / "verdicts-agent-as-a-judge.csv"
        run("import", "verdicts", name, verdicts, "--judge", "agent", "--model", "gpt-4o", skip)
    run("import", "labels", "labelled", data / "labels-final.csv", skip)
    run("calibrate", "labelled", code=calibrated)
    criteria({"id": "R", "rubric": str(data / "rubric.yaml"), "judge": "agent", "threshold": 0.4})
    [result] = run_json("gate", "criteria.yaml", "run", code=code)["criteria"]
    assert [result[key] for key in ("status", "passed", "failed", "unknown")] == expected


def test_the_gate_does_not_show_where_a_judge_differs_from_sealed_labels():
    criteria(JUDGED)
    certify()
    seen = []
    for name, verdicts in (("agrees", "pf"), ("differs", "fp")):
        give_labels(judged(name, verdicts), {"i0": "pass", "i1": "fail"})
        decision = run_json("gate", "criteria.yaml", name, code=1)
        seen.append((decision["criteria"][0]["overrides"], decision["quoted"]))
    assert seen[0] == seen[1]
    assert seen[0][0] == []
