"""Which criteria cover a case, and which may have been meant to."""

import pytest
from msgspec.structs import replace

from gradetui.gate.checks.check import Check
from gradetui.gate.criteria import Criteria
from gradetui.gate.criteria_file import LoadedCriterion
from gradetui.gate.rows import RowMaker
from gradetui.model.items import Item
from tests.gate.in_memory import criterion
from tests.support import RUBRIC

BOTH = {"group": ["edge-case", "advers*"], "locale": "en"}


def case(group=None, **metadata):
    return Item(id="i", case="c", group=group, metadata=metadata)


def narrow(id, applies_to, rubric=None):
    return LoadedCriterion(criterion(id, applies_to=applies_to), rubric)


def scope(item, *criteria):
    """The criteria that cover the item, and those that may have been meant to."""
    row = RowMaker(criteria).row(1, item, item, None)
    return row.criteria, row.doubted_by


@pytest.mark.parametrize(
    ("item", "alone", "beside_another"),
    [
        (case("Edge-Case", locale="en"), "covered", "covered"),
        (case("edge case", locale="en"), "doubted", "doubted"),
        (case("edge_case", locale=["fr", "EN"]), "doubted", "doubted"),
        (case(locale="en"), "doubted", "outside"),
        (case("adversarial", locale=" "), "doubted", "outside"),
        (case(locale="fr"), "outside", "outside"),
        (case("golden", locale="en"), "outside", "outside"),
    ],
)
def test_a_case_is_doubted_if_it_misses_by_spelling_or_by_a_blank_and_nothing_covers_it(
    item, alone, beside_another
):
    for others, expected in (([], alone), ([narrow("D", "all")], beside_another)):
        covering, doubting = scope(item, narrow("C", BOTH), *others)
        assert ("C" in covering, "C" in doubting) == (expected == "covered", expected == "doubted")


def test_a_star_asks_for_a_value_so_a_blank_is_outside_it():
    assert scope(case(), narrow("C", {"group": "*"})) == (set(), set())


def test_a_rubrics_applies_to_is_doubted_like_the_criterions():
    rubric = replace(RUBRIC, applies_to={"locale": "en-GB"})
    both = narrow("C", {"group": "edge"}, rubric)
    assert scope(case("edge", locale="en_GB"), both) == (set(), {"C"})


def test_a_case_that_is_left_out_for_another_reason_is_not_doubted():
    rubric = replace(RUBRIC, id="meets-expectation", applies_to={"group": "edge"})
    code_only = case("edge", **{"assert": [{"type": "is-json"}]})
    for applies_to, item in (("tagged", case()), ("all", code_only)):
        assert scope(item, narrow("C", applies_to, rubric)) == (set(), set())


def test_each_criterion_is_told_its_own_entries_that_matched_no_case():
    maker = RowMaker([narrow("C", BOTH), narrow("D", {"tier": "gold"})])
    item = case("edge-case", locale="en")
    maker.row(1, item, item, None)
    assert maker.unmatched == {"C": [("group", "advers*")], "D": [("tier", "gold")]}


def test_top_level_settings_reach_the_criteria_that_can_use_them():
    judged = {"rubric": "r", "check": None}
    listed = [
        criterion("judged", judge="j", **judged),
        criterion("heuristic", rubric="r", check=Check(contains=["ok"], heuristic=True)),
        criterion("people", judge=" Human", **judged),
        criterion("own", judge="j", spot_check=False, slice_by=["tier"], **judged),
        criterion("exact"),
    ]
    Criteria(criteria=listed, spot_check=True, slice_by=["locale"])
    assert [one.id for one in listed if one.spot_check] == ["judged", "heuristic"]
    assert [one.id for one in listed if one.slice_by != ["locale"]] == ["own"]
