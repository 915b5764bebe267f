"""Kept decisions, and what they hold a later gate to.

A kept decision is built from named fields, so a new field of `Decision` stays out until it is
added here. Ids, groups, reasons and warnings stay out, as any of them may quote an item.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Final, Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from gradetui.gate.case_results import CaseResults
from gradetui.gate.cases import CaseMarks
from gradetui.gate.criteria import Approval, Criteria, bar_text
from gradetui.gate.decision import (
    CasesFacts,
    CriteriaFacts,
    CriterionResult,
    Decision,
    Excepted,
    JudgeUsed,
    RubricUsed,
    RunFacts,
    Time,
)
from gradetui.gate.outcomes import NO_CAUSE, USUAL_CAUSES, Tally
from gradetui.text import plural
from gradetui.verdicts import Verdict

KEPT_FORMAT: Final = "gradetui.kept-decision/1"
Terms = Mapping[str, dict[str, str]]  # for each criterion, a hash of each thing that sets its bar


class KeptCriterion(Struct, kw_only=True):
    id: str
    behaviour: str
    required: bool
    status: Verdict
    passed: int
    failed: int
    unknown: int
    threshold: float
    blocks: bool
    approved: Approval | None
    own_approval: bool
    exception: Excepted | None
    check_sha256: str | None
    latency_limit_ms: float | None
    latency_p95_ms: float | None
    rubric: RubricUsed | None
    judges: list[JudgeUsed]
    overridden: int
    failure_causes: dict[str, int]
    terms: dict[str, str]

    @property
    def counts(self) -> Tally:
        return Tally(self.passed, self.failed, self.unknown)


class KeptDecision(Struct, kw_only=True):
    """What `gradetui gate --keep` writes."""

    format: Literal["gradetui.kept-decision/1"]
    open: bool
    status: Verdict
    reason: str
    created_at: Time
    run: RunFacts
    baseline: RunFacts | None
    criteria_file: CriteriaFacts
    cases: CasesFacts
    case_marks: CaseMarks | None
    criteria: list[KeptCriterion]
    case_results: CaseResults | UnsetType = UNSET  # large, so read only for a baseline
    checksum: str = ""


def to_keep(
    decision: Decision,
    criteria: Criteria,
    terms: Terms,
    marks: CaseMarks | None,
    results: CaseResults,
    now: datetime,
) -> KeptDecision:
    own = {one.id for one in criteria.criteria if one.approved}
    return KeptDecision(
        format=KEPT_FORMAT,
        open=decision.open,
        status=decision.status,
        reason=decision.reason,
        created_at=now,
        run=_unquoted(decision.run),
        baseline=decision.baseline and _unquoted(decision.baseline),
        criteria_file=decision.criteria_file,
        cases=decision.cases,
        case_marks=marks,
        case_results=results,
        criteria=[_kept(one, terms[one.id], one.id in own) for one in decision.criteria],
    )


def _unquoted(run: RunFacts) -> RunFacts:
    return replace(run, where=[f"{test.partition('=')[0]}=…" for test in run.where])


def without_own_tags(causes: Mapping[str, int]) -> dict[str, int]:
    """A tag in the lead's own words may quote an item, so those are counted as `other`."""
    kept: Counter[str] = Counter()
    for cause, count in causes.items():
        kept[cause if cause in (*USUAL_CAUSES, NO_CAUSE) else "other"] += count
    return dict(kept)


def _kept(result: CriterionResult, terms: dict[str, str], own_approval: bool) -> KeptCriterion:
    made = {
        "judges": [replace(judge, problems=[], remedy=None) for judge in result.judges],
        "failure_causes": without_own_tags(result.failure_causes),
        "overridden": len(result.overrides),
        "own_approval": own_approval,
        "terms": terms,
    }
    names = KeptCriterion.__struct_fields__
    return KeptCriterion(**{n: made[n] if n in made else getattr(result, n) for n in names})  # type: ignore[arg-type]


def changes_under_version(
    kept: Sequence[KeptDecision],
    criteria: Criteria,
    forms: Sequence[Terms],
    marks: CaseMarks | None,
) -> list[str]:
    """How criteria differ from those kept under their version. Any form of a term may match.

    A decision that itself found them changed is skipped, or undoing an edit would not help.
    """
    found = (
        change
        for one in kept
        if one.criteria_file.version == criteria.version and not one.criteria_file.changed
        for change in (
            *_criteria_changes(one, criteria, forms),
            *_cases_changes(one.case_marks, marks),
        )
    )
    return list(dict.fromkeys(found))


def _criteria_changes(
    kept: KeptDecision, criteria: Criteria, forms: Sequence[Terms]
) -> Iterator[str]:
    terms = forms[0]
    before = {one.id: one for one in kept.criteria}
    yield from (f"{id} was dropped" for id in before if id not in terms)
    for now in criteria.criteria:
        if (was := before.get(now.id)) is None:
            yield f"{now.id} was added"
            continue
        for name in dict.fromkeys([*was.terms, *terms[now.id]]):
            if any(was.terms.get(name) == form[now.id].get(name) for form in forms):
                continue
            if name == "threshold":
                yield f"{now.id} needed {bar_text(was.threshold)}, not {bar_text(now.bar)}"
            elif name == "required":
                yield f"{now.id} was {'required' if was.required else 'advisory'}"
            else:
                yield f"{now.id} has another {name}"
        if was.own_approval and not now.approved:
            yield f"{now.id} has lost its own approval"


def _cases_changes(was: CaseMarks | None, now: CaseMarks | None) -> Iterator[str]:
    if was is None or now is None:
        if was != now:
            yield f"the cases were {'' if was else 'not '}pinned"
        return
    if was.original != now.original:
        yield "the pinned cases differ by more than new regression cases"
    if lost := len(set(was.regressions) - set(now.regressions)):
        yield f"{plural(lost, 'regression case is', 'regression cases are')} gone or changed"
    if was.files and now.files and was.files != now.files:
        yield "a file that the cases' assertions name has changed"
    if was.repeats != now.repeats:
        yield f"repeats was {was.repeats}"


def holdout_runs(kept: Sequence[KeptDecision], marks: CaseMarks, runs: Sequence[RunFacts]) -> int:
    """How many runs this holdout has been used on, under any version of the cases or criteria."""
    holdout = set(marks.holdout)
    sharing = [
        one for one in kept if one.case_marks and holdout.intersection(one.case_marks.holdout)
    ]
    earlier = [run for one in sharing for run in (one.run, one.baseline) if run]
    return len({run.id for run in (*earlier, *runs)})
