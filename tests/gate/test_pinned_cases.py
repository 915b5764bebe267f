"""Which outputs a run owes, and whether an output answers its pinned case."""

import pytest
from msgspec.structs import replace

from gradetui.gate.cases import (
    Pinned,
    failed_before,
    gap_of,
    is_holdout,
    pinned_hash,
    question_hash,
)
from gradetui.gate.criteria import Approval
from gradetui.gate.criteria_file import LoadedCriterion, approval_hash
from gradetui.gate.falls import case_hash
from gradetui.gate.rows import NOT_IN_RUN, SKIPPED_REPEAT, RowMaker
from gradetui.model.items import Item
from tests.gate.in_memory import TODAY, criterion, evidence

FROM_TRIAGE = {"regression": {"origin": {"item": "i1"}, "failed": ["C"]}}


def item(name="c0", **fields):
    return Item(id=name, case=name, **fields)


def pinned(*cases, holdout=(), repeats=None):
    return Pinned(
        path="",
        version="",
        sha256=pinned_hash(cases),
        cases={case.case: case for case in cases},
        holdout=set(holdout),
        repeats=repeats,
        columns={key.casefold() for case in cases for key in case.metadata},
    )


def owed(words, cases, last_repeats=None, **more):
    pins = pinned(*(item(f"c{n}") for n in range(cases)), **more)
    maker = RowMaker([LoadedCriterion(criterion())])
    return maker.missing(evidence(words).rows, pins, last_repeats or {})


@pytest.mark.parametrize(
    ("words", "cases", "more", "expected"),
    [
        ("p p", 2, {}, ""),
        ("", 2, {}, "c0 c1"),
        ("ppp p", 3, {}, "c2"),
        ("p pp", 2, {"repeats": 3}, "c0 c0 c1"),
        ("p p pp", 3, {"last_repeats": {"c2": 4}}, "c2 c2"),
    ],
)
def test_each_pinned_case_is_owed_an_output_or_its_stated_repeats(words, cases, more, expected):
    rows = owed(words, cases, **more)
    assert [row.case for row in rows] == expected.split()
    assert all(row.gap and row.key is None and row.criteria == {"C"} for row in rows)


def test_a_missing_case_decides_unless_it_is_beside_a_holdout():
    assert [row.decides for row in owed("", 2)] == [True, True]
    assert [row.decides for row in owed("", 2, holdout=["c1"])] == [False, True]


def test_a_skipped_repeat_takes_no_result_or_latency_from_its_sibling():
    rows = evidence("pp p pp", {0: {"latency_ms": 1}}).rows
    [absent] = RowMaker([]).missing(rows, None, {"c0": 3, "c2": 2})
    assert (absent.case, absent.key, absent.latency_ms) == ("c0", None, None)
    assert absent.gap
    assert absent.id not in {row.id for row in rows}


@pytest.mark.parametrize("field", ["input", "context", "expected"])
@pytest.mark.parametrize(
    ("ours", "theirs", "is_same"),
    [
        ("easy", "hard", False),
        (" a  b\n", "a b", True),
        (None, "hard", True),
        ("easy", None, True),
        (' {"a":  1}', {"a": 1}, True),
        ('{"a": 2}', {"a": 1}, False),
        ("[not JSON", "[nor this", False),
    ],
)
def test_an_output_for_another_question_is_unknown(field, ours, theirs, is_same):
    gap = gap_of(item(output="ok", **{field: ours}), item(**{field: theirs}))
    assert (gap is None) is is_same


def test_a_run_cannot_replace_what_its_pinned_case_says():
    case = item(input="Q", context="K", expected="E", group="edge", criteria=["C"])
    case.metadata = {"Limit": 1, "tool_calls": ["pinned"]}
    ours = item(output="ok", group="golden", metadata={"limit": 9, "note": "", "tool_calls": []})
    merged = pinned(case).merge(ours, case)
    metadata = {"Limit": 1, "note": "", "tool_calls": []}
    assert merged == replace(case, output="ok", metadata=metadata)


def test_retrieved_context_does_not_let_a_run_keep_its_own_expectation():
    case = item(expected="pinned")
    assert pinned(case).merge(item(metadata={"case_context": ""}), case).expected == "pinned"


def test_a_chat_of_one_question_is_that_question():
    chat = [{"role": "user", "content": "Q"}]
    assert gap_of(item(output="ok", input=chat), item(input="Q")) is None
    assert gap_of(item(output="ok", input=chat), item(input="R"))


def test_a_run_keeps_what_it_retrieved_and_what_its_case_leaves_out():
    case = item(context="pinned")
    ours = item(input="Q", context="retrieved", metadata={"case_context": "pinned"})
    assert pinned(case).merge(ours, case) == ours


@pytest.mark.parametrize(
    "change",
    [
        *({name: "new"} for name in ("case", "input", "context", "expected", "group")),
        {"criteria": ["C"]},
        {"metadata": {"split": "dev"}},
    ],
)
def test_the_hash_of_pinned_cases_covers_all_that_they_say(change):
    assert pinned_hash([replace(item(), **change)]) != pinned_hash([item()])


def test_only_a_case_from_triage_outside_the_holdout_leaves_the_approved_cases_alone():
    approved, added = pinned(item()).marks, item("c1", metadata=FROM_TRIAGE)
    marks = pinned(item(), added).marks
    assert (marks.original, len(marks.regressions)) == (approved.original, 1)
    assert pinned(item(), added, holdout=["c1"]).marks.original != approved.original
    for typed in ({"group": "regression"}, {"metadata": {"regression": {"origin": "typed"}}}):
        assert pinned(item(), item("c1", **typed)).marks.original != approved.original


def test_a_holdout_is_known_by_its_questions():
    def marks(name, **fields):
        return pinned(item(name, **fields), holdout=[name]).marks.holdout

    assert marks("c0", input="Q") == marks("renamed", input="Q") != marks("c0", input="R")
    assert marks("c0") != marks("c1")


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("Held-out", True),
        ("hold out", True),
        ("dev", False),
        ("Development", False),
        ("x", None),
        (None, False),
    ],
)
def test_the_names_of_the_splits(split, expected):
    assert is_holdout(item(metadata={"split": split})) is expected


def test_a_regression_case_is_marked_by_triage_or_by_its_group():
    assert failed_before(item(metadata=FROM_TRIAGE)) == ("C",)
    assert failed_before(item(group="Regression")) == ()
    assert failed_before(item(metadata={"regression": {"origin": {"item": "i1"}}})) == ()
    assert failed_before(item()) is None


@pytest.mark.parametrize("mark", [{"group": "regression"}, {"metadata": FROM_TRIAGE}])
def test_a_row_is_a_regression_case_by_either_mark_alone(mark):
    maker = RowMaker([LoadedCriterion(criterion())])
    assert maker.row(1, item(), item(**mark), None).failed_before is not None


def test_the_marks_hold_the_repeats_that_are_asked_for():
    assert [pinned(item(), repeats=n).marks.repeats for n in (None, 3)] == [1, 3]


def test_a_missing_output_says_why_it_was_owed():
    rows = owed("pp pp p", 4, last_repeats={"c0": 3}, repeats=2)
    fewer = "each pinned case needs 2 outputs, and this one has fewer"
    assert [row.gap for row in rows] == [SKIPPED_REPEAT, fewer, NOT_IN_RUN, NOT_IN_RUN]


def test_the_hashes_that_are_stored_never_change():
    asked = item(input="Q", expected="E")
    marks = pinned(asked, item("c1", metadata=FROM_TRIAGE), holdout=["c0"]).marks
    assert (marks.regressions, marks.holdout) == (["022b65879499ddec"], ["8021746b6195"])
    assert (question_hash(asked), case_hash("c0")) == ("da53dc50.43e6e2be", "868d83cdb9abadea")
    assert (
        approval_hash(
            Approval(by="A", date=TODAY, version="1"), {"C": {"threshold": "t"}}, marks, False
        )
        == "270366c6235fc3e6"
    )


def test_an_expected_chat_is_compared_to_its_last_turn():
    def expecting(answer):
        chat = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": answer}]
        return item(output="ok", expected=chat)

    assert gap_of(expecting("easy"), expecting("hard"))
    assert gap_of(
        item(output="ok", expected=[{"role": "user", "content": "Q"}]), item(expected="Q")
    )
