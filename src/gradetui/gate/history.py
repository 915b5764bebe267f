"""`history`: what changed between kept decisions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.gate.kept_decisions import DECISIONS_FOLDER, KeptDecision, read_kept
from gradetui.model.text import short_repr


class Change(Struct):
    what: Literal["criteria", "cases", "judge"]
    detail: str


class Entry(Struct):
    number: int
    path: str
    latency_p95_ms: float | None
    changes: list[Change]  # since the entry before
    decision: KeptDecision


class Trend(Struct):
    criterion: str
    rates: list[float | None]  # for each entry; None where it is absent or nothing was counted
    change: float | None  # from the last rate but one to the last


class History(Struct, kw_only=True):
    folder: str
    kept: int
    runs: list[Entry]
    trends: list[Trend]

    __repr__ = short_repr


def history(criteria: str | Path = ".", *, last: int | None = None) -> History:
    """`criteria` is a criteria file, its folder, or the decisions folder itself."""
    path = Path(criteria)
    if not path.exists():
        remedy = "Give a criteria file, or nothing for the decisions in this folder."
        raise InputError("there is no such file or folder.", remedy, file=path)
    folder = (path if path.is_dir() else path.parent) / DECISIONS_FOLDER
    if path.resolve().name == DECISIONS_FOLDER.name and path.is_dir() and not folder.is_dir():
        folder = path
    entries: list[Entry] = []
    for number, (file, decision) in enumerate(read_kept(folder).items(), start=1):
        changes = list(_changes(entries[-1].decision, decision)) if entries else []
        entries.append(Entry(number, str(file), decision.run.latency_p95_ms, changes, decision))
    shown = entries[-last:] if last else entries
    ids = (result.id for entry in reversed(shown) for result in entry.decision.criteria)
    trends = [_trend(id, shown) for id in dict.fromkeys(ids)]
    return History(folder=str(folder), kept=len(entries), runs=shown, trends=trends)


def _changes(was: KeptDecision, now: KeptDecision) -> Iterator[Change]:
    old, new = was.criteria_file, now.criteria_file
    old_terms, terms = ({result.id: result.terms for result in d.criteria} for d in (was, now))
    said = [] if was.open else old.lowered + old.changed
    if moved := [change for change in new.lowered + new.changed if change not in said]:
        yield Change("criteria", f"{_step(old.version, new.version)}: {'; '.join(moved)}")
    elif old.version != new.version or (old.sha256 != new.sha256 and old_terms != terms):
        yield Change("criteria", _step(old.version, new.version))
    if (was.cases.version, was.cases.sha256) != (now.cases.version, now.cases.sha256):
        step = _step(was.cases.version or "not pinned", now.cases.version or "not pinned")
        yield Change("cases", f"{step}, {was.cases.count:,} → {now.cases.count:,} cases")
    before, after = _judges(was), _judges(now)
    steps: dict[str, list[str]] = {}
    for id in filter(before.__contains__, after):
        if before[id] != after[id]:
            steps.setdefault(f"{before[id]} → {after[id]}", []).append(id)
    yield from (Change("judge", f"{step} on {', '.join(ids)}") for step, ids in steps.items())


def _step(old: str, new: str) -> str:
    return f"still {new}" if old == new else f"{old} → {new}"


def _judges(kept: KeptDecision) -> dict[str, str]:
    return {
        result.id: " + ".join(f"{j.name}@{(j.fingerprint or 'none')[:8]}" for j in result.judges)
        or "no judge"
        for result in kept.criteria
    }


def _trend(id: str, entries: list[Entry]) -> Trend:
    rates: list[float | None] = []
    for result in (entry.decision.criterion(id) for entry in entries):
        if result and result.passed + result.failed:
            rates.append(result.rate[0] if result.rate else result.passed / result.total)
        else:
            rates.append(None)
    known = [rate for rate in rates if rate is not None]
    change = round(known[-1] - known[-2], 12) if len(known) > 1 and rates[-1] is not None else None
    return Trend(id, rates, change)
