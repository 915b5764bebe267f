"""The rows that a run must account for: its own outputs, and those that it lacks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from statistics import median_high

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.gate.cases import Pinned, failed_before, question_mark
from gradetui.gate.outcomes import GROUP, RunRow, Slice
from gradetui.gate.scope import Scope
from gradetui.items import Item, as_text, item_id

NOT_IN_RUN = "the run lacks this pinned case"
SKIPPED_REPEAT = "its repeat numbers show that the run lacks an output"
MOST_MISSING = 1_000_000


class RowMaker:
    """Reduces items to rows, which hold no text, so a run of any size fits in memory."""

    def __init__(self, scope: Scope, slice_by: Sequence[str], mark_questions: bool) -> None:
        self.scope = scope
        self._fields = [name for name in dict.fromkeys(slice_by) if name != GROUP]
        self._mark_questions = mark_questions

    def row(self, key: int | None, item: Item, case: Item, gap: str | None) -> RunRow:
        """`case` says which criteria and slices it falls under: the pinned case, or the item."""
        name = item.id if item.case == item.id else item.case  # one string where one will do
        row = RunRow(item.id, name, key, gap, case.group, item.latency_ms)
        row.criteria, row.doubted_by = self.scope.of(case)
        if case.group or case.metadata:
            row.failed_before = failed_before(case)
        if self._fields:
            row.slices = _shared(tuple(self._slices(item)))
        if self._mark_questions:
            row.question = question_mark(item)
        return row

    def _slices(self, item: Item) -> Iterator[Slice]:
        for name in self._fields:
            value = item.field(name)
            for entry in value if isinstance(value, list) else [value]:
                yield name, as_text(entry)

    def missing_pinned(
        self, rows: Sequence[RunRow], pinned: Pinned, last_repeats: Mapping[str, int]
    ) -> list[RunRow]:
        """Without `repeats`, a case needs as many outputs as most cases have."""
        had = Counter(row.case for row in rows if row.case in pinned.cases)
        usual = pinned.repeats or median_high(had.values() or [1])
        needed = {name: max(usual, last_repeats.get(name, 1)) for name in pinned.cases}
        fewer = f"each pinned case needs {usual:,} outputs, and this one has fewer"
        missing = []
        for name, repeats in _missing_repeats(needed, had):
            gap = SKIPPED_REPEAT if had[name] >= usual else fewer if had[name] else NOT_IN_RUN
            case = pinned.cases[name]
            row = self.row(None, case, case, gap)
            row.decides = pinned.decides(name)
            missing += [_absent(row, repeat, gap) for repeat in repeats]
        return missing


def skipped_repeats(rows: Sequence[RunRow], last_repeats: Mapping[str, int]) -> list[RunRow]:
    """A row for each number below a case's last repeat that has no output."""
    repeated = [row for row in rows if row.case in last_repeats]
    by_case = {row.case: row for row in repeated}
    needed = {name: last_repeats[name] for name in by_case}
    return [
        _absent(by_case[name], repeat, SKIPPED_REPEAT)
        for name, repeats in _missing_repeats(needed, Counter(row.case for row in repeated))
        for repeat in repeats
    ]


def _missing_repeats(needed: Mapping[str, int], had: Counter[str]) -> list[tuple[str, range]]:
    short = [(name, range(had[name] + 1, n + 1)) for name, n in needed.items() if n > had[name]]
    if sum(len(repeats) for _, repeats in short) > MOST_MISSING:
        raise InputError(
            f"At up to {max(needed.values()):,} outputs a case, "
            f"the run lacks over {MOST_MISSING:,}.",
            "Check `repeats` in the criteria, and the run's `case` and `repeat` fields.",
        )
    return short


def _absent(like: RunRow, repeat: int, gap: str) -> RunRow:
    return replace(like, id=item_id(like.case, None, repeat), key=None, gap=gap, latency_ms=None)


@lru_cache(1024)
def _shared(slices: tuple[Slice, ...]) -> tuple[Slice, ...]:
    """One copy for all the rows that are in the same slices."""
    return slices
