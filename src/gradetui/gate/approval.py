"""Rule 8: the hash of what sets the bars, and whether an approval matches it.

A field enters a hash only when it is set, so a new optional field changes no stored hash.
"""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

from gradetui.gate.cases import CaseMarks
from gradetui.gate.criteria import Approval, Criteria, Criterion
from gradetui.model.hashing import digest
from gradetui.model.rubric import Rubric

Terms = Mapping[str, dict[str, str]]  # for each criterion, a hash of each thing that sets its bar
# Hashed even at their defaults, as they were in 0.1.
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
    exact_wording: bool = False,
) -> dict[str, str]:
    """A hash of each thing that sets the bar. `behaviour`, paths and approval do not.

    Nor does white space in the rubric, except with `exact_wording`, which is how 0.1 kept them.
    """
    wording = rubric and (rubric.sha256 if exact_wording else rubric.wording_key)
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
    given = {}
    for field in fields(struct):
        value = getattr(struct, field.name)
        default = field.default if field.default_factory is NODEFAULT else field.default_factory()
        if field.name in always or value != default:
            given[field.name] = value
    return given


def approval_hash(
    approval: Approval, terms: Terms, cases: CaseMarks | None, no_baseline: bool = True
) -> str:
    """What `approve` signs: every bar, the pinned cases, and what the approval itself notes.

    0.2 signed `no_baseline` as false unless the criteria said `baseline: none`.
    """
    pinned = cases and [cases.original, cases.repeats, cases.repeats_stated, cases.files]
    notes = [approval.first_release] if approval.first_release else []
    return digest([approval.version, terms, pinned, no_baseline, *notes])[:16]


def why_unapproved(criteria: Criteria, terms: Terms, cases: CaseMarks | None) -> str | None:
    approval = criteria.approved
    if approval is None:
        return "Nobody has approved the criteria."
    if not approval.sha256:
        return f"The approval by {approval.by} was typed, so nothing ties it to these bars."
    signed = {approval_hash(approval, terms, cases, none) for none in (True, criteria.no_baseline)}
    if approval.sha256 not in signed:
        return f"The criteria have changed since {approval.by} approved them."
    return None
