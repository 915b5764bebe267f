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

NO_OUTPUT = "the output is missing"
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
        self._everywhere = frozenset(loaded.id for loaded in criteria if loaded.covers_all)
        # By criterion: each field and glob of its `applies_to` that no case so far has matched.
        self.unmatched = {
            loaded.id: [(field, glob) for field, globs in _filters(loaded) for glob in globs]
            for loaded in criteria
        }

    def row(self, key: int | None, item: Item, case: Item, gap: str | None) -> RunRow:
        """`case` says which criteria and slices it falls under: the pinned case, or the item."""
        name = item.id if item.case == item.id else item.case  # one string where one will do
        row = RunRow(item.id, name, key, gap, case.group, item.latency_ms, True, self._everywhere)
        if self._narrow:
            self._place(row, case)
        if case.group or case.metadata:
            row.failed_before = failed_before(case)
        if self._fields:
            row.slices = tuple((field, v) for field in self._fields for v in _values(item, field))
        if self._hash_cases:
            row.question, row.output = question_hash(item), output_hash(item)
        return row

    def _place(self, row: RunRow, case: Item) -> None:
        """Under the criteria that cover its case, and those that may have been meant to."""
        for left in self.unmatched.values():
            left[:] = [(field, glob) for field, glob in left if not matches(case, {field: glob})]
        covering = (loaded.id for loaded in self._narrow if loaded.covers(case))
        row.criteria = _shared_set((*self._everywhere, *covering))
        doubting = (
            loaded.id
            for loaded in self._narrow
            if loaded.id not in row.criteria and loaded.criterion.applies_to != "tagged"
            if _nearly_fits(case, _filters(loaded), blank_fits=not row.criteria)
        )
        row.doubted_by = _shared_set(tuple(doubting))

    def missing(
        self, rows: Sequence[RunRow], pinned: Pinned | None, last_repeats: Mapping[str, int]
    ) -> list[RunRow]:
        """A row for each output that is owed: to a pinned case, or below a case's last repeat."""
        siblings = {row.case: row for row in rows if row.case in last_repeats}
        owing, wanted = (pinned.cases, pinned.repeats or 1) if pinned else (siblings, 1)
        needed = {name: max(wanted, last_repeats.get(name, 1)) for name in owing}
        had = Counter(row.case for row in rows if row.case in needed)
        short = Counter(needed) - had
        if short.total() > MOST_MISSING:
            raise InputError(
                f"At up to {max(needed.values()):,} outputs a case, "
                f"the run lacks over {MOST_MISSING:,}.",
                "Check `repeats` in the criteria, and the run's `case` and `repeat` fields.",
            )
        fewer = f"each pinned case needs {wanted:,} outputs, and this one has fewer"
        missing = []
        for name in short:
            gap = SKIPPED_REPEAT if had[name] >= wanted else fewer if had[name] else NOT_IN_RUN
            case = pinned.cases[name] if pinned else None
            like = self.row(None, case, case, gap) if case else siblings[name]
            absent = replace(like, key=None, gap=gap, latency_ms=None)
            absent.decides = not pinned or pinned.decides(name)
            repeats = range(had[name] + 1, needed[name] + 1)
            missing += [replace(absent, id=item_id(name, None, repeat)) for repeat in repeats]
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
