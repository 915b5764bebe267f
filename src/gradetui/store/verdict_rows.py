"""Reading a judge's verdicts in bulk, to export them."""

from collections.abc import Iterator
from typing import Any

from gradetui.store.session import Session, from_json
from gradetui.store.verdicts import StoredJudge
from gradetui.verdicts import Verdict

_PAGE = 500


def verdicts_by_item(
    session: Session, judge: StoredJudge
) -> Iterator[tuple[str, Verdict | None, str, float | None, str, str | None, Any]]:
    """Item id, verdict, reason, score, ISO time, answering model and output, in import order.

    The verdict is None for an item that another tool's results file never put to this judge.
    """
    query = f"""SELECT key, id, verdict, reason, score,
            strftime('%Y-%m-%dT%H:%M:%SZ', at, 'unixepoch'), answered_by, CAST(output AS BLOB)
        FROM items LEFT JOIN verdicts ON verdicts.judge = ?1 AND verdicts.repeat = 1
            AND verdicts.item = key
        CROSS JOIN item_texts ON item_texts.item = key
        WHERE key > ?2
            AND (verdict NOT NULL OR key IN (SELECT item FROM metric_gaps WHERE judge = ?1))
        ORDER BY key LIMIT {_PAGE}"""
    last = 0
    while page := session.db.execute(query, [judge.key, last]).fetchall():
        for _, id, verdict, reason, score, at, model, output in page:
            yield id, verdict, reason, score, at, model, from_json(output)
        last = page[-1][0]
