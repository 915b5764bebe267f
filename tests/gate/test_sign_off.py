"""What an approval covers, and what a kept decision holds later criteria to."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from gradetui.gate.approval import ApprovalCheck, approval_hash
from gradetui.gate.cases import CaseMarks
from gradetui.gate.checks.check import Check, CheckExample
from gradetui.gate.criteria import Criteria
from gradetui.gate.decision import JudgeUsed
from gradetui.gate.falls import CaseResults
from gradetui.gate.kept_decisions import changes_under_version, holdout_runs, terms_of, to_keep
from gradetui.model.rubric import Policy
from tests.gate.in_memory import APPROVAL, NOW, RUN, TODAY, criterion, decided, evidence, facts
from tests.support import RUBRIC

MARKS = CaseMarks(original="a", regressions=["r"], repeats=2, holdout=["h"])


def written(*listed, **top):
    return Criteria(criteria=list(listed or [criterion()]), **{"approved": APPROVAL, **top})


def terms(criteria):
    return {one.id: terms_of(criteria, one, None, "check", None) for one in criteria.criteria}


def kept(criteria, marks=MARKS, **more):
    decision = decided(criteria, *(evidence("p") for _ in criteria.criteria), **more)
    return to_keep(decision, criteria, terms(criteria), marks, CaseResults("", "", {}), NOW)


def is_approved(criteria, history=(), marks=MARKS, changed=()):
    known = facts(criteria.version, changed)
    check = ApprovalCheck(criteria, known, terms(criteria), marks, history, TODAY)
    return check.problem(criteria.criteria[0]) is None


def signed(criteria):
    sha256 = approval_hash(criteria.version, terms(criteria), MARKS, criteria.is_first_release)
    return replace(APPROVAL, version=criteria.version, sha256=sha256)


def changes(history, criteria, marks=MARKS):
    return changes_under_version(history, criteria, [terms(criteria)], marks)


@pytest.mark.parametrize(("days", "counts"), [(1, True), (2, False)])
def test_an_approval_may_be_dated_one_day_ahead_and_no_more(days, counts):
    approval = replace(APPROVAL, date=TODAY + timedelta(days))
    assert is_approved(written(approved=approval)) is counts


def test_changed_criteria_are_unapproved_whoever_signed():
    assert not is_approved(written(approved=signed(written())), changed=["D was dropped"])


@pytest.mark.parametrize(
    ("marks", "counts"),
    [
        (replace(MARKS, regressions=["r", "new"]), True),
        (replace(MARKS, original="b"), False),
        (replace(MARKS, repeats=1), False),
        (None, False),
    ],
)
def test_pinned_cases_may_gain_regression_cases_and_change_no_further(marks, counts):
    assert is_approved(written(approved=signed(written())), marks=marks) is counts
    assert (not changes([kept(written())], written(), marks)) is counts


def test_a_kept_decision_notices_a_lost_regression_case_and_new_pinning():
    assert changes([kept(written())], written(), replace(MARKS, regressions=["other"]))
    assert changes([kept(written(), None)], written())
    assert not changes([kept(written(), None)], written(), None)


def test_a_criterions_own_signature_is_checked_too():
    approval = signed(written())
    assert is_approved(written(criterion(approved=approval), approved=None))
    assert not is_approved(written(criterion(approved=approval, threshold=0.5), approved=None))


@pytest.mark.parametrize("version", [None, "2"])
def test_a_typed_approval_belongs_to_the_first_version_that_it_was_kept_under(version):
    history = [kept(written(approved=None)), kept(written()), kept(written(version="2"))]
    typed = replace(APPROVAL, version=version)
    assert not is_approved(written(version="2", approved=typed), history)
    for new in ({"by": "Another"}, {"reference": "CHG-2"}, {"date": TODAY - timedelta(1)}):
        assert is_approved(written(version="2", approved=replace(typed, **new)), history)


def test_one_person_may_sign_two_versions_in_a_day():
    second = written(version="2", approved=signed(written(version="2")))
    assert is_approved(second, [kept(written())])


def test_criteria_are_held_to_each_decision_of_their_version_that_found_no_change():
    lowered = written(criterion(threshold=0.5))
    assert changes([kept(lowered), kept(written())], lowered) == ["C needed 100%, not 50%"]
    assert not changes([kept(written(), changed=["C was added"])], lowered)
    assert not changes([kept(written(version="0"))], lowered)


def test_every_change_is_named_and_an_unchanged_term_hides_none():
    before = written(criterion(approved=APPROVAL, max_drop=0), criterion("D"), criterion("E"))
    now = written(criterion("A"), criterion(), criterion("D", required=False))
    assert changes([kept(before)], now) == [
        "E was dropped",
        "A was added",
        "C has another max_drop",
        "C has lost its own approval",
        "D was required",
    ]


def bar(fields=None, top=None, rubric=RUBRIC, check="check", judge="judge"):
    criteria = written(criterion(**{"rubric": "r", "judge": "j", **(fields or {})}), **(top or {}))
    return terms_of(criteria, criteria.criteria[0], rubric, check, judge)


def test_whatever_sets_a_bar_has_its_own_hash():
    example = CheckExample(output="ok", label="pass")
    bars = [
        bar(),
        bar({"threshold": 0.5}),
        bar({"required": False}),
        bar({"max_drop": 0}),
        bar({"applies_to": "tagged"}),
        bar({"spot_check": True}),
        bar({"every_slice": True}),
        bar({"every_slice": True, "slice_by": ["locale"]}),
        bar({"check": Check(contains=["ok"], heuristic=True)}),
        bar({"check": Check(contains=["ok"], examples=[example])}),
        bar(top={"regressions": "must_pass"}),
        bar(top={"require": ["model"]}),
        bar(rubric=replace(RUBRIC, question="Another?")),
        bar(rubric=replace(RUBRIC, applies_to={"group": "edge"})),
        bar(rubric=replace(RUBRIC, calibration=Policy(strict=True))),
        bar(check="another"),
        bar(judge="another"),
    ]
    assert len({str(one) for one in bars}) == len(bars)


@pytest.mark.parametrize(
    "fields",
    [{"behaviour": "New"}, {"slice_by": ["locale"]}, {"rubric": "moved"}, {"approved": APPROVAL}],
)
def test_what_sets_no_bar_changes_no_hash(fields):
    assert bar(fields) == bar()


def test_a_holdout_counts_the_runs_of_decisions_that_share_a_case_with_it():
    def used(id, marks):
        return kept(written(), marks, run=replace(RUN, id=id))

    history = [
        replace(used("a", MARKS), baseline=replace(RUN, id="its baseline")),
        used("b", replace(MARKS, holdout=["other"])),
        used("c", None),
        used(RUN.id, MARKS),
    ]
    assert holdout_runs(history, MARKS, [RUN]) == 3


def test_a_kept_decision_quotes_no_filter_and_no_tag_of_the_leads():
    run = replace(RUN, where=["customer=secret"])
    criteria = written()
    decision = replace(decided(criteria, evidence("f"), run=run), baseline=run)
    result = decision.criteria[0]
    result.failure_causes = {"secret": 1, "another secret": 2, "tool": 1}
    result.judges = [JudgeUsed(name="j", problems=["secret"], remedy="secret")]
    record = to_keep(decision, criteria, terms(criteria), MARKS, CaseResults("", "", {}), NOW)
    assert "secret" not in repr(record)
    assert record.criteria[0].failure_causes == {"other": 3, "tool": 1}


def test_a_criterion_that_keeps_its_own_approval_has_not_changed():
    own = written(criterion(approved=APPROVAL))
    assert not changes([kept(own)], own)
