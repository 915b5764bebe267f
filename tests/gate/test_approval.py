"""An approval covers these criteria, and stored hashes outlive new fields."""

import re
from fractions import Fraction
from pathlib import Path
from random import Random

import msgspec
import pytest

from gradetui import api
from gradetui.api import gate
from gradetui.gate.checks.check import KEYS, Check, CheckExample, Option
from gradetui.gate.criteria import Criterion
from gradetui.gate.criteria_file import read_criteria
from gradetui.gate.estimate import chance_closed_by_noise
from gradetui.model.rubric import Policy
from tests.gate.scenes import JUDGED, OK, certify, criteria, first, rows
from tests.support import give_labels, make_session, numbered_items, run, write

BODY = "criteria:\n  - {id: C, check: {contains: ok}}  # the one bar\n"


def approve(*more, code=0):
    return run("approve", "criteria.yaml", "--by", "Zoë: lead", *more, code=code)


def edit(old, new):
    text = Path("criteria.yaml").read_text("utf-8")
    assert old in text
    write("criteria.yaml", text.replace(old, new))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        f"# Größe 🙂\nversion: 1.10\n{BODY}",
        f"\ufeff# one\napproved: {{by: A, date: 2020-01-01}}  # two\n{BODY}",
        f"approved:  # one\n  by: 'A'  # two\n  # three\n  date: 2020-01-01\n# four\n{BODY}",
        f"approved:\n  by: A\n  date: 2020-01-01\n  reference: |\n    long\n{BODY}",
        f"{BODY}Approved:\n",
        '{"criteria": [{"id": "C", "check": {"contains": "ok"}}]}\n',
    ],
)
def test_approving_keeps_comments_and_opens_the_gate(text, newline):
    path = Path("criteria.yaml")
    path.write_text(text, "utf-8", newline=newline)
    approve("--reference", "#12")
    written = path.read_bytes()
    approve("--reference", "#12")
    assert path.read_bytes() == written
    for line in text.splitlines():
        assert line.partition("# ")[2] in written.decode()
    assert written.startswith(b"\xef\xbb\xbf") == text.startswith("\ufeff")
    decision = gate(path, rows("run.jsonl", "ok"))
    assert decision.open
    assert decision.criteria_file.approved.reference == "#12"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("threshold: 0.5", "threshold: 0.4"),
        ("contains: ok", "forbidden: x"),
        ("regressions: must_pass", "regressions: report"),
        ("cases.jsonl", "fewer.jsonl"),
        ("- cases\n", "  []\n"),
        ("{C: next}", "{C: after 12345678}"),
    ],
)
def test_any_later_change_to_a_bar_is_unapproved(old, new):
    rows("cases.jsonl", {}, {}), rows("fewer.jsonl", {}), rows("run.jsonl", "ok", "ok")
    top = {"baseline": "last", "regressions": "must_pass", "require": ["cases"]}
    own = {"threshold": 0.5, "max_drop": 0, "behaviour": "Old words"}
    criteria(OK | own, cases="cases.jsonl", **top)
    approve()
    edit("Old words", "New words")
    assert first().status == "pass"
    edit(old, new)
    assert first().status == "unknown"
    assert "changed since Zoë: lead approved" in first().reason
    approve()
    assert first().status == "pass"


def test_the_version_is_only_a_name_and_plans_set_no_bar():
    criteria(OK), gate("criteria.yaml", rows("run.jsonl", "ok"), keep=True)
    edit("version: v1\n", "version: v2\nmonitoring: Weekly\nrollback: Pin v1\n")
    decision = gate("criteria.yaml", "run.jsonl")
    assert (decision.open, decision.criteria_file.version) == (True, "v2")
    assert (decision.criteria_file.monitoring, decision.criteria_file.rollback) == (
        "Weekly",
        "Pin v1",
    )


def test_a_typed_approval_is_none_until_approve_has_run():
    criteria(OK, approved={"by": "Lead", "date": "2020-01-01"}), rows("run.jsonl", "ok")
    assert "was typed" in first().reason
    assert "Next: gradetui approve" in run("gate", "criteria.yaml", "run.jsonl", code=3).stdout
    approve()
    assert first().status == "pass"


def test_a_dict_is_approved_and_gated_like_a_file():
    bars = {"criteria": [{"id": "C", "check": {"forbidden": "paid, in full"}, "max_drop": 0}]}
    outputs = [{"output": "Pending."}]
    assert not gate(bars, outputs)
    api.approve(bars, by="Lead")
    assert gate(bars, outputs)
    bars["criteria"][0]["threshold"] = 0.5
    assert not gate(bars, outputs)
    with pytest.raises(api.GradetuiError, match="'treshold' is not a known key"):
        gate({"criteria": [OK | {"treshold": 1}]}, outputs)


def test_a_python_object_in_a_dict_is_not_searched_for_as_its_repr():
    bars = {"criteria": [{"id": "C", "check": {"forbidden": {"paid"}}}]}
    api.approve(bars, by="Lead")
    assert gate(bars, [{"output": "It is paid."}]).status == "fail"
    bars["criteria"][0]["check"] = {"not_regex": re.compile("paid")}
    with pytest.raises(api.GradetuiError, match="no file could"):
        api.approve(bars, by="Lead")


def notes(*entries, **top):
    return " ".join(api.approve(criteria(*entries, **top), by="Lead").notes)


def test_approve_says_how_often_noise_would_close_the_gate():
    certify()  # the judge failed 1 of 40 sound outputs
    rows("cases.jsonl", *[{}] * 40)
    assert "on 4 in 20 flawless runs of 40 cases" in notes(
        JUDGED | {"threshold": 0.95}, cases="cases.jsonl"
    )
    assert notes(JUDGED | {"threshold": 0.8}, cases="cases.jsonl") == ""


@pytest.mark.parametrize("max_drop", [None, Fraction(2, 100)])
def test_the_chance_of_a_false_alarm_is_what_a_simulation_finds(max_drop):
    chance, closed = Random(1), 0
    for _ in range(4000):
        before, now = (sum(chance.random() < 0.05 for _ in range(100)) for _ in range(2))
        closed += now > 6 or (max_drop is not None and now - before > 2)
    expected = chance_closed_by_noise(100, 0.05, Fraction(94, 100), max_drop)
    assert closed / 4000 == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("count", "said"), [(40, "one newly"), (50, "two newly"), (100, None)])
def test_approve_says_when_max_drop_is_under_two_cases(count, said):
    rows("cases.jsonl", *[{}] * count)
    text = notes(OK | {"max_drop": "2%"}, cases="cases.jsonl")
    assert said in text if said else "newly" not in text


@pytest.mark.parametrize("label", ["pass", "fail"])
def test_approve_names_a_python_check_with_no_failing_example(label):
    write("g.py", "def get_assert(output, context):\n    return True\n")
    check = {"python": "g.py", "examples": [{"output": "No", "label": label}]}
    assert ("P's Python check" in notes({"id": "P", "check": check})) is (label == "pass")


def every_kind_of_term():
    rows("cases.jsonl", {})
    write("g.py", "def get_assert(output, context):\n    return True\n")
    examples = [{"output": "ok", "label": "pass", "why": "Plain"}]
    judged = {"id": "J", "rubric": "strict.yaml", "judge": "j", "max_drop": 0, "every_slice": True}
    write("strict.yaml", "id: s\nquestion: So?\ncalibration: {strict: true}\n")
    check = {"id": "C", "check": {"contains": "ok", "examples": examples}, "required": False}
    python = {"id": "P", "check": {"python": "g.py"}, "applies_to": {"group": "a*"}}
    return criteria(judged, check, python, cases="cases.jsonl", spot_check=True)


RELEASED_HASH = "2a389a223d654836046df3ce2fdbbabb08425752e896e2f73abed50b9ebd335d"


def test_the_criteria_hash_is_the_released_one():
    assert read_criteria(every_kind_of_term()).sha256 == RELEASED_HASH


def with_new_field(struct, **value):
    """The struct as a later release would have it, with one more optional field."""
    extra = [("later", int, 7), ("more", list, [])]
    kind = msgspec.defstruct("Later", extra, bases=(type(struct),), kw_only=True)
    return kind(**msgspec.structs.asdict(struct), **value)


@pytest.mark.parametrize("kind", [Policy, Check, CheckExample, Criterion])
@pytest.mark.parametrize("value", [{}, {"later": 8}])
def test_a_new_field_changes_the_hash_only_once_it_is_set(kind, value, monkeypatch):
    loaded = read_criteria(every_kind_of_term())
    judged, checked, _ = loaded.criteria
    if kind is Policy:
        judged.rubric.calibration = with_new_field(judged.rubric.calibration, **value)
    elif kind is Check:
        monkeypatch.setitem(KEYS, "later", Option())
        later = with_new_field(checked.check.check, **value)
        checked.check = msgspec.structs.replace(checked.check, check=later)
    elif kind is CheckExample:
        examples = checked.criterion.check.examples
        examples[0] = with_new_field(examples[0], **value)
    else:
        judged.criterion = with_new_field(judged.criterion, **value)
    assert (loaded.sha256 == RELEASED_HASH) is (not value)


def test_white_space_in_a_rubric_changes_nothing():
    criteria(JUDGED | {"judge": "human"})
    give_labels(make_session("s", numbered_items(1)), {"i0": "pass"})
    approve()
    assert gate("criteria.yaml", "s", keep=True).open
    write("rubrics/correct.yaml", "id: correct\nquestion: Is the  answer correct?\n")
    assert gate("criteria.yaml", "s", keep=True).open
    assert "changed" not in run("history").stdout
