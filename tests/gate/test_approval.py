"""An approval covers these criteria, and stored hashes outlive new fields."""

from pathlib import Path

import msgspec
import pytest

from gradetui.api import gate
from gradetui.gate.checks.check import Check, CheckExample
from gradetui.gate.criteria import Criterion
from gradetui.gate.criteria_file import read_criteria
from gradetui.model.rubric import Policy
from tests.gate.scenes import APPROVED, JUDGED, OK, criteria, first, rows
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
        ("baseline: last", "baseline: none"),
        ("regressions: must_pass", "regressions: report"),
        ("cases.jsonl", "fewer.jsonl"),
        ("- cases\n", "  []\n"),
        ("version: v1", "version: v2"),
    ],
)
def test_any_later_change_to_a_bar_is_unapproved(old, new):
    rows("cases.jsonl", {}, {}), rows("fewer.jsonl", {}), rows("run.jsonl", "ok", "ok")
    top = {"baseline": "last", "regressions": "must_pass", "require": ["cases"]}
    own = {"approved": dict(APPROVED), "threshold": 0.5, "behaviour": "Old words"}
    criteria(OK | own, cases="cases.jsonl", **top)
    approve()
    edit("Old words", "New words")
    assert first().status == "pass"
    edit(old, new)
    assert first().status == "unknown"
    assert "changed since Zoë: lead approved" in first().reason
    approve()
    assert first().status == "pass"


def test_naming_a_baseline_after_the_first_release_needs_no_new_approval():
    criteria(OK, baseline="none"), rows("run.jsonl", "ok")
    approve()
    edit("baseline: none", "baseline: last")
    assert first().status == "pass"


@pytest.mark.parametrize("names_version", [False, True])
def test_a_typed_approval_never_carries_over_to_a_new_version(names_version):
    def under(version, **bars):
        approval = APPROVED | ({"version": version} if names_version else {})
        criteria(OK | bars, version=version, approved=approval)
        return gate("criteria.yaml", rows("run.jsonl", "ok"), keep=True)

    assert under("v1").open
    for _ in range(2):
        assert "for version v1, and this is v2" in under("v2", threshold=0.5).criteria[0].reason
    assert under("v1").open


def test_criteria_that_differ_from_a_kept_decision_need_a_new_version():
    criteria(OK), gate("criteria.yaml", rows("run.jsonl", "ok"), keep=True)
    before = criteria(OK | {"threshold": 0.5}).read_bytes()
    assert "C needed 100%, not 50%" in approve(code=2).stderr
    assert Path("criteria.yaml").read_bytes() == before
    approve("--version", "2.10")
    decision = gate("criteria.yaml", "run.jsonl")
    assert (decision.open, decision.criteria_file.version) == (True, "2.10")


def test_approve_names_a_criterion_whose_own_approval_is_stale():
    criteria(OK | {"approved": APPROVED | {"version": "v0"}})
    assert "is for version v0" in " ".join(approve(code=3).stdout.split())


def every_kind_of_term():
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
def test_a_new_field_changes_the_hash_only_once_it_is_set(kind, value):
    loaded = read_criteria(every_kind_of_term())
    judged, checked, _ = loaded.criteria
    if kind is Policy:
        judged.rubric.calibration = with_new_field(judged.rubric.calibration, **value)
    elif kind is Check:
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
