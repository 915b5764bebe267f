"""Making failed outputs into regression cases."""

import shutil
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.reading import ItemReader, ReadOptions
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.writer import write_json_lines
from gradetui.gate.cases import (
    REGRESSION,
    is_holdout,
    newest_cases,
    next_version,
    origin_of,
    pinned_hash,
)
from gradetui.gate.checks.values import CASE_CONTEXT, case_metadata
from gradetui.model.files import atomic_path
from gradetui.model.hashing import digest
from gradetui.model.items import Item, case_of
from gradetui.review.triage import Triage

_Row = dict[str, Any]
_FIELDS = ("case", "input", "context", "expected", "group", "criteria")


def _columns(mapping: Mapping[str, str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Columns keep their names, as code may use them, wherever they will be recognised again.

    `mapping` is the column that each field came from, and `chosen` the part of it that was mapped.
    """
    columns = {}
    for field in ("id", *_FIELDS) if "id" in mapping else _FIELDS:
        is_recognised = name_key(mapping.get(field, "")) in names_of(ITEM_FIELDS, field)
        columns[field] = chosen.get(field) or (mapping[field] if is_recognised else field)
    return columns


def _row(case: Item, columns: Mapping[str, str]) -> _Row:
    own = {column: getattr(case, field) for field, column in columns.items()}
    if not case.criteria:
        own[columns["criteria"]] = None
    # An empty field is written only where another column would be taken for it.
    keys = set(map(name_key, case.metadata))
    needed = {column for field, column in columns.items() if keys & names_of(ITEM_FIELDS, field)}
    return {name: v for name, v in own.items() if v is not None or name in needed} | case.metadata


class NewCases(Struct):
    path: Path
    added: list[str]  # none, if that version had them all already
    cases: int
    sha256: str
    development: bool  # whether they are beside a holdout, and so do not decide


def add_regressions(triage: Triage) -> NewCases | None:
    """Add the failures that are waiting to the newest version, or else to the run's own cases."""
    if not (keys := triage.waiting()):
        return None
    named = triage.criteria.written.case_set
    chosen, base = named.map if named else {}, newest_cases(triage.criteria)
    if base.is_file():
        cases, mapping = _read(base, chosen)
    else:
        cases = {}
        for _, item in triage.run.source.items():
            cases.setdefault(item.case, _as_case(item, triage))
        mapping = {**triage.session.setting("mapping", {})}
    development = any(map(is_holdout, cases.values()))
    had = {_origin_key(case) for case in cases.values() if origin_of(case)}
    added = []
    for key in keys:
        case = _regression(triage, key, cases, development)
        if _origin_key(case) not in had:
            had.add(_origin_key(case))
            cases[case.case] = case
            added.append(case.case)
    path = next_version(base) if added and base.is_file() else base
    sha256 = pinned_hash(cases.values())
    if added:
        columns = _columns(mapping, chosen)
        _write(path, (_row(case, columns) for case in cases.values()), chosen, sha256)
    triage.update(keys, regression=None)
    return NewCases(path, added, len(cases), sha256, development)


def _origin_key(case: Item) -> str:
    """Equal for the regression cases of one case, so that it is added only once."""
    return digest([(origin_of(case) or {}).get("case"), case.input, case.context])


def _read(path: Path, chosen: Mapping[str, str]) -> tuple[dict[str, Item], dict[str, str]]:
    reader = ItemReader(ReadOptions(map=dict(chosen)), need_output=False)
    cases: dict[str, Item] = {}
    with reader.open(path) as columns:
        for read in reader.items(columns):
            cases.setdefault(read.item.case, read.item)
        return cases, columns.mapping


def _write(path: Path, rows: Iterable[_Row], chosen: Mapping[str, str], sha256: str) -> None:
    with atomic_path(path, overwrite=False) as draft, TemporaryDirectory() as folder:
        trial = Path(folder, path.name)  # a draft's name would not tell its format
        with trial.open("wb") as stream:
            write_json_lines(rows, stream)
        if pinned_hash(_read(trial, chosen)[0].values()) != sha256:
            raise InputError(
                "the cases would not read back unchanged, so no new version was written.",
                "Rename any column that could be taken for a field, such as `question`.",
                file=path,
            )
        shutil.copyfile(trial, draft)


def _as_case(item: Item, triage: Triage) -> Item:
    """What was asked, without the tool calls and retrieved context, which are part of an answer.

    A context was given with the case if it was replayed with it, or is what names the case.
    """
    is_given = triage.session.setting("replayed") or item.case == case_of(item.input, item.context)
    given = item.context if is_given else None
    context = item.metadata.get(CASE_CONTEXT, given) or None
    return replace(item, id=item.case, context=context, metadata=case_metadata(item))


def _regression(triage: Triage, key: int, cases: Mapping[str, Item], development: bool) -> Item:
    failure, mark, run = triage.failures[key], triage.mark(key), triage.run.facts
    item, failed = failure.item, [fault.criterion for fault in failure.faults]
    source = (cases.get(item.case) if triage.criteria.pinned else None) or _as_case(item, triage)
    name = next(name for n in count(1) if (name := f"{source.case}-r{n}") not in cases)
    first = (origin_of(source) or {}).get("case", source.case)
    origin = {"case": first, "item": item.id, "run": run.name, "run_id": run.id}
    notes = {"origin": origin, "failed": failed, "cause": mark.cause, "reason": mark.regression}
    metadata = {key: value for key, value in source.metadata.items() if key.casefold() != "split"}
    # A case that has been studied is no longer held out.
    metadata |= {REGRESSION: notes} | ({"split": "development"} if development else {})
    case = replace(source, id=name, case=name, metadata=metadata)
    regrouped = replace(case, group=REGRESSION)
    owners = [loaded for loaded in triage.criteria.criteria if loaded.criterion.id in failed]
    return regrouped if all(owner.covers(regrouped) for owner in owners) else case
