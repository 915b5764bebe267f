"""From one criterion's outcomes to its status, and from the statuses to the gate."""

from datetime import timedelta
from fractions import Fraction

import pytest

from gradetui.gate.checks.check import Check
from gradetui.gate.criteria import Criteria, Waiver
from gradetui.gate.outcomes import Outcome, RunRow, Tally, pass_rate, worse
from gradetui.gate.rules import NO_CAUSE, by_cause, p95_of
from tests.gate.in_memory import TODAY, VERDICTS, assessed, criterion, decided, evidence, reviewed

EDGE, GOLDEN = {"group": "edge"}, {"group": "golden"}
MUST_PASS = {"regressions": "must_pass"}


def waiver(days=0, id="C"):
    expires = TODAY + timedelta(days)
    return Waiver(criterion=id, approver="Example owner", reason="Known", expires=expires)


@pytest.mark.parametrize(
    ("words", "status"),
    [("p p p f", "pass"), ("p p u f", "unknown"), ("p u f f", "fail"), ("", "unknown")],
)
def test_unknowns_decide_only_where_they_could_change_the_status(words, status):
    assert assessed(evidence(words), threshold=0.75).status == status


def test_nothing_counted_never_passes():
    assert pass_rate([]).against(Fraction(1, 2)) == "unknown"


@pytest.mark.parametrize(("first", "second"), ["pu", "pf", "uf"])
def test_an_output_that_needs_two_passes_gets_the_worse_outcome(first, second):
    better, poorer = Outcome(VERDICTS[first]), Outcome(VERDICTS[second])
    assert worse(better, poorer) == worse(poorer, better) == poorer


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("ppp p p f", "pass"),
        ("p p p ffffff", "pass"),
        ("pppppp p u f", "unknown"),
        ("pppppp p f f", "fail"),
    ],
)
def test_each_case_weighs_the_same_however_often_it_ran(words, status):
    assert assessed(evidence(words), threshold=0.75).status == status


def test_repeating_a_case_that_passes_does_not_lift_its_slice():
    found = evidence("ppp f p p", {0: EDGE, 1: EDGE})
    assert assessed(found, threshold=0.75).status == "pass"
    result = assessed(found, threshold=0.75, every_slice=True)
    assert result.status == "fail"
    assert "Every slice needs 75%, which is missed in edge" in result.reason


@pytest.mark.parametrize(("letter", "status"), VERDICTS.items())
def test_every_slice_includes_the_cases_that_are_in_none(letter, status):
    found = evidence(f"p {letter}", {0: EDGE})
    assert assessed(found, threshold=0.5, every_slice=True).status == status


def test_every_slice_of_a_field_that_no_case_has_is_unknown():
    assert assessed(evidence("p"), every_slice=True).status == "unknown"
    found = evidence("p", {0: EDGE})
    assert assessed(found, every_slice=True, slice_by=["Group"]).status == "pass"
    assert assessed(found, every_slice=True, slice_by=["group", "locale"]).status == "unknown"


@pytest.mark.parametrize(("letter", "status"), VERDICTS.items())
@pytest.mark.parametrize("decides", [True, False])
def test_a_regression_case_that_must_pass_outweighs_the_threshold(letter, status, decides):
    found = evidence(f"p {letter}", {1: {"failed_before": (), "decides": decides}})
    assert assessed(found, threshold=0.5, top=MUST_PASS).status == status
    assert assessed(found, threshold=0.5).status == "pass"


@pytest.mark.parametrize(("failed_before", "status"), [(("C",), "fail"), (("other",), "pass")])
def test_a_slow_regression_case_fails_only_if_it_was_added_for_being_slow(failed_before, status):
    found = evidence("f" + " p" * 19, {0: {"failed_before": failed_before}})
    assert assessed(found, check=Check(latency_p95_ms=9), top=MUST_PASS).status == status


def test_development_cases_beside_a_holdout_decide_nothing_either_way():
    development = {n: {"decides": False} for n in (1, 2)}
    assert assessed(evidence("f p p", development), threshold=0.5).status == "fail"
    result = assessed(evidence("p f u", development))
    assert (result.status, result.development) == ("pass", Tally(0, 1, 1))


def test_the_p95_is_by_nearest_rank_over_the_deciding_outputs():
    rows = [RunRow("", "", 1, latency_ms=time) for time in range(21)]
    rows += [RunRow("", "", 1, latency_ms=time) for time in (None, -1, -1)]
    rows += [RunRow("", "", 1, "no output", None, 99), RunRow("", "", 1, None, None, 99, False)]
    assert list(map(p95_of, (rows, rows[:20], rows[:1], rows[21:]))) == [19, 18, 0, None]


@pytest.mark.parametrize("found", [{"doubts": ["Why."]}, {"spot_checks_due": ["j"]}])
def test_a_doubt_stops_a_pass_and_excuses_no_fail(found):
    assert assessed(evidence("p", **found)).status == "unknown"
    assert assessed(evidence("f", **found)).status == "fail"


def test_hidden_fails_follow_the_published_formula():
    result = assessed(reviewed("pppPFFOf", missed=1, caught=4), threshold=0.625)
    assert result.hidden_fails == pytest.approx(2 * (1 + 1) / (4 + 1) * 3 / 4)


def test_labelling_the_passes_that_are_asked_for_settles_a_charge():
    outputs = list("p" * 36 + "OOFF")
    bar = {"threshold": 0.9375}
    result = assessed(reviewed("".join(outputs)), **bar)
    assert (result.status, len(result.to_check)) == ("unknown", 27)
    for id in result.to_check:
        assert assessed(reviewed("".join(outputs)), **bar).status == "unknown"
        outputs[int(id[1:]) - 1] = "P"
    assert assessed(reviewed("".join(outputs)), **bar).status == "pass"


@pytest.mark.parametrize(("fails", "needed", "likely"), [(7, 2, True), (25, 20, False)])
def test_a_fail_says_how_far_the_judges_mistakes_explain_it(fails, needed, likely):
    found = reviewed("f" * fails + "p" * (100 - fails), false_alarms=2)
    result = assessed(found, threshold=0.95)
    alarm = result.false_alarm
    assert (result.status, len(result.to_check)) == ("fail", fails)
    assert (alarm.fails, round(alarm.expected), alarm.needed, alarm.likely) == (
        fails,
        6,
        needed,
        likely,
    )


def test_nobody_is_asked_where_labels_could_not_help():
    for result in (
        assessed(reviewed("FFfp"), threshold=0.75),
        assessed(reviewed("fp"), required=False),
    ):
        assert (result.status, result.to_check, result.false_alarm) == ("fail", [], None)


@pytest.mark.parametrize(
    ("outputs", "status", "hidden"),
    [
        ("pppppppOFF", "unknown", 2),
        ("PPPPPPPOFF", "pass", None),
        ("ppppppppFF", "pass", None),
        ("pppppppOOF", "pass", None),
        ("ppppppOFFF", "fail", None),
    ],
)
def test_misses_are_charged_only_where_overturning_reached_the_threshold(outputs, status, hidden):
    result = assessed(reviewed(outputs), threshold=0.8)
    assert (result.status, result.hidden_fails) == (status, hidden)


@pytest.mark.parametrize(("every_slice", "status"), [(False, "pass"), (True, "unknown")])
def test_misses_are_charged_in_each_slice_that_must_pass(every_slice, status):
    found = reviewed("pppOF" + "p" * 10, dict.fromkeys(range(5), EDGE))
    assert assessed(found, threshold=0.8, every_slice=every_slice).status == status


@pytest.mark.parametrize(
    ("waivers", "blocks"),
    [
        ([waiver(0)], False),
        ([waiver(-1)], True),
        ([waiver(-1), waiver(0, " c ")], False),
        ([waiver(0, "other")], True),
    ],
)
@pytest.mark.parametrize("words", ["f", "u"])
def test_an_exception_holds_for_its_own_criterion_through_its_last_day(words, waivers, blocks):
    assert assessed(evidence(words), top={"exceptions": waivers}).blocks is blocks


@pytest.mark.parametrize("words", ["p", "f"])
def test_no_exception_excuses_a_missing_approval(words):
    result = assessed(evidence(words), veto="Unapproved.", top={"exceptions": [waiver()]})
    assert (result.status, result.blocks, result.exception) == ("unknown", True, None)


@pytest.mark.parametrize(
    ("required", "advisory", "status"),
    [("pp", "f", "pass"), ("pu", "f", "unknown"), ("uf", "p", "fail"), ("", "p", "unknown")],
)
def test_the_gate_takes_the_worst_of_the_required_criteria(required, advisory, status):
    listed = [criterion(f"C{n}") for n in range(len(required))] + [criterion(required=False)]
    decision = decided(Criteria(criteria=listed), *map(evidence, required + advisory))
    assert decision.status == status


def test_an_excepted_failure_leaves_the_gate_to_the_other_criteria():
    criteria = Criteria(criteria=[criterion(), criterion("D")], exceptions=[waiver()])
    assert decided(criteria, evidence("f"), evidence("u")).status == "unknown"
    decision = decided(criteria, evidence("f"), evidence("p"))
    assert decision == ("pass", "Open by exception: C did not pass.")


def test_an_advisory_criterion_blocks_nothing_and_a_passing_one_shows_no_exception():
    assert not assessed(evidence("f"), required=False).blocks
    assert assessed(evidence("p"), top={"exceptions": [waiver()]}).exception is None


def test_the_worst_slice_decides_when_cases_are_counted_once():
    found = evidence("ppp f ppp u p p p p", {0: EDGE, 1: EDGE, 2: GOLDEN, 3: GOLDEN})
    assert assessed(found, threshold=0.75, every_slice=True).status == "fail"


def test_a_slice_counts_each_of_its_outputs_under_its_own_field():
    english = {"group": "edge", "slices": (("locale", "en"), ("tier", "gold"))}
    found = evidence("p p f", {0: english, 1: english, 2: {"slices": (("locale", " EN"),)}})
    [one] = assessed(found, slice_by=["locale"]).slices
    assert (one.group, one.passed, one.failed) == ("en", 2, 1)


def test_a_result_names_what_failed_again_and_what_is_flaky():
    result = assessed(evidence("pf f p u", {n: {"failed_before": ()} for n in (1, 2)}))
    assert (result.regressions, result.flaky) == (["c1"], ["c0"])
    assert (result.failing, result.unknown_items, result.total) == (["i2", "i3"], ["i5"], 5)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("p p", "2/2 (100%) passed, where 50% is needed."),
        ("p u", "1/2 (50%) passed, where 50% is needed."),
        ("f f", "0/2 (0%) passed, where 50% is needed."),
        (
            "f f u",
            "0/3 (0%) passed, where 50% is needed. It falls short even with the 1 unknown. Why.",
        ),
        ("f u", "0/2 (0%) passed, where 50% is needed. 1 is unknown. Why."),
        ("u u", "No output has a result. Why."),
        ("", "No case falls under it."),
    ],
)
def test_the_reason_says_what_the_unknowns_mean(words, reason):
    assert assessed(evidence(words, problems=["Why."]), threshold=0.5, max_drop=0).reason == reason


def test_the_reason_names_each_criterion_by_its_status():
    listed = [criterion(id, threshold=0.5) for id in "UFPEX"] + [criterion("A", required=False)]
    criteria = Criteria(criteria=listed, exceptions=[waiver(0, "E"), waiver(-1, "X")])
    decision = decided(criteria, *map(evidence, ["u", "f", "p u", "f", "f", "f"]))
    assert decision.reason == "F failed; X failed; U is not known."


def test_a_latency_result_gives_the_p95_beside_its_limit():
    result = assessed(evidence("f", {0: {"latency_ms": 9.5}}), check=Check(latency_p95_ms=9))
    assert (result.latency_p95_ms, result.latency_limit_ms) == (9.5, 9)
    assert result.reason.startswith("p95 is 10 ms, where the limit is 9 ms.")


def test_failures_are_counted_by_cause_with_the_untriaged_last():
    causes = {1: "tool", 2: "prompt", 3: "prompt"}
    counted = by_cause([1, 2, 3, 4, None, 5], causes)
    assert list(counted.items()) == [("prompt", 2), ("tool", 1), (NO_CAUSE, 3)]
    assert (by_cause([1], causes), by_cause([4], causes)) == ({"tool": 1}, {})
