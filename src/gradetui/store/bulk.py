"""Writing many rows with few statements."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from gradetui.paging import batched
from gradetui.store.session import Session

_PAGE = 500


def write_rows(
    session: Session, sql: str, names: str, rows: Iterable[Sequence[Any]], own: Sequence[Any] = ()
) -> int:
    """Run `sql`, in which `{given}` is a table of these rows, and count the rows that it changed.

    Binding values takes sqlite3 longer than storing them, and in an import most columns hold one
    value throughout. So a page of rows goes in as one statement, with such columns bound once.
    `own` holds the statement's numbered parameters, the last of which must come before `{given}`.
    """
    changed = 0
    for page in batched(rows, _PAGE):
        picks: list[str] = []
        constants, varying = [], []
        for name, column in zip(names.split(), zip(*page, strict=True), strict=True):
            if picks and column[0] == column[-1] and column.count(column[0]) == len(column):
                constants.append(column[0])
                picks.append(f"? AS {name}")
            else:
                varying.append(column)
                picks.append(f"column{len(varying)} AS {name}")
        row = f"({','.join('?' * len(varying))})"
        given = f"(SELECT {', '.join(picks)} FROM (VALUES {','.join([row] * len(page))})) AS given"
        values = [*own, *constants, *chain.from_iterable(zip(*varying, strict=True))]
        changed += session.db.execute(sql.format(given=given), values).rowcount
    return changed
