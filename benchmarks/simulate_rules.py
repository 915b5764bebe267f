"""What the product's own rules make of judges of known quality, with people who slip.

python -m benchmarks.simulate_rules [RUNS]
"""

import random
import sys
from statistics import mean, median
from typing import NamedTuple

from benchmarks.scripted_ledger import JUDGE, ScriptedLedger
from gradetui.ledger.record import JudgeFacts
from gradetui.model.verdicts import Judge

FIRST_LABELS, STEP, MOST_LABELS = 50, 10, 300
OTHER = {"pass": "fail", "fail": "pass"}
POOR = JudgeFacts.of(Judge(name="poor", kind="imported", model="judge-0"))


class Scenario(NamedTuple):
    right_on_passes: float
    right_on_fails: float
    failing: float
    slips: float = 0.03

    def draw(self, chance):
        """One output: what three people would say of it, and the judge's verdict."""
        truth = "fail" if chance.random() < self.failing else "pass"
        rate = self.right_on_fails if truth == "fail" else self.right_on_passes
        people = [OTHER[truth] if chance.random() < self.slips else truth for _ in range(3)]
        return people, truth if chance.random() < rate else OTHER[truth]


class Team:
    """Three people, who take the first, second and third look."""

    def __init__(self, chance):
        self.ledger, self.chance, self.people, self.labels = ScriptedLedger(), chance, {}, 0

    def label(self, scenario, count):
        drawn = {self.chance.randbytes(8).hex(): scenario.draw(self.chance) for _ in range(count)}
        self.people |= {text: people for text, (people, _) in drawn.items()}
        self._ask(drawn, 0, "sample")
        self.ledger.judge({text: verdict for text, (_, verdict) in drawn.items()})

    def look_again(self):
        """Whether anything was due."""
        if texts := self.ledger.second_look().texts:
            self._ask(texts, 1, "second-look")
            if split := [text for text in texts if len(set(self.people[text][:2])) > 1]:
                self._ask(split, 2, "second-look")
        return bool(texts)

    def _ask(self, texts, person, queue):
        self.labels += len(texts)
        self.ledger.label({text: self.people[text][person] for text in texts}, str(person), queue)

    def reject_another_judge(self, times):
        for number in range(times):
            labels = {f"poor-{number}-{n}": "fail" for n in range(FIRST_LABELS)}
            self.ledger.label(labels)
            self.ledger.judge(dict.fromkeys(labels, "pass"), POOR)
            self.ledger.calibrate(POOR)

    def attempt(self, scenario, second_look=True):
        """Label in tens until the judge is decided on. Whether it ends certified."""
        self.label(scenario, FIRST_LABELS)
        while True:
            result = self.ledger.assess()
            is_short = result.outcome == "rejected" or result.need == "second look"
            if second_look and is_short and self.look_again():
                continue
            if result.outcome != "insufficient" or len(self.people) >= MOST_LABELS:
                return self.ledger.calibrate().outcome == "certified"
            self.label(scenario, STEP)


class Attempts(NamedTuple):
    certified: float
    median_labels: float


def attempts(scenario, runs, second_look=True, setbacks=0):
    chance, results = random.Random(0), []
    for _ in range(runs):
        team = Team(chance)
        team.reject_another_judge(setbacks)
        results.append((team.attempt(scenario, second_look), team.labels))
    certified, labels = zip(*results, strict=True)
    return Attempts(mean(certified), median(labels))


def weeks_until_revoked(before, after, chance, good_weeks=0, weeks=52):
    """With ten labels a week and their second looks. None if it lasts."""
    team = Team(chance)
    while not team.attempt(before):
        team = Team(chance)
    for week in range(1 - good_weeks, weeks + 1):
        team.ledger.new_session(f"week {week}")
        team.label(after if week > 0 else before, STEP)
        team.look_again()
        if team.ledger.standing(JUDGE).state == "revoked":
            return week
    return None


GOOD = Scenario(0.95, 0.95, 0.2)
JUDGES = {
    "95% right; 20% of outputs fail": GOOD,
    "95% right; 5% fail": Scenario(0.95, 0.95, 0.05),
    "Always right; 20% fail; people slip 8%": Scenario(1, 1, 0.2, 0.08),
    "85% right; 30% fail; people never slip": Scenario(0.85, 0.85, 0.3, 0),
    "Misses half the failures; 10% fail": Scenario(0.99, 0.5, 0.1),
    "Passes everything; 5% fail": Scenario(1, 0, 0.05),
}
DECLINES = {
    "80% right": Scenario(0.8, 0.8, 0.2),
    "85% right": Scenario(0.85, 0.85, 0.2),
    "misses half the failures": Scenario(0.97, 0.5, 0.2),
}


def main(runs):
    print("| Judge | One look | With a second look | Median labels | Within four retries |")
    print("| --- " * 5 + "|")
    for name, scenario in JUDGES.items():
        one_look, first = attempts(scenario, runs, False), attempts(scenario, runs)
        once, later = (attempts(scenario, runs, setbacks=n).certified for n in (1, 2))
        retries = 1 - (1 - once) * (1 - later) ** 3
        print(f"| {name} | {one_look.certified:.0%} | {first.certified:.0%} ", end="")
        print(f"| {first.median_labels:.0f} | {retries:.0%} |", flush=True)
    chance = random.Random(0)
    years = [weeks_until_revoked(GOOD, GOOD, chance) for _ in range(runs // 5)]
    print(f"\nA 95% judge is revoked in {mean(week is not None for week in years):.0%} of years.")
    for name, after in DECLINES.items():
        weeks = [weeks_until_revoked(GOOD, after, chance, 26, 104) or 104 for _ in range(runs // 5)]
        print(f"After half a year, {name}: a median of {median(weeks):.0f} weeks.", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
