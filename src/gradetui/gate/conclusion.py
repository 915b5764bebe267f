"""The words that bound a decision: what it shows, and what it leaves unknown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gradetui.gate.criteria import Criteria
from gradetui.gate.decision import CasesFacts, CriterionResult, Decision
from gradetui.gate.outcomes import RunRow
from gradetui.gate.slices import slice_fields
from gradetui.model.text import plural

_HASH = re.compile(r"[0-9a-f]{16,}")


def case_ids(results: list[CriterionResult], rows: Sequence[RunRow]) -> dict[str, str]:
    """A promptfoo test's case is a hash of its variables, and people know it by its id."""
    listed = {case for result in results for case in result.flaky}
    for compared in filter(None, (result.baseline for result in results)):
        listed.update(compared.newly_failing, compared.newly_passing)
    hashes = set(filter(_HASH.fullmatch, listed))
    named = (row for row in reversed(rows) if row.case in hashes) if hashes else ()
    return {row.case: row.id for row in named if row.case not in row.id}


def _ids(results: Iterable[CriterionResult], status: str) -> str:
    return ", ".join(
        result.id
        + ("" if result.required else " (advisory)")
        + (" (excepted)" if result.exception and not result.exception.expired else "")
        for result in results
        if result.status == status
    )


def statement(decision: Decision, unjudged: int) -> str:
    """Which candidate passed which checks on which cases under which criteria."""
    run, cases = decision.run, decision.cases
    model = f" (model {run.model})" if run.model else ""
    on = plural(cases.holdout, "holdout case") if cases.holdout else plural(cases.count, "case")
    on += f" in {cases.path}" if cases.path else " that the run itself supplied"
    on += f", from rows where {' and '.join(run.where)}" if run.where else ""
    passed, failed = _ids(decision.criteria, "pass"), _ids(decision.criteria, "fail")
    unknown = [*_still_unknown(decision)]
    if unjudged:
        unknown.append(f"the llm-rubric of {plural(unjudged, 'output')}, which no criterion judges")
    return (
        f"Under criteria {decision.criteria_file.version}, on {on}, "
        f"{run.candidate or run.name}{model} passed "
        f"{passed or 'no criterion'}{f' and failed {failed}' if failed else ''}. "
        f"Still unknown: {'; '.join(unknown) or 'nothing on these cases'}. "
        "This says nothing of other cases or behaviours."
    )


def _still_unknown(decision: Decision) -> Iterator[str]:
    results = decision.criteria
    if unknown := _ids(results, "unknown"):
        yield unknown
    for result in results:
        if result.unknown and result.status != "unknown":
            yield f"{plural(result.unknown, 'output')} under {result.id}"
    if decision.uncovered:
        yield f"{plural(decision.uncovered, 'output')} that no criterion covers"
    if drops := [r.id for r in results if r.max_drop is not None and not r.baseline]:
        yield f"any fall in {', '.join(drops)}, as this is its first release"
    counted = (judge for result in results for judge in result.judges if judge.certificate)
    if not decision.run.model and any(judge.model for judge in counted):
        yield "whether a judge graded its own model, as the run names none"


def warnings_on_cases(
    results: list[CriterionResult], criteria: Criteria, cases: CasesFacts
) -> Iterator[str]:
    if cases.missing:
        yield f"The run lacks {plural(cases.missing, 'pinned case')}."
    if cases.extra:
        yield f"{plural(cases.extra, 'case')} in the run, not being pinned, did not count."
    if cases.extra and cases.missing == cases.count:
        yield (
            "No output names a pinned case. Give each the `case` or `id` that its case has. "
            "A promptfoo test's is a hash, so replay those with `gradetui run`."
        )
    sliced = {part.field for result in results for part in result.slices}
    for criterion in criteria.criteria:
        for field in slice_fields(criterion) if criterion.slice_by else ():
            if field not in sliced:
                yield f"No case has a {field}, so there are no slices by it."
