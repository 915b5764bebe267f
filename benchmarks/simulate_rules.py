"""How often the product's own rules certify judges of known quality.

python -m benchmarks.simulate_rules
"""

import random
from datetime import UTC, datetime
from statistics import median
from typing import NamedTuple

from gradetui.calibration.attempts import AttemptHistory
from gradetui.calibration.certify import certify
from gradetui.calibration.policy import decide, reaches_bar
from gradetui.calibration.record import Evidence, JudgeFacts, Record, Sample
from gradetui.calibration.sample import AnsweredCard, PooledLabels
from gradetui.labels import Answer, PassFail
from gradetui.rubric import Policy, Rubric
from gradetui.verdicts import Judge

FIRST_LABELS, STEP, MOST_LABELS = 50, 10, 300
RUBRIC = Rubric(id="simulated", question="Is it sound?")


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


MEDIOCRE = Scenario(0.85, 0.85, 0.5)
SCENARIOS = [
    Scenario(1, 0, 0.1),
    Scenario(1, 0, 0.05),
    Scenario(0.99, 0.5, 0.1),
    MEDIOCRE,
    Scenario(0.97, 0.95, 0.2),
    Scenario(0.97, 0.95, 0.05),
]


def label_until_decided(scenario: Scenario, chance: random.Random) -> tuple[bool, bool, int]:
    evidence: list[Evidence] = []
    for size in range(FIRST_LABELS, MOST_LABELS + 1, STEP):
        while len(evidence) < size:
            label = scenario.label(chance)
            evidence.append(Evidence("", label, scenario.verdict(label, chance), blind=True))
        outcome = decide(evidence, Sample(labels=size, answered=size), Policy()).outcome
        if outcome != "insufficient":
            break
    agree = sum(row.human == row.judge for row in evidence[:FIRST_LABELS])
    return reaches_bar(agree, FIRST_LABELS, Policy()), outcome == "certified", size


def simulate(scenario: Scenario, runs: int, seed: int = 0) -> Result:
    chance = random.Random(seed)
    trials = [label_until_decided(scenario, chance) for _ in range(runs)]
    alone, certified, sizes = zip(*trials, strict=True)
    return Result(sum(alone) / runs, sum(certified) / runs, median(sizes))


def try_ten_judges(chance: random.Random, remember: bool) -> bool:
    """Whether any of ten mediocre judges is certified on the same 50 labels."""
    now = datetime.now(UTC)
    labels = {str(n): MEDIOCRE.label(chance) for n in range(FIRST_LABELS)}
    answers = [
        Answer(item, "sample", "simulated", label, True, 0) for item, label in labels.items()
    ]
    records: list[Record] = []
    for number in range(10):
        candidates = {
            item: AnsweredCard(item, None, True, MEDIOCRE.verdict(label, chance), now.timestamp())
            for item, label in labels.items()
        }
        judge = JudgeFacts.of(Judge(name="simulated", kind="imported", model=str(number)))
        pool = PooledLabels(candidates=candidates, answers=answers)
        record, keep = certify(RUBRIC, pool, AttemptHistory(records, judge, now))
        if record.outcome == "certified":
            return True
        records += [record] * (keep and remember)
    return False


def simulate_retries(runs: int, remember: bool, seed: int = 0) -> float:
    chance = random.Random(seed)
    return sum(try_ten_judges(chance, remember) for _ in range(runs)) / runs


def main() -> None:
    print("| Judge is right on passes, fails | Outputs that fail | 45 of 50 alone ", end="")
    print("| These rules | Median labels |\n| --- | --- | --- | --- | --- |")
    for scenario in SCENARIOS:
        alone, rules, labels = simulate(scenario, 4000)
        print("| {:.0%}, {:.0%} | {:.0%}".format(*scenario), end=" ")
        print(f"| {alone:.0%} | {rules:.0%} | {labels:g} |")
    without, with_rule = (simulate_retries(1000, remember) for remember in (False, True))
    print(f"\nTen 85% judges: {without:.0%} without the retry rule, {with_rule:.0%} with it.")


if __name__ == "__main__":
    main()
