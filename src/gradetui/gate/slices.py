"""A criterion's results by group, or by the fields in `slice_by`."""

from collections.abc import Iterator
from typing import NamedTuple

from gradetui.gate.criteria import Criterion
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import GROUP, RowResult, RunRow

_USUAL_GROUPS = {"golden": 0, "edge": 1, "adversarial": 2, "regression": 3}


class SliceRows(NamedTuple):
    field: str
    value: str | None  # as it was first written
    results: list[RowResult]


def slice_fields(criterion: Criterion) -> list[str]:
    names = (GROUP if name.casefold() == GROUP else name for name in criterion.slice_by or [GROUP])
    return list(dict.fromkeys(names))


def slice_key(value: str | None) -> str:
    """`Edge` and `edge ` are one slice."""
    return (value or "").strip().casefold()


def slices_of(criterion: Criterion, evidence: CriterionEvidence) -> Iterator[SliceRows]:
    """A field that no case has gives no slices."""
    if not any(row.group or row.slices for row in evidence.rows):
        return
    for field in slice_fields(criterion):
        slices: dict[str, SliceRows] = {}
        for result in evidence.deciding():
            for key, value in _values(result[0], field).items():
                if key not in slices:
                    slices[key] = SliceRows(field, value or None, [])
                slices[key].results.append(result)
        if any(slices):
            yield from (slices[key] for key in sorted(slices, key=_usual_first))


def _values(row: RunRow, field: str) -> dict[str, str]:
    """The row's slices by key, each as written. A list gives several, and no value gives ``."""
    given = [row.group or ""] if field == GROUP else [v for name, v in row.slices if name == field]
    return {slice_key(value): value.strip() for value in given or [""]}


def _usual_first(key: str) -> tuple[bool, int, str]:
    return not key, _USUAL_GROUPS.get(key, len(_USUAL_GROUPS)), key
