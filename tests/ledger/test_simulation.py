"""The figures of docs/rules.md, on fewer runs."""

import csv
import random
from collections import defaultdict
from statistics import median
from typing import NamedTuple

import pytest

from benchmarks.simulate_rules import DECLINES, GOOD, JUDGES, attempts, weeks_until_revoked
from tests.support import SHARED, needs_shared


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("95% right; 5% fail", 0.8, 1),
        ("85% right; 30% fail; people never slip", 0.1, 0.35),
        ("Misses half the failures; 10% fail", 0, 0.12),
        ("Passes everything; 5% fail", 0, 0),
    ],
)
def test_a_good_judge_gets_through_and_a_poor_one_does_not(name, least, most):
    assert least <= attempts(JUDGES[name], 60).certified <= most


def test_trying_again_is_no_way_in_for_a_poor_judge():
    assert (
        attempts(JUDGES["85% right; 30% fail; people never slip"], 100, setbacks=1).certified < 0.1
    )
    assert attempts(GOOD, 30, setbacks=1).certified > 0.8


def test_the_budget_catches_a_judge_that_declines():
    chance = random.Random(0)
    weeks = [weeks_until_revoked(GOOD, DECLINES["80% right"], chance, 4) for _ in range(9)]
    assert 3 <= median(weeks) <= 12


class Panel(NamedTuple):
    """Real raters in a random order, and a judge that always gives their majority."""

    votes: list[list[str]]

    def draw(self, chance):
        people = chance.sample(chance.choice(self.votes), 3)
        return people, max(people, key=people.count)


@needs_shared
def test_a_second_look_saves_a_perfect_judge_from_one_real_rater():
    votes = defaultdict(list)
    with (SHARED / "data" / "mtrag" / "labels.csv").open() as labels:
        for row in csv.DictReader(labels):
            votes[row["id"]].append(row["label"])
    panel = Panel([given for given in votes.values() if len(given) == 3])
    assert attempts(panel, 60, second_look=False).certified < 0.5
    assert attempts(panel, 60).certified > 0.9
