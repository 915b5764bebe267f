"""Kept decisions: their files, and what they hold a later gate to."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Final, Literal

import msgspec
from msgspec import NODEFAULT, UNSET, Struct, UnsetType
from msgspec.structs import fields, replace

from gradetui.errors import InputError
from gradetui.gate.cases import CaseMarks
from gradetui.gate.criteria import Approval, Criteria, Criterion, bar_text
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
from gradetui.gate.falls import CaseResults
from gradetui.gate.outcomes import NO_CAUSE, USUAL_CAUSES, Tally
from gradetui.model.hashing import digest
from gradetui.model.rubric import Rubric
from gradetui.model.text import plural
from gradetui.model.verdicts import Verdict
from gradetui.store.history_files import UNREADABLE, json_files

# Hashes of what sets a criterion's bar. Kept decisions and approvals store them.
#
# A field enters a hash only when it is set, so a new optional field changes no stored hash.

# Hashed even at their defaults, as they were in the first release.
_ALWAYS_OF_POLICY = ("agreement", "min_labels", "strict", "valid_days")
_ALWAYS_OF_CRITERION = ("required", "applies_to")
_NOT_BARS = ("id", "behaviour", "approved")


def terms_of(
    criteria: Criteria,
    criterion: Criterion,
    rubric: Rubric | None,
    check_fingerprint: str | None,
    judge_name: str | None,
    *,
    as_released: bool = False,
) -> dict[str, str]:
    """A hash of each thing that sets the bar. `behaviour`, paths and approval do not.

    Nor does white space in the rubric, except `as_released`, which is how 0.1 kept them.
    """
    wording = rubric and (rubric.sha256 if as_released else rubric.wording_key)
    policy = rubric and _set_fields(rubric.calibration, _ALWAYS_OF_POLICY)
    terms = _set_fields(criterion, _ALWAYS_OF_CRITERION) | {
        "heuristic": criterion.heuristic,
        "threshold": criterion.bar,
        "check": check_fingerprint,
        "list of examples": (criterion.check and criterion.check.examples) or None,
        "rubric": rubric and [wording, rubric.applies_to, policy],
        "judge": judge_name,
        "slice_by": criterion.slice_by if criterion.every_slice else None,
        "regressions": criteria.regressions if criteria.regressions_must_pass else None,
        "require": sorted(set(criteria.require)) or None,
    }
    return {
        name: digest(term)[:24]
        for name, term in terms.items()
        if name not in _NOT_BARS and term is not None and term is not False
    }


def _set_fields(struct: Struct, always: Collection[str]) -> dict[str, Any]:
    """The fields that differ from their defaults, and those named in `always`."""
    found = {}
    for field in fields(struct):
        value = getattr(struct, field.name)
        default = field.default if field.default_factory is NODEFAULT else field.default_factory()
        if field.name in always or value != default:
            found[field.name] = value
    return found


# Kept decisions, and what they hold a later gate to.
#
# A kept decision is built from named fields, so a new field of `Decision` stays out until it is
# added here. Ids, groups, reasons and warnings stay out, as any of them may quote an item.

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


# The folder of kept decisions, beside the criteria file.

DECISIONS_FOLDER = Path("decisions")


def read_kept(folder: Path) -> dict[Path, KeptDecision]:
    """Oldest first, without their cases' results.

    One that cannot be read is an error, as it may hide a change of criteria.
    """
    found = [
        (path, msgspec.structs.replace(read_decision(path), case_results=msgspec.UNSET))
        for path in json_files(folder)
    ]
    return dict(sorted(found, key=lambda pair: pair[1].created_at))


def is_kept_file(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return KEPT_FORMAT.encode() in file.read(100)


def read_decision(path: Path) -> KeptDecision:
    remedy = "Restore it from version control. Only `gate --keep` should put JSON in this folder."
    try:
        written = msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        kept = msgspec.convert(written, KeptDecision)
    except (*UNREADABLE, OSError) as error:
        cause = f"it cannot be read as a kept decision: {error}."
        raise InputError(cause, remedy, file=path) from None
    if kept.checksum != digest(written | {"checksum": ""}):
        raise InputError("it has been edited since it was kept.", remedy, file=path)
    return kept


def kept_file(kept: KeptDecision, folder: Path) -> tuple[Path, bytes]:
    """Its name and content. No two share a name, so branches merge without a conflict."""
    written = msgspec.to_builtins(kept)
    written["checksum"] = checksum = digest(written)
    run = re.sub(r"[^\w.-]+", "-", Path(kept.run.name).name, flags=re.ASCII)[:60]
    path = folder / f"{kept.created_at:%Y-%m-%d-%H%M%S}.{run}.{checksum[:8]}.json"
    return path, msgspec.json.format(msgspec.json.encode(written)) + b"\n"
