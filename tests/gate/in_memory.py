"""A criterion's evidence in memory, so that a rule can be tested without files."""

from collections import Counter
from datetime import date

from gradetui.gate.checks.check import Check
from gradetui.gate.criteria import Criteria, Criterion
from gradetui.gate.decision import RunFacts
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.falls import Baseline, Release, case_results
from gradetui.gate.outcomes import Outcome, RunRow
from gradetui.gate.rules import RunContext, assess, gate_ruling
from gradetui.ledger.statistics import count

TODAY = date(2026, 1, 10)
RUN = RunFacts(name="old", id="old", items=1)
VERDICTS = {"p": "pass", "f": "fail", "u": "unknown"}


def criterion(id="C", **fields):
    return Criterion(id=id, **{"check": Check(contains=["ok"]), **fields})


def evidence(words, each=None, **found):
    """A word for each case c0, c1, … with p, f or u for each repeat.

    `each` has fields for some cases' rows, by the case's number. Rows have keys from 1.
    """
    rows, outcomes = [], []
    for n, word in enumerate(words.split()):
        for letter in word:
            key = len(rows) + 1
            rows.append(RunRow(f"i{key}", f"c{n}", key, **(each or {}).get(n, {})))
            outcomes.append(Outcome(VERDICTS[letter]))
    return CriterionEvidence(rows=rows, outcomes=outcomes, **found)


def reviewed(outputs, each=None, *, missed=1, caught=1, false_alarms=0):
    """p and f are unchecked verdicts. People confirmed P and F, and overturned O and M."""
    judged = outputs.lower().replace("o", "f").replace("m", "p")
    final = outputs.lower().replace("o", "p").replace("m", "f")
    found = evidence(" ".join(final), each)
    found.as_judged = evidence(" ".join(judged)).outcomes
    found.verdicts = {key: VERDICTS[letter] for key, letter in enumerate(judged, 1)}
    found.labels = {
        key: VERDICTS[final[key - 1]] for key in found.verdicts if outputs[key - 1].isupper()
    }
    found.unsettled = {key for key, letter in enumerate(outputs, 1) if letter == "f"}
    cells = {("fail", "pass"): missed, ("fail", "fail"): caught, ("pass", "fail"): false_alarms}
    found.measured = [count(Counter(cells | {("pass", "pass"): 40 - false_alarms}))]
    return found


def release_of(found):
    return Release(RUN, case_results(found.rows, {"C": found}))


def assessed(found, *, baseline=None, veto=None, top=None, **fields):
    criteria = Criteria(criteria=[criterion(**fields)], **(top or {}))
    context = RunContext(criteria=criteria, today=TODAY, veto=veto)
    return assess(criteria.criteria[0], found, baseline or Baseline(), context)


def decided(criteria, *found):
    """The gate's status and reason, given each criterion's evidence."""
    context = RunContext(criteria=criteria, today=TODAY)
    pairs = zip(criteria.criteria, found, strict=True)
    return gate_ruling([assess(written, own, Baseline(), context) for written, own in pairs])
