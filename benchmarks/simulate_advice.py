"""How often the diagnosis is right, and how often the number of labels asked for suffices.

python -m benchmarks.simulate_advice [RUNS]
"""

import random
import sys
from collections import Counter
from statistics import mean, median

from benchmarks.scripted_ledger import ScriptedLedger
from benchmarks.simulate_rules import OTHER
from gradetui.ledger.diagnosis import Panel, diagnose
from gradetui.ledger.labels_needed import Tally, labels_needed
from gradetui.ledger.rules import Pair, decide
from gradetui.model.rubric import Policy

CAUSES = ("judge", "labels", "question")
# Who gives the first labels: one person, two who share the items out, or two on every item.
TEAMS = {"one": [("Ana",)], "shared out": [("Ana",), ("Ben",)], "double": [("Ana", "Ben")]}
PEOPLE = ("Ana", "Ben", "Cy")


def planted(cause, chance, count):
    """Each output's answer from each person, and its verdict.

    The judge is wrong on 13% to 25%, or Ana is on 12% to 22%, or the rubric leaves 25% to 45% to
    the toss of a coin. Otherwise people slip on 1.5%, and the judge on 3%.
    """
    wrong = dict.fromkeys(PEOPLE, 0.015) | {"judge": 0.03}
    wrong |= {
        "judge": {"judge": chance.uniform(0.13, 0.25)},
        "labels": {"Ana": chance.uniform(0.12, 0.22)},
    }.get(cause, {})
    unclear = chance.uniform(0.25, 0.45) if cause == "question" else 0
    failing, outputs = chance.choice([0.15, 0.3, 0.45]), {}
    for _ in range(count):
        truth, is_unclear = (
            "fail" if chance.random() < failing else "pass",
            chance.random() < unclear,
        )
        outputs[chance.randbytes(8).hex()] = {
            who: OTHER[truth] if chance.random() < (0.5 if is_unclear else rate) else truth
            for who, rate in wrong.items()
        }
    return outputs


def diagnosis_of(ledger):
    scoring, look = ledger.standing().scoring, ledger.second_look()
    panel = Panel.of_scoring(scoring, ledger.evidence.reviewer_names)
    return diagnose(panel, scoring, 0.9, could_reverse=look.could_reverse)


def first_cause_named(cause, team, chance):
    """After a rejection, or else after the second look that `Next:` then offers."""
    while True:
        ledger, outputs = ScriptedLedger(), planted(cause, chance, chance.choice([60, 120]))
        askers = {text: team[number % len(team)] for number, text in enumerate(outputs)}
        for who in PEOPLE:
            ledger.label({text: outputs[text][who] for text in outputs if who in askers[text]}, who)
        ledger.judge({text: said["judge"] for text, said in outputs.items()})
        if ledger.calibrate().outcome == "rejected":
            break
    look = ledger.second_look()
    if (named := diagnosis_of(ledger).cause) or not look.could_reverse:
        return named
    for who in PEOPLE:
        fresh = (
            t for t in look.texts if who == next(p for p in PEOPLE[::-1] if p not in askers[t])
        )
        ledger.label({text: outputs[text][who] for text in fresh}, who, "second-look")
    return diagnosis_of(ledger).cause


def diagnoses(runs):
    """How often each cause was named, by the cause planted and the kind of team."""
    chance = random.Random(0)
    return {
        (cause, name): Counter(first_cause_named(cause, team, chance) for _ in range(runs))
        for cause in CAUSES
        for name, team in TEAMS.items()
    }


def retry(failing, chance):
    """The number asked for after a rejection on 50 labels, and whether it certifies a 95% judge."""
    seen = Tally(50, sum(chance.random() < failing for _ in range(50)))
    asked = labels_needed(Policy(), setbacks=1, seen=seen)
    labels = ("fail" if chance.random() < failing else "pass" for _ in range(asked))
    pairs = (Pair(0, a, a, a if chance.random() < 0.95 else OTHER[a]) for a in labels)
    return asked, decide(Counter(pairs), setbacks=1).outcome == "certified"


def main(runs):
    results = diagnoses(runs)
    for (cause, team), named in results.items():
        print(f"{cause}, {team}: {dict(named)}")
    total = sum(results.values(), Counter())
    right = sum(named[cause] for (cause, _), named in results.items())
    said = total.total() - total[None]
    print(f"A cause is named in {said / total.total():.0%}, and is right in {right / said:.0%}.")
    chance = random.Random(0)
    for failing in (0.05, 0.1, 0.2, 0.4):
        asked, suffices = zip(*(retry(failing, chance) for _ in range(5 * runs)), strict=True)
        print(
            f"{failing:.0%} fail: a median of {median(asked):.0f} suffices in {mean(suffices):.0%}."
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
