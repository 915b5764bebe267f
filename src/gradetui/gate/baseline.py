"""A run beside an earlier one, paired by case."""

from fractions import Fraction

from gradetui.binomial import mcnemar
from gradetui.gate.cases import same_content
from gradetui.gate.criteria import exactly
from gradetui.gate.decision import BaselineComparison
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import Tally
from gradetui.text import percent, plural
from gradetui.verdicts import Verdict


def compare(now: CriterionEvidence, before: CriterionEvidence) -> BaselineComparison:
    """A case counts as its worst repeat."""
    if reasons := _differences(now, before):
        return BaselineComparison(comparable=False, reasons=reasons)
    failing = sorted(before.wholly_passing() & now.cases_with("fail"))
    passing = sorted(before.cases_with("fail") & now.wholly_passing())
    least, most = _drop(now.counts, before.counts)
    return BaselineComparison(
        comparable=True,
        before=before.counts,
        newly_failing=failing,
        newly_passing=passing,
        mcnemar_p=mcnemar(len(failing), len(passing)),
        drop=(float(least), float(most)),
    )


def _differences(now: CriterionEvidence, before: CriterionEvidence) -> list[str]:
    names = [name for name, mark in now.instruments.items() if before.instruments.get(name) != mark]
    reasons = [f"the {name} differs" for name in names]
    new, old = (
        {row.item.case: row.item for row, _ in run.deciding() if row.key is not None}
        for run in (now, before)
    )
    wanted = {row.item.case for run in (now, before) for row, _ in run.deciding()}
    shared = new.keys() & old.keys()
    changed = sum(
        not same_content(new[case].input, old[case].input)
        or not same_content(new[case].expected, old[case].expected)
        for case in shared
    )
    if lacking := len(wanted - shared):
        reasons.append(f"{plural(lacking, 'case is', 'cases are')} not in both runs")
    if changed:
        reasons.append(f"{plural(changed, 'case has', 'cases have')} another input or expectation")
    return reasons or ([] if wanted else ["there are no cases"])


def _drop(now: Tally, before: Tally) -> tuple[Fraction, Fraction]:
    return before.least - now.most, before.most - now.least


def hold_to_max_drop(
    max_drop: float, now: Tally, comparison: BaselineComparison
) -> tuple[Verdict, str]:
    """An unknown on either side may have gone either way, so it never hides a drop."""
    if comparison.before is None:
        why = "; ".join(comparison.reasons)
        return "unknown", f"Its max_drop cannot be checked, as the runs are not comparable: {why}."
    least, most = _drop(now, comparison.before)
    allowed = f"where max_drop allows {max_drop * 100:g}"
    if least > exactly(max_drop):
        fall = f"from {percent(float(comparison.before.least))} to {percent(float(now.most))}"
        return "fail", f"It fell {fall}: {_points(least)} points, {allowed}."
    if most > exactly(max_drop):
        return "unknown", f"Unknowns could hide a fall of {_points(most)} points, {allowed}."
    return "pass", ""


def _points(drop: Fraction) -> str:
    """Rounded up, so that a drop over the limit never reads as within it."""
    return f"{-(-drop * 1000 // 1) / 10:g}"
