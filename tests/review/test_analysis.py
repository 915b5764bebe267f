from random import Random

import pytest
from scipy.stats import fisher_exact, hypergeom

from gradetui.calibration.rubric_state import Scored
from gradetui.ledger.statistics import count
from gradetui.model.verdicts import Reply
from gradetui.review.comparison import compare_judges
from gradetui.review.slices import RARE, ScoredItem, bias_tests, passes_at_least, slice_columns
from gradetui.store.verdicts import register_judge, save_replies
from tests.calibration.scenes import pairs, scene
from tests.review.driver import open_review
from tests.support import run, scripted_judge


def scored(group=None, model=None, length=10, metadata=None, sealed=True, **cells):
    traits = sealed, group, model, length, metadata or {}
    return [ScoredItem(Scored(*pair), *traits) for pair in pairs(**cells)]


def counts(**cells):
    return count(pairs(**cells))


def claims(rows):
    return [(test.toward, test.value, test.lean) for test in bias_tests(rows) if test.supported]


def test_slices_come_worst_first_with_small_ones_marked_and_rare_ones_unnamed():
    rows = scored("a", tp=40) + scored("b", tp=5, fp=5) + scored("c", tp=27, unknown_on_pass=3)
    [column] = slice_columns(rows + scored("lone", tp=1) + scored("other", fn=1, tp=3))
    assert [(s.value, s.counts.agree, s.counts.n, s.small) for s in column.slices] == [
        ("b", 5, 10, True),
        (RARE, 4, 5, True),
        ("c", 27, 30, False),
        ("a", 40, 40, False),
    ]
    assert column.slices[0].interval == pytest.approx((0.1871, 0.8129), abs=1e-4)


def sizes(rows):
    return {part.value: part.counts.n for column in slice_columns(rows) for part in column.slices}


def test_a_lone_sealed_verdict_is_not_shown_nor_left_over_from_the_total():
    rows = scored("a", tp=21) + scored("b", tp=20)
    assert sizes(rows + scored("lone", fp=1)) == {"a": 21, f"b + {RARE}": 21}
    assert sizes(rows + scored("lone", sealed=False, fp=1)) == {"a": 21, "b": 20}
    assert sizes(scored("a", tp=20) + scored("lone", fp=1)) == {}
    rows = scored(metadata={"by": "a"}, tp=21) + scored(metadata={"by": "b"}, tp=20)
    assert sizes(rows + scored(fp=1)) == {"a": 21, f"b + {RARE}": 21}


def test_opened_labels_do_not_hide_a_sealed_one_in_their_slice():
    rows = scored("a", tp=21) + scored("b", tp=20) + scored("c", sealed=False, tp=9)
    assert sizes(rows) == {"a": 21, "b": 20, "c": 9}
    assert sizes(rows + scored("c", fp=1)) == {"a": 21, f"b + {RARE}": 30}
    short = scored(length=1, tp=20, tn=20)
    long = scored(length=9, sealed=False, fp=19) + scored(length=9, tn=1)
    assert [test.toward for test in bias_tests(short + long)] == ["everything"]


def test_metadata_is_sliced_through_nesting_lists_and_ranges_but_not_by_ids():
    rows = []
    for n in range(40):
        metadata = {"trace": f"t{n}", "cost": str(n), "tags": ["all"] + ["odd"] * (n % 2) * 2}
        rows += scored(metadata=metadata | {"user": {"paid": n < 10}}, tp=1)
    found = {c.name: {s.value: s.counts.n for s in c.slices} for c in slice_columns(rows)}
    assert found == {
        "cost": {"0 to 9": 10, "10 to 19": 10, "20 to 29": 10, "30 to 39": 10},
        "tags": {"all": 40, "odd": 20},
        "user.paid": {"true": 10, "false": 30},
    }


def test_the_bias_test_is_fishers_for_one_table_and_sums_over_two():
    fisher = fisher_exact([[9, 4], [3, 12]], alternative="greater").pvalue
    assert passes_at_least(counts(fp=9, tn=4), counts(fp=3, tn=12)) == pytest.approx(fisher)
    both = sum(hypergeom.pmf(k, 28, 12, 13) * hypergeom.sf(16 - k, 20, 14, 10) for k in range(13))
    group, rest = counts(fp=9, tn=4, tp=8, fn=2), counts(fp=3, tn=12, tp=6, fn=4)
    assert passes_at_least(group, rest) == pytest.approx(both)


def test_real_leniency_is_found():
    fair, kind = {"tp": 40, "fn": 12, "fp": 2, "tn": 46}, {"tp": 50, "fp": 20, "tn": 28}
    assert claims(scored(length=5, **fair) + scored(length=99, **kind)) == [
        ("long outputs", "5", "lenient")
    ]
    assert claims(scored(model="a", **fair) + scored(model="b", **kind)) == [
        ("model", "b", "lenient")
    ]


def test_long_outputs_that_are_simply_worse_are_no_bias():
    short = scored(length=5, tp=810, fn=90, fp=10, tn=90)
    assert claims(short + scored(length=99, tp=90, fn=10, fp=90, tn=810)) == []


def test_a_fair_judge_is_seldom_accused_however_many_models_there_are():
    random, accused = Random(1), 0
    for _ in range(100):
        cells = random.choices(["tp", "tn", "fp", "fn"], [4, 4, 1, 1], k=300)
        rows = [row for n, c in enumerate(cells) for row in scored(model=f"m{n % 12}", **{c: 1})]
        accused += bool(claims(rows))
    assert accused <= 5


def test_judges_are_compared_on_shared_labels_with_what_they_cost():
    scene(fn=7, tp=14)
    with open_review("s") as review:
        rival = register_judge(review.session_rubric, scripted_judge("rival"))
        replies = {
            key: Reply(verdict="unknown" if key == 8 else "pass", input_tokens=key, seconds=2)
            for key in range(1, 21)
        }
        save_replies(review.session_rubric, rival, replies.items())
    run("review", "s", "--open", 21)
    with open_review("s") as review:
        both = compare_judges(review.pick("scripted"), review.pick("rival"))
    assert (both.first.counts.n, both.first.alone_right, both.second.alone_right) == (20, 1, 7)
    assert both.p == pytest.approx(9 / 128)
    assert (both.second.input_tokens, both.second.seconds, both.first.seconds) == (10.5, 2, None)
