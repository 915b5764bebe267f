"""A criterion's evidence in memory, so that a rule can be tested without files."""

from datetime import UTC, date, datetime

from gradetui.gate.checks.check import Check
from gradetui.gate.conclusion import conclude
from gradetui.gate.criteria import Approval, Criteria, Criterion
from gradetui.gate.decision import CasesFacts, CriteriaFacts, CriterionEvidence, RunFacts
from gradetui.gate.falls import Baseline, case_results
from gradetui.gate.outcomes import Outcome, RunRow
from gradetui.gate.rules import RunContext, assess

TODAY = date(2026, 1, 10)
NOW = datetime(2026, 1, 10, tzinfo=UTC)
APPROVAL = Approval(by="Example approver", date=TODAY)
RUN = RunFacts(name="run", id="run", items=1)
ONE_CASE = CasesFacts(sha256="", count=1)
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


def baseline_of(found):
    return Baseline(facts=RUN, results=case_results(found.rows, {"C": found}))


def assessed(found, *, baseline=None, veto=None, top=None, **fields):
    criteria = Criteria(criteria=[criterion(**fields)], **(top or {}))
    context = RunContext(criteria=criteria, today=TODAY, baseline=baseline or Baseline())
    return assess(criteria.criteria[0], found, context, veto)


def facts(version="1", changed=()):
    return CriteriaFacts(path="", version=version, sha256="", approved=None, changed=list(changed))


def decided(criteria, *found, changed=(), run=RUN, cases=ONE_CASE):
    """The decision, given each criterion's evidence."""
    context = RunContext(criteria=criteria, today=TODAY)
    pairs = zip(criteria.criteria, found, strict=True)
    return conclude(
        [(assess(one, own, context), own) for one, own in pairs],
        context,
        run=run,
        rows=[],
        criteria=facts(criteria.version, changed),
        cases=cases,
        warnings=[],
        now=NOW,
        text=False,
    )
