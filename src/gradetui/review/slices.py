"""Where a judge does worst, and whether it favours some outputs more than people do."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from math import isfinite
from operator import sub
from statistics import median_low
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple

from gradetui.calibration.rubric_state import Scored, Scores
from gradetui.ledger.statistics import Counts, Interval, count, exact_interval
from gradetui.model.exact_tests import hypergeometric, mcnemar
from gradetui.model.items import as_text
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import from_json

SMALL = 30
# The score of fewer sealed labels would tell which of them the judge got wrong.
FEWEST_NAMED = 5
MOST_NUMBERS = 8  # past this many distinct numbers, a column is cut at its quartiles
RARE, BLANK = "(rarer values)", "(blank)"


class ScoredItem(Struct, gc=False, eq=False):
    """A label and a verdict, with what their item can be sliced by."""

    scored: Scored
    is_sealed: bool
    group: str | None
    model: str | None
    length: int  # of the output, in characters
    metadata: dict[str, Any]


Groups = dict[str, list[ScoredItem]]  # by their value in one column


class _Sealing:
    """Keeps any few sealed items from having a score of their own, even by subtraction."""

    def __init__(self, items: Sequence[ScoredItem]) -> None:
        self._sealed = {item for item in items if item.is_sealed}

    def allows(self, items: Iterable[ScoredItem]) -> bool:
        """The score of all items is known, so that of some tells that of the rest too."""
        inside = len(self._sealed.intersection(items))
        fewer = min(inside, len(self._sealed) - inside)
        return fewer == 0 or fewer >= FEWEST_NAMED

    def _may_show(self, items: list[ScoredItem]) -> bool:
        return len(items) >= FEWEST_NAMED and self.allows(items)

    def pooled(self, groups: Groups) -> Groups:
        """The groups that may be shown. The others are pooled, or else join the smallest."""
        shown = {value: items for value, items in groups.items() if self._may_show(items)}
        if not shown.keys() - {BLANK}:
            return {}
        rare = list({item for value in groups if value not in shown for item in groups[value]})
        if self._may_show(rare):
            shown[RARE] = rare
        covered = {item for items in shown.values() for item in items}
        if not self.allows(covered):
            with_sealed = (value for value in shown if not self._sealed.isdisjoint(shown[value]))
            smallest = min(with_sealed, key=lambda value: (value != RARE, len(shown[value])))
            name = RARE if smallest == RARE else f"{smallest} + {RARE}"
            shown[name] = [*shown.pop(smallest), *(self._sealed.union(rare) - covered)]
        return shown


class Slice(Struct):
    value: str
    counts: Counts
    interval: Interval
    small: bool


class Column(Struct):
    name: str
    is_metadata: bool
    slices: list[Slice]  # the worst first


def slice_columns(items: Sequence[ScoredItem]) -> list[Column]:
    """Every column that tells items apart, the one with the worst sizeable slice first."""
    cells: defaultdict[tuple[str, bool], Groups] = defaultdict(lambda: defaultdict(list))
    for item in items:
        own = {"group": item.group, "model": item.model, "characters of output": item.length}
        for is_metadata, fields in ((False, own.items()), (True, _flat(item.metadata))):
            for name, value in fields:
                cells[name, is_metadata][as_text(value).strip() or BLANK].append(item)
    sealing = _Sealing(items)
    columns = [
        Column(*key, _slices(sealing.pooled(_banded(groups) or groups)))
        for key, groups in cells.items()
    ]
    telling = [c for c in columns if any(part.counts.n < len(items) for part in c.slices)]
    return sorted(telling, key=lambda c: min((part.small, _rate(part)) for part in c.slices))


def _flat(metadata: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested fields under dotted names, and each distinct entry of a list."""
    for name, value in metadata.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            yield from ((prefix + name, entry) for entry in dict.fromkeys(map(as_text, value)))
        else:
            yield prefix + name, value


def _slices(groups: Groups) -> list[Slice]:
    slices = []
    for value, items in groups.items():
        counts = count(item.scored for item in items)
        interval = exact_interval(counts.agree, counts.n) or (0, 1)
        slices.append(Slice(value, counts, interval, counts.n < SMALL))
    return sorted(slices, key=lambda part: (_rate(part), -part.counts.n, part.value))


def _banded(by_value: Groups) -> Groups | None:
    """A column of many numbers in up to four ranges, each named by its ends."""
    try:
        numbers = sorted((float(text), text) for text in by_value if text != BLANK)
    except ValueError:
        return None
    if len(numbers) <= MOST_NUMBERS or not all(isfinite(number) for number, _ in numbers):
        return None
    each = [number for number, text in numbers for _ in by_value[text]]
    cuts = [each[(len(each) - 1) * quarter // 4] for quarter in (1, 2, 3)]
    bands: defaultdict[int, list[str]] = defaultdict(list)
    for number, text in numbers:
        bands[bisect_left(cuts, number)].append(text)
    ranges = {BLANK: by_value.get(BLANK, [])}
    for texts in bands.values():
        name = f"{texts[0]} to {texts[-1]}" if len(texts) > 1 else texts[0]
        ranges[name] = [item for text in texts for item in by_value[text]]
    return ranges


def _rate(part: Slice) -> float:
    return part.counts.agree / part.counts.n


# Long outputs may simply be worse, so a group is compared with the rest among the outputs that
# people failed, and again among those that they passed. One exact test covers both tables.

LEVEL = 0.05
FEWEST_TESTED = 10
Lean = Literal["lenient", "strict"]
Toward = Literal["everything", "long outputs", "model"]


class BiasTest(Struct, kw_only=True):
    toward: Toward
    value: str = ""  # the model, or the length in characters that a long output is over
    counts: Counts
    rest: Counts | None = None
    lean: Lean
    p: float  # two-sided, and adjusted for the number of tests
    supported: bool = False


def bias_tests(items: Sequence[ScoredItem]) -> list[BiasTest]:
    """Overall, by length and by model, on readable verdicts. Holm's method allows for all three."""
    whole, sealing = _readable(items), _Sealing(items)
    if whole.n < FEWEST_TESTED:
        return []
    lean: Lean = "lenient" if whole.fp > whole.fn else "strict"
    tests = [BiasTest(toward="everything", counts=whole, lean=lean, p=mcnemar(whole.fp, whole.fn))]
    # The groups are those of the slices, as a small difference would give its items away.
    middle = median_low(item.length for item in items)
    if sealing.allows(long := [item for item in items if item.length > middle]):
        tests += _against_rest("long outputs", f"{middle:,}", _readable(long), whole)
    by_model: Groups = defaultdict(list)
    for item in items:
        by_model[item.model or BLANK].append(item)
    by_model = sealing.pooled(by_model)
    models = [
        test
        for model in sorted(by_model)
        if not model.startswith((BLANK, RARE))
        for test in _against_rest("model", model, _readable(by_model[model]), whole)
    ]
    if len(models) == 2 and models[0].rest == models[1].counts:  # one test, seen from either side
        models = [min(models, key=lambda test: test.lean != "lenient")]
    return _adjusted(tests + models)


def _readable(items: Iterable[ScoredItem]) -> Counts:
    return count(item.scored for item in items if item.scored.verdict != "unknown")


def _against_rest(toward: Toward, value: str, counts: Counts, whole: Counts) -> list[BiasTest]:
    rest = Counts(*map(sub, astuple(whole), astuple(counts)))
    if min(counts.n, rest.n) < FEWEST_TESTED:
        return []
    more, fewer = passes_at_least(counts, rest), passes_at_least(rest, counts)
    lean: Lean = "lenient" if more < fewer else "strict"
    p = min(1.0, 2 * more, 2 * fewer)
    return [BiasTest(toward=toward, value=value, counts=counts, rest=rest, lean=lean, p=p)]


def passes_at_least(group: Counts, rest: Counts) -> float:
    """The chance of so many passes in a group, if only people's label sways the judge.

    This is the exact form of the Cochran-Mantel-Haenszel test.
    """
    on_fails = hypergeometric(group.human_fail, rest.human_fail, group.fp + rest.fp)
    on_passes = hypergeometric(group.human_pass, rest.human_pass, group.tp + rest.tp)
    falling = sorted(on_passes, reverse=True)
    tails = dict(zip(falling, accumulate(on_passes[k] for k in falling), strict=True))
    seen = group.fp + group.tp
    return sum(chance * tails.get(max(seen - k, falling[-1]), 0) for k, chance in on_fails.items())


def _adjusted(tests: list[BiasTest]) -> list[BiasTest]:
    ranked, floor = sorted(tests, key=lambda test: test.p), 0.0
    for rank, test in enumerate(ranked):
        test.p = floor = max(floor, min(1.0, test.p * (len(tests) - rank)))
        test.supported = test.p <= LEVEL
    return ranked


class Breakdown(Struct):
    labels: int  # under the slices and the bias tests: those whose items are in this session
    slices: list[Column]
    bias: list[BiasTest]


def break_down(session_rubric: SessionRubric, scores: Scores, opened: Container[str]) -> Breakdown:
    rows = session_rubric.execute(
        """SELECT coalesce(text_key, content_hash), group_name, model,
            length(json_extract(output, '$')), metadata
        FROM cards CROSS JOIN items ON items.key = cards.item CROSS JOIN item_texts USING (item)
        WHERE +rubric = :rubric AND cards.key IN (SELECT card FROM answers)"""
    )
    decode = lru_cache(from_json)  # many items have the same metadata
    by_text = {}  # cards that differ only in white space are one text
    for text, group, model, length, metadata in rows if scores else []:
        if text in scores:
            fields = decode(metadata or "{}")
            by_text[text] = ScoredItem(
                scores[text], text not in opened, group, model, length, fields
            )
    items = list(by_text.values())
    return Breakdown(len(items), slice_columns(items), bias_tests(items))
