"""Rules 3 to 6 against their reference, on generated ledgers."""

import random
from collections import Counter
from runpy import run_path
from types import SimpleNamespace

import pytest

from benchmarks.scripted_ledger import ScriptedLedger
from benchmarks.simulate_rules import OTHER, Team
from gradetui.ledger.rules import decide
from tests.support import SHARED, needs_shared

pytestmark = needs_shared


@pytest.fixture(scope="module")
def reference():
    return SimpleNamespace(**run_path(SHARED / "rules" / "reference.py"))


class Generated:
    """Adds to a ledger, and keeps each text's pair by the plain reading of the rules."""

    def __init__(self, chance, ledger, pair):
        self.chance, self.ledger, self.pair, self.pairs = chance, ledger, pair, {}
        self.failing = chance.choice([0.08, 0.2, 0.4])

    def label(self, count, misses):
        chance, step = self.chance, len(self.ledger.steps)
        labels = {
            f"{step}-{n}": "fail" if chance.random() < self.failing else "pass"
            for n in range(count)
        }
        verdicts = {
            text: chance.choice([OTHER[label]] * 9 + ["unknown"])
            if chance.random() < misses
            else label
            for text, label in labels.items()
        }
        self.ledger.label(labels)
        self.ledger.judge(verdicts)
        self.pairs |= {text: self.pair(step, a, a, verdicts[text]) for text, a in labels.items()}

    def look_again(self):
        chance, second, third = self.chance, {}, {}
        of_agreements, of_misses = chance.choice([0, 0.3, 0.7, 1]), chance.choice([0.5, 1])
        for text, pair in self.pairs.items():
            agreed = pair.first == pair.verdict
            if pair.looked_again or chance.random() >= (of_agreements if agreed else of_misses):
                continue
            differs = chance.random() < (0.02 if agreed else 0.6)
            second[text] = OTHER[pair.first] if differs else pair.first
            if differs and chance.random() < 0.85:
                third[text] = chance.choice([second[text]] * 3 + [pair.first])
            final = third.get(text, "conflict") if differs else pair.first
            self.pairs[text] = pair._replace(final=final, looked_again=True)
        self.ledger.label(second, "second", "second-look")
        self.ledger.label(third, "third", chance.choice(["second-look", "resolve"]))


def test_calibrate_gives_the_references_outcome(reference):
    seen = Counter()
    for seed in range(400):
        chance = random.Random(seed)
        team, setbacks = Team(chance), chance.choice([0, 0, 1, 2])
        team.reject_another_judge(setbacks)
        generated = Generated(chance, team.ledger, reference.Pair)
        for _ in range(chance.randint(1, 4)):
            generated.label(chance.randint(15, 80), chance.choice([0.02, 0.06, 0.1, 0.16]))
            if chance.random() < 0.5:
                generated.look_again()
        pairs, result = list(generated.pairs.values()), team.ledger.assess()
        assert result.scoring.pairs == generated.pairs, seed
        assert result.outcome == reference.decide(pairs, setbacks=setbacks), seed
        renewal = decide(result.scoring.tally, setbacks=setbacks, earning=False)
        assert renewal.outcome == reference.decide(pairs, setbacks=setbacks, earning=False), seed
        seen[result.need or result.outcome] += 1
    expected = {"certified", "rejected", "labels", "class", "conflicts", "second look", "margin"}
    assert seen.keys() == expected


def test_budgets_and_revocations_are_the_references(reference):
    seen = Counter()
    for seed in range(100):
        chance, ledger = random.Random(seed), ScriptedLedger()
        generated = Generated(chance, ledger, reference.Pair)
        generated.label(120, 0.03)
        if ledger.calibrate().outcome != "certified":
            continue
        certified_at, misses = len(ledger.steps) - 1, chance.choice([0.05, 0.2, 0.35])
        for _ in range(6):
            generated.label(10, misses)
            if chance.random() < 0.4:
                generated.look_again()
            pairs, current = list(generated.pairs.values()), ledger.standing()
            budgets = [
                (point.step, (point.misses, point.missed_fails)) for point in current.budgets
            ]
            assert budgets == list(reference.budgets(pairs)), seed
            revoked = reference.revoked_at(pairs, certified_at) is not None
            assert current.state == ("revoked" if revoked else "certified"), seed
            seen[current.state] += 1
    assert min(seen["revoked"], seen["certified"]) > 30
