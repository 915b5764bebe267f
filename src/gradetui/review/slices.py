"""Agreement within each group, tested model, length and metadata value."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

from msgspec import Struct

from gradetui.ledger.record import Evidence, count_evidence
from gradetui.ledger.statistics import Counts, Interval, exact_interval
from gradetui.model.items import as_text
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import from_json

# Agreement within each group, tested model, length and metadata value.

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
    found = []
    for value, rows in named.items():
        counts = count_evidence(rows)
        interval = exact_interval(counts.agree, counts.n) or (0.0, 1.0)
        found.append(Slice(value, counts, interval, counts.n < SMALL))
    return sorted(found, key=lambda part: (_rate(part), -part.counts.n, part.value))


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


# The group, model, length and metadata of each labelled item, for slices and bias tests.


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
