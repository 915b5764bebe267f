"""The rows that a run must account for, and the criteria that cover each."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.gate.cases import Pinned, failed_before, output_hash, question_hash
from gradetui.gate.criteria_file import LoadedCriterion
from gradetui.gate.outcomes import GROUP, RunRow
from gradetui.model.items import Item, as_text, item_id
from gradetui.model.rubric import matches

NOT_IN_RUN = "the run lacks this pinned case"
ADDED_NOT_IN_RUN = "the run lacks this regression case"
SKIPPED_REPEAT = "its repeat numbers show that the run lacks an output"
MOST_MISSING = 1_000_000
_shared_set = lru_cache(1024)(frozenset[str])  # so that rows do not each hold a set


class RowMaker:
    """Reduces items to rows, which hold no text, so a run of any size fits in memory.

    It notes the slips in `applies_to` that would drop cases unseen. `hash_cases` is needed to
    compare a run with another.
    """

    def __init__(self, criteria: Sequence[LoadedCriterion], hash_cases: bool = False) -> None:
        self._hash_cases = hash_cases
        fields = (name for loaded in criteria for name in loaded.criterion.slice_fields)
        self._fields = [name for name in dict.fromkeys(fields) if name != GROUP]
        self._narrow = [loaded for loaded in criteria if not loaded.covers_all]
        self._everywhere = frozenset(c.criterion.id for c in criteria if c.covers_all)
        self._unmatched = [
            (loaded.criterion.id, field, glob)
            for loaded in criteria
            for field, globs in _filters(loaded)
            for glob in globs
        ]

    def row(self, key: int | None, item: Item, case: Item, gap: str | None) -> RunRow:
        """`case` says which criteria and slices it falls under: the pinned case, or the item."""
        name = item.id if item.case == item.id else item.case  # one string where one will do
        row = RunRow(item.id, name, key, gap, case.group, item.latency_ms, True, self._everywhere)
        if self._narrow:
            row.criteria = self._covering(case)
            row.doubted_by = self._doubting(case, row.criteria)
        if case.group or case.metadata:
            row.failed_before = failed_before(case)
        if self._fields:
            row.slices = tuple(
                (name, value) for name in self._fields for value in _values(item, name)
            )
        if self._hash_cases:
            row.question, row.output = question_hash(item), output_hash(item)
        return row

    def _covering(self, case: Item) -> frozenset[str]:
        self._unmatched = [
            (id, field, glob)
            for id, field, glob in self._unmatched
            if not matches(case, {field: glob})
        ]
        covering = (loaded.criterion.id for loaded in self._narrow if loaded.covers(case))
        return _shared_set((*self._everywhere, *covering))

    def _doubting(self, case: Item, covering: frozenset[str]) -> frozenset[str]:
        """The criteria that may have been meant to cover a case."""
        doubting = (
            loaded.criterion.id
            for loaded in self._narrow
            if loaded.criterion.id not in covering and loaded.criterion.applies_to != "tagged"
            if _nearly_fits(case, _filters(loaded), blank_fits=not covering)
        )
        return _shared_set(tuple(doubting))

    def unmatched(self, criterion_id: str) -> list[str]:
        """The entries of its `applies_to` that none of the cases so far has matched."""
        return [f"{field}: {glob}" for id, field, glob in self._unmatched if id == criterion_id]

    def missing_pinned(
        self, rows: Sequence[RunRow], pinned: Pinned, last_repeats: Mapping[str, int]
    ) -> list[RunRow]:
        had, wanted = Counter(row.case for row in rows), pinned.repeats or 1
        needed = {name: max(wanted, last_repeats.get(name, 1)) for name in pinned.cases}
        fewer = f"each pinned case needs {wanted:,} outputs, and this one has fewer"
        missing = []
        for name, repeats in _missing_repeats(needed, had):
            gap = SKIPPED_REPEAT if had[name] >= wanted else fewer if had[name] else NOT_IN_RUN
            case = pinned.cases[name]
            row = self.row(None, case, case, gap)
            row.decides = pinned.decides(name)
            missing += [_absent(row, repeat, gap) for repeat in repeats]
        return missing


def _filters(loaded: LoadedCriterion) -> list[tuple[str, list[str]]]:
    """Each field that the criterion or its rubric filters by, with the globs that it may match."""
    return [
        (field, [globs] if isinstance(globs, str) else globs)
        for applies_to in (loaded.criterion.applies_to, loaded.rubric and loaded.rubric.applies_to)
        if isinstance(applies_to, dict)
        for field, globs in applies_to.items()
    ]


def _values(item: Item, field: str) -> list[str]:
    value = item.field(field)
    return list(map(as_text, value if isinstance(value, list) else [value]))


def _nearly_fits(case: Item, filters: list[tuple[str, list[str]]], blank_fits: bool) -> bool:
    """Whether it misses only by dashes and spaces, or by a field that was left blank."""
    if all(matches(case, {field: wanted}) for field, wanted in filters):
        return False
    for field, wanted in filters:
        words = [word for value in _values(case, field) if (word := _loosely(value))]
        if not words and blank_fits and "*" not in wanted:
            continue
        if not any(fnmatchcase(word, _loosely(glob)) for word in words for glob in wanted):
            return False
    return True


@lru_cache(256)
def _loosely(text: str) -> str:
    return re.sub(r"[-_\s]+(?![^\[]*\])", "", text.casefold())  # a glob's [a-z] keeps its dash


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
