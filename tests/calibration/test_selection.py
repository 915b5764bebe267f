"""Labels that were not a random sample."""

import pytest

from gradetui.ledger.record import KnownFailures
from gradetui.ledger.sample import count_labels
from gradetui.ledger.statistics import count
from tests.calibration.in_memory import FAIR, Project, labelled, pooled
from tests.calibration.scenes import pairs


def sample_of(*pools):
    return count_labels(pooled(*pools), Project().history()).sample


@pytest.mark.parametrize(
    ("unlabelled", "cells", "expected"),
    [
        ((0, 50), FAIR, {"tp": 80, "fn": 2, "fp": 3, "tn": 15}),
        ((50, 0), FAIR, {"tp": 32, "fn": 8, "fp": 1, "tn": 59}),
        ((40, 0), {"tp": 50}, {"tp": 50, "fn": 40}),
        ((0, 40), {"tn": 50}, {"tn": 50, "fp": 40}),
    ],
)
def test_picked_labels_are_weighted_back_and_rounded_against_the_judge(unlabelled, cells, expected):
    assert sample_of(labelled(unlabelled=unlabelled, **cells)).reweighted == count(
        pairs(**expected)
    )


@pytest.mark.parametrize(("unlabelled_others", "is_picked"), [(21, False), (22, True)])
def test_labels_count_as_picked_below_one_chance_in_a_thousand(unlabelled_others, is_picked):
    sample = sample_of(labelled(unlabelled=(0, unlabelled_others), **FAIR))
    assert (sample.reweighted is not None) is is_picked


def test_each_pooled_session_is_weighted_to_its_own_mix():
    picked, whole = labelled(unlabelled=(40, 0), tp=50), labelled(session="b", start=50, tn=9)
    assert sample_of(picked, whole).reweighted == count(pairs(tp=50, fn=40, tn=9))


def test_known_failures_are_sessions_mostly_of_fails_beside_one_that_is_not():
    def known():
        return labelled(session="known", start=100, tp=1, fp=2, tn=3)

    assert sample_of(labelled(**FAIR), known()).known_failures == KnownFailures(["known"], 5, 3)
    assert sample_of(labelled(tn=5), known()).known_failures is None
    even = labelled(session="even", start=100, tp=2, tn=2)
    assert sample_of(labelled(**FAIR), even).known_failures is None
