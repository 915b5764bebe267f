"""Which outputs a run owes: its own, or one for each pinned case."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from heapq import nsmallest

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.gate.outcomes import RunRow
from gradetui.hashing import digest, short_digest
from gradetui.items import Content, Item, as_text, item_id

CALL_KEYS = ("tool_calls", "toolCalls", "tools_called", "toolsCalled", "function_call")
NO_OUTPUT = "the output is missing"
NOT_IN_RUN = "the run lacks this pinned case"
SKIPPED_REPEAT = "its repeat numbers show that the run lacks an output"
REGRESSION = "regression"  # the group of a case that triage added, and its field of notes
MOST_MISSING = 1_000_000
_HOLDOUT_MARKS = 32
_SPLITS = {"": False, "dev": False, "development": False, "holdout": True, "heldout": True}
_QUESTION = ("input", "context", "expected")


class CaseMarks(Struct, kw_only=True):
    """What a later gate needs to know of pinned cases, as hashes."""

    original: str  # of all but the regression cases that triage added
    regressions: list[str]
    repeats: int
    holdout: list[str]  # the lowest few, enough to know it again after cases have come and gone


class Pinned(Struct, kw_only=True):
    path: str
    version: str
    sha256: str
    cases: dict[str, Item]
    holdout: set[str]
    repeats: int

    def marks(self) -> CaseMarks:
        added = {name for name, case in self.cases.items() if origin_of(case)}
        added -= self.holdout  # which decides alone, so is never added to without approval
        original = (case for name, case in self.cases.items() if name not in added)
        holdout_cases = (self.cases[name] for name in self.holdout)
        questions = {
            short_digest(as_text(c.input or c.case), as_text(c.context)) for c in holdout_cases
        }
        return CaseMarks(
            original=pinned_hash(original) if added else self.sha256,
            regressions=sorted(pinned_hash([self.cases[name]])[:16] for name in added),
            repeats=self.repeats,
            holdout=[mark[:12] for mark in nsmallest(_HOLDOUT_MARKS, questions)],
        )


def origin_of(case: Item) -> dict[str, object] | None:
    """The output that a regression case was made from, if triage added it."""
    notes = case.metadata.get(REGRESSION)
    origin = notes.get("origin") if isinstance(notes, dict) else None
    return origin if isinstance(origin, dict) else None


def is_holdout(case: Item) -> bool | None:
    """None if its `split` is neither development nor holdout."""
    return _SPLITS.get(re.sub(r"[-_\s]", "", as_text(case.field("split")).casefold()))


def pinned_hash(cases: Iterable[Item]) -> str:
    """Of all that the cases say, in any order."""
    fields = ("case", *_QUESTION, "group", "criteria", "metadata")
    return digest(sorted(digest([getattr(case, name) for name in fields]) for case in cases))


def unpinned_hash(items: Iterable[Item]) -> str:
    """Of the questions that a run answered. Retrieved context may change from run to run."""
    marks = {short_digest(item.case, as_text(item.input), as_text(item.expected)) for item in items}
    return digest(sorted(marks))


def rows_of(
    items: Sequence[tuple[int, Item]], pinned: Pinned | None, last_repeats: Mapping[str, int]
) -> list[RunRow]:
    """A case is owed an output for each number up to its last repeat.

    With pinned cases, each is owed as many as the most repeated of them.
    """
    if pinned is None:
        rows = [RunRow(item, item, key, gap=_gap(item)) for key, item in items]
        repeated = {item.case: item for _, item in items if item.case in last_repeats}
        owed = {name: last_repeats[name] for name in repeated}
        return rows + [
            RunRow(absent, repeated[absent.case], None, gap=SKIPPED_REPEAT)
            for absent in _absent(repeated, owed, rows)
        ]
    cases = pinned.cases
    deciding = pinned.holdout or cases.keys()
    columns = {name.casefold() for case in cases.values() for name in case.metadata}
    columns -= {key.casefold() for key in CALL_KEYS}
    rows = [
        RunRow(_merged(item, case, columns), case, key, item.case in deciding, _gap(item, case))
        for key, item in items
        if (case := cases.get(item.case))
    ]
    had = Counter(row.item.case for row in rows)
    repeats = max([pinned.repeats, *had.values(), *(last_repeats.get(name, 1) for name in had)])
    short = f"each pinned case is owed {repeats:,} outputs, and this one has fewer"
    for absent in _absent(cases, dict.fromkeys(cases, repeats), rows):
        name = absent.case
        rows.append(
            RunRow(absent, cases[name], None, name in deciding, short if had[name] else NOT_IN_RUN)
        )
    return rows


def _absent(cases: Mapping[str, Item], owed: Mapping[str, int], rows: list[RunRow]) -> list[Item]:
    had = Counter(row.item.case for row in rows if row.item.case in owed)
    if sum(owed.values()) - had.total() > MOST_MISSING:
        raise InputError(
            f"At up to {max(owed.values()):,} outputs a case, the run lacks over {MOST_MISSING:,}.",
            "Repeat every case equally often, and check the run's `case` and `repeat` fields.",
        )
    return [
        replace(cases[name], id=item_id(name, None, repeat), output=None, latency_ms=None)
        for name, count in owed.items()
        for repeat in range(had[name] + 1, count + 1)
    ]


def _merged(item: Item, case: Item, columns: set[str]) -> Item:
    """The run gives the answer and the calls that it made. The pinned case gives the rest."""
    metadata = {key: value for key, value in item.metadata.items() if key.casefold() not in columns}
    metadata |= {key: value for key, value in case.metadata.items() if key.casefold() in columns}
    question = {name: value for name in _QUESTION if (value := getattr(case, name)) is not None}
    return replace(item, group=case.group, criteria=case.criteria, metadata=metadata, **question)


def _gap(item: Item, case: Item | None = None) -> str | None:
    if item.output is None:
        return NO_OUTPUT
    for name in _QUESTION if case else ():
        if not same_content(getattr(item, name), getattr(case, name)):
            return f"the run's {name} is not the pinned case's"
    return None


def same_content(first: Content | None, second: Content | None) -> bool:
    """Whether two copies of a field agree, as far as both have it."""
    return first == second or not first or not second or _bare(first) == _bare(second)


def _bare(content: Content) -> object:
    """JSON is the same in a spreadsheet cell, and text whatever its line endings."""
    if not isinstance(content, str):
        return content
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, RecursionError):
        return content.split()
