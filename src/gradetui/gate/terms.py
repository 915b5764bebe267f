"""Hashes of what sets a criterion's bar. Kept decisions and approvals store them.

A field enters a hash only when it is set, so a new optional field changes no stored hash.
"""

from collections.abc import Collection
from typing import Any

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields

from gradetui.gate.criteria import Criteria, Criterion
from gradetui.hashing import digest
from gradetui.rubric import Rubric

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
