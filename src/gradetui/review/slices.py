"""Where a judge does worst, and whether it favours some outputs more than people do."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import isfinite
from statistics import median_low
from typing import Any, Literal

from msgspec import Struct, structs

from gradetui.ledger.record import Evidence, count_evidence
from gradetui.ledger.statistics import Counts, Interval, exact_interval
from gradetui.model.exact_tests import hypergeometric, mcnemar
from gradetui.model.items import as_text
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import from_json

SMALL = 30
# No smaller slice is shown, as its score would tell which sealed items the judge got wrong.
FEWEST_NAMED = 5
MOST_NUMBERS = 8  # past this many distinct numbers, a column is cut at its quartiles
RARE, BLANK = "(rarer values)", "(blank)"


class Traits(Struct, gc=False):
    """What an item can be sliced by."""

    group: str | None
    model: str | None
    length: int  # of the output, in characters
    metadata: dict[str, Any]


Scored = tuple[Evidence, Traits]


class Slice(Struct):
    value: str
    counts: Counts
    interval: Interval
    small: bool


class Column(Struct):
    name: str
    is_metadata: bool
    slices: list[Slice]  # the worst first


def slice_columns(scored: Sequence[Scored]) -> list[Column]:
    """Every column that tells items apart, the one with the worst sizeable slice first."""
    cells: defaultdict[tuple[str, bool], list[tuple[Evidence, Any]]] = defaultdict(list)
    for row, traits in scored:
        cells["group", False].append((row, traits.group))
        cells["model", False].append((row, traits.model))
        cells["characters of output", False].append((row, traits.length))
        for name, value in _flat(traits.metadata):
            cells[name, True].append((row, value))
    columns = [Column(*key, _slices(values)) for key, values in cells.items()]
    telling = [c for c in columns if any(part.counts.n < len(scored) for part in c.slices)]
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


def _slices(cells: list[tuple[Evidence, Any]]) -> list[Slice]:
    by_value: defaultdict[Any, list[Evidence]] = defaultdict(list)
    for row, value in cells:
        by_value[as_text(value).strip() or BLANK].append(row)
    groups = _banded(by_value) or by_value
    named = {value: rows for value, rows in groups.items() if len(rows) >= FEWEST_NAMED}
    if not named.keys() - {BLANK}:
        return []
    rare = {id(row): row for value in groups if value not in named for row in groups[value]}
    if len(rare) >= FEWEST_NAMED:
        named[RARE] = list(rare.values())
    slices = []
    for value, rows in named.items():
        counts = count_evidence(rows)
        interval = exact_interval(counts.agree, counts.n) or (0.0, 1.0)
        slices.append(Slice(value, counts, interval, counts.n < SMALL))
    return sorted(slices, key=lambda part: (_rate(part), -part.counts.n, part.value))


def _banded(by_value: dict[str, list[Evidence]]) -> dict[str, list[Evidence]] | None:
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
    ranges = {
        " to ".join(dict.fromkeys((texts[0], texts[-1]))): [r for t in texts for r in by_value[t]]
        for texts in bands.values()
    }
    return ranges | {BLANK: by_value.get(BLANK, [])}


def _rate(part: Slice) -> float:
    return part.counts.agree / part.counts.n


def traits_by_hash(session_rubric: SessionRubric) -> dict[str, Traits]:
    rows = session_rubric.db.execute(
        """SELECT content_hash, group_name, model, output, metadata FROM cards
        CROSS JOIN items ON items.key = cards.item CROSS JOIN item_texts USING (item)
        WHERE +rubric = ? AND cards.key IN (SELECT card FROM answers)""",
        [session_rubric.key],
    )
    return {
        content_hash: Traits(
            group, model, len(as_text(from_json(output))), from_json(metadata) or {}
        )
        for content_hash, group, model, output, metadata in rows
    }


# Long outputs may simply be worse, so a group is compared with the rest among the outputs that
# people failed, and again among those that they passed. One exact test covers both tables.

LEVEL = 0.05
FEWEST_TESTED = 10
Lean = Literal["lenient", "strict"]


class BiasTest(Struct, kw_only=True):
    toward: Literal["everything", "long outputs", "model"]
    value: str = ""  # the model, or the length in characters that a long output is over
    counts: Counts
    rest: Counts | None = None
    lean: Lean
    p: float  # two-sided, and adjusted for the number of tests
    supported: bool = False


def bias_tests(scored: Sequence[Scored]) -> list[BiasTest]:
    """Overall, by length and by model, on readable verdicts. Holm's method allows for all three."""
    readable = [(row, traits) for row, traits in scored if row.judge != "unknown"]
    if len(readable) < FEWEST_TESTED:
        return []
    whole = count_evidence(row for row, _ in readable)
    lean: Lean = "lenient" if whole.fp > whole.fn else "strict"
    tests = [BiasTest(toward="everything", counts=whole, lean=lean, p=mcnemar(whole.fp, whole.fn))]
    middle = median_low(traits.length for _, traits in readable)
    long = [row for row, traits in readable if traits.length > middle]
    tests += _against_rest("long outputs", f"{middle:,}", long, whole)
    by_model: defaultdict[str | None, list[Evidence]] = defaultdict(list)
    for row, traits in readable:
        by_model[traits.model].append(row)
    models = [
        test
        for model in sorted(filter(None, by_model))
        for test in _against_rest("model", model, by_model[model], whole)
    ]
    if len(by_model) == len(models) == 2:  # one test, seen from either side
        models = [min(models, key=lambda test: test.lean != "lenient")]
    return _adjusted(tests + models)


def _against_rest(
    toward: Literal["long outputs", "model"], value: str, rows: list[Evidence], whole: Counts
) -> list[BiasTest]:
    if min(len(rows), whole.n - len(rows)) < FEWEST_TESTED:
        return []
    counts = count_evidence(rows)
    rest = Counts(
        *(a - b for a, b in zip(structs.astuple(whole), structs.astuple(counts), strict=True))
    )
    more = passes_at_least(counts, rest)
    fewer = passes_at_least(rest, counts)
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
