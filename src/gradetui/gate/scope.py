"""Which criteria cover a case, and the slips in `applies_to` that would drop cases unseen."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from gradetui.gate.criteria import Criterion
from gradetui.items import Item, as_text
from gradetui.rubric import Globs, Rubric, matches

Ids = frozenset[str]
CaseTest = Callable[[Item], bool]
_NONE: Ids = frozenset()


class Scope:
    """Show it every case, and then ask for the entries that matched none."""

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
            self._unmatched += [(criterion.id, *pair) for one in filters for pair in _pairs(one)]
        self._everywhere = frozenset(everywhere)
        self._shared: dict[Ids, Ids] = {}  # so that rows do not each hold a set

    def of(self, case: Item) -> tuple[Ids, Ids]:
        """The criteria that cover a case, and those that may have been meant to."""
        if not self._narrow:
            return self._everywhere, _NONE
        self._unmatched = [one for one in self._unmatched if not matches(case, {one[1]: one[2]})]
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
