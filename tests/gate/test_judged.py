import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from gradetui.api import ReadOptions, gate
from gradetui.gate.estimate import corrected_rate
from gradetui.gate.outcomes import Tally
from gradetui.judging.judge_file import read_judge
from gradetui.model.items import Item
from gradetui.model.verdicts import Reply
from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.rubrics import pick_rubric
from gradetui.store.verdicts import register_judge, save_replies
from tests.gate.scenes import JUDGED, OK, certify, counts, criteria, first, judged, rows
from tests.judging.conftest import api  # noqa: F401
from tests.judging.scripted_api import error, number
from tests.support import (
    RUBRIC,
    give_labels,
    give_verdicts,
    make_session,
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
    make_session("s", numbered_items(3, model=tested))
    with open_session("s") as session:
        session_rubric, reply = pick_rubric(session, None), Reply(verdict="pass", answered_by="m-7")
        replies = [(key, reply) for key in item_keys(session).values()]
        save_replies(session_rubric, register_judge(session_rubric, scripted_judge()), replies)
    assert counts(first("s")) == ("pass" if passed else "unknown", passed, 0, 3 - passed)


@pytest.mark.parametrize("fault", ["missing", "expired", "judge", "rubric", "own model"])
def test_verdicts_are_unknown_without_one_that_holds(fault):
    criteria(JUDGED)
    certify()
    judge = scripted_judge(version="2") if fault == "judge" else None
    judged("s", "ppf", judge, model="vendor/Judge-1" if fault == "own model" else None)
    if fault == "missing":
        shutil.rmtree("calibrations")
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
    assert (
        "Next: gradetui label t"
        in run("gate", "criteria.yaml", judged("t", "p", wording="!"), code=3).stdout
    )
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
    printed = run("gate", "criteria.yaml", "s", "--html", "g.html", "--markdown", "g.md").stdout
    for text in (printed, Path("g.html").read_text("utf-8"), Path("g.md").read_text("utf-8")):
        assert "People overruled the judge, changing 2 verdicts to pass" in text
    give_labels("s", {"i3": "fail"})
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


def test_run_judges_asks_once_and_only_of_a_judge_that_counts(api):  # noqa: F811
    criteria(FROM_FILE | {"check": {"forbidden": "Answer 0"}, "threshold": 0.75})
    give_labels(make_session("s", numbered_items(4)), {"i1": "pass"})
    assert "could not count" in gate("criteria.yaml", "s", run_judges=True).warnings[0]
    certify_file()
    before = Path("sessions/s.db").read_bytes()
    assert run("gate", "criteria.yaml", "s", code=3).stdout.endswith("s --run-judges\n")
    assert (api.requests, Path("sessions/s.db").read_bytes()) == ([], before)
    for _ in range(2):
        run("gate", "criteria.yaml", "s", "--run-judges")
        assert sorted(map(number, api.requests)) == [0, 1, 2, 3]
    write("judges/j.yaml", "name: j\nmodel: judge-2\n")
    assert counts(first("s")) == ("unknown", 1, 1, 2)


def test_a_judge_that_gives_no_reply_says_why(api):  # noqa: F811
    certify_file()
    criteria(FROM_FILE), rows("run.jsonl", "Answer 1.")
    api.script = lambda request: error(500)
    [warning] = gate("criteria.yaml", "run.jsonl", run_judges=True).warnings
    assert "(500)" in warning


def test_a_failed_check_does_not_stop_the_judge_and_a_file_is_paid_for_once(api):  # noqa: F811
    certify_file()
    criteria(FROM_FILE, OK), rows("run.jsonl", "Answer 1.")
    for _ in range(2):
        decision = gate("criteria.yaml", "run.jsonl", run_judges=True)
        assert [result.status for result in decision.criteria] == ["pass", "fail"]
        assert (len(api.requests), decision.warnings) == (1, [])


def test_an_advisory_criterion_has_a_figure_from_an_uncertified_judge_and_never_passes(api):  # noqa: F811
    criteria(FROM_FILE | {"required": False}), rows("run.jsonl", "Answer 1.", "Answer 2.")
    result = first(run_judges=True)
    assert (counts(result), result.uncertified) == (("unknown", 0, 0, 2), Tally(2, 0, 0))
    criteria(FROM_FILE)
    assert first(run_judges=True).uncertified is None


@pytest.mark.parametrize(
    ("output", "status"),
    [*((blank, "unknown") for blank in ("", " ", "null", "#N/A")), ('{"due": []}', "pass")],
)
def test_a_blank_output_never_passes_whoever_passed_it(output, status):
    certify(), criteria(JUDGED)
    make_session("s", [Item(id="i0", case="i0", output=output)])
    give_verdicts("s", {"i0": "pass"})
    assert first("s").status == status
    give_labels("s", {"i0": "pass"})
    assert first("s").status == status


def test_a_certificate_covers_only_the_items_that_it_was_earned_on():
    rubric = write(
        "narrow.yaml", f"id: correct\nquestion: {RUBRIC.question}\napplies_to: {{group: edge}}\n"
    )
    words = ["fail"] * 15 + ["pass"] * 45
    sheet = [
        {"output": str(n), "group": "edge", "human": w, "verdict": w} for n, w in enumerate(words)
    ]
    reading = ("--judge", "scripted", "--model", "m")
    run("new", "s", rows("s.jsonl", *sheet), "--rubric", rubric, "--map", "label=human", *reading)
    run("calibrate", "s")
    criteria(JUDGED)  # whose rubric asks the same of every item
    outputs = ({"output": group, "group": group, "verdict": "pass"} for group in ("edge", "golden"))
    result = first(rows("run.jsonl", *outputs), options=ReadOptions(judge="scripted", model="m"))
    assert (counts(result), result.unknown_items) == (("unknown", 1, 0, 1), ["i1"])
    assert "certificate does not cover such items" in result.reason


def test_a_verdict_that_is_too_old_is_unknown_except_in_a_baseline():
    with time_machine.travel(datetime.now(UTC) - timedelta(100)):
        judged("old", "pp")
    certify(), criteria(JUDGED | {"max_drop": 0})
    assert "verdict is too old" in first("old").reason
    assert first(judged("new", "pp"), baseline="old").status == "pass"


def test_a_baseline_pairs_cases_and_holds_max_drop():
    certify()
    judged("old", "p" * 19 + "f")
    judged("new", "f" * 7 + "p" * 13)
    for max_drop, status in (("30%", "pass"), ("29.9%", "fail")):
        criteria(JUDGED | {"threshold": 0.5, "max_drop": max_drop})
        result = first("new", baseline="old")
        assert result.status == status
    assert "fell 30 points from old" in result.reason
    assert result.baseline.newly_failing == [f"i{n}" for n in range(7)]
    assert result.baseline.newly_passing == ["i19"]
    assert result.baseline.mcnemar_p == pytest.approx(9 / 128)


@pytest.mark.parametrize(
    ("verdicts", "judge", "words"),
    [
        ("p", None, "they share only 1 of 4 cases"),
        ("pppp", scripted_judge(version="2"), "the judge differs"),
        ("pp--", None, "2 outputs of old have no result"),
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


@pytest.mark.parametrize(
    ("others", "text", "packs"), [([], True, 2), ([], False, 0), ([OK], True, 0)]
)
def test_a_pack_is_written_only_where_it_could_open_the_gate_and_replaces_nothing(
    others, text, packs
):
    certify(), criteria(JUDGED, *others), judged("s", "fppp")
    for _ in range(2):
        gate("criteria.yaml", "s", pack="check.html", text=text)
    assert len(list(Path().glob("check*.html"))) == packs
    assert (
        "a pack's name ends in" in run("gate", "criteria.yaml", "s", "--pack=a.txt", code=2).stderr
    )
