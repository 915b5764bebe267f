"""How often the product's own rules certify judges of known quality.

python -m benchmarks.simulate_rules
"""

import random
from collections import Counter
from statistics import median
from typing import NamedTuple

from gradetui.ledger.record import Sample
from gradetui.ledger.rules import decide, reaches_bar
from gradetui.ledger.statistics import count
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Policy

FIRST_LABELS, STEP, MOST_LABELS = 50, 10, 300
RUNS = 4000


class Scenario(NamedTuple):
    right_on_passes: float
    right_on_fails: float
    failing: float

    def label(self, chance: random.Random) -> PassFail:
        return "fail" if chance.random() < self.failing else "pass"

    def verdict(self, label: PassFail, chance: random.Random) -> PassFail:
        passes = self.right_on_passes if label == "pass" else 1 - self.right_on_fails
        return "pass" if chance.random() < passes else "fail"


class Result(NamedTuple):
    by_agreement_alone: float
    by_the_rules: float
    median_labels: float


SCENARIOS = [
    Scenario(1, 0, 0.1),
    Scenario(1, 0, 0.05),
    Scenario(0.99, 0.5, 0.1),
    Scenario(0.85, 0.85, 0.5),
    Scenario(0.97, 0.95, 0.2),
    Scenario(0.97, 0.95, 0.05),
]


RETRIES = [(0.8, 4), (0.85, 4), (0.92, 1), (0.95, 1)]  # how often the judge is right, and its tries


def label_until_decided(
    scenario: Scenario, chance: random.Random, rejections: int = 0
) -> tuple[bool, bool, int]:
    """Whether the first 50 reach 90%, whether it ends certified, and on how many labels."""
    pairs: Counter[tuple[PassFail, PassFail]] = Counter()
    for size in range(FIRST_LABELS, MOST_LABELS + 1, STEP):
        while pairs.total() < size:
            label = scenario.label(chance)
            pairs[label, scenario.verdict(label, chance)] += 1
        counts = count(pairs)
        if size == FIRST_LABELS:
            alone = reaches_bar(counts.agree, size, Policy())
        sample = Sample(labels=size, answered=size, earlier_rejections=rejections)
        if (outcome := decide(counts, sample, Policy()).outcome) != "insufficient":
            break
    return alone, outcome == "certified", size


def simulate(scenario: Scenario, runs: int, seed: int = 0) -> Result:
    chance = random.Random(seed)
    trials = [label_until_decided(scenario, chance) for _ in range(runs)]
    alone, certified, sizes = zip(*trials, strict=True)
    return Result(sum(alone) / runs, sum(certified) / runs, median(sizes))


def simulate_retries(right: float, retries: int, runs: int, seed: int = 0) -> Result:
    """Revisions after a first rejection, each on new labels, without and with the luck test."""
    chance, scenario = random.Random(seed), Scenario(right, right, 0.3)
    plain, ruled, sizes = 0, 0, []
    for _ in range(runs):
        plain += any(label_until_decided(scenario, chance)[1] for _ in range(retries))
        tries = (label_until_decided(scenario, chance, k) for k in range(1, retries + 1))
        if size := next((size for _, certified, size in tries if certified), None):
            ruled += 1
            sizes.append(size)
    return Result(plain / runs, ruled / runs, median(sizes or [0]))


def main() -> None:
    print("| Judge is right on passes, fails | Outputs that fail | 45 of 50 alone ", end="")
    print("| These rules | Median labels |\n| --- | --- | --- | --- | --- |")
    for scenario in SCENARIOS:
        alone, rules, labels = simulate(scenario, RUNS)
        print("| {:.0%}, {:.0%} | {:.0%}".format(*scenario), end=" ")
        print(f"| {alone:.0%} | {rules:.0%} | {labels:g} |")
    print("\n| Judge is right | Retries | Without the luck test | With it | Median labels |")
    print("| --- " * 5 + "|")
    for right, retries in RETRIES:
        plain, ruled, labels = simulate_retries(right, retries, RUNS)
        print(f"| {right:.0%} | {retries} | {plain:.0%} | {ruled:.0%} | {labels:g} |")


if __name__ == "__main__":
    main()
