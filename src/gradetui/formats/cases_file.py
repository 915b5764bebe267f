"""Versions of a file of cases. Each new one is JSON Lines, beside the last."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gradetui.formats.tables.columns import name_key, names_of
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.formats.tables.writer import write_json_lines
from gradetui.items import Item

_FIELDS = ("case", "input", "context", "expected", "group", "criteria")


def next_version(path: Path) -> Path:
    """`v9.csv` is followed by `v10.jsonl`, and `cases.yaml` by `cases-v2.jsonl`."""
    stem = Path(path.name.removesuffix(".gz")).stem
    if numbered := re.fullmatch(r"((?:.*[\W_])?v?)(\d{1,3})", stem, re.IGNORECASE):
        start, number = numbered.groups()
        return path.with_name(f"{start}{int(number) + 1:0{len(number)}}.jsonl")
    return path.with_name(f"{stem}-v2.jsonl")


def newest_version(path: Path) -> Path:
    while (following := next_version(path)).is_file():
        path = following
    return path


def write_cases(
    path: Path, cases: Iterable[Item], found: Mapping[str, str], chosen: Mapping[str, str]
) -> None:
    """Columns keep their names, as code may use them, wherever they will be recognised again.

    `found` is the column that each field came from, and `chosen` the part of it that was mapped.
    """
    columns = {
        field: chosen.get(field)
        or (
            found[field]
            if name_key(found.get(field, "")) in names_of(ITEM_FIELDS, field)
            else field
        )
        for field in ("id", *_FIELDS)
    }
    if "id" not in found:
        del columns["id"]
    with path.open("wb") as stream:
        write_json_lines((_row(case, columns) for case in cases), stream)


def _row(case: Item, columns: Mapping[str, str]) -> dict[str, Any]:
    own = {column: getattr(case, field) for field, column in columns.items()}
    if not case.criteria:
        own[columns["criteria"]] = None
    # An empty field is written only where another column would be taken for it.
    keys = set(map(name_key, case.metadata))
    needed = {column for field, column in columns.items() if keys & names_of(ITEM_FIELDS, field)}
    return {name: v for name, v in own.items() if v is not None or name in needed} | case.metadata
