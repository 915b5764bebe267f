"""A criterion's results by group, or by the fields in `slice_by`."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from gradetui.gate.criteria import Criterion, bar_text, exactly
from gradetui.gate.decision import CriterionEvidence, SliceResult
from gradetui.gate.outcomes import GROUP, Ruling, RunRow
from gradetui.model.text import one_line, share
from gradetui.model.verdicts import Verdict

_USUAL_GROUPS = {"golden": 0, "edge": 1, "adversarial": 2, "regression": 3}
_NAMED = 5


def slice_fields(criterion: Criterion) -> list[str]:
    names = (GROUP if name.casefold() == GROUP else name for name in criterion.slice_by or [GROUP])
    return list(dict.fromkeys(names))


def slice_key(value: str | None) -> str:
    """`Edge` and `edge ` are one slice."""
    return (value or "").strip().casefold()


def values_of(row: RunRow, field: str) -> dict[str, str]:
    """The row's slices by key, each as written. A list gives several, and no value gives ``."""
    given = [row.group or ""] if field == GROUP else [v for name, v in row.slices if name == field]
    return {slice_key(value): value.strip() for value in given or [""]}


def slices_of(criterion: Criterion, evidence: CriterionEvidence) -> list[SliceResult]:
    """A field that no case has gives no slices."""
    if not any(row.group or row.slices for row in evidence.rows):
        return []
    alike = Counter((row.group, row.slices, got.verdict) for row, got in evidence.deciding())
    found, bar = [], exactly(criterion.bar)
    for field in slice_fields(criterion):
        names: dict[str, str] = {}
        counts: dict[str, Counter[Verdict]] = defaultdict(Counter)
        for (group, slices, verdict), count in alike.items():
            row = RunRow("", "", None, group=group, slices=slices)
            for key, name in values_of(row, field).items():
                names.setdefault(key, name)
                counts[key][verdict] += count
        for key in sorted(counts, key=_usual_first) if any(counts) else ():
            own = counts[key]
            one = SliceResult(own["pass"], own["fail"], own["unknown"], names[key] or None, "pass")
            one.status, one.field = one.against(bar), field
            found.append(one)
    return found


def _usual_first(key: str) -> tuple[bool, int, str]:
    return not key, _USUAL_GROUPS.get(key, len(_USUAL_GROUPS)), key


def slice_name(one: SliceResult) -> str:
    if one.group is None:
        return f"no {one.field}"
    return one.group if one.field == GROUP else f"{one.field} {one.group}"


def _absent_fields(criterion: Criterion, slices: list[SliceResult]) -> list[str]:
    present = {one.field for one in slices}
    return [field for field in slice_fields(criterion) if field not in present]


def against_every_slice(criterion: Criterion, slices: list[SliceResult]) -> Iterator[Ruling]:
    for field in _absent_fields(criterion, slices):
        yield "unknown", f"It is required of every slice, and no case has a {field}."
    verdict: Verdict
    for verdict, verb in (("fail", "is missed"), ("unknown", "is not yet shown")):
        if short := [one for one in slices if one.status == verdict]:
            named = ", ".join(
                f"{one_line(slice_name(one), 40)} at {share(one.passed, one.total)}"
                for one in short[:_NAMED]
            )
            more = f" and {len(short) - _NAMED:,} more" if len(short) > _NAMED else ""
            needed = f"Every slice needs {bar_text(criterion.bar)}"
            yield verdict, f"{needed}, which {verb} in {named}{more}."
