"""The rows that a run must account for, and the criteria that cover each."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.gate.cases import Pinned, failed_before, output_hash, question_hash
from gradetui.gate.criteria import Criterion
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.outcomes import GROUP, RunRow, Slice
from gradetui.model.items import Item, as_text, item_id
from gradetui.model.rubric import Globs, Rubric, matches

Ids = frozenset[str]
CaseTest = Callable[[Item], bool]
_NONE: Ids = frozenset()


class Scope:
    """Which criteria cover a case, and the slips in `applies_to` that would drop cases unseen."""

    def __init__(
        self, criteria: Iterable[tuple[Criterion, Rubric | None, CaseTest | None]]
    ) -> None:
        """Each criterion comes with its rubric, and its test of a case unless it covers all."""
        self._narrow: list[tuple[Criterion, list[Globs], CaseTest]] = []
        self._unmatched: list[tuple[str, str, str]] = []  # criterion, field and glob
        everywhere = []
        for criterion, rubric, covers in criteria:
            both = (criterion.applies_to, rubric and rubric.applies_to)
            filters = [globs for globs in both if isinstance(globs, dict) and globs]
            if covers:
                self._narrow.append((criterion, filters, covers))
            else:
                everywhere.append(criterion.id)
            self._unmatched += [
                (criterion.id, *pair) for globs in filters for pair in _pairs(globs)
            ]
        self._everywhere = frozenset(everywhere)
        self._shared: dict[Ids, Ids] = {}  # so that rows do not each hold a set

    def of(self, case: Item) -> tuple[Ids, Ids]:
        """The criteria that cover a case, and those that may have been meant to."""
        if not self._narrow:
            return self._everywhere, _NONE
        self._unmatched = [
            (id, field, glob)
            for id, field, glob in self._unmatched
            if not matches(case, {field: glob})
        ]
        covering, others = set(self._everywhere), []
        for criterion, filters, covers in self._narrow:
            if covers(case):
                covering.add(criterion.id)
            elif criterion.applies_to != "tagged" and not all(matches(case, g) for g in filters):
                others.append((criterion.id, filters))
        doubting = (id for id, filters in others if _nearly_fits(case, filters, not covering))
        return self._one_copy(covering), self._one_copy(doubting)

    def _one_copy(self, ids: Iterable[str]) -> Ids:
        frozen = frozenset(ids)
        return self._shared.setdefault(frozen, frozen)

    def unmatched(self, criterion_id: str) -> list[str]:
        """The entries of its `applies_to` that none of the cases so far has matched."""
        return [f"{field}: {glob}" for id, field, glob in self._unmatched if id == criterion_id]


def _pairs(globs: Globs) -> Iterator[tuple[str, str]]:
    for field, some in globs.items():
        yield from ((field, glob) for glob in _listed(some))


def _listed(some: str | list[str]) -> list[str]:
    return [some] if isinstance(some, str) else some


def _nearly_fits(case: Item, filters: list[Globs], blank_fits: bool) -> bool:
    """Whether it would fit but for dashes and spaces, or but for a field that was left blank."""
    for field, some in (pair for globs in filters for pair in globs.items()):
        value, wanted = case.field(field), _listed(some)
        entries = value if isinstance(value, list) else [value]
        words = [word for entry in entries if (word := _loosely(as_text(entry)))]
        if not words and blank_fits and "*" not in wanted:
            continue
        if not any(fnmatchcase(word, _loosely(glob)) for word in words for glob in wanted):
            return False
    return True


@lru_cache(256)
def _loosely(text: str) -> str:
    return re.sub(r"[-_\s]+(?![^\[]*\])", "", text.casefold())  # a glob's [a-z] keeps its dash


NOT_IN_RUN = "the run lacks this pinned case"
ADDED_NOT_IN_RUN = "the run lacks this regression case"
SKIPPED_REPEAT = "its repeat numbers show that the run lacks an output"
MOST_MISSING = 1_000_000


class RowMaker:
    """Reduces items to rows, which hold no text, so a run of any size fits in memory."""

    def __init__(self, scope: Scope, slice_by: Sequence[str], hash_cases: bool) -> None:
        self.scope = scope
        self._fields = [name for name in dict.fromkeys(slice_by) if name != GROUP]
        self._hash_cases = hash_cases

    @classmethod
    def of(cls, criteria: LoadedCriteria, hash_cases: bool) -> "RowMaker":
        """`hash_cases` is needed to compare a run with another."""
        scope = Scope(
            (loaded.criterion, loaded.rubric, None if loaded.covers_all else loaded.covers)
            for loaded in criteria.criteria
        )
        fields = [name for written in criteria.written.criteria for name in written.slice_fields]
        return cls(scope, fields, hash_cases)

    def row(self, key: int | None, item: Item, case: Item, gap: str | None) -> RunRow:
        """`case` says which criteria and slices it falls under: the pinned case, or the item."""
        name = item.id if item.case == item.id else item.case  # one string where one will do
        row = RunRow(item.id, name, key, gap, case.group, item.latency_ms)
        row.criteria, row.doubted_by = self.scope.of(case)
        if case.group or case.metadata:
            row.failed_before = failed_before(case)
        if self._fields:
            row.slices = tuple(self._slices(item))
        if self._hash_cases:
            row.question, row.output = question_hash(item), output_hash(item)
        return row

    def _slices(self, item: Item) -> Iterator[Slice]:
        for name in self._fields:
            value = item.field(name)
            for entry in value if isinstance(value, list) else [value]:
                yield name, as_text(entry)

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
